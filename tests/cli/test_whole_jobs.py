"""The commands one after another, on real data and on large files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from maxsep_gpu._files import rows
from maxsep_gpu.cli import main

from ..helpers import peak_bytes
from ..libraries import need


@pytest.mark.parametrize(
    "line", ["fit big.npy y.npy --method eszsl --device cpu -o model.npz", "score big.npy --device cpu -o out.csv"]
)
def test_a_file_is_streamed(maxsep, line, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 2**20)
    np.save("big.npy", np.random.default_rng(0).standard_normal((50_000, 200), "f4"))
    np.save("y.npy", np.arange(50_000) % 9)
    maxsep(line)

    def again():  # without the fixture, which reads every file to compare it afterwards
        with pytest.raises(SystemExit):
            main(line.split())

    assert peak_bytes(again) < os.path.getsize("big.npy") / 4


def save_as(name, frame):
    """A frame as pandas saves it; a name without an ending is a folder of Parquet shards, as Spark leaves it."""
    if name.endswith(".csv"):
        frame.to_csv(name, index=False)
    elif name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True, double_precision=15)
    else:
        Path(name).mkdir()
        Path(name, "_SUCCESS").touch()
        for first in range(0, len(frame), 2000):
            frame[first : first + 2000].to_parquet(f"{name}/part-{first:05}.parquet")


@pytest.mark.slow
def test_banking77_from_a_table_to_a_served_model(maxsep, banking77, monkeypatch):
    pd, onnxruntime, _ = need("pandas"), need("onnxruntime"), need("onnx")
    monkeypatch.setattr(rows, "CHUNK_BYTES", 2**26)
    monkeypatch.setattr("maxsep_gpu._files.tables.table.BATCH_BYTES", 2**22)
    frames = {}
    for split in ("train", "test"):
        intents = banking77["class_names"][banking77[f"{split}_y"]]
        frames[split] = pd.DataFrame(
            {
                "ticket": 10**9 + np.random.default_rng(0).permutation(intents.size),
                "text": [f'Query {i}: "help", please;\nthank you' for i in range(intents.size)],
                "intent": intents,
                "embedding": banking77[f"{split}_x"].tolist(),
            }
        )

    results = []
    for ending, read, output in [
        (".csv", pd.read_csv, "out.csv"),
        ("", pd.read_parquet, "out.parquet"),
        (".jsonl", lambda name: pd.read_json(name, lines=True), "out.jsonl"),
    ]:
        for split, frame in frames.items():
            save_as(split + ending, frame)
        run = "--model model.npz --device cpu"
        maxsep(f"fit train{ending} --label intent --method simplex --device cpu -o model.npz")
        accuracy = json.loads(maxsep(f"evaluate test{ending} --label intent {run} --json"))["accuracy"]
        maxsep(f"score test{ending} {run} --id ticket --probabilities --reject 0.05 -o {output}")
        maxsep("export model.npz -o model.onnx")

        joined = frames["test"].merge(read(output), left_on="ticket", right_on="id", validate="one_to_one")
        kept, session = joined["label"].notna(), onnxruntime.InferenceSession("model.onnx")
        served, probabilities = session.run(["label", "probabilities"], {"X": banking77["test_x"].astype("f4")})
        assert accuracy == pytest.approx(0.938, abs=0.002)
        assert (len(joined), 1 - kept.mean()) == (3080, pytest.approx(0.05, abs=0.015))
        assert (served[kept] == joined["label"][kept]).all()
        np.testing.assert_allclose(probabilities.max(axis=1), joined["probability"], atol=1e-3)
        results.append((accuracy, joined["label"].fillna("").tolist(), joined["probability"].to_numpy()))
        for split in frames:
            (os.remove if ending else shutil.rmtree)(split + ending)
    for accuracy, labels, probabilities in results[1:]:
        assert (accuracy, labels) == results[0][:2]
        np.testing.assert_allclose(probabilities, results[0][2], atol=1e-9)


MEASURED = """
import atexit, re, maxsep_gpu.cli
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
maxsep_gpu.cli.main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("t.csv", "fit t.csv --label label --method eszsl -o model.npz"),
        ("t.parquet", "score t.parquet --id label -o out.parquet"),
        ("t.jsonl", "score t.jsonl --id label -o out.jsonl"),
    ],
)
def test_memory_does_not_grow_with_the_rows(tmp_path, name, line):
    """Ten times the rows are 300 MB of float64. The Parquet file has a column a feature, in one row group."""
    part, peaks = np.random.default_rng(0).standard_normal((1000, 128)).round(3), []
    for copies in (30, 300):
        if name == "t.parquet":
            wide = {f"e{i}": np.tile(column, copies) + np.arange(1000 * copies) / 7 for i, column in enumerate(part.T)}
            write_table(pa.table({"label": np.arange(1000 * copies) % 7, **wide}), tmp_path / name)
        elif name == "t.csv":
            lines = "".join(f"{i % 7},{str(row)[1:-1].replace(' ', '')}\n" for i, row in enumerate(part.tolist()))
            (tmp_path / name).write_text(",".join(["label", *(f"e{i}" for i in range(128))]) + "\n" + lines * copies)
        else:
            lines = "".join(json.dumps({"label": i % 7, "x": row}) + "\n" for i, row in enumerate(part.tolist()))
            (tmp_path / name).write_text(lines * copies)
        command = [sys.executable, "-c", MEASURED, *line.split(), "--device", "cpu"]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        peaks.append(int(subprocess.check_output(command, cwd=tmp_path, env=environment).split()[-1]) * 1024)
    (tmp_path / name).unlink()
    assert peaks[1] - peaks[0] < 100e6
