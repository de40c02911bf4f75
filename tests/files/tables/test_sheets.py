"""What a person does to a table in a spreadsheet or an editor."""

from pathlib import Path

import pytest

from maxsep_gpu._files.tables.shards import read_records
from maxsep_gpu._files.tables.table import Hints

from ..reading import write
from .cells import cells, opened, texts

pytestmark = pytest.mark.usefixtures("any_batch_size")
LINES = ["row,id,body,label", "76,T76,set an alarm,alarm_set", "3,T3,play jazz,", "9,T9,will it rain,weather"]
ROWS = [line.split(",") for line in LINES]


def sheet(lines, end="\n"):
    return write(end.join(lines) + end)


def test_every_typed_cell_of_a_sheet_is_in_its_table(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._files.tables.table.SAMPLE_ROWS", 4)
    lines = ["Labels for May,draft", "", *LINES[:2], "3,T3,play jazz", ",,,", LINES[3], "", "ask Ann", ",,,,,later"]
    found = cells(sheet(lines), is_sheet=True)
    assert found == [*([*row, "", ""] for row in ROWS), ["ask Ann", *[""] * 5], [*[""] * 5, "later"]]
    table = opened("t.csv", is_sheet=True)
    assert [aside[:3] for aside in table.asides()] == [("line 1 of t.csv", t, "title") for t in lines[0].split(",")]
    assert table.locate(3) == "line 9 of t.csv"


def test_the_header_of_a_sheet_shows_its_separator():
    assert cells(sheet(["row;label", "0;a, b", "1", "2", "3"]), is_sheet=True)[1:3] == [["0", "a, b"], ["1", ""]]


def test_a_sheet_without_its_names_is_read_as_any_table():
    assert cells(sheet(["0,cat", "1,dog"]), is_sheet=True) == [["1", "2"], ["0", "cat"], ["1", "dog"]]


@pytest.mark.parametrize(
    "lines",
    [
        ["row,id,body,label;", "76,T76,set an alarm,;alarm_set", "3,T3,play jazz,;"],
        ["row,id,body,label;label", '"76,T76,""now, please"",";alarm_set', "3,T3,play jazz,;music"],
        ["row,id,body,label", "76,T76,set an alarm,;alarm_set", "3,T3,play jazz,", "9,T9,will it rain,"],
        ["row,id,body,label\t", "76,T76,set an alarm,\talarm_set", "3,T3,play jazz,\t"],
        ['"row,id,body,label",', '"76,T76,set an alarm,",alarm_set', '"3,T3,play jazz,",'],
        ['"row,id,body,label"', '"76,T76,set an alarm,alarm_set"', '"3,T3,play jazz,"'],
        ["row;id;body;label,", "76;T76;set an alarm;,alarm_set", "3;T3;play jazz;,"],
    ],
)
@pytest.mark.parametrize(
    "hints", [{"is_sheet": True}, {"holds_prose": True, "names": ["body"]}, {"separator": ",", "binding": True}]
)
def test_a_sheet_that_was_opened_as_one_column_is_refused(lines, hints):
    with pytest.raises(ValueError, match=r"line 1 of t\.csv has 'row.id.body.label' in one cell, since a spreadsheet"):
        opened(sheet(lines), **hints)


def test_another_separator_within_cells_is_only_text():
    rows = [["id", "body", "note; if any"], ["T0", "a; b", ""], ["T1", "c; d; e", "x"]]
    assert texts(sheet(map(",".join, rows))) == rows


@pytest.mark.parametrize("line", ["__label__a set my alarm", "__label__a __label__b yes, now", "wake me __label__a"])
@pytest.mark.parametrize("holds_prose", [False, True])
def test_fasttext_lines_are_refused(line, holds_prose):
    with pytest.raises(ValueError, match=r"f\.txt holds fastText lines, such as .* two columns"):
        opened(write(f"{line}\n" * 3, "f.txt"), holds_prose=holds_prose)


def test_fasttext_labels_in_a_column_of_their_own_are_read():
    assert texts(write("__label__a\tset my alarm\n" * 2, "f.txt"))[1] == ["__label__a", "set my alarm"]


@pytest.mark.parametrize("end", ["\n", "\r\r\n"])
def test_a_blank_line_among_texts_is_an_empty_text(end):
    lines = ["body", "one", "two", "", "four", "five"]
    assert texts(sheet([*lines, ""], end)) == [[line] for line in lines]
    assert opened("t.csv", holds_prose=True, names=["body"]).locate(3) == f"line {5 if end == chr(10) else 9} of t.csv"


def test_an_empty_row_among_texts_keeps_its_place():
    assert texts(sheet(["id,body", "T0,one", ",", "", "T2,three"]))[1:] == [["T0", "one"], ["", ""], ["T2", "three"]]


def test_records_are_read_with_nothing_left_out():
    found = read_records(Path(sheet(["Classes", "", "play music", ' "a\nb" '])), Hints(quoting=True))
    assert [(record.line, record.cells) for record in found] == [(1, ["Classes"]), (3, ["play music"]), (4, ["a\nb"])]
