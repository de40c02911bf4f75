import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu.cli import _devices, main

from ..helpers import peak_bytes
from ..libraries import ON_GPU, need
from ..problems import close, problem

X, Y, S = problem(rows=90, seen=9, unseen=0)
NAMES = np.array(["ant", "bee", "café", "dog, wild", "eel", "fox", "gnu", "hen", "ibis"])
SEEN = Y < 7


@pytest.fixture(autouse=True)
def inputs(maxsep, monkeypatch):
    monkeypatch.setattr(_devices, "CHUNK_BYTES", 2**10)  # so that every file takes several chunks
    np.save("X.npy", X)
    np.save("y.npy", Y)
    np.savez("data.npz", x=X[SEEN], y=Y[SEEN], names=NAMES[Y[SEEN]], S=S, all=NAMES[Y])
    with open("classes.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([name, *row] for name, row in zip(NAMES, S.tolist(), strict=True))


def ranked(name):
    with open(name, encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["row", "rank", "label", "score"]
    return [(int(row), int(rank)) for row, rank, _, _ in rows], [row[2] for row in rows], [float(r[3]) for r in rows]


def test_as_a_module():
    line = [sys.executable, "-m", "maxsep_gpu", "score", "X.npy", "-o", "out"]
    said = subprocess.run(line, env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}, capture_output=True)
    assert (said.returncode, said.stderr) == (1, b"error: cannot write out: its name must end with .csv or .npz\n")


@pytest.mark.parametrize("command", ["prototypes", "fit", "score", "evaluate", "demo"])
def test_help_has_examples(maxsep, command):
    assert f"Examples:\n    maxsep {command}" in maxsep(f"{command} --help")


def test_demo(maxsep, monkeypatch):
    monkeypatch.setattr("maxsep_gpu.cli._demo.CLASSES", 300)
    said = maxsep("demo")
    assert "(415 of 450 held-out digits)" in said
    assert f"Numba {'CUDA' if ON_GPU else 'CPU'} kernels" in said
    assert "the same class for 100.0%" in said


def test_prototypes(maxsep):
    maxsep("prototypes --classes 100 -o prototypes100.npy")
    np.testing.assert_array_equal(np.load("prototypes100.npy"), ms.create_prototypes(100), strict=True)


def test_scoring_the_simplex(maxsep):
    maxsep("score X.npy --top 2 -o out.csv")
    maxsep("score X.npy --top 2 -o out.npz")
    (places, labels, scores), (values, indices) = ranked("out.csv"), ms.topk(X, 2)
    assert (places[:3], places[-1]) == ([(0, 1), (0, 2), (1, 1)], (89, 2))
    assert labels == indices.ravel().astype(str).tolist()
    close(scores, values.ravel())
    with np.load("out.npz") as file:
        np.testing.assert_array_equal(file["label"], indices)
        close(file["score"], values)


def test_scoring_chosen_prototypes(maxsep):
    np.save("W.npy", X[:5])
    maxsep("score X.npy --prototypes W.npy --classes 4,1 -o out.csv")
    assert ranked("out.csv")[1] == np.array(["4", "1"])[(X @ X[[4, 1]].T).argmax(axis=1)].tolist()
    maxsep("score X.npy --classes 8 --classes 2 -o out.csv")
    assert ranked("out.csv")[1] == np.array(["8", "2"])[ms.project(X)[:, [8, 2]].argmax(axis=1)].tolist()


def test_no_rows(maxsep):
    np.save("none.npy", X[:0])
    maxsep("score none.npy --top 3 -o out.npz")
    with np.load("out.npz") as file:
        assert file["label"].shape == file["score"].shape == (0, 3)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", ms.ESZSL()),
        (
            "--signatures data.npz:S --feature-ridge 3 --attribute-ridge 0",
            ms.ESZSL(S, feature_ridge=3, attribute_ridge=0),
        ),
        ("--signatures wide.npy --prior identity", ms.ESZSL(X[:9], prior="identity")),
        ("--signatures data.npz:S --tune --objective gzsl", ms.ESZSLCV(S, objective="gzsl")),
    ],
)
@pytest.mark.filterwarnings("ignore:the best .* ridge")
def test_fit_equals_the_estimator(maxsep, options, model):
    np.save("wide.npy", X[:9])
    maxsep(f"fit data.npz:x data.npz:y {options} -o model.npz")
    close(ms.load("model.npz").decision_function(X), model.fit(X[SEEN], Y[SEEN]).decision_function(X))


def test_named_classes_from_fit_to_evaluation(maxsep):
    assert "7 seen and 2 unseen" in maxsep("fit data.npz:x data.npz:names --signatures classes.csv -o model.npz")
    model = ms.ESZSL(S).fit(X[SEEN], Y[SEEN])
    maxsep("score X.npy --model model.npz --classes 'dog, wild' --classes café,ibis -o out.csv")
    assert ranked("out.csv")[1] == NAMES[model.predict(X, classes=[3, 2, 8])].tolist()

    measures = json.loads(maxsep("evaluate X.npy data.npz:all --model model.npz --json"))
    expected = ms.metrics.gzsl(model.decision_function(X), Y, range(7))._asdict()
    expected["zsl"] = ms.metrics.per_class_accuracy(Y[~SEEN], model.predict(X[~SEEN], classes=[7, 8]))
    assert measures == pytest.approx(expected | dict.fromkeys(("accuracy", "per_class_accuracy"), model.score(X, Y)))
    assert f"{expected['harmonic']:.2%}" in maxsep("evaluate X.npy data.npz:all --model model.npz")


def test_labels_stay_text_in_a_spreadsheet(maxsep):
    risky = ["=1+1", "+44", "-x", "@sum", "007", "1e5", "3/4", "MARCH1", "TRUE", "'quoted"]
    np.savez("few.npz", x=np.eye(12), y=[*risky, "plain", "2 cats"])
    maxsep("fit few.npz:x few.npz:y -o model.npz")
    maxsep("score few.npz:x --model model.npz -o out.csv")
    assert ranked("out.csv")[1] == [*(f"'{label}" for label in risky), "plain", "2 cats"]


@pytest.fixture
def xlsa17(data_folder):
    """The real splits of AWA2, with features made from its attributes."""
    io = need("scipy.io")
    splits, rng = io.loadmat(shutil.copy(data_folder / "xlsa17/AWA2/att_splits.mat", ".")), np.random.default_rng(0)
    y = np.zeros(37_322, np.uint8)
    for name, classes in {"train_loc": (0, 27), "val_loc": (27, 40), "test_unseen_loc": (40, 50)}.items():
        y[splits[name].ravel() - 1] = rng.integers(*classes, splits[name].size)
    features = rng.standard_normal((24, 85)) @ splits["att"][:, y] + 0.5 * rng.standard_normal((24, y.size))
    io.savemat("res101.mat", {"features": features, "labels": y[:, None] + 1})
    return ms.datasets.load_xlsa17(".")


def test_xlsa17_validation_holds_no_test_row(xlsa17):
    assert (xlsa17.X.shape, xlsa17.signatures.shape, xlsa17.class_names[0]) == ((37_322, 24), (50, 85), "antelope")
    np.testing.assert_array_equal(np.sort(np.concat([xlsa17.train, xlsa17.val])), np.sort(xlsa17.trainval))
    assert sorted(np.concat([xlsa17.trainval, xlsa17.test_seen, xlsa17.test_unseen])) == list(range(37_322))


def test_the_standard_protocol(maxsep, xlsa17, monkeypatch):
    need("matplotlib")
    monkeypatch.setattr(_devices, "CHUNK_BYTES", 2**20)
    found, data = json.loads(maxsep("evaluate . --json --plot curve.png")), xlsa17
    model = ms.ESZSL(data.signatures, feature_ridge=found["feature_ridge"], attribute_ridge=found["attribute_ridge"])
    predicted = model.fit(data.X[data.trainval], data.y[data.trainval]).predict(data.X, classes=range(40, 50))
    assert found["zsl"] == ms.metrics.per_class_accuracy(data.y[data.test_unseen], predicted[data.test_unseen]) > 0.5
    assert found["calibrated"]["harmonic"] > found["harmonic"]
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")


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
        ("score X.npy -o out.json", "must end with .csv or .npz"),
        ("score X.npy -o absent/out.csv", "the folder absent does not exist"),
        ("score data.npz:x -o data.npz", "is also an input"),
        ("fit X.npy data.npz:y -o model.npz", "has 70 labels, but the features have 90 rows"),
        ("fit X.npy y.npy --signatures classes.csv -o model.npz", "has no signature"),
        ("fit X.npy y.npy --tune -o model.npz", "--tune needs --signatures"),
        ("fit X.npy y.npy --feature-ridge -1 -o model.npz", "must be finite and at least 0"),
        ("evaluate X.npy data.npz:all --model model.npz", "is not one of the model's classes"),
        ("evaluate X.npy", "an xlsa17 folder alone, or X and Y with --model"),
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


def test_asking_for_an_absent_gpu(maxsep, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    maxsep("score X.npy --device cuda -o out.csv", fails="[cuda13]")


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("accident", "status"),
    [
        (full_disk, 1),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 143),
    ],
)
@pytest.mark.parametrize("output", ["out.csv", "out.npz"])
def test_an_accident_midway_leaves_the_old_output(accident, status, output, monkeypatch):
    Path(output).write_text("earlier results")
    names, chunks = os.listdir(), iter(range(3))
    monkeypatch.setattr(_devices, "_unmap", lambda _: next(chunks) < 2 or accident())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    with pytest.raises(SystemExit) as stop:
        main(["score", "X.npy", "-o", output])
    signal.signal(signal.SIGINT, handler)
    assert (stop.value.code, Path(output).read_text(), os.listdir()) == (status, "earlier results", names)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_on_a_terminal_alone(terminal, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with pytest.raises(SystemExit):
        main(["score", "X.npy", "-o", "out.csv"])
    assert ("X.npy" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("line", ["fit big.npy y.npy -o model.npz", "score big.npy -o out.csv"])
def test_a_file_is_streamed(maxsep, line, monkeypatch):
    monkeypatch.setattr(_devices, "CHUNK_BYTES", 2**20)
    np.save("big.npy", np.random.default_rng(0).standard_normal((50_000, 200), "f4"))
    np.save("y.npy", np.arange(50_000) % 9)
    maxsep(line)

    def again():  # without the fixture, which reads every file to compare it afterwards
        with pytest.raises(SystemExit):
            main(line.split())

    assert peak_bytes(again) < os.path.getsize("big.npy") / 4
