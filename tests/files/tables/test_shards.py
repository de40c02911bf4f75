import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table, write_to_dataset

from ..reading import read, write


def shard(name, **columns):
    Path(name).parent.mkdir(exist_ok=True)
    rows = pa.table(columns).to_pylist()
    if name.endswith(".parquet"):
        write_table(pa.table(columns), name)
    elif name.endswith(".jsonl"):
        write("".join(json.dumps(row) + "\n" for row in rows), name)
    else:
        write("".join(",".join(map(str, cells)) + "\n" for cells in [columns, *(row.values() for row in rows)]), name)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_shards_are_read_in_name_order_and_by_column_name(suffix):
    shard(f"d/part-2.{suffix}", label=["b"], b=[4.5], a=[3.5])
    shard(f"d/part-1.{suffix}", a=[1.5], b=[2.5], label=["a"])
    shard(f"d/part-0.{suffix}", a=pa.array([], "f8"), b=pa.array([], "f8"), label=pa.array([], "string"))
    for other in ("_SUCCESS", ".part-1.crc", "README.md", "_temporary/part-3.csv"):
        write("x", f"d/{other}")
    rows = read("d", "d:label")
    assert (rows.X, rows.y) == ([[1.5, 2.5], [3.5, 4.5]], ["a", "b"])

    shard(f"d/part-3.{suffix}", a=[1.5, float("inf")], b=[2.5, 1.5], label=["a", "a"])
    with pytest.raises(ValueError, match=rf"(row 1|line [23]) of d/part-3\.{suffix} holds a NaN"):
        read("d")
    shard(f"d/part-3.{suffix}", a=[1.5], c=[2.5], label=["a"])
    with pytest.raises(ValueError, match=r"part-3.* differ in the column 'b'"):
        read("d")


def test_folders_that_name_a_value_add_a_column():
    write_to_dataset(pa.table({"x": [[1.0], [2.0], [3.0]], "label": [7, 9, 7]}), "d", ["label"])
    rows = read("d", label="label")
    assert (rows.X, rows.y) == ([[1], [3], [2]], [7, 7, 9])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train-0.csv", "test-0.csv"], "mixes test and train"),
        (["a.csv", "b.tsv"], "mixes .csv and .tsv"),
        (["a.md"], "without"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(names, message):
    for name in names:
        write("a,b\n0.5,1.5\n", f"d/{name}")
    with pytest.raises(ValueError, match=message):
        read("d")


def test_numbers_without_padding_get_a_warning():
    for number in (2, 10):
        write(f"a\n{number}.5\n", f"d/part-{number}.csv")
    with pytest.warns(UserWarning, match="name order"):
        assert read("d").X == [[10.5], [2.5]]
