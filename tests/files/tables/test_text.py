import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ..reading import MATRIX, TABLE, read, write

pytestmark = pytest.mark.usefixtures("any_batch_size")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("2,0", "2"), "line 3 of t.csv has 2 cells, but the table has 3 columns"),
        (TABLE.replace("2,0", "2,0,5"), "line 3 of t.csv has 4 cells"),
        (TABLE.replace("2,0", ",0"), "line 3 of t.csv, column 'stripes': a value is missing"),
        (TABLE.replace("2,0", "n/a,0"), "line 3 of t.csv, column 'stripes': 'n/a' is not a number"),
        (TABLE.replace("2,0", "2,nan"), "line 3 of t.csv holds a NaN.* column 'size'"),
        (TABLE.replace("\nblue whale,2", "\n\n\nblue whale,inf"), "line 5 of t.csv holds a NaN, an infinity"),
        (TABLE.replace("café", '"ca\nfé"').replace("1.5", "nan"), "line 5 of t.csv holds a NaN"),
        (TABLE.replace("blue", '"blue,'), "line 3 of t.csv opens a quote"),
        ("a,b,c\n1.5,2,3\n,,\n4.5,5,6\n", "line 3 of t.csv has no values, and skipping it would shift"),
        ('a\n1.5\n""\n4.5\n', "line 3 of t.csv has no values"),
        ("a,b\n1.5,\n2.5,3\n", "line 2 of t.csv, column 'b': a value is missing"),
        (TABLE + "Total,4,1.75\n", "line 5 of t.csv is the total"),
        (TABLE + "emu,0,0\n" * 20 + "Total,4,1.75", "line 25 of t.csv is the total"),
        (TABLE + TABLE, "line 5 of t.csv, column 'stripes': 'stripes' is not a number"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(ValueError, match=message):
        read(write(text))


def test_bare_separators_below_the_rows_are_skipped_with_a_warning():
    with pytest.warns(UserWarning, match="no values from line 5 on"):
        rows = read(write(TABLE + ",,\n\n,,\n"))
    assert MATRIX.tolist() == rows.X
    assert rows.report.endswith("header on line 1; 3 lines skipped")


def test_quoted_cells_among_spaces_may_be_empty_or_span_lines():
    rows = read(write('"a" "b" "note"\n0.5 -1.25 "two\nlines"\n2 0 ""\n1.5 3 "a b"\n'))
    assert MATRIX.tolist() == rows.X


def test_a_semicolon_in_every_row_does_not_displace_tabs():
    assert MATRIX.tolist() == read(write("0.5\t-1.25\ta;b\n2.0\t0.0\ta;b\n1.5\t3.0\ta;b\n")).X


def test_gzip():
    Path("t.csv.gz").write_bytes(packed := gzip.compress(TABLE.encode()))
    assert MATRIX.tolist() == read("t.csv.gz").X
    Path("t.csv.gz").write_bytes(packed[:-9])
    with pytest.raises(ValueError, match="cannot be read as a gzip file"):
        read("t.csv.gz")


def test_a_fault_far_below_the_sample(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.tables.table.SAMPLE_BYTES", 64)
    rows = "0.5,1.5,\n" * 40
    for line, message in [("0.5,1.5,7\n", "line 42 .* has 3 cells"), ("0.5,x,\n", "line 42 .* 'x' is not a number")]:
        with pytest.raises(ValueError, match=message):
            read(write("a,b,\n" + rows + line + rows))


@given(
    texts=st.lists(st.text('ab ,;\t|"\n#é', max_size=12), min_size=2, max_size=8),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
    text_last=st.booleans(),
)
def test_whatever_the_csv_module_writes(texts, separator, quoting, text_last):
    X = np.random.default_rng(0).standard_normal((len(texts), 3)).tolist()
    rows = [["text", "key", "a", "b", "c"], *([f"a{text}", f"r{i}", *X[i]] for i, text in enumerate(texts))]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([*r[1:], r[0]] if text_last else r for r in rows)
    found = read(write(file.getvalue()), id_column="key")
    assert (found.X, found.ids) == (X, [f"r{i}" for i in range(len(texts))])
