"""A few columns of long lines are read without the rest, and must come out as they do with it."""

import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from maxsep_gpu._files.tables.blocks import Block
from maxsep_gpu._files.tables.narrowing import outer_cells, without_number_lists
from maxsep_gpu._files.tables.records import Dialect

from ..reading import write
from .cells import opened

VECTOR = [i + 0.5 for i in range(300)]
TEXTS = st.lists(st.text('a1,"[]\\\né', max_size=6).map(lambda text: f"x{text}x"), min_size=3, max_size=3)


def column(name, heading):
    table = opened(name)
    return [cell for batch in table.batches([], [table.find(heading)]) for cell in batch.column(0).to_pylist()]


def test_the_features_are_cut_out():
    block = Block(b'T0,"a,""b",1,2,3\r\nT1,c,4,5,"6,7"\r\n', 1, 2)
    assert outer_cells(block, Dialect(","), [1], 5) == (b'T0,"a,""b"\nT1,c', slice(2))
    assert outer_cells(block, Dialect(","), [3, 4], 5) == (b'2,3\n5,"6,7"', slice(-2, None))
    assert without_number_lists(b'{"a": "[1]", "b": [1, 2], "c": ["d"]}') == b'{"a": "[1]", "b": [], "c": ["d"]}'


@settings(max_examples=25)
@given(texts=TEXTS, is_last=st.booleans(), end=st.sampled_from(["\n", "\r\n"]))
def test_a_column_beside_long_rows_of_numbers(texts, is_last, end):
    rows = [["label", "id", *(f"e{i}" for i in range(300))], *([text, "T", *VECTOR] for text in texts)]
    csv.writer(file := io.StringIO(), lineterminator=end).writerows(row[::-1] if is_last else row for row in rows)
    assert column(write(file.getvalue()), "label") == texts
    lines = [json.dumps({"before": VECTOR, "label": text, "after": VECTOR}) + end for text in texts]
    assert column(write("".join(lines), "t.jsonl"), "label") == texts
