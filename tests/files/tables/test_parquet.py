import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from maxsep_gpu._files.tables import parquet

from ...libraries import need
from ..reading import CLASSES, MATRIX, classes, read

pytestmark = pytest.mark.usefixtures("any_batch_size")
X = MATRIX.tolist()


def saved(**columns):
    write_table(pa.table(columns), "t.parquet", row_group_size=2)
    return "t.parquet"


@pytest.mark.parametrize(
    "vectors",
    [
        pa.array(X),
        pa.array(X, pa.large_list(pa.float32())),
        pa.FixedSizeListArray.from_arrays(MATRIX.astype("f2").ravel(), 2),
        pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX),
        pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX.reshape(3, 1, 2)),
        pa.array(map(str, X)),
    ],
    ids=lambda vectors: str(vectors.type),
)
def test_a_column_of_vectors(vectors):
    name = saved(name=pa.array(list(CLASSES)).dictionary_encode(), tokens=[["a"]] * 3, x=vectors)
    assert classes(f"{name}:name") == classes(f"{name}:x") == CLASSES
    assert (read(name, name).X, read(name, name).y) == (X, list(CLASSES))


def test_a_column_a_feature():
    name = saved(row_id=[9, 4, 6], a=MATRIX[:, 0], text=["x", "y", "z"], b=[1, 2, 2], c=[True] * 3, kind=[5, 5, 6])
    rows = read(name, label="kind", id_column="row_id")
    assert rows.X == [[0.5, 1, 1], [2, 2, 1], [1.5, 2, 1]]
    assert (rows.y, rows.ids, rows.names) == ([5, 5, 6], [9, 4, 6], ["a", "b", "c"])
    assert read(name, expected=["b", "a"]).X == [[1, 0.5], [2, 2], [2, 1.5]]


def test_a_large_row_group_of_many_columns(monkeypatch):
    monkeypatch.setattr(parquet, "LARGE_ROW_GROUP", 0)
    wide = np.random.default_rng(0).standard_normal((7, 40))
    rows = read(saved(label=list("abcdefg"), **{f"e{i}": column for i, column in enumerate(wide.T)}), label="label")
    assert (rows.X, rows.y) == (wide.tolist(), list("abcdefg"))


@pytest.mark.parametrize("index", [["cat", "dog", "owl"], range(1, 4), range(10, 40, 10), [7, 3, 5]], ids=str)
@pytest.mark.parametrize("wide", [False, True])
def test_a_pandas_index_names_the_classes(index, wide):
    pd = need("pandas")
    frame = pd.DataFrame(MATRIX, index, ["a", "b"]) if wide else pd.DataFrame({"x": list(MATRIX)}, index)
    frame.to_parquet("t.parquet")
    assert classes("t.parquet") == dict(zip(index, X, strict=True))
    assert (read("t.parquet").X, read("t.parquet", id_column="index").ids) == (X, list(index))
    frame.assign(name=list(CLASSES)).to_parquet("t.parquet")
    assert classes("t.parquet") == CLASSES
    frame.reset_index(drop=True).to_parquet("t.parquet")
    assert classes("t.parquet") == X


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [[1.0], [2], [1, 2]]}, "row 2 of t.parquet has 2 values in column 'x', but the first row has 1"),
        ({"x": [[1.0], [2], None]}, "row 2 of t.parquet has nothing in column 'x'"),
        ({"x": [[1.0], [2], [None]]}, "row 2 of t.parquet holds a NaN"),
        ({"a": [1.0, 2, 3], "b": [1, 1, None]}, "row 2 of t.parquet holds a NaN.* column 'b'"),
        ({"x": [[[1.0]], [[2.0]]]}, "^column 'x' of t.parquet holds nested lists"),
        ({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((3, 2, 2)))}, "^column 'x' .* holds nested lists"),
        ({"x": [{"size": 2, "values": [1.0]}]}, "^column 'x' of t.parquet holds values of another type"),
        ({"x": pa.array([], pa.list_(pa.float32()))}, "t.parquet has no rows"),
    ],
)
def test_what_is_no_matrix_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        read(saved(**columns))
