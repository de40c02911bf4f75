"""Input past a limit is refused by line, after reading little more than the limit."""

import gzip
import json
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pytest

from maxsep_gpu._files.tables import limits

from ..reading import read, write
from .cells import cells, opened, texts


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 2**17)
    monkeypatch.setattr(limits, "MOST_COLUMNS", 100)
    for name in ("BATCH_BYTES", "SAMPLE_BYTES"):
        monkeypatch.setattr(f"maxsep_gpu._files.tables.table.{name}", 2**14)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("name", "start", "repeated", "message"),
    [
        ("t.csv", "id,body\nT0,a\nT1,", "word ", "line 3 of t.csv.gz is longer than the limit"),
        ("t.csv", "id,body\r" + "T0,a\r" * 9000, "1,", "line 9002 of t.csv.gz is longer than the limit"),
        ("t.csv", 'id,body\nT0,a\nT1,"', "line\n", "line 3 of t.csv.gz opens a quote that is not closed within"),
        ("t.jsonl", '{"body": "a"}\n{"body": "', "word ", "line 2 of t.jsonl.gz is longer than the limit"),
        ("t.json", '[{"body": "a"}, {"body": "', "word ", "item 2 of t.json.gz .* is longer than the limit"),
    ],
    ids=range(5),
)
def test_a_long_line_is_refused_in_little_memory(name, start, repeated, message):
    Path(f"{name}.gz").write_bytes(gzip.compress((start + repeated * 2**22).encode(), 1))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            texts(f"{name}.gz")
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("end", ["\n", "\r"])
def test_a_file_may_be_longer_than_a_line_even_with_a_stray_quote(end):
    assert len(texts(write(f'id,body{end}T0,a 5" screen{end}' + f"T1,{'a' * 99}{end}" * 3000))) == 3002


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("cell", ["1.5,", '"a",'])
@pytest.mark.parametrize("above", [3, 5000])
def test_too_many_columns(cell, above):
    with pytest.raises(ValueError, match=f"line {above + 1} of t.csv has more columns than the limit of 100"):
        read(write("1.5,2.5,3.5\n" * above + cell * 200 + "\n"))


@pytest.mark.parametrize("name", ["t.jsonl", "t.json"])
@pytest.mark.parametrize(("opening", "closing"), [('{"a":', "}"), ("[", "]")])
@pytest.mark.parametrize("depth", [33, 900, 200_000])
def test_deep_nesting(name, opening, closing, depth):
    items = ['{"body": "a"}', f'{{"body": "b", "deep": {opening * (depth - 1)}1{closing * (depth - 1)}}}']
    with pytest.raises(ValueError, match=f" 2 of {name} nests objects or lists deeper than the limit of 32"):
        texts(write("\n".join(items) if name == "t.jsonl" else f"[{','.join(items)}]", name))


def test_brackets_in_texts_or_side_by_side_are_no_nesting():
    row = {"body": '\\"' + "[{" * 50, "spans": [[i, i + 1] for i in range(50)]}
    assert texts(write(json.dumps(row), "t.jsonl")) == [list(row), list(row.values())]


def test_a_long_text():
    table = opened(write("id,body\nT0,a\nT1,b\nT2,c\n"))
    limits.require_short_texts(table, 1, pa.array([None, "é" * limits.MAX_CHARACTERS]), 1)
    with pytest.raises(ValueError, match=r"line 4 of t\.csv has a text of 1,000,001 characters in column 'body'"):
        limits.require_short_texts(table, 1, pa.array(["b", "c" * (limits.MAX_CHARACTERS + 1)]), 1)


def test_a_long_run_of_digits_is_only_text():
    assert cells(write("id,body\n" + f"T0,[{'1' * 200_000}x\n" * 2))[1][0] == "T0"


def test_too_many_fields():
    with pytest.raises(ValueError, match="more different fields than the limit of 20,000"):
        texts(write(json.dumps({"body": "a", "counts": dict.fromkeys(map(str, range(20_000)), 1)}), "t.jsonl"))


def test_a_wide_table_costs_arrow_no_column_for_each_number():
    row = [i + 0.5 for i in range(20_000)]
    name = write("".join(f"T{i},{','.join(map(str, row))}\n" for i in range(2)))
    assert [batch.num_columns for batch in opened(name).batches(range(1, 20_001), [0])] == [2]
    found = read(name, id_column="1")
    assert (found.X, found.ids) == ([row, row], ["T0", "T1"])
