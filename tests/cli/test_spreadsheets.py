"""Sheets open rightly in a spreadsheet, and come back as they were."""

import codecs
from pathlib import Path

import openpyxl
import pytest
from pyarrow.parquet import read_table

import maxsep_gpu as ms

from .data import NAMES, Y, read_sheet, write_sheet
from .reading import labels_of
from .sheets import IDS, TEXTS, lines

pytestmark = pytest.mark.usefixtures("pool")


def test_a_sheet_always_starts_with_the_mark_and_results_do_if_a_label_needs_it(maxsep):
    maxsep("pick X.npy -n 3 -o labels.csv")
    assert Path("labels.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"row,label\r\n")
    maxsep("fit table.csv --label animal -o model.npz")
    for classes, start in [("ant,bee", b"row,"), ("ant,café", codecs.BOM_UTF8)]:
        maxsep(f"score X.npy --model model.npz --classes {classes} -o out.csv")
        assert Path("out.csv").read_bytes().startswith(start)


def test_a_sheet_keeps_its_semicolons(maxsep):
    Path("labels.csv").write_text("row;label\n3;ant\n4;bee\n")
    maxsep("pick X.npy -n 1 --labelled labels.csv -o labels.csv")
    assert Path("labels.csv").read_text("utf-8-sig").startswith("row;label\n3;ant\n4;bee\n")


def test_a_workbook_holds_texts_as_text_and_offers_the_classes(maxsep):
    Path("names.txt").write_text("yak\n=zebra\n")
    write_sheet("first.csv", lines([20, 21]))
    maxsep("pick pool.parquet -n 88 --labelled first.csv --names names.txt -o labels.xlsx")
    workbook = openpyxl.load_workbook("labels.xlsx")
    header, *body = workbook.active.iter_rows()
    assert [cell.value for cell in header] == ["row", "id", "body", "label"]
    assert {text.data_type for _, _, text, _ in body} == {"s"}
    shown = {row.value: (name.value, text.value.replace("\r", "")) for row, name, text, _ in body}
    assert shown == {row: (IDS[row], TEXTS[row].replace("\r", "")) for row in range(90)}

    (choices,) = workbook.active.data_validations.dataValidation
    assert (str(choices.sqref), choices.showErrorMessage) == ("D2:D91", False)
    name, cells = choices.formula1.split("!")
    offered = [cell.value for (cell,) in workbook[name.strip("'")][cells.replace("$", "")]]
    assert offered == sorted({"yak", "=zebra", *NAMES[Y[20:22]]})


def test_a_workbook_is_filled_and_goes_round_again(maxsep):
    maxsep("pick pool.parquet -n 85 -o labels.xlsx")
    workbook, expected = openpyxl.load_workbook("labels.xlsx"), [None] * 90
    for row, _, _, label in workbook.active.iter_rows(min_row=2):
        label.value = expected[row.value] = ["007", "-a", "'tis"][row.value % 3]
    workbook.active["F3"] = "ask Ann"
    workbook.save("labels.xlsx")
    maxsep("pick pool.parquet -n 2 --labelled labels.xlsx -o labels.xlsx")
    maxsep("pick pool.parquet -n 2 --labelled labels.xlsx -o labels.xlsx")
    maxsep("pick pool.parquet -n 1 --labelled labels.xlsx -o labels.csv")
    assert openpyxl.load_workbook("labels.xlsx").active["F3"].value == "ask Ann"
    assert labels_of("pool.parquet", "labels.xlsx") == labels_of("pool.parquet", "labels.csv") == expected


@pytest.mark.usefixtures("word_encoder")
def test_ids_and_labels_lose_their_guard_wherever_a_sheet_is_read(maxsep):
    table = [{"id": f"=T{i}", "body": f"-{i} is {'good' if i % 2 else 'bad'}"} for i in range(20)]
    write_sheet("t.csv", table)
    write_sheet("y.csv", [{"id": line["id"], "label": "+1" if i % 2 else "-x"} for i, line in enumerate(table)])
    maxsep("pick t.csv --text body --id id -n 0 --random 1 --labelled y.csv -o sheet.csv")
    write_sheet("sheet.csv", [line | {"label": f"'{line['label']}"} for line in read_sheet("sheet.csv")])
    assert read_sheet("sheet.csv")[1]["id"] == "'=T1"

    maxsep("embed sheet.csv --text body --id id -o again.parquet")
    assert read_table("again.parquet", columns=["id", "body"]).to_pylist() == table
    for line in ["fit again.parquet y.csv --id id", "fit sheet.csv --text body --label label"]:
        maxsep(f"{line} -o model.npz")
        assert ms.load("model.npz").classes_.tolist() == ["+1", "-x"]
