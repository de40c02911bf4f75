"""Vectors that are written into one cell."""

import csv

import numpy as np
import pytest

from ..reading import MATRIX, read

pytestmark = pytest.mark.usefixtures("any_batch_size")


def cells(vectors, header=("text", "embedding", "label")):
    with open("t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([*[header] * bool(header), *(["Hi,\nyou", vector, 7] for vector in vectors)])
    return "t.csv"


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: str(row.tolist()),
        lambda row: str(row.tolist()).replace(" ", ""),
        str,
        lambda row: str(row).replace(" ", "\n "),
        repr,
        lambda row: str(list(row)),
        lambda row: str(tuple(row.tolist())),
        lambda row: "{{{},{}}}".format(*row),
        lambda row: "{} {}".format(*row),
    ],
)
def test_vectors_as_programs_print_them(spell):
    rows = read(cells(map(spell, MATRIX)), label="label")
    assert (rows.X, rows.y) == (MATRIX.tolist(), [7, 7, 7])
    assert MATRIX.tolist() == read(cells(map(spell, MATRIX), header=())).X


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("[0.5]", "has 1 values in column 'embedding', but the first row has 2"),
        ("[]", "has '' in column 'embedding'|has 0 values"),
        ("", "has 0 values"),
        ("[0.5, None]", "has 'None' in column 'embedding', which is not a number"),
        ("[0.5, nan]", "holds a NaN"),
        ("[0.5, 1.2", "has a vector .* cut short"),
        (str(np.zeros(2000)), "has a vector .* cut short"),
    ],
)
def test_a_faulty_vector_is_named_with_its_line(second, message):
    with pytest.raises(ValueError, match=f"line 4 of t.csv ({message})"):
        read(cells(["[0.5, 1]", second, "[1, 2]"]))


def test_nested_lists_are_refused_as_such():
    with pytest.raises(ValueError, match=r"column 'embedding' of t\.csv holds nested lists"):
        read(cells(["[[0.5, 1], [1, 2]]"] * 2))
