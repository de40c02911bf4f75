"""Nothing that a person typed is lost, whichever command writes over it."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from openpyxl.comments import Comment
from pyarrow.parquet import read_table, write_table

from maxsep_gpu.cli import _pick

from .data import NAMES, Y, read_sheet, write_csv, write_sheet
from .reading import labels_of
from .sheets import ROWS, lines

pytestmark = pytest.mark.usefixtures("pool")
ROUNDS = [
    "pick pool.parquet -n 5 --random 3 --labelled labels.csv -o labels.csv",
    "suspects pool.parquet labels.csv --model model.npz -o labels.csv",
]


def cells_of(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def sheet_with(*, above=(), below=(), beside=None, **columns):
    sheet = [line | {name: cell if i == 2 else "" for name, cell in columns.items()} for i, line in enumerate(lines())]
    body = [list(line.values()) for line in sheet]
    body[5] += ["", beside] if beside else []
    write_csv("labels.csv", [*above, list(sheet[0]), *body, *below])


NOTES = {
    "in a column": {"note": "ask Ann"},
    "on a line of its own": {"note": "", "below": [["", "", "", "", "ask Ann"]]},
    "in the first column": {"below": [[], ["ask Ann"]]},
    "among the texts": {"below": [["", "", "ask Ann", ""]]},
    "beside the last column": {"beside": "ask Ann"},
    "above the header": {"above": [["Round one", "ask Ann"], []]},
    "under suggested": {"suggested": "ask Ann"},
    "under margin": {"margin": "ask Ann"},
    "under drawn": {"drawn": "ask Ann"},
}


@pytest.mark.filterwarnings("ignore:.*in column 'drawn', so its row does not count")
@pytest.mark.parametrize("line", ROUNDS, ids=["pick", "suspects"])
@pytest.mark.parametrize("where", NOTES.values(), ids=NOTES)
def test_a_note_survives_two_rounds(maxsep, line, where):
    sheet_with(**where)
    maxsep("fit pool.parquet labels.csv -o model.npz")
    maxsep(line)
    width = len(cells_of("labels.csv")[-1])
    maxsep(line)
    (noted,) = (cells for cells in cells_of("labels.csv") if "ask Ann" in cells)
    assert len(noted) == width
    if not {"above", "below"} & set(where):
        assert noted[0] == str(ROWS[5 if "beside" in where else 2])
    assert labels_of("pool.parquet", "labels.csv") == [NAMES[Y[row]] if row in ROWS else None for row in range(90)]


@pytest.mark.parametrize("where", NOTES.values(), ids=NOTES)
def test_a_note_that_the_command_did_not_read_stops_it(maxsep, where):
    write_sheet("same.csv", lines())
    sheet_with(**where)
    maxsep("pick pool.parquet -n 5 --labelled same.csv -o labels.csv", fails="would be lost")


@pytest.mark.parametrize("change", [{"body": "ticket about {}, number 78 (ask Ann)"}, {"to do": ""}], ids=str)
def test_so_does_a_remark_beside_a_text_or_a_new_heading(maxsep, change):
    first, *others = (line | {"label": ""} for line in lines())
    write_sheet("labels.csv", [first | {key: cell.format(NAMES[Y[88]]) for key, cell in change.items()}, *others])
    maxsep("pick pool.parquet -n 5 -o labels.csv", fails="would be lost")


def test_a_person_s_suggestion_among_those_of_suspects_is_kept(maxsep):
    write_sheet("labels.csv", lines())
    maxsep("fit pool.parquet labels.csv -o model.npz")
    maxsep(ROUNDS[1])
    first, *others = read_sheet("labels.csv")
    write_sheet("labels.csv", [first | {"suggested": "ask Ann"}, *others])
    maxsep(ROUNDS[1])
    assert read_sheet("labels.csv")[0] == first | {"suggested (2)": "ask Ann"}


def test_a_sheet_that_is_saved_while_pick_runs_is_left_alone(maxsep, monkeypatch):
    write_sheet("labels.csv", lines())

    def slow_pick(*_):
        write_sheet("labels.csv", lines([1, *ROWS]))
        return [3]

    monkeypatch.setattr(_pick, "_pick", slow_pick)
    with pytest.raises(AssertionError, match=r"labels\.csv has been saved since it was read"):
        maxsep("pick pool.parquet -n 1 --labelled labels.csv -o labels.csv")
    assert len(read_sheet("labels.csv")) == 45


@pytest.mark.parametrize("name", ["labels.csv", "labels.parquet", "labels.jsonl", "data.npz", "table.csv"])
def test_results_replace_no_labels(maxsep, name):
    write_sheet("labels.csv", lines())
    write_table(pa.Table.from_pylist(lines()), "labels.parquet")
    Path("labels.jsonl").write_text('{"row": 3, "label": "ant"}\n')
    maxsep(f"score X.npy -o {name}", fails="would be lost")


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl", "npz"])
def test_results_replace_earlier_results(maxsep, ending):
    maxsep("fit table.csv --label animal -o model.npz")
    maxsep(f"score pool.parquet --id body --model model.npz --min-probability 0.9 --reject 0.2 -o out.{ending}")
    before = Path(f"out.{ending}").read_bytes()
    maxsep(f"score X.npy -o out.{ending}")
    assert Path(f"out.{ending}").read_bytes() != before


@pytest.mark.parametrize("change", [{"label": "yak"}, {"note": "wrong"}])
def test_but_not_results_that_a_person_has_corrected(maxsep, change):
    maxsep("score X.npy -o out.csv")
    write_sheet("out.csv", [line | change for line in read_sheet("out.csv")])
    maxsep("score X.npy -o out.csv", fails="would be lost")


@pytest.mark.usefixtures("word_encoder")
def test_embed_replaces_only_its_own_output(maxsep):
    for _ in range(2):
        maxsep("embed table.csv --text ticket -o t.parquet")
    write_table(read_table("t.parquet").append_column("label", [NAMES[Y]]), "t.parquet")
    write_table(pa.Table.from_pylist(lines()), "labels.parquet")
    for name in ("t.parquet", "labels.parquet"):
        maxsep(f"embed table.csv --text ticket -o {name}", fails="would be lost")


def test_a_model_replaces_no_data_set(maxsep):
    np.savez("answers.npz", y=Y)
    maxsep("fit X.npy y.npy -o answers.npz", fails="would be lost")


@pytest.mark.parametrize("addition", ["comment", "formula", "worksheet"])
def test_a_workbook_with_more_than_cells_is_not_written_again(maxsep, addition):
    write_sheet("labels.csv", lines())
    maxsep("pick pool.parquet -n 2 --labelled labels.csv -o labels.xlsx")
    workbook = openpyxl.load_workbook("labels.xlsx")
    if addition == "comment":
        workbook.active["D2"].comment = Comment("ask Ann", "me")
    elif addition == "formula":
        workbook.active["F2"] = "=COUNTA(D:D)"
    else:
        workbook.create_sheet("guide")["A1"] = "ask Ann"
    workbook.save("labels.xlsx")
    with pytest.raises(AssertionError, match="would be lost"):
        maxsep("pick pool.parquet -n 2 --labelled labels.xlsx -o labels.xlsx")
    maxsep("pick pool.parquet -n 2 --labelled labels.xlsx -o next.xlsx")
