"""`embed` and `score --text` beside a bare `SentenceTransformer.encode`, and their memory at ten times the rows. Linux.

The texts are HWU64's requests, from hwu64.npz in the folder that MAXSEP_DATA names, repeated as needed.
"""

import contextlib
import csv
import io
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow.parquet
from sentence_transformers import SentenceTransformer

import maxsep_gpu as ms
from maxsep_gpu import cli
from maxsep_gpu.cli._options import DEFAULT_ENCODER

from .files import command
from .jobs import DATA
from .timing import machine, options, race, table

COMMANDS = {
    "embed": "embed texts.csv --text body -o pool.parquet",
    "score --text": "score texts.csv --text body --model model.npz -o out.parquet",
}


def write_texts(texts: list[str], rows: int) -> list[str]:
    texts = list(islice(cycle(texts), rows))
    with open("texts.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "body"), *enumerate(texts)])
    return texts


def run_here(arguments: str) -> None:
    """A whole command, from loading the encoder and the model to writing the file, without the imports."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):  # the results are checked
        cli.main([*arguments.split(), "--device", "cpu"])


def measure_times(texts: list[str], model: ms.SimplexClassifier) -> list[list[str]]:
    encoder, bare = SentenceTransformer(DEFAULT_ENCODER, device="cpu"), {}
    runs = {"encode": lambda: bare.update(X=encoder.encode(texts))}
    times = race(runs | {name: partial(run_here, line) for name, line in COMMANDS.items()}, rounds=1)
    embedded = np.stack(pyarrow.parquet.read_table("pool.parquet")["embedding"].to_numpy())
    np.testing.assert_allclose(embedded, bare["X"], atol=1e-5)
    assert np.mean(pyarrow.parquet.read_table("out.parquet")["label"].to_numpy() == model.predict(bare["X"])) > 0.999
    return [[f"`{name}`", f"{seconds:.1f} s", f"{seconds / times['encode']:.2f}"] for name, seconds in times.items()]


def measure_memory(texts: list[str], sizes: tuple[int, int]) -> list[list[str]]:
    peaks = []
    for rows in sizes:
        write_texts(texts, rows)
        peaks.append([command(Path.cwd(), line)[1] for line in COMMANDS.values()])
    return [
        [f"`{name}`", f"{small:.0f} MB", f"{large:.0f} MB", f"{large / small:.2f}"]
        for name, small, large in zip(COMMANDS, *peaks, strict=True)
    ]


def main() -> None:
    rows = 20 if options(__doc__).quick else 10_000
    with np.load(DATA / "hwu64.npz") as data:
        texts, model = data["train_text"].tolist(), ms.SimplexClassifier().fit(data["train_x"], data["train_y"])
    model.encoder_ = DEFAULT_ENCODER
    print(f"{machine('sentence-transformers', 'torch', 'pyarrow')}. {DEFAULT_ENCODER} on the CPU.")
    print(f"The model holds {len(texts):,} rows. `encode` has its defaults and a loaded encoder.")
    print("A command's time includes loading the encoder, reading and writing, but not Python's imports.\n")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        ms.save(model, "model.npz")
        print(table([f"{rows:,} texts", "time", "ratio"], measure_times(write_texts(texts, rows), model)))
        sizes = (rows, 10 * rows)
        print(table(["peak memory", *(f"{n:,} texts" for n in sizes), "ratio"], measure_memory(texts, sizes)))


if __name__ == "__main__":
    main()
