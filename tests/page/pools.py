"""An invented pool whose embeddings are three clusters, so that no encoder is needed."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet

CLASSES = ["billing", "delivery", "repair"]
SENTENCES = ["I was charged twice for order {}", "Parcel {} has not arrived", "The brakes of bike {} squeak"]


def truth(row):
    return CLASSES[row % 3]


def write_pool(path, rows=120, texts=None):
    """`texts` replaces the texts of some rows."""
    numbers = np.arange(rows)
    X = (np.eye(16)[numbers % 3] + np.random.default_rng(0).normal(0, 0.15, (rows, 16))).astype(np.float32)
    bodies = [(texts or {}).get(row, SENTENCES[row % 3].format(row)) for row in range(rows)]
    embedding = pa.FixedSizeListArray.from_arrays(X.ravel(), 16)
    table = pa.table({"id": [f"T{row}" for row in range(rows)], "body": bodies, "embedding": embedding})
    pyarrow.parquet.write_table(table, path)
