"""Every format, whole and as disks damage it."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from ..helpers import damaged
from .reading import CLASSES, MATRIX, TABLE, classes, read, write

WRITERS = {
    "x.npy": lambda name: np.save(name, MATRIX),
    "x.npz": lambda name: np.savez_compressed(name, x=MATRIX),
    "x.safetensors": lambda name: safetensors.numpy.save_file({"x": MATRIX}, name),
    "x.parquet": lambda name: write_table(pa.table({"name": list(CLASSES), "x": list(MATRIX)}), name),
    "x.jsonl": lambda name: write("".join(json.dumps({"x": row}) + "\n" for row in MATRIX.tolist()), name),
    "x.csv": lambda name: np.savetxt(name, MATRIX, delimiter=","),
    "x.txt": lambda name: np.savetxt(name, MATRIX),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(name):
    WRITERS[name](name)
    assert MATRIX.tolist() == read(name).X
    if name.endswith(("npz", "safetensors", "parquet", "jsonl")):
        assert MATRIX.tolist() == read(f"{name}:x").X
        with pytest.raises(ValueError, match=r"has no .* 'y'"):
            read(f"{name}:y")


def test_colons_in_paths_and_keys():
    write("Unnamed: 0,a\nx,0.5\n", "12:30/t.csv")
    assert read("12:30/t.csv", "12:30/t.csv:Unnamed: 0").y == ["x"]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("ignore")
@settings(max_examples=15)
@given(where=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_damage_is_named_or_leaves_a_matrix(name, where, flip):
    """Only .npz has checksums; in the others a flipped bit may be just another number."""
    WRITERS[name](name)
    Path(name).write_bytes(damaged(Path(name).read_bytes(), where, flip))
    try:
        outcome = read(name).X
    except (ValueError, TypeError) as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert name in outcome
    else:
        assert flip or name.endswith(("csv", "txt", "jsonl"))
        assert outcome == MATRIX.tolist() if name == "x.npz" else np.ndim(outcome) == 2


def test_a_class_that_is_named_twice():
    with pytest.raises(ValueError, match="names 'café' more than once"):
        classes(write(TABLE.replace("007", "café")))


def test_the_header_option_binds_only_the_first_text_table():
    rows = read(write("0,1\n0.5,1.5\n2.5,3.5\n"), write("a\nb\n", "y.txt"), header=True)
    assert (len(rows.X), rows.y) == (2, ["a", "b"])
