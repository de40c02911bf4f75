"""A table and two sheets as release 0ee0e1f wrote them: by `embed`, by `pick` (then filled) and `suspects`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pyarrow.parquet import read_table, write_table

import maxsep_gpu as ms

from .data import read_sheet
from .reading import labels_of


@pytest.fixture(autouse=True)
def released(maxsep):
    shutil.copytree(Path(__file__).parent / "released", ".", dirs_exist_ok=True)


def expected(name):
    filled = {int(line["row"]) for line in read_sheet(name)}
    return [["card", "refund"][row % 2] if row in filled else None for row in range(8)]


@pytest.mark.parametrize("sheet", ["labels.csv", "suspects.csv"])
def test_they_make_a_model_that_records_their_encoder(maxsep, sheet):
    assert labels_of("pool.parquet", sheet) == expected(sheet)
    assert "7 rows of 384 features" in maxsep(f"fit pool.parquet {sheet} -o model.npz")
    assert "warning" not in maxsep.said
    model, X = ms.load("model.npz"), np.array(read_table("pool.parquet")["embedding"].to_pylist())
    assert model.encoder_ == "sentence-transformers/all-MiniLM-L6-v2"
    assert model.predict(X).tolist() == ["card", "refund"] * 4


@pytest.mark.parametrize("sheet", ["labels.csv", "suspects.csv"])
def test_another_round_keeps_every_cell(maxsep, sheet):
    before = read_sheet(sheet)
    maxsep(f"pick pool.parquet -n 1 --labelled {sheet} -o {sheet}")
    assert read_sheet(sheet)[:-1] == before


def test_the_labels_follow_the_rows_of_the_table():
    write_table(read_table("pool.parquet").take(list(range(7, -1, -1))).drop_columns("id"), "pool.parquet")
    assert labels_of("pool.parquet", "labels.csv") == expected("labels.csv")[::-1]
