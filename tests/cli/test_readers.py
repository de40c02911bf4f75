"""Every file format, as people save it and as disks damage it."""

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from maxsep_gpu._files import inputs, tables

from ..helpers import damaged
from ..libraries import need

MATRIX = np.array([[0.5, -1.25], [2, 0], [1.5, 3]], "f4")
CLASSES = {"café": [0.5, -1.25], "blue whale": [2, 0], "007": [1.5, 3]}
TABLE = "class,stripes,size\ncafé,0.5,-1.25\nblue whale,2,0\n007,1.5,3\n"
WRITERS = {
    "x.npy": lambda path: np.save(path, MATRIX),
    "x.npz": lambda path: np.savez_compressed(path, x=MATRIX),
    "x.safetensors": lambda path: safetensors.numpy.save_file({"x": MATRIX}, path),
    "x.parquet": lambda path: pyarrow.parquet.write_table(
        pyarrow.table({"name": list(CLASSES), "x": list(MATRIX)}), path
    ),
    "x.csv": lambda path: np.savetxt(path, MATRIX, delimiter=","),
    "x.txt": lambda path: np.savetxt(path, MATRIX),
}


def classes(path):
    return {name: vector.tolist() for name, vector in inputs.read_classes(str(path), np.empty(0)).items()}


@pytest.fixture
def table(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return str(tmp_path / "table.csv")

    return write


@pytest.mark.parametrize("name", WRITERS)
def test_each_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    matrix = inputs.read_matrix(str(tmp_path / name))
    np.testing.assert_array_equal(matrix, MATRIX)
    if name.endswith(("npz", "safetensors", "parquet")):
        np.testing.assert_array_equal(inputs.read_matrix(f"{tmp_path / name}:x"), MATRIX)
        with pytest.raises(ValueError, match=r"has no .* 'y'"):
            inputs.read_matrix(f"{tmp_path / name}:y")


def test_bfloat16_in_safetensors(tmp_path):
    need("safetensors.torch").save_file({"x": need("torch").tensor(MATRIX).bfloat16()}, tmp_path / "x.safetensors")
    np.testing.assert_array_equal(inputs.read_matrix(str(tmp_path / "x.safetensors")), MATRIX)


def test_parquet_names_its_rows_and_must_be_rectangular(tmp_path):
    WRITERS["x.parquet"](path := tmp_path / "x.parquet")
    assert (classes(path), inputs.read_labels(str(path), 3).tolist()) == (CLASSES, list(CLASSES))
    for rows, message in [([[1.0], [1, 2], [3]], "row 1 .* has 2 values"), ([[1.0], [2], None], "row 2 .* has no x")]:
        pyarrow.parquet.write_table(pyarrow.table({"x": rows}), path)
        with pytest.raises(ValueError, match=message):
            inputs.read_matrix(str(path))


@pytest.mark.parametrize("name", ["x.npz", "x.parquet"])
def test_a_small_file_that_unpacks_past_the_memory_is_refused(tmp_path, name, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.checks.memory_bytes", lambda like: 2**28)
    if name == "x.npz":
        np.savez_compressed(tmp_path / name, np.zeros((35_000, 1_000)))
    else:
        rows = pyarrow.FixedSizeListArray.from_arrays(np.zeros(35_000_000, "i1"), 1_000)
        pyarrow.parquet.write_table(pyarrow.table({"x": rows}), tmp_path / name)
    with pytest.raises(ValueError, match=r"\(35000, 1000\) needs 0.3 GB.*save it as \.npy"):
        inputs.read_matrix(str(tmp_path / name))


@given(name=st.sampled_from(list(WRITERS)), where=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_damage_is_named_or_leaves_a_matrix(tmp_path_factory, name, where, flip):
    """Only .npz has checksums; in the others a flipped bit may be just another number."""
    WRITERS[name](path := tmp_path_factory.mktemp("damage") / name)
    path.write_bytes(damaged(path.read_bytes(), where, flip))
    try:
        outcome = inputs.read_matrix(str(path))
    except (ValueError, TypeError) as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert name in outcome
    else:
        assert flip or name.endswith(inputs.TABLES)
        assert np.array_equal(outcome, MATRIX) if name == "x.npz" else outcome.ndim == 2


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.partition("\n")[2],
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        TABLE.replace("blue whale", '"blue whale"').replace(",", "   "),
        TABLE.replace(",", ", ").replace("\n", ",\n\n,,\n"),
        "Attributes of the animals\n\n" + TABLE,
        TABLE.replace("class,stripes,size", ",stripes,size"),
    ],
)
def test_a_table_as_people_save_it(table, text):
    assert classes(table(text)) == CLASSES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (TABLE.replace("2,0", "2"), "line 3 .* has 2 cells, but line 2 has 3"),
        (TABLE.replace("2,0", ",0"), "line 3 .* a value is missing"),
        (TABLE.replace("2,0", "n/a,0"), "line 3 .* 'n/a' is not a number"),
        (TABLE.replace("2,0", "nan,0"), "row 1 .* holds a NaN"),
        (TABLE.replace("007", "café"), "names 'café' more than once"),
        (TABLE + "Total,4,1.75\n", "line 5 .* is the total"),
        ("a;1,234;5\nb;2,500;6\n", "'1,234' is not a number"),
        ("0,5.5\n1,6.5\n2,7.5\n", "may be labels or values"),
        ("0,1,2\n5.5,6.5,7.5\n", "may be column numbers or values"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(table, text, message):
    with pytest.raises(ValueError, match=message):
        classes(table(text))


def test_other_encodings_and_large_tables_are_refused(table, monkeypatch):
    for encoding in ("latin-1", "utf-16", "utf-16-le"):
        with pytest.raises(ValueError, match="not UTF-8"):
            classes(table(TABLE, encoding))
    monkeypatch.setattr(tables, "LIMIT", 10)
    with pytest.raises(ValueError, match=r"save it as \.npy"):
        classes(table(TABLE))


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("3\n1\n3\n", "", [3, 1, 3]),
        ("label\n3.0\n1.0\n3.0\n", "", [3, 1, 3]),
        ("intent\n007\n7\nNA\n", "", ["007", "7", "NA"]),
        ("blue whale\ncafé\nblue whale\n", "", ["blue whale", "café", "blue whale"]),
        ("id;kind\n0;a\n1;b\n2;a\n", ":kind", ["a", "b", "a"]),
    ],
)
def test_labels(table, text, key, expected):
    assert inputs.read_labels(table(text) + key, 3).tolist() == expected


def test_a_header_that_does_not_fit_its_columns(table):
    with pytest.raises(ValueError, match=r"line 2 .* has 2 cells, but line 1 has 3"):
        inputs.read_labels(table("id,,kind\n0,a\n1,b\n2,a\n") + ":kind", 3)


@pytest.mark.parametrize("text", ["a\nb\na\nb\n", "1\n2\n3\n4\n", "label\na\nb\n"])
def test_a_wrong_count_of_labels_is_not_taken_for_a_header(table, text):
    with pytest.raises(ValueError, match="labels, but the features have 3 rows"):
        inputs.read_labels(table(text), 3)
