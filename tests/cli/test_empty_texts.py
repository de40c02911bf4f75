"""A row with an empty text keeps its place, gets no label, and is never picked or learnt from."""

import json
from pathlib import Path

import numpy as np
import pytest
from pyarrow.parquet import read_table

import maxsep_gpu as ms

from .data import columns, write_sheet

EMPTY = [5, 17]
TABLE = [{"id": f"T{i}", "body": f"{['red', 'blue'][i % 2]} thing {i}", "label": "rb"[i % 2]} for i in range(30)]
TABLE[5] |= {"body": "", "label": "lonely"}
TABLE[17] |= {"body": " \xa0", "id": ""}
SOURCES = ["t.csv --text body", "pool.parquet"]


@pytest.fixture(autouse=True)
def table(maxsep, word_encoder, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.texts.TEXTS_AT_ONCE", 8)
    write_sheet("t.csv", TABLE)
    maxsep("embed t.csv --text body -o pool.parquet")


def test_embed_keeps_the_row_and_counts_it(maxsep, word_encoder):
    assert "note: 2 rows have an empty text, and no label (first: line 7 of t.csv)" in maxsep.said
    vectors = np.array(read_table("pool.parquet")["embedding"].to_pylist())
    assert (len(vectors), np.flatnonzero(~vectors.any(axis=1)).tolist(), len(word_encoder)) == (30, EMPTY, 28)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("options", ["-n 28", "-n 0 --random 28"])
def test_it_is_never_picked(maxsep, source, options):
    maxsep(f"pick {source} {options} -o labels.csv")
    assert sorted(map(int, columns("labels.csv")["row"])) == [row for row in range(30) if row not in EMPTY]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("options", ["", "--unlabelled", "--method means"])
def test_it_is_neither_learnt_from_nor_tested_nor_labelled(maxsep, source, options):
    assert "28 rows of 32 features, 2 seen" in maxsep(f"fit {source} --label label {options} -o model.npz")
    assert json.loads(maxsep(f"evaluate {source} --label label --model model.npz --json"))["accuracy"] == 1
    maxsep(f"score {source} --id id --model model.npz -o out.csv")
    assert "2 rows have an empty text" in maxsep.said
    out = columns("out.csv")
    assert out["label"] == ["" if row in EMPTY else line["label"] for row, line in enumerate(TABLE)]
    assert (out["id"], out["score"][5]) == ([line["id"] for line in TABLE], "")


def test_every_format_leaves_its_figures_out(maxsep):
    maxsep("fit pool.parquet --label label -o model.npz")
    for ending in ("npz", "jsonl", "parquet"):
        maxsep(f"score pool.parquet --model model.npz --top 2 --probabilities -o out.{ending}")
    blank = {"row": 5, "rank": 1, "label": None, "score": None, "probability": None}
    assert json.loads(Path("out.jsonl").read_text().splitlines()[10]) == blank
    assert read_table("out.parquet").to_pylist()[10] == blank
    with np.load("out.npz") as out:
        assert (out["label"][5].tolist(), np.isnan(out["probability"]).sum()) == (["", ""], 4)


def test_suspects_names_the_rows_of_the_file(maxsep):
    write_sheet("y.csv", [{"row": i, "label": "b" if i == 20 else "rb"[i % 2]} for i in range(25)])
    maxsep("fit pool.parquet y.csv --unlabelled -o model.npz")
    maxsep("suspects pool.parquet y.csv --model model.npz -o suspects.csv")
    assert columns("suspects.csv")["row"][0] == "20"
    assert len(ms.load("model.npz").transduction_) == 28
