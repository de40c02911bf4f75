"""No shard is left out in silence, and no two splits become one table."""

import bz2
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from .reading import read, write


def shards(*names):
    """Each holds one row: its place among the names."""
    for i, name in enumerate(names):
        path = Path(write(f"a,b\n{i}.5,1.5\n", f"d/{name}"))
        if path.suffix in (".parquet", ".pq"):
            write_table(pa.table({"a": [i + 0.5], "b": [1.5]}), path)
        elif path.suffix == ".bz2":
            path.write_bytes(bz2.compress(path.read_bytes()))
    return "d"


@pytest.mark.parametrize(
    "names",
    [
        ["a.parquet", "b.pq"],
        ["part-0.csv", "part-1.csv.bz2"],
        ["2023/a.parquet", "2024/a.parquet"],
        ["data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet"],
        ["1-of-2.csv", "2-of-2.csv"],
        ["devices.csv", "values.csv"],
        ["contest.csv", "trainers.csv"],
        ["vehicle=test/a.csv", "vehicle=train/a.csv"],
    ],
    ids=" ".join,
)
def test_every_shard_is_read(names):
    assert read(shards(*names)).X == [[0.5, 1.5], [1.5, 1.5]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.parquet", "more/b.parquet"], "d/more/b.parquet lies deeper"),
        (["a.csv", "results/b.parquet"], "d/results/b.parquet lies deeper than d/a.csv"),
        (["part-0.csv", "part-1.csv.xz"], "d/part-1.csv.xz looks like a shard"),
        (["part-0.parquet", "part-1.csv"], "d/part-1.csv looks like a shard"),
        (["x-00000-of-00003.parquet", "x-00002-of-00003.parquet"], "lacks x-00001-of-00003"),
        (["00001-of-00003.csv", "00002-of-00003.csv"], "lacks 00000-of-00003"),
        (["2-of-3.csv", "3-of-3.csv"], "lacks 1-of-3"),
        (["data_train.csv", "data_test.csv"], "mixes test and train"),
        (["Train.parquet", "Test.parquet"], "mixes test and train"),
        (["myTrain1.csv", "myValidation1.csv"], "mixes train and val"),
        (["split=train/a.parquet", "split=test/a.parquet"], "mixes test and train"),
        (["train/a.csv", "dev/a.csv"], "mixes dev and train"),
    ],
)
def test_a_folder_that_is_not_one_whole_table_is_refused(names, message):
    with pytest.raises(ValueError, match=message):
        read(shards(*names))


def test_a_dangling_link_is_refused():
    Path(shards("a.parquet"), "b.parquet").symlink_to("gone.parquet")
    with pytest.raises(ValueError, match=r"d/b\.parquet is a link to a file that does not exist"):
        read("d")


def test_a_table_of_another_format_is_reported():
    assert "not read: classes.csv" in read(shards("a.parquet", "classes.csv")).report
