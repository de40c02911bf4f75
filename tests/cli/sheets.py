"""A pool with ids and texts, and sheets about it."""

import numpy as np
import pyarrow as pa
from pyarrow.parquet import write_table

import maxsep_gpu as ms

from ..problems import close
from .data import NAMES, X, Y, read_sheet, write_sheet

ODD_TEXTS = ["=1+1", "-5 is my balance", "007", "1/2", "'tis", 'a "b"; c,\nd', " café\t", "#N/A", "TRUE", "x\r\ny"]
TEXTS = [*ODD_TEXTS, *(f"ticket about {NAMES[y]}, number {i}" for i, y in enumerate(Y[10:]))]
IDS = [f"T-{900 - i}" for i in range(90)]
ROWS = np.arange(88, 0, -2)


def write_pool(rows=range(90), ids=IDS):
    """The pool, or some of its rows in any order. `ids` may be None."""
    columns = {"id": ids and [ids[i] for i in rows], "body": [TEXTS[i] for i in rows], "embedding": list(X[list(rows)])}
    write_table(pa.table({name: cells for name, cells in columns.items() if cells}), "pool.parquet")


def lines(rows=ROWS):
    return [{"row": row, "id": IDS[row], "body": TEXTS[row], "label": NAMES[Y[row]]} for row in rows]


def fill(name, count=None):
    sheet = read_sheet(name)
    write_sheet(
        name, [line | {"label": NAMES[Y[int(line["row"])]]} for line in sheet[:count]] + sheet[len(sheet[:count]) :]
    )


def assert_fitted_to(rows, **settings):
    expected = ms.SimplexClassifier(**settings).fit(X[np.sort(rows)], NAMES[Y[np.sort(rows)]])
    model = ms.load("model.npz")
    assert model.classes_.tolist() == expected.classes_.tolist()
    close(model.decision_function(X), expected.decision_function(X))
