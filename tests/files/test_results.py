import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import read_table

from maxsep_gpu._files.results import Ranked, writing_results

RISKY = ["=1+1", "+44", "-x", "@sum", "007", "1e5", "3/4", "MARCH1", "TRUE", "'quoted"]
RISKY += ["€5", "5 ₹", "#N/A", "#DIV/0!", "1-Jan-20 10:00", "1234567890123456789", "12%", "(5)", "10:30 pm", " =1"]
PLAIN = ["plain", "2 cats", 'a "b",\nc', "café"]


def written(name, labels, *chunks):
    """The file's columns, by name."""
    with writing_results(Path(name), labels) as writer:
        for chunk in chunks:
            writer.write(chunk)
    if name.endswith(".npz"):
        with np.load(name) as arrays:
            return {key: array.tolist() for key, array in arrays.items()}
    if name.endswith(".parquet"):
        return read_table(name).to_pydict()
    with open(name, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))
    return {key: [row[key] for row in rows] for key in rows[0]}


def in_order(n, **fields):
    return Ranked(np.zeros((n, 1)), np.arange(n)[:, None], **fields)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl"])
def test_text_is_guarded_against_spreadsheets_in_csv_alone(name):
    texts = RISKY + PLAIN
    columns = written(name, np.array(texts), in_order(len(texts), ids=pa.array(texts)))
    expected = [*(f"'{text}" for text in RISKY), *PLAIN] if name == "out.csv" else texts
    assert columns["label"] == columns["id"] == expected


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl", "out.npz"])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([1, 258], ">i4"), ["1", "258"]),
        (np.array(["a", "é"], ">U1"), ["a", "é"]),
        (np.array([b"a", "é".encode()]), ["a", "é"]),
        (np.array([2**63 + 1, 2**63 + 2], "u8"), [str(2**63 + 1), str(2**63 + 2)]),
    ],
)
def test_labels_of_any_type(name, labels, expected):
    found = np.ravel(np.array(written(name, labels, in_order(2))["label"], object))
    assert list(map(str, found)) == ["'" * (name == "out.csv" and len(text) > 15) + text for text in expected]


def chunk(name, rejected):
    scores, probabilities = np.array([[1.5, -np.inf]]), np.array([[0.75, 0.25]])
    return Ranked(
        scores, np.array([[1, 0]]), pa.array([name]), probabilities, np.array([0.5]), np.full((1, 2), rejected)
    )


@pytest.mark.parametrize(("name", "lowest"), [("out.parquet", -np.inf), ("out.jsonl", None)])
def test_every_column(name, lowest):
    assert written(name, np.array([7, 9]), chunk("a", False), chunk("bb", True)) == {
        "row": [0, 0, 1, 1],
        "rank": [1, 2, 1, 2],
        "label": [9, 7, None, None],
        "score": [1.5, lowest] * 2,
        "id": ["a", "a", "bb", "bb"],
        "probability": [0.75, 0.25] * 2,
        "familiarity": [0.5] * 4,
    }


def test_a_rejected_row_has_an_empty_label():
    chunks = chunk("a", False), chunk("bb", True)
    assert written("out.csv", np.array([7, 9]), *chunks)["label"] == ["9", "7", "", ""]
    arrays = written("out.npz", np.array([7, 9]), *chunks)
    assert (arrays["label"], arrays["id"], arrays["familiarity"]) == ([["9", "7"], ["", ""]], ["a", "bb"], [0.5, 0.5])
