import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._files import rows
from maxsep_gpu.cli import main

from ..libraries import WITH_CUPY
from .data import X, Y, ranked


@pytest.mark.usefixtures("maxsep")
def test_as_a_module():
    line = [sys.executable, "-m", "maxsep_gpu", "score", "X.npy", "-o", "out"]
    said = subprocess.run(line, env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}, capture_output=True)
    assert (said.returncode, said.stderr) == (
        1,
        b"error: cannot write out: its name must end with .parquet, .jsonl, .csv or .npz\n",
    )


@pytest.mark.parametrize(
    "command", ["embed", "pick", "fit", "score", "evaluate", "suspects", "export", "prototypes", "demo"]
)
def test_help_has_examples(maxsep, command):
    assert f"Examples:\n    maxsep {command}" in maxsep(f"{command} --help")


def test_demo(maxsep, monkeypatch):
    monkeypatch.setattr("maxsep_gpu.cli._demo.CLASSES", 300)
    said = maxsep("demo")
    assert "(415 of 450 held-out digits)" in said
    assert f"Numba {'CUDA' if WITH_CUPY else 'CPU'} kernels" in said
    assert "the same class for 100.0%" in said


def test_prototypes(maxsep):
    maxsep("prototypes --classes 100 -o prototypes100.npy")
    np.testing.assert_array_equal(np.load("prototypes100.npy"), ms.create_prototypes(100), strict=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score absent.npy -o out.csv", "absent.npy: No such file"),
        ("score cut.npy -o out.csv", "its header claims shape (90, 8), which is 5,760 bytes, but it holds 72"),
        ("score nan.npy -o out.csv", "row 77 of nan.npy holds a NaN"),
        ("score nan.npy --model model.npz -o out.npz", "row 77 of nan.npy holds a NaN"),
        ("fit nan.npy y.npy -o model.npz", "row 77 of nan.npy holds a NaN"),
        ("score pickled.npy -o out.csv", "pickled objects, which are never loaded"),
        ("score data.npz -o out.csv", "name one as data.npz:NAME"),
        ("score y.npy -o out.csv", "y.npy must be 2-D"),
        ("score data.npz:S --model model.npz -o out.csv", "has 4 features a row, but model.npz expects a width of 8"),
        ("score X.npy --prototypes classes.csv -o out.csv", "expects a width of 4"),
        ("score X.npy --model data.npz -o out.csv", "is not a maxsep_gpu model"),
        ("score X.npy --top 10 -o out.csv", "at most the number of candidate classes, 9"),
        ("score X.npy --classes 9 -o out.csv", "label 9 is not one of the 9 classes"),
        ("score X.npy -o out.json", ".csv or .npz"),
        ("score X.npy -o absent/out.csv", "the folder absent does not exist"),
        ("score data.npz:x -o data.npz", "is also an input"),
        ("fit X.npy data.npz:y -o model.npz", "has 70 labels, but the features have 90 rows"),
        ("fit X.npy y.npy --signatures classes.csv -o model.npz", "has no signature"),
        ("fit X.npy y.npy --tune -o model.npz", "--tune needs --signatures"),
        ("fit X.npy y.npy --feature-ridge -1 -o model.npz", "--feature-ridge must be finite and at least 0"),
        ("fit X.npy -o model.npz", "either as Y or with --label"),
        ("fit table.csv y.npy --label animal -o model.npz", "either as Y or with --label"),
        ("fit table.csv --label kind -o model.npz", "has no column 'kind'; name one of: ticket, a, b"),
        ("fit X.npy --label 1 -o model.npz", "is one array, so it has no column"),
        ("fit X.npy y.npy --method simplex --feature-ridge 2 -o model.npz", "no use for --feature-ridge"),
        ("fit X.npy y.npy --method means --signatures classes.csv -o model.npz", "no use for --signatures"),
        ("score X.npy --model model.npz --probabilities -o out.csv", "fitted with --method simplex"),
        ("score X.npy --reject 0.05 -o out.csv", "--reject needs a --model"),
        ("score X.npy --reject 5 -o out.csv", "between 0 and 1"),
        ("score X.npy --min-probability 90 -o out.csv", "between 0 and 1, such as 0.9"),
        ("score X.npy --model model.npz --min-probability 0.9 -o out.csv", "--min-probability needs a --model"),
        ("fit table.csv --text ticket --text a --label animal -o model.npz", "--text is given 2 times"),
        ("pick X.npy -n 1 --labelled y.npy --labelled=y.npy -o out.csv", "--labelled is given 2 times"),
        ("pick X.npy -n 0 -o out.csv", "nothing to pick"),
        ("fit X.npy y.npy --no-balanced --feature-ridge 2 -o model.npz", "implies, has no use for --no-balanced"),
        ("fit X.npy y.npy --finetune -o model.npz", "--finetune needs texts"),
        ("score . -o out.csv", "would become a shard of the input"),
        ("export data.npz -o model.onnx", "is not a maxsep_gpu model"),
        ("evaluate X.npy data.npz:all --model model.npz", "is not one of the model's classes"),
        ("evaluate X.npy", "an xlsa17 folder alone, or X and Y with --model"),
        ("evaluate", "pass --model alone"),
        ("evaluate .", "att_splits.mat: No such file"),
        ("prototypes --classes 10000000 -o out.npy", "needs at least 400,000.0 GB"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(maxsep, line, message):
    Path("out.csv").write_text("earlier results")
    Path("cut.npy").write_bytes(Path("X.npy").read_bytes()[:200])
    np.save("nan.npy", np.where(np.arange(90)[:, None] == 77, np.nan, X))
    np.save("pickled.npy", X.astype(object))
    ms.save(ms.ESZSL().fit(X, Y), "model.npz")
    maxsep(line, fails=message)


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.usefixtures("maxsep")
@pytest.mark.parametrize(
    ("accident", "status"),
    [
        (full_disk, 1),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
        (lambda: signal.raise_signal(signal.SIGHUP), 129),
    ],
)
@pytest.mark.parametrize("output", ["out.csv", "out.npz", "out.parquet"])
def test_an_accident_midway_leaves_the_old_output(accident, status, output, monkeypatch):
    Path(output).write_text("earlier results")
    names, chunks = os.listdir(), iter(range(2))
    monkeypatch.setattr(rows, "release_pages", lambda _: next(chunks) < 1 or accident())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    hang_up = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with pytest.raises(SystemExit) as stop:
        main(["score", "X.npy", "-o", output, "--device", "cpu"])
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGHUP, hang_up)
    assert (stop.value.code, Path(output).read_text(), os.listdir()) == (status, "earlier results", names)


def test_nohup_is_respected(maxsep, monkeypatch):
    monkeypatch.setattr(rows, "release_pages", lambda _: signal.raise_signal(signal.SIGHUP))
    handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        maxsep("score X.npy -o out.csv")
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert len(ranked("out.csv")[1]) == 90
