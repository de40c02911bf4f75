"""The speed of `TextEncoder`, `embed` and `score --text` beside a bare `SentenceTransformer.encode`; their memory at
ten times the rows; and how much a text's features depend on its batch. Linux.

The texts come from the folder `traffic` of MAXSEP_DATA.
"""

import contextlib
import csv
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow.parquet
from sentence_transformers import SentenceTransformer

import maxsep_gpu as ms
from maxsep_gpu import cli
from maxsep_gpu.text import DEFAULT_ENCODER, TextClassifier, TextEncoder

from .files import command
from .timing import machine, options, race, table
from .traffic_sets import read

COMMANDS = {
    "embed": "embed texts.csv --text body -o pool.parquet",
    "score --text": "score texts.csv --text body --model model.npz -o out.parquet",
}


def kinds_of_text(rows: int) -> dict[str, list[str]]:
    """Three sets of about the same number of tokens. The long texts fit one window, so `encode` reads them whole."""
    requests, reviews = read("hwu64", "pool")[0], read("sst2", "pool")[0]
    words = " ".join(reviews).split()
    long = [" ".join(words[start : start + 150]) for start in range(0, 150 * (rows // 20), 150)]
    return {"requests": requests[:rows], "sentences": reviews[: rows * 2 // 5], "paragraphs": long}


def write_texts(texts: list[str], rows: int) -> None:
    with open("texts.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "body"), *enumerate(islice(cycle(texts), rows))])


def run_here(arguments: str) -> None:
    """A whole command, from reading the texts and the model to writing the file. The encoder is loaded already."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):  # the results are checked
        cli.main([*arguments.split(), "--device", "cpu"])


def measure_times(kind: str, texts: list[str], model: TextClassifier) -> list[str]:
    bare, rows = SentenceTransformer(DEFAULT_ENCODER, device="cpu"), {}
    write_texts(texts, len(texts))

    def transform(layers: str) -> None:
        rows[layers] = TextEncoder(layers=layers, device="cpu", verbose=False).transform(texts)

    runs = {"encode": lambda: rows.update(bare=bare.encode(texts))}
    runs |= {layers: partial(transform, layers) for layers in ("last", "all")}
    times = race(runs | {name: partial(run_here, line) for name, line in COMMANDS.items()}, rounds=1)

    embedded = np.stack(pyarrow.parquet.read_table("pool.parquet")["embedding"].to_numpy())
    scored = pyarrow.parquet.read_table("out.parquet")["label"].to_numpy()
    np.testing.assert_allclose(rows["last"], rows["bare"], atol=1e-5)
    np.testing.assert_allclose(embedded, rows["all"], atol=1e-5)
    assert np.mean(scored == model.classifier_.predict(rows["all"])) > 0.99
    tokens = np.mean([len(ids) for ids in bare.tokenizer(texts)["input_ids"]])
    seconds = times.pop("encode")
    ratios = (f"{other / seconds:.2f}" for other in times.values())
    return [f"{len(texts):,} {kind} of {tokens:.0f} tokens", f"{seconds:.1f} s", *ratios]


def print_times(rows: int, model: TextClassifier) -> None:
    header = ["time as a share of `encode`'s", "`encode`", '`layers="last"`', '`layers="all"`']
    header += [f"`{name}`" for name in COMMANDS]
    print(table(header, [measure_times(kind, texts, model) for kind, texts in kinds_of_text(rows).items()]))


def print_memory(rows: int) -> None:
    """The peak of a command's whole process. Texts of one word are quick to encode, and their rows are as wide."""
    texts, sizes, peaks = " ".join(read("hwu64", "pool")[0]).split(), (rows, 10 * rows), []
    for size in sizes:
        write_texts(texts, size)
        peaks.append([command(Path.cwd(), line)[1] for line in COMMANDS.values()])
    lines = [
        [f"`{name}`", f"{small:.0f} MB", f"{large:.0f} MB", f"{large / small:.2f}"]
        for name, small, large in zip(COMMANDS, *peaks, strict=True)
    ]
    print(table(["peak memory", *(f"{size:,} texts" for size in sizes), "ratio"], lines))


def print_batch_effect(rows: int) -> None:
    texts, encoder = [text for some in kinds_of_text(rows).values() for text in some], TextEncoder(device="cpu")
    texts.append(" ".join(texts))  # of several windows
    alone = np.concat([encoder.transform([text]) for text in texts])
    difference = np.abs(encoder.transform(texts) - alone).max()
    print(f"Over {len(texts):,} texts, a feature differs by at most {difference:.0e} between one call and a call each.")


@contextlib.contextmanager
def folder_with_model(rows: int) -> Iterator[TextClassifier]:
    texts, labels = read("hwu64", "test")
    model = TextClassifier(device="cpu", verbose=False).fit(texts[::3][:rows], labels[::3][:rows])
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        ms.save(model, "model.npz")
        yield model


def main() -> None:
    quick = options(__doc__).quick
    print(f"{machine('sentence-transformers', 'torch', 'pyarrow')}. {DEFAULT_ENCODER} on the CPU.")
    print("`encode` has its defaults. A command's time includes reading and writing, but not loading the encoder.\n")
    with folder_with_model(40 if quick else 300) as model:
        print_times(20 if quick else 1000, model)
        print_memory(4 if quick else 3000)
    print_batch_effect(20 if quick else 200)


if __name__ == "__main__":
    main()
