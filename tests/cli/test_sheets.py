"""Picking rows, and sheets of labels as a person fills, sorts and saves them."""

import csv
import io
import signal
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu.cli import main

from ..problems import close
from .data import NAMES, X, Y, columns, read_sheet, write_sheet
from .sheets import IDS, ROWS, TEXTS, assert_fitted_to, fill, lines

pytestmark = pytest.mark.usefixtures("pool")


def test_pick_writes_the_representatives(maxsep):
    assert maxsep("pick pool.parquet -n 12 -o labels.csv") == "labels.csv: 12 rows to label\n"
    sheet, rows = columns("labels.csv"), ms.representatives(X, 12)
    assert list(sheet) == ["row", "id", "body", "label"]
    assert (sheet["row"], sheet["id"], sheet["label"]) == (list(map(str, rows)), [IDS[i] for i in rows], [""] * 12)
    maxsep("pick X.npy -n 12 -o bare.csv")
    assert columns("bare.csv") == {"row": sheet["row"], "label": [""] * 12}


def test_texts_stay_text_and_come_back_equal(maxsep):
    maxsep("pick pool.parquet -n 90 -o labels.csv")
    shown = {int(line["row"]): line["body"] for line in read_sheet("labels.csv")}
    assert [shown[row].removeprefix("'") for row in range(90)] == TEXTS
    assert [row for row in range(90) if shown[row].startswith("'")] == [0, 1, 2, 3, 4, 7, 8]
    fill("labels.csv")
    maxsep("fit pool.parquet labels.csv --method simplex -o model.npz")
    assert "warning" not in maxsep.said


def test_a_second_round_keeps_the_first(maxsep):
    maxsep("pick pool.parquet -n 12 -o labels.csv")
    fill("labels.csv", 10)
    first = [line | {"note": "ask Ann" * (i == 3)} for i, line in enumerate(read_sheet("labels.csv"))]
    write_sheet("labels.csv", first)
    maxsep("pick pool.parquet -n 5 --labelled labels.csv -o labels.csv")
    second = read_sheet("labels.csv")
    assert second[:12] == first
    assert len({line["row"] for line in second}) == 17
    assert [line["label"] for line in second[12:]] == [""] * 5


@pytest.mark.parametrize("given", ["", "--labelled older.csv", "--labelled y_partial.npy"])
def test_labels_that_pick_was_not_given_are_never_overwritten(maxsep, given):
    write_sheet("labels.csv", lines())
    write_sheet("older.csv", lines()[1:])
    np.save("y_partial.npy", np.where(np.arange(90) < 5, Y, np.nan))
    maxsep(f"pick pool.parquet -n 5 {given} -o labels.csv", fails="would be lost; pass --labelled labels.csv")


@pytest.mark.parametrize(
    "text",
    ["ant\nbee\n", "row,intent\n3,ant\n", "id,kind\nT-900,ant\n", "row;label\n3;ant\n", "row,mine,label\n3,ant,\n"],
)
def test_nor_are_labels_in_another_layout(maxsep, text):
    Path("labels.csv").write_text(text)
    maxsep("pick pool.parquet -n 5 -o labels.csv", fails="would be lost")


def test_a_sheet_that_was_not_filled_is_replaced(maxsep):
    for n in (5, 7):
        maxsep(f"pick pool.parquet -n {n} -o labels.csv")
    assert len(read_sheet("labels.csv")) == 7


def test_an_interrupted_pick_destroys_no_label(maxsep, monkeypatch):
    write_sheet("labels.csv", lines())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr("os.fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        main(["pick", "pool.parquet", "-n", "5", "--labelled", "labels.csv", "-o", "labels.csv"])
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def as_text(sheet, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([list(sheet[0]), *(line.values() for line in sheet)])
    return file.getvalue()


SAVED = {
    "as written": as_text(lines()),
    "semicolons": as_text(lines(), delimiter=";"),
    "tabs": as_text(lines(), delimiter="\t"),
    "a byte-order mark": "\ufeff" + as_text(lines(), quoting=csv.QUOTE_ALL),
    "old line ends": as_text(lines(), lineterminator="\r", quoting=csv.QUOTE_NONNUMERIC),
    "sorted": as_text(sorted(lines(), key=lambda line: line["label"])),
    "added columns": as_text([{"done": "yes", **line, "category": "", "confidence": 0.5} for line in lines()]),
    "moved columns": as_text([{key.title(): line[key] for key in reversed(line)} for line in lines()]),
    "rows and labels alone": as_text([{"row": float(line["row"]), "label": line["label"]} for line in lines()]),
    "unfilled and repeated lines": as_text([*(line | {"label": " "} for line in lines([1, 3])), *lines(), *lines([2])]),
    "a title and empty lines": "Round one,,,\n,,,\n" + as_text(lines()) + ",,,\n,,,\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_sheet_gives_one_model_however_it_is_saved(maxsep, text):
    Path("labels.csv").write_bytes(text.encode())
    maxsep("fit pool.parquet labels.csv --method simplex -o model.npz")
    assert_fitted_to(ROWS)
    assert "note: 46 rows have no label, and were left out; --unlabelled learns from them too" in maxsep.said
    assert "warning" not in maxsep.said


@pytest.mark.parametrize("method", ["eszsl", "means"])
def test_the_other_methods_take_sheets_too(maxsep, method):
    write_sheet("labels.csv", lines())
    maxsep(f"fit pool.parquet labels.csv --method {method} -o model.npz")
    expected = (ms.ESZSL() if method == "eszsl" else ms.NearestMean()).fit(X[ROWS], NAMES[Y[ROWS]])
    close(ms.load("model.npz").decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize("labels", ["labels.csv", "marked.npy", "lines.txt"])
def test_unlabelled_rows_are_used(maxsep, labels):
    y = np.where(np.isin(np.arange(90), ROWS), Y, -1)
    write_sheet("labels.csv", [line | {"label": Y[line["row"]]} for line in lines()])
    np.save("marked.npy", y)
    Path("lines.txt").write_text("".join(f"{label}\n".replace("-1", "") for label in y))
    assert "44 labelled rows" in maxsep(f"fit pool.parquet {labels} --unlabelled -o model.npz")
    expected = ms.SimplexClassifier(ridge="auto", unlabelled=-1).fit(X, y)
    close(ms.load("model.npz").decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize("options", ["--method simplex", "--unlabelled", "--landmarks 30"])
def test_suspects_finds_a_wrong_label_and_fit_takes_the_correction(maxsep, options):
    wrong = NAMES[Y[40] - 1]
    write_sheet("labels.csv", [line | {"label": wrong} if line["row"] == 40 else line for line in lines()])
    maxsep(f"fit pool.parquet labels.csv {options} -o model.npz")
    assert "44 labelled rows" in maxsep("suspects pool.parquet labels.csv --model model.npz -o suspects.csv")
    first, *others = read_sheet("suspects.csv")
    assert list(first.values())[:5] == ["40", IDS[40], TEXTS[40], wrong, NAMES[Y[40]]]
    assert float(first["margin"]) < min(0, *(float(line["margin"]) for line in others))

    write_sheet("suspects.csv", [first | {"label": first["suggested"]}, *others])
    maxsep("suspects pool.parquet labels.csv --model model.npz -o suspects.csv", fails="would be lost")
    maxsep("fit pool.parquet suspects.csv --method simplex -o model.npz")
    assert_fitted_to(ROWS)
    maxsep("suspects pool.parquet suspects.csv --model model.npz -o suspects.csv")
    assert {line["row"]: line["label"] for line in read_sheet("suspects.csv")}["40"] == NAMES[Y[40]]


@pytest.mark.parametrize(("options", "rows"), [("--method simplex", range(90)), ("--unlabelled", ROWS)])
def test_suspects_needs_no_labels_that_the_model_holds(maxsep, options, rows):
    write_sheet("labels.csv", lines(rows))
    maxsep(f"fit pool.parquet labels.csv {options} -o model.npz")
    maxsep("suspects pool.parquet labels.csv --model model.npz -o given.csv")
    maxsep("suspects pool.parquet --model model.npz -o held.csv")
    assert read_sheet("held.csv") == read_sheet("given.csv")


@pytest.mark.parametrize(
    ("fit", "line", "message"),
    [
        ("--method means", "suspects X.npy y.npy --model model.npz", "fitted with --method simplex"),
        ("--landmarks 30", "suspects X.npy --model model.npz", "pass the X of its fit, and the labels as Y"),
        ("--ridge 1", "suspects X.npy data.npz:all --model model.npz", "is not one of the model's classes"),
        ("--ridge 1", "pick X.npy -n 91", "has only 90 rows without a label; pass a smaller -n"),
    ],
)
def test_what_cannot_be_done_is_refused(maxsep, fit, line, message):
    maxsep(f"fit X.npy y.npy {fit} -o model.npz")
    maxsep(f"{line} -o out.csv", fails=message)
