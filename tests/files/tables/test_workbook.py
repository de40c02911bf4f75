import datetime
import zipfile
from pathlib import Path

import pytest
from openpyxl import Workbook
from openpyxl.comments import Comment

from ..reading import CLASSES, MATRIX, classes, read, write
from .cells import cells, opened, texts

TABLE = [["class", "stripes", "size"], *([name, *vector] for name, vector in CLASSES.items())]
TEXTS = [["id", "body"], ["T0", "set an alarm"], ["T1", "play jazz"]]


def workbook(**worksheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in worksheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    book.save("t.xlsx")
    return "t.xlsx"


def replace_in_xml(old, new):
    """Make t.xlsx hold what another program would write."""
    with zipfile.ZipFile("t.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        TABLE[1:],
        [["Attributes of the animals"], [], *TABLE, [], [None, " "]],
        [[], *([None, *r] for r in TABLE)],
    ],
)
def test_a_worksheet_is_read_as_a_text_table_is(rows):
    assert classes(saved(workbook(empty=[], animals=rows))) == CLASSES


def test_the_report_names_the_worksheet():
    rows = read(saved(workbook(animals=[["Animals"], [], *TABLE])), label="class")
    assert (rows.X, rows.y) == (MATRIX.tolist(), list(CLASSES))
    assert rows.report.endswith("worksheet 'animals'; header on row 3; 2 rows skipped")


def test_an_empty_row_is_skipped_unless_it_is_an_empty_text():
    with pytest.warns(UserWarning, match="has empty rows, which are skipped"):
        assert texts(saved(workbook(texts=[*TEXTS[:2], [], TEXTS[2]]))) == TEXTS
    assert texts(saved(workbook(texts=[["body"], ["one"], [], ["three"]]))) == [["body"], ["one"], [""], ["three"]]


def test_values_become_the_text_that_was_meant():
    values = {
        "12": 12.0,
        "0.3333333333333333": 1 / 3,
        "123456789012345": 123456789012345,
        "007": 7,
        "True": True,
        "2024-05-01": datetime.date(2024, 5, 1),
        "2024-05-01 08:30:00": datetime.datetime(2024, 5, 1, 8, 30),
        "08:30:00": datetime.time(8, 30),
        "#N/A": "#N/A",
        "two\r\nlines": "two_x000D_\nlines",
        "'quoted": "'quoted",
    }
    book = workbook(values=[["body"], *([value] for value in values.values())])
    book.active["A5"].number_format = "000"
    assert texts(saved(book)) == [["body"], *([text] for text in values)]


def test_a_formula_gives_its_stored_value_or_else_its_text():
    saved(workbook(texts=[*TEXTS, ["=1+1", "=T(0)"], ["=T3", "a"]]))
    replace_in_xml(b"<f>1+1</f><v />", b"<f>1+1</f><v>2</v>")
    replace_in_xml(b'<c r="B4">', b'<c r="B4" t="str">')
    with pytest.warns(UserWarning, match="stores no value for 1 of its formulas, first in cell A5"):
        assert texts("t.xlsx") == [*TEXTS, ["2", ""], ["=T3", "a"]]


def test_a_stated_size_that_is_too_small_hides_nothing():
    saved(workbook(texts=TEXTS))
    replace_in_xml(b'ref="A1:B3"', b'ref="A1:A1"')
    assert texts("t.xlsx") == TEXTS


def test_a_worksheet_is_chosen_by_its_names_or_by_the_user():
    book = workbook(about=[["Read me"]], May=TEXTS, copy=TEXTS[:2])
    book["copy"].sheet_state = "hidden"
    assert texts(saved(book)) == TEXTS
    book["copy"].sheet_state = "visible"
    with pytest.raises(ValueError, match="has several worksheets; pass --worksheet one of: about, May, copy"):
        texts(saved(book))
    assert texts("t.xlsx", worksheet="Copy") == TEXTS[:2]
    with pytest.raises(ValueError, match="has no worksheet 'June'"):
        texts("t.xlsx", worksheet="June")


def test_all_that_was_typed_is_in_the_table_or_among_its_asides():
    rows = [["For Ann"], ["row", "label"], [4, "cat", None, "sure?"], [], [7], ["ask Bob"], [9, "=B3"]]
    book = workbook(labels=rows, remarks=[[], [None, "dogs next"]])
    book["labels"]["B3"].comment = Comment("or a lynx", "Ann")
    saved(book)
    replace_in_xml(b"<f>B3</f><v />", b"<f>B3</f><v>5</v>")
    assert list(map(",".join, cells("t.xlsx", is_sheet=True))) == [
        *("row,label,,", "4,cat,,sure?", "7,,,", "ask Bob,,,", "9,5,,")
    ]
    assert opened("t.xlsx", is_sheet=True).asides() == [
        ("row 1 of t.xlsx", "For Ann", "title", None),
        ("cell B7 of t.xlsx", "=B3", "formula", "labels"),
        ("worksheet 'remarks' of t.xlsx", "dogs next", "worksheet", "remarks"),
        ("the comment on cell B3 of t.xlsx", "or a lynx", "comment", None),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "t.xlsx is empty"),
        ([["size"], [1.5], [], [2.5]], "row 3 of t.xlsx has no values"),
        ([*TABLE, ["emu", "#DIV/0!", 2]], "row 5 of t.xlsx, column 'stripes': '#DIV/0!' is not a number"),
        ([*TABLE, ["emu", None, 2]], "row 5 of t.xlsx, column 'stripes': a value is missing"),
        ([["row,id,label"], ["0,T0,", "cat"], ["1,T1,", "dog"]], "a spreadsheet took each line for one cell"),
    ],
)
def test_a_fault_is_named_with_its_row(rows, message):
    with pytest.raises(ValueError, match=message):
        read(saved(workbook(one=rows)))


def test_a_file_that_is_no_workbook():
    with pytest.raises(ValueError, match="cannot be read as an Excel workbook"):
        read(write("a,b\n1,2\n", "t.xlsx"))
    Path("t.xlsx").unlink()
    with pytest.raises(FileNotFoundError):
        read("t.xlsx")


def test_limits(monkeypatch):
    book = workbook(texts=TEXTS)
    book.active["XFD2000"] = "far away"
    with pytest.raises(ValueError, match=r"by row 2000, t\.xlsx spans more than the limit of 16,777,216 cells"):
        texts(saved(book))
    monkeypatch.setattr("maxsep_gpu._files.tables.limits.LARGEST_WORKBOOK", 1000)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        texts(saved(workbook(texts=TEXTS)))
