"""Data frames and columns of vectors, as `as_array` reads them."""

import numpy as np
import pyarrow as pa
import pytest

import maxsep_gpu as ms
from maxsep_gpu._core.arrays import as_array

from ..libraries import need

pd = need("pandas")
ROWS = [[1.0, 0.0], [-1.0, -1.0], [0.5, 2.0]]
FORMS = {
    "a Series of lists": lambda: pd.Series(ROWS, index=[7, 8, 9]),
    "a Series of arrays": lambda: pd.Series(list(np.array(ROWS))),
    "a Series of tensors": lambda: pd.Series(ROWS).map(need("torch").tensor),
    "its values": lambda: pd.Series(ROWS).to_numpy(),
    "a frame of that column": lambda: pd.DataFrame({"embedding": ROWS}),
    "an Arrow column": lambda: pa.chunked_array([ROWS[:1], ROWS[1:]]),
    "a Series of Arrow lists": lambda: pd.Series(ROWS, dtype=pd.ArrowDtype(pa.list_(pa.float32(), 2))),
    "a nullable frame": lambda: pd.DataFrame(ROWS, dtype="Float64"),
    "a partly nullable frame": lambda: pd.DataFrame(ROWS).astype({1: "Int64"}),
    "an Arrow frame": lambda: pd.DataFrame(ROWS, dtype="float32[pyarrow]"),
    "a frame of objects": lambda: pd.DataFrame(ROWS, dtype=object),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_rows(form):
    array = as_array(form(), "x")
    assert (array.dtype.kind, array.tolist()) == ("f", ROWS)


def test_a_missing_value_names_its_row():
    frame = pd.DataFrame(ROWS, dtype="Float64")
    frame.iloc[2, 1] = pd.NA
    for x in (frame, frame.to_numpy(dtype=object), pd.Series([*ROWS[:2], [1, None]])):
        with pytest.raises(ValueError, match="row 2 of x holds a NaN"):
            ms.predict(x)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pd.Series([ROWS[0], None]), "row 1 of x holds None in place of a vector"),
        (pd.Series([np.nan, ROWS[0]]), "row 0 of x holds nan in place of a vector"),
        (pd.Series([*ROWS, [1.0]]), "row 3 has 1 entries and row 0 has 2"),
        (pd.DataFrame({"embedding": ROWS, "label": [0, 1, 2]}), "pass the column of vectors alone"),
    ],
)
def test_bad_columns(x, message):
    with pytest.raises(ValueError, match=message):
        as_array(x, "x")


def test_text_stays_text():
    assert as_array(pd.Series(["1", "2"], dtype=object), "x").tolist() == ["1", "2"]
