"""Rounds of picks beside random rows, and the accuracy that those measure."""

import json
from pathlib import Path

import numpy as np
import pytest

import maxsep_gpu as ms

from ..libraries import need
from .data import NAMES, X, Y, columns, read_sheet, write_sheet
from .sheets import fill

pytestmark = pytest.mark.usefixtures("pool")


def rows_marked(*marks, name="labels.csv"):
    return sorted(int(line["row"]) for line in read_sheet(name) if line["drawn"] in marks)


@pytest.fixture
def sheet(maxsep, pool):
    maxsep("pick pool.parquet -n 25 --random 30 -o labels.csv")
    fill("labels.csv")
    return read_sheet("labels.csv")


def test_the_picks_know_nothing_of_the_random_rows(sheet):
    assert list(sheet[0]) == ["row", "id", "body", "label", "drawn"]
    assert rows_marked("picked", "both") == sorted(ms.representatives(X, 25))
    assert len(rows_marked("random", "both")) == 30
    assert len(sheet) == len({line["row"] for line in sheet}) == 55 - len(rows_marked("both")) < 55
    assert {"random", "picked"} <= {line["drawn"] for line in sheet[:10]}


def test_the_next_round_sees_every_label_but_those_that_are_only_random(maxsep, sheet):
    skipped = next(line for line in sheet if line["drawn"] == "picked")
    skipped["label"] = ""
    write_sheet("labels.csv", sheet)
    seen = [line for line in sheet if line["drawn"] != "random"]
    rows, labels = [int(line["row"]) for line in seen], [line["label"] for line in seen]
    random = rows_marked("random", "both")
    maxsep("pick pool.parquet -n 20 --labelled labels.csv -o labels.csv")
    assert rows_marked("picked", "both") == sorted([*rows, *ms.representatives(X, 20, labelled=rows, labels=labels)])
    assert rows_marked("random", "both") == random


def test_more_random_rows_are_drawn_from_the_labelled_ones_too(maxsep):
    maxsep("pick pool.parquet -n 0 --random 40 -o at_once.csv")
    maxsep("pick pool.parquet -n 45 -o labels.csv")
    fill("labels.csv")
    picked = set(map(int, columns("labels.csv")["row"]))
    for count in (15, 25):
        maxsep(f"pick pool.parquet -n 0 --random {count} --labelled labels.csv -o labels.csv")
    assert rows_marked("random", "both") == rows_marked("random", name="at_once.csv")
    assert set(rows_marked("both")) == picked & set(rows_marked("random", "both")) != set()
    maxsep("pick pool.parquet -n 0 --random 51 --labelled labels.csv -o labels.csv", fails="only 50 rows left")


@pytest.mark.parametrize("pool_option", ["", "--unlabelled"])
def test_a_sorted_and_partly_filled_sheet_gives_the_library_s_report(maxsep, sheet, pool_option):
    random = rows_marked("random", "both")
    sheet = [line | {"label": ""} if int(line["row"]) in random[:2] else line for line in sheet]
    write_sheet("labels.csv", sorted(sheet, key=lambda line: line["label"]))
    said = maxsep(f"fit pool.parquet labels.csv {pool_option} -o model.npz")
    assert "2 random rows have no label" in maxsep.said

    y = np.where(np.isin(np.arange(90), [int(line["row"]) for line in sheet if line["label"]]), NAMES[Y], "")
    kept = np.flatnonzero((y != "") | bool(pool_option))
    report = ms.SimplexClassifier().fit(X[kept], y[kept], random_rows=np.isin(kept, random)).report()
    assert report.rows == 28
    assert report.summary() in said
    assert maxsep("evaluate --model model.npz") == f"{report}\n"
    found = json.loads(maxsep("evaluate --model model.npz --json"))
    assert (found["accuracy"], found["report"]["classes"]["label"]) == (report.accuracy.value, NAMES.tolist())


def test_a_mark_that_was_typed_over_is_named(maxsep, sheet):
    write_sheet("labels.csv", [sheet[0] | {"drawn": "random."}, *sheet[1:]])
    maxsep("fit pool.parquet labels.csv -o model.npz")
    assert "warning: line 2 of labels.csv has 'random.' in column 'drawn'" in maxsep.said


def test_without_random_rows_both_commands_say_how_to_get_them(maxsep):
    assert "'maxsep pick --random 100'" in maxsep("fit X.npy y.npy -o model.npz")
    maxsep("evaluate --model model.npz", fails="'maxsep pick --random 100'")


def test_the_report_on_other_rows_is_the_library_s(maxsep):
    ms.save(model := ms.SimplexClassifier().fit(X[:30], NAMES[Y[:30]]), "model.npz")
    labels = np.where(np.arange(60) < 5, "yak", NAMES[Y[30:]])
    np.savez("test.npz", x=X[30:], y=labels)
    assert maxsep("evaluate test.npz:x test.npz:y --model model.npz").endswith(f"{model.report(X[30:], labels)}\n")
    assert "which count as wrong: 'yak'" in maxsep.said
    assert "was fitted to" not in maxsep.said


@pytest.mark.parametrize("method", ["simplex", "eszsl", "means"])
def test_a_class_that_the_model_lacks_counts_as_wrong(maxsep, method):
    maxsep(f"fit X.npy y.npy --method {method} -o model.npz")
    Path("y.txt").write_text("".join(f"{'refund' if row < 5 else label}\n" for row, label in enumerate(Y)))
    found = json.loads(maxsep("evaluate X.npy y.txt --model model.npz --json"))
    assert found["accuracy"] == pytest.approx(np.sum(ms.load("model.npz").predict(X)[5:] == Y[5:]) / 90)
    assert "zsl" not in found


@pytest.mark.parametrize("options", ["", "--landmarks 30", "--method eszsl", "--method means"])
def test_training_rows_are_known_again_in_another_file_and_order(maxsep, options):
    maxsep(f"fit X.npy y.npy {options} -o model.npz")
    np.savez("again.npz", x=X[::-1].astype("f4"), y=Y[::-1], other=X[::-1] + 0.1)
    maxsep("evaluate again.npz:x again.npz:y --model model.npz")
    assert "warning: model.npz was fitted to at least" in maxsep.said
    maxsep("evaluate again.npz:other again.npz:y --model model.npz")
    assert "warning" not in maxsep.said


@pytest.mark.usefixtures("sheet")
@pytest.mark.parametrize("rows", ["", "pool.parquet labels.csv"])
def test_the_report_is_drawn(maxsep, rows):
    need("matplotlib")
    maxsep("fit pool.parquet labels.csv --unlabelled -o model.npz")
    maxsep(f"evaluate {rows} --model model.npz --plot report.svg")
    assert "<svg" in Path("report.svg").read_text("utf-8")


@pytest.mark.parametrize("labels", ["labels.csv", ""])
def test_suspects_keeps_the_random_rows_and_suggests_nothing_for_them(maxsep, sheet, labels):
    random = rows_marked("random", "both")
    write_sheet("labels.csv", [line | {"label": ""} if int(line["row"]) == random[0] else line for line in sheet])
    said = maxsep("fit pool.parquet labels.csv --unlabelled -o model.npz")
    maxsep(f"suspects pool.parquet {labels} --model model.npz -o suspects.csv")
    assert rows_marked("random", "both", name="suspects.csv") == random
    for line in read_sheet("suspects.csv"):
        assert bool(line["suggested"]) == bool(line["margin"]) == (int(line["row"]) not in random)
    assert maxsep("fit pool.parquet suspects.csv --unlabelled -o model.npz") == said


def test_no_label_is_given_below_a_probability(maxsep):
    ms.save(model := ms.SimplexClassifier().fit(X[:30], NAMES[Y[:30]]), "model.npz")
    best = model.predict_proba(X).max(axis=1)
    level = round(float(np.median(best)), 3)
    maxsep(f"score X.npy --model model.npz --min-probability {level} -o out.csv")
    assert columns("out.csv")["label"] == np.where(best >= level, model.predict(X), "").tolist()
    np.testing.assert_allclose(np.array(columns("out.csv")["probability"], float), best)
    assert f"no label is given for {np.sum(best < level)} of 90 rows" in maxsep.said
