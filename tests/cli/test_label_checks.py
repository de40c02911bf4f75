"""What the cells of a sheet mean, and the slips among them that are named."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

import maxsep_gpu as ms
from maxsep_gpu._files.labels.doubts import label_problem

from .data import X, Y, columns, read_sheet, write_csv, write_sheet
from .reading import labels_of

CLASSES = ["alarm_set", "play_music", "takeaway_order", "weather_query"]
CLEAN = [CLASSES[row % 4] for row in range(40)]


def write_labels(labels=CLEAN, name="y.csv", **changes):
    """A sheet of the first rows. `line_3="x"` changes the label of row 3."""
    sheet = [{"row": row, "label": changes.get(f"line_{row}", label)} for row, label in enumerate(labels)]
    write_table(pa.Table.from_pylist(sheet), name) if name.endswith(".parquet") else write_sheet(name, sheet)


def classes_of(maxsep, options="", labels="y.csv"):
    maxsep(f"fit X.npy {labels} {options} -o model.npz")
    return ms.load("model.npz").classes_.tolist()


@pytest.mark.usefixtures("maxsep")
@pytest.mark.parametrize(
    ("label", "problem"),
    [
        *((joined, "seems to join several") for joined in ["alarm_set; play_music", "alarm_set#play_music"]),
        *((joined, "seems to join several") for joined in ["alarm_set play_music", "alarm_set; new", ";alarm_set"]),
        *((gap, "not a gap") for gap in ["n/a", "-", "--", "?", "NULL", "TBD", "\u2014"]),
        ("muzyk?", "may be a letter that the file's encoding lacks"),
        *((slip, "is close to 'alarm_set'") for slip in ["alarm_sett", "alram_set", "alarm_se", "Alarm set"]),
    ],
)
def test_a_slip_is_named_with_its_line(label, problem):
    write_labels(line_9=label)
    with pytest.warns(UserWarning, match="line 11 of y.csv has the label") as caught:
        labels_of("X.npy", "y.csv")
    (message,) = (str(warning.message) for warning in caught)
    assert repr(label) in message
    assert problem in message


def test_any_other_class_of_one_row_gets_a_note(maxsep):
    write_labels(line_9="alarm")
    classes_of(maxsep)
    assert "note: line 11 of y.csv has the label 'alarm', in one row only" in maxsep.said


def test_every_gap_marker_is_named(maxsep):
    write_labels(line_4="n/a", line_5="-", line_6="--", line_7="??")
    maxsep("fit X.npy y.csv -o model.npz", fails="'??', '-', '--', 'n/a'")


@pytest.mark.usefixtures("maxsep")
@pytest.mark.parametrize("name", ["banking77", "hwu64", "atis", "trec"])
def test_real_classes_raise_no_doubt_even_with_one_row_each(name, data_folder):
    classes = sorted({line["label"] for line in read_sheet(data_folder / f"traffic/{name}-pool.csv")})
    write_labels(classes)
    assert labels_of("X.npy", "y.csv")[: len(classes)] == classes


@pytest.mark.usefixtures("maxsep")
@pytest.mark.parametrize("classes", [["level 1", "level 2"], ["type a", "type b"], ["cat", "bat"], ["none", "R&D"]])
def test_nor_do_short_or_numbered_ones(classes):
    write_labels(classes)
    assert labels_of("X.npy", "y.csv")[:2] == classes


def test_letters_that_became_question_marks_are_refused(maxsep):
    names = ["будильник", "погода", "музыка", "еда"]
    Path("y.csv").write_bytes("".join(f"{names[row % 4]}\n" for row in range(90)).encode("cp1252", "replace"))
    maxsep("fit X.npy y.csv -o model.npz", fails="'???', '??????', '?????????'")
    assert len(classes_of(maxsep, "--exact-labels")) == 3


def test_so_is_one_lost_letter_within_a_word(maxsep):
    write_labels(line_2="m?sica")
    maxsep("fit X.npy y.csv -o model.npz", fails="line 4 of y.csv has the label 'm?sica'")


def test_a_label_or_a_name_past_the_limit_is_refused(maxsep):
    write_labels(line_2="z" * 10_001)
    maxsep("fit X.npy y.csv -o model.npz", fails="line 4 of y.csv has a label of 10,001 characters")
    Path("names.txt").write_text("a\n" + "z" * 10_001)
    maxsep("pick X.npy -n 1 --names names.txt -o labels.xlsx", fails="names.txt has a label of 10,001 characters")


def test_a_survey_s_extra_headers_are_named(maxsep):
    header, *rows = Path("table.csv").read_text("utf-8").splitlines()
    extra = [f"{name}{',0.5' * 8},{label}" for name, label in [("q", "Which animal is it?"), ("i", "QID2")]]
    Path("survey.csv").write_text("\n".join([header, *extra, *rows]), "utf-8")
    maxsep("fit survey.csv --label animal -o model.npz")
    assert "'Which animal is it?', 'QID2' (the first in line 2 of survey.csv): taken for a class of one" in maxsep.said


@pytest.mark.parametrize("method", ["simplex", "eszsl", "means"])
@pytest.mark.parametrize(("name", "label"), [("y.csv", "Alarm_Set"), ("y.parquet", " alarm_set ")])
def test_case_and_spaces_make_no_class(maxsep, method, name, label):
    write_labels(name=name, line_0=label)
    assert classes_of(maxsep, f"--method {method}", name) == CLASSES
    assert f"note: in column 'label' of {name}, read {label!r} as 'alarm_set'" in maxsep.said
    assert "warning" not in maxsep.said


def test_exact_labels_stay_apart_and_so_do_those_of_a_model(maxsep):
    write_labels(both := [label.upper() if row % 8 == 0 else label for row, label in enumerate(CLEAN)])
    assert classes_of(maxsep, "--exact-labels") == ["ALARM_SET", *CLASSES]
    found = json.loads(maxsep("evaluate X.npy y.csv --model model.npz --json"))
    assert found["accuracy"] == ms.load("model.npz").score(X[:40], both)
    assert found["report"]["classes"]["rows"] == [5, 5, 10, 10, 10]


def test_test_labels_get_the_model_s_spelling(maxsep):
    write_labels()
    classes_of(maxsep)
    write_labels([label.title() for label in CLEAN])
    found = json.loads(maxsep("evaluate X.npy y.csv --model model.npz --json"))
    assert found["accuracy"] == ms.load("model.npz").score(X[:40], CLEAN)


@pytest.mark.parametrize("method", ["simplex", "eszsl", "means"])
@pytest.mark.parametrize("in_lists", [False, True])
def test_an_empty_list_is_never_a_class(maxsep, method, in_lists):
    write_labels([json.dumps([label]) for label in CLEAN] if in_lists else CLEAN, line_3="[]")
    said = maxsep(f"fit X.npy y.csv --method {method} -o model.npz")
    assert ms.load("model.npz").classes_.tolist() == CLASSES
    assert ("40 rows of 8 features, 4 tags" if in_lists and method == "simplex" else "39 rows") in said
    assert "warning" not in maxsep.said


def test_minus_one_is_no_label_in_every_command(maxsep):
    np.save("y.npy", y := np.where(np.arange(90) < 50, Y, -1))
    for options in ("--method eszsl", "--method means", "", "--unlabelled"):
        assert classes_of(maxsep, options, "y.npy") == list(range(9))
    model = ms.load("model.npz")
    assert model.unlabelled == "auto"
    assert json.loads(maxsep("evaluate X.npy y.npy --model model.npz --json"))["accuracy"] == model.score(X, y)
    assert "50 labelled rows" in maxsep("suspects X.npy y.npy --model model.npz -o suspects.csv")
    maxsep("pick X.npy -n 5 --labelled y.npy -o labels.csv")
    assert min(map(int, columns("labels.csv")["row"][50:])) >= 50


@pytest.mark.parametrize(
    ("values", "option", "classes"),
    [
        ([-1, 1], "", [-1, 1]),
        ([-2, -1, 3], "", [-2, -1, 3]),
        ([-1, 0, 1], "--gap none", [-1, 0, 1]),
        ([-1, 0, 1], "--gap -1", [0, 1]),
        ([-1, 2, 99], "--gap 99", [-1, 2]),
        ([-1, "a", "b"], "", ["a", "b"]),
        (["skip", "a", "b"], "--gap skip", ["a", "b"]),
        (["NA", 0, 1], "--gap NA", [0, 1]),
    ],
)
def test_the_marker_is_settled_once_and_the_model_keeps_it(maxsep, values, option, classes):
    write_csv("y.csv", [["label"], *([values[row % len(values)]] for row in range(90))])
    assert classes_of(maxsep, option) == classes
    report = json.loads(maxsep("evaluate X.npy y.csv --model model.npz --json"))["report"]
    assert (report["classes"]["label"], report["rows"]) == (classes, 90 * len(classes) // len(values))


@pytest.mark.parametrize("values", [[-1, 0], [-1, 0, 1]])
def test_an_ambiguous_minus_one_is_refused_with_both_flags(maxsep, values):
    np.save("y.npy", np.resize(values, 90))
    maxsep("fit X.npy y.npy -o model.npz", fails="pass --gap -1 if it marks such rows, or --gap none if it is a class")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_then_read(maxsep, encoding):
    write_labels(["café", "thé"] * 20)
    Path("y.csv").write_bytes(Path("y.csv").read_text("utf-8").encode(encoding))
    maxsep("fit table.csv y.csv -o model.npz", fails="--label-encoding (or --encoding")
    assert classes_of(maxsep, f"--encoding {encoding}") == ["café", "thé"]
    maxsep(f"fit table.csv y.csv --label-encoding {encoding} -o model.npz")  # the table is UTF-8, and has accents too
    assert ms.load("model.npz").classes_.tolist() == ["café", "thé"]


@pytest.mark.usefixtures("word_encoder")
def test_names_that_match_no_label_are_refused(maxsep):
    write_sheet("t.csv", [{"body": f"{label} {row}", "label": label} for row, label in enumerate(CLEAN)])
    Path("names.txt").write_text("wake-up calls\nforecasts\n")
    maxsep("fit t.csv --text body --label label --names names.txt -o model.npz", fails="list the labelled classes too")
    Path("names.txt").write_text("Alarm_Set\nforecasts\n")
    assert "4 seen and 1 unseen" in maxsep("fit t.csv --text body --label label --names names.txt -o model.npz")


@pytest.mark.parametrize("label", ["n/a", "-1", "???", '["a"]', "a; b", " ", "#REF!"])
def test_a_label_that_would_not_come_back_is_explained(label):
    assert label_problem(label, ["a", "b"]).startswith(repr(label.strip()))
    assert label_problem("none of these", ["a", "b"]) is None
