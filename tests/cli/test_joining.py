"""A label stays with its text, whatever happens to the sheet or to the table, or the command refuses."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow.parquet import write_table

from .data import NAMES, X, Y, read_sheet, write_csv, write_sheet
from .reading import labels_of
from .sheets import IDS, ROWS, TEXTS, assert_fitted_to, lines, write_pool

pytestmark = pytest.mark.usefixtures("pool")


def only(sheet, *keys):
    return [{key: line[key] for key in (*keys, "label")} for line in sheet]


@pytest.mark.parametrize("key", ["id", "row", "body"])
@pytest.mark.parametrize("rows", [np.arange(90)[::-1], ROWS], ids=["all", "some"])
@pytest.mark.parametrize("name", ["y.csv", "y.parquet"])
def test_labels_in_another_order_are_joined(maxsep, key, rows, name):
    sheet = only(lines(rows), key)
    write_sheet(name, sheet) if name == "y.csv" else write_table(pa.Table.from_pylist(sheet), name)
    maxsep(f"fit pool.parquet {name} -o model.npz")
    assert_fitted_to(rows)
    assert f"joined on column {key!r}" in maxsep.said


@pytest.mark.parametrize("heading", ["ticket_id", "ticket"])
def test_ids_under_another_heading_are_still_ids(heading):
    write_csv("y.csv", [[heading, "label"], *([IDS[i], NAMES[Y[i]]] for i in reversed(range(90)))])
    assert labels_of("pool.parquet", "y.csv") == NAMES[Y].tolist()


@pytest.mark.parametrize("option", ["", "--id id"])
def test_and_never_go_by_position_if_they_are_spelt_otherwise(maxsep, option):
    write_csv("y.csv", [["ticket", "label"], *([IDS[i][2:], NAMES[Y[i]]] for i in np.argsort(Y))])
    maxsep(f"fit pool.parquet y.csv {option} -o model.npz", fails="column 'ticket' of y.csv looks like ids")


def test_a_line_for_each_row_may_count_from_one():
    write_csv("y.csv", [["row", "label"], *([i + 1, NAMES[Y[i]]] for i in reversed(range(90)))])
    assert labels_of("X.npy", "y.csv") == NAMES[Y].tolist()


@pytest.mark.parametrize("option", ["", "--id id"])
def test_ids_that_match_no_row_never_go_by_position(maxsep, option):
    write_sheet("y.csv", [{"id": line["id"][2:], "label": line["label"]} for line in lines(range(90))])
    maxsep(f"fit pool.parquet y.csv {option} -o model.npz", fails="line 2 of y.csv has '900' in column 'id', which is")


@pytest.mark.parametrize("option", ["", "--id id"])
def test_an_id_that_is_used_twice_is_named(maxsep, option):
    ids = [IDS[3] if i == 7 else name for i, name in enumerate(IDS)]
    write_pool(ids=ids)
    write_csv("y.csv", [["id", "label"], *sorted(zip(ids, NAMES[Y], strict=True), key=lambda line: line[1])])
    maxsep(f"fit pool.parquet y.csv {option} -o model.npz", fails="'T-897' in column 'id', which rows 3 and 7")


def test_a_column_of_customers_is_shown_but_is_no_key():
    write_pool(ids=[f"customer {i % 7}" for i in range(90)])
    write_sheet("y.csv", [line | {"id": f"customer {line['row'] % 7}"} for line in lines(range(89, -1, -1))])
    assert labels_of("pool.parquet", "y.csv") == NAMES[Y].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: [*sheet, sheet[0] | {"row": 90, "body": ""}], "'90' in column 'row', which is none of the 90"),
        (lambda sheet: [sheet[0] | {"row": "about 88"}, *sheet[1:]], "line 2 of labels.csv has 'about 88' in column"),
        (lambda sheet: [*sheet, {"row": "", "body": "", "label": "ant"}], "has a label but nothing in column 'row'"),
        (lambda sheet: [sheet[0] | {"body": "reworded"}, *sheet[1:]], "'reworded' in column 'body', which no row"),
        (lambda sheet: [sheet[0] | {"body": ""}, sheet[1] | {"row": 3}], "so its label cannot follow"),
        (lambda sheet: [*sheet, sheet[0] | {"label": "yak"}], "give one row different labels"),
        (lambda sheet: [line | {"label": ""} for line in sheet], "has no labels"),
        (lambda sheet: [line | {"label": "ant"} for line in sheet], "only the class 'ant'"),
        (lambda sheet: [{"row": 7, "label": NAMES[y]} for y in Y], "give one row different labels"),
    ],
)
def test_a_sheet_that_cannot_be_joined_is_refused(maxsep, change, message):
    write_sheet("labels.csv", change(only(lines(), "row", "body")))
    maxsep("fit pool.parquet labels.csv --unlabelled -o model.npz", fails=message)


def test_a_text_may_be_edited_under_its_id(maxsep):
    write_sheet("labels.csv", [lines()[0] | {"body": "reworded"}, *lines()[1:]])
    maxsep("fit pool.parquet labels.csv -o model.npz")
    assert "in 1 of 44 lines, first in line 2 of labels.csv; their labels follow their ids" in maxsep.said
    assert_fitted_to(ROWS)


def test_ids_that_were_dealt_out_again_are_refused(maxsep):
    write_sheet("labels.csv", lines())
    write_pool(ids=IDS[::-1])
    maxsep("fit pool.parquet labels.csv --id id -o model.npz", fails="delete the sheet's column 'id' to join on")


def test_texts_that_differ_only_at_their_end_are_told_apart():
    texts = ["Dear Sir, " * 300 + ending for ending in ("yes", "no", "yes?")]
    write_table(pa.table({"body": texts, "x": list(X[:3])}), "t.parquet")
    write_sheet("y.csv", [{"row": i, "body": texts[2 - i], "label": "abc"[2 - i]} for i in range(3)])
    assert labels_of("t.parquet", "y.csv") == ["a", "b", "c"]


@pytest.mark.parametrize("key", ["id", "row"])
def test_the_next_round_writes_each_label_beside_its_own_text(maxsep, key):
    write_sheet("labels.csv", only(lines(), *dict.fromkeys(["row", key, "body"])))
    order = [row for row in range(89, -1, -1) if row != 41]
    write_pool(order, IDS if key == "id" else None)
    maxsep("pick pool.parquet -n 3 --labelled labels.csv -o labels.csv")
    filled = [line for line in read_sheet("labels.csv") if line["label"]]
    assert [order[int(line["row"])] for line in filled] == ROWS.tolist()
    assert [(line["body"].removeprefix("'"), line["label"]) for line in filled] == [
        (TEXTS[row], NAMES[Y[row]]) for row in ROWS
    ]


WORDS = ["alarm", "weather today", "play some music", "order a pizza", "=1+1", "007", "café", "zebra\ncrossing"]
WORDS += ["quick brown fox", "how big is Jupiter", "'tis", "turn off"]
rows_of_texts = st.lists(st.sampled_from(range(len(WORDS))), min_size=3, max_size=14)


@pytest.mark.parametrize("ids", ["none", "lasting", "dealt again", "shared"])
@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(old=rows_of_texts, added=st.lists(st.sampled_from(range(len(WORDS))), max_size=3), data=st.data())
def test_each_label_is_on_its_own_text_or_the_command_refuses(ids, old, added, data):
    """Texts may have copies. A row is an item, which has one text for good, and a label says which."""
    texts = [WORDS[i] for i in old + added]

    def columns(item, row):
        name = {"lasting": f"k{item * 37 % 101}", "dealt again": f"T{row}", "shared": f"user {item % 2}"}.get(ids)
        return ({"id": name} if name else {}) | {"body": texts[item]}

    labelled = data.draw(st.lists(st.sampled_from(range(len(old))), min_size=1, unique=True), label="the sheet's order")
    sheet = [{"row": item, **columns(item, item), "label": f"class {WORDS.index(texts[item])}"} for item in labelled]
    write_sheet("labels.csv", sheet)
    new = data.draw(st.permutations(range(len(texts))), label="the table's order")
    new = new[data.draw(st.integers(0, 2), label="removed") :]
    table = [columns(item, row) | {"embedding": X[item].tolist()} for row, item in enumerate(new)]
    write_table(pa.Table.from_pylist(table), "pool.parquet")

    try:
        found = labels_of("pool.parquet", "labels.csv", shown="body")
    except ValueError as error:
        assert "labels.csv" in str(error)  # noqa: PT017
        assert ids == "dealt again" or not set(labelled) <= set(new), "nothing was lost, so nothing is to be refused"
        return
    assert {label for label in found if label} == {line["label"] for line in sheet}
    assert all(label in (None, f"class {WORDS.index(texts[item])}") for label, item in zip(found, new, strict=True))


def test_the_texts_are_never_taken_for_the_labels():
    write_sheet("y.csv", [{"row": line["row"], "body": line["body"]} for line in lines()])
    with pytest.raises(ValueError, match="has 0 columns that could hold the labels"):
        labels_of("pool.parquet", "y.csv", shown="body")


def test_a_list_that_is_too_short_is_refused(maxsep):
    Path("y.txt").write_text("ant\nbee\n")
    maxsep("fit pool.parquet y.txt -o model.npz", fails="has 2 labels, but the features have 90 rows")
