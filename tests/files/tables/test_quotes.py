"""A quote at the start of one text and at the end of a later one must not join the rows between them."""

import csv
import io

import pytest

from ..reading import write
from .cells import cells, texts

pytestmark = pytest.mark.usefixtures("any_batch_size")
BODIES = [f"set an alarm for {hour} o'clock" for hour in range(24)]
COLUMNS = {
    "id": [f"T{i}" for i in range(24)],
    "n": list(map(str, range(24))),
    "label": ["alarm_set", "play music"] * 12,
}
HEADERS = [["id", "body"], ["body", "label"], ["label", "body"], ["n", "body", "label"]]


def rows_of(header, bodies):
    return [header, *map(list, zip(*({**COLUMNS, "body": bodies}[name] for name in header), strict=True))]


def with_strays(header, last=20):
    bodies = list(BODIES)
    bodies[10], bodies[last] = f'"{bodies[10]}', f'{bodies[last]}"'
    return rows_of(header, bodies)


def unquoted(rows, separator=",", end="\n", name="t.csv"):
    return write("".join(separator.join(row) + end for row in rows), name)


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize(("separator", "end", "last"), [(",", "\n", 20), (";", "\r\n", 11), (", ", "\r", 23)])
def test_stray_quotes_are_refused_by_line(header, separator, end, last):
    name = unquoted(rows := with_strays(header, last), separator, end)
    with pytest.raises(ValueError, match=rf"lines 12 to {last + 2} of t\.csv may be rows .* --no-quotes"):
        texts(name)
    assert texts(name, quoting=False) == texts(name, quoting=False, binding=True) == rows
    assert len(texts(name, quoting=True)) == len(rows) - (last - 10)


def test_stray_quotes_below_the_sample_are_found(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.tables.table.SAMPLE_ROWS", 5)
    with pytest.raises(ValueError, match="lines 12 to 22"):
        texts(unquoted(with_strays(["id", "body"])))


def test_stray_quotes_among_tabs_are_part_of_their_texts():
    name = unquoted(rows := with_strays(["id", "body"]), "\t")
    with pytest.warns(UserWarning, match=r"lines 12 to 22 of t\.csv are taken for rows; .* --quotes"):
        assert texts(name) == rows


def test_one_column_cannot_show_what_its_quotes_mean():
    rows = with_strays(["body"])
    with pytest.raises(ValueError, match=r"lines 12 to 22 of t\.txt may be rows"):
        texts(unquoted(rows, name="t.txt"))
    with pytest.warns(UserWarning, match=r"lines 12 to 22 of t\.csv are taken for one quoted cell; .* --no-quotes"):
        assert len(texts(unquoted(rows))) == len(rows) - 10


@pytest.mark.parametrize("body", ['"one quote', 'a 5" screen', '"yes" he said', 'it ends"'])
def test_a_single_stray_quote_is_part_of_its_text(body):
    rows = rows_of(["id", "body"], [*BODIES[:5], body, *BODIES[6:]])
    assert texts(unquoted(rows)) == rows


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize(
    "body",
    [
        "two\nlines",
        "Hello,\nplease wake me\n\nThanks,\nAnn",
        "Hello, you\nThanks, Ann",
        "Dear Ann,\nthanks,\nBob",
        "first, second\nthird, fourth\nfifth, sixth",
        "my totals:\nthe first was 1,000\nthe second was 2,500",
        'she said "no"\r\nand left',
    ],
)
def test_true_cells_of_several_lines_are_read(header, body):
    rows = rows_of(header, [*BODIES[:5], body, *BODIES[6:]])
    csv.writer(file := io.StringIO()).writerows(rows)
    assert texts(write(file.getvalue())) == rows


def test_word_vectors_with_commas_keep_their_quotes():
    rows = [['"we', "0.5", "1.5"], ["and", "2.5", "1.5"], ['said"', "3.5", "1.5"]]
    assert cells(unquoted(rows))[1:] == rows
