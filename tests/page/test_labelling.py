"""The labelling state on a real sheet. The advice is set by hand here, so that each rule can be seen on its own."""

import csv
import errno

import numpy as np
import pytest

pytest.importorskip("filelock")

from maxsep_gpu._files.inputs import Inputs
from maxsep_gpu._files.tables.table import NO_HINTS
from maxsep_gpu._page import views
from maxsep_gpu._page.exchange import Advice, Measures
from maxsep_gpu._page.keeper import Keeper
from maxsep_gpu._page.labelling import Labelling, Named
from maxsep_gpu._page.refusal import Refusal

from .pools import CLASSES, truth, write_pool
from .served import read_lines


class FixedAdviser:
    def __init__(self, picks):
        self.advice, self.measures = Advice(picks=picks), Measures()

    def update(self, answers):
        self.answers = answers


@pytest.fixture
def sheet(tmp_path):
    write_pool(tmp_path / "pool.parquet")
    return tmp_path / "labels.csv"


@pytest.fixture
def start(sheet):
    """Starts a labelling, in place of the one before. Its picks are the end of the draw, unless they are given."""
    keepers = []

    def start(picks=None, names=(), exact_labels=False):
        for keeper in keepers:
            keeper.release()
        rows = Inputs().open_rows(str(sheet.with_name("pool.parquet")))
        keepers.append(keeper := Keeper(sheet, rows, NO_HINTS, exact_labels))
        adviser = FixedAdviser(keeper.pool.draw[::-1] if picks is None else picks)
        return Labelling(keeper, adviser, {name: Named(np.ones(16)) for name in names})

    yield start
    for keeper in keepers:
        keeper.release()


def answer(labelling, count=1):
    rows = []
    for _ in range(count):
        rows.append(row := labelling.current())
        labelling.answer(row, truth(row))
    labelling.current()
    return rows


def column(sheet, heading):
    return {int(line["row"]): line[heading] for line in read_lines(sheet)}


def write_sheet(sheet, *lines):
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(lines)


def test_every_fourth_row_is_random_until_there_are_enough(start, sheet, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._page.turns.MOST_RANDOM", 3)
    answer(start(), 6)
    answer(labelling := start(), 14)
    assert list(column(sheet, "drawn").values()) == ["picked", "picked", "picked", "random"] * 3 + ["picked"] * 8
    assert labelling.answers().random_rows == labelling.pool.draw[:3]


def test_picking_knows_nothing_of_rows_that_are_only_random(start):
    labelling = start()
    rows = answer(labelling, 11)
    random_rows = {rows[3], rows[7], labelling.current()}
    assert set(rows) - random_rows < set(labelling.adviser.answers.picked_rows)
    assert not random_rows & set(labelling.adviser.answers.picked_rows)


def test_a_row_that_is_drawn_and_picked_is_asked_once_and_marked_both(start, sheet):
    draw = start().pool.draw
    labelling = start(picks=[draw[0], draw[50], draw[51], draw[1], draw[52]])
    assert answer(labelling, 5) == [draw[0], draw[50], draw[51], draw[1], draw[52]]
    assert list(column(sheet, "drawn").values()) == ["both", "picked", "picked", "both", "picked"]
    assert {draw[0], draw[1]} < set(labelling.answers().picked_rows)


def test_a_random_row_has_fixed_keys_and_is_never_a_suspect(start):
    labelling = start(names=CLASSES)
    labelling.adviser.advice = labelling.adviser.advice._replace(
        rows=np.arange(120), classes=CLASSES, likeliest=np.tile([2, 0, 1], (120, 1))
    )
    cards = []
    for _ in range(4):
        cards.append(views.state(labelling)["card"])
        labelling.answer(cards[-1]["row"], "billing")
    picked, random = cards[0]["row"], cards[3]["row"]
    assert (cards[0]["keys"], cards[0]["suggests"]) == (["repair", "billing", "delivery"], True)
    assert (cards[3]["keys"], cards[3]["suggests"]) == (CLASSES, False)

    labelling.adviser.measures = Measures(suspects=[(random, "billing", "repair"), (picked, "billing", "repair")])
    assert labelling.suspects() == {picked: "repair"}
    assert views.card(labelling, random)["keys"] == CLASSES
    labelling.answer(picked, "billing")
    assert labelling.suspects() == {}


def test_a_row_found_by_search_is_not_random_and_takes_no_turn(start, sheet):
    labelling = start()
    answer(labelling, 3)
    random, found = labelling.current(), labelling.pool.draw[60]
    assert found in labelling.pool.search(labelling.pool.texts[found].upper())
    labelling.answer(found, "rare")
    assert labelling.current() == random
    assert column(sheet, "drawn")[found] == ""
    assert found in labelling.answers().picked_rows


def test_undoing_retraces_every_step(start, sheet):
    labelling = start()
    answer(labelling, 2)
    states = []
    for action in [
        lambda: labelling.answer(labelling.current(), "new"),
        lambda: labelling.skip(labelling.current()),
        lambda: labelling.answer(labelling.recent()[1], "changed"),
        lambda: labelling.answer(labelling.pool.draw[60], "found"),
        lambda: labelling.rename("new", "Changed"),
        lambda: labelling.rename("found", "renamed"),
    ]:
        states.append((views.state(labelling), sheet.read_bytes()))
        action()
    assert (labelling.counts()["changed"], labelling.counts()["renamed"]) == (2, 1)
    for state in reversed(states):
        labelling.undo()
        assert (views.state(labelling), sheet.read_bytes()) == state


def test_the_blank_lines_of_a_sheet_come_first_and_its_notes_stay(start, sheet):
    write_sheet(
        sheet,
        ["row", "id", "label", "drawn", "note"],
        [5, "T5", "repair", "picked", "sure"],
        [9, "T9", "", "random", "ask, then decide"],
        [7, "T7", "", "picked", ""],
        ["", "", "", "", "a line of its own"],
    )
    labelling = start()
    assert views.state(labelling)["card"]["is_random"]
    assert answer(labelling, 3)[:2] == [9, 7]
    lines = [(line["label"], line["drawn"], line["note"]) for line in read_lines(sheet)]
    assert lines[:3] == [
        ("repair", "picked", "sure"),
        ("billing", "random", "ask, then decide"),
        ("delivery", "picked", ""),
    ]
    assert ("", "", "a line of its own") in lines


def test_random_rows_come_between_the_blank_lines_of_a_sheet_that_has_none(start, sheet):
    draw = start().pool.draw
    blank = [*draw[50:57], draw[1]]
    write_sheet(sheet, ["row", "id", "label"], *([row, f"T{row}", ""] for row in blank))
    assert answer(start(), 10) == [*draw[50:53], draw[0], *draw[53:56], draw[1], draw[56], draw[-1]]
    assert [column(sheet, "drawn")[row] for row in draw[:2]] == ["random", "both"]


def test_a_skipped_row_comes_back_only_at_the_next_start(start, sheet):
    write_pool(sheet.with_name("pool.parquet"), 9)
    labelling = start()
    answer(labelling, 3)
    labelling.skip(skipped := labelling.current())
    assert skipped not in answer(labelling, 5)
    assert (views.state(labelling)["card"], views.state(labelling)["skipped"]) == (None, 1)
    assert start().current() == skipped


def test_a_changed_sheet_is_never_overwritten(start, sheet):
    labelling = start()
    answer(labelling, 2)
    write_sheet(sheet, ["row", "id", "label"], [5, "T5", "theirs"])
    theirs = sheet.read_bytes()
    with pytest.raises(Refusal, match="Another program has changed"):
        answer(labelling)
    assert sheet.read_bytes() == theirs
    labelling.resume()
    (row,) = answer(labelling)
    assert column(sheet, "label") == {5: "theirs", row: truth(row)}


def test_an_answer_that_cannot_be_written_is_not_taken(start, sheet, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    labelling = start()
    rows, before = answer(labelling, 2), views.state(labelling)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        with pytest.raises(Refusal, match="No space left"):
            labelling.answer(labelling.pool.draw[60], "lost")
    assert views.state(labelling) == before
    rows += answer(labelling)
    assert column(sheet, "label") == {row: truth(row) for row in rows}


@pytest.mark.parametrize("label", ["=1+1", "+1", "@home", "007", "1/2", "'quoted", 'a, "b"', "<b>", "می\u200cروم"])
def test_a_label_comes_back_as_it_was_typed(start, label):
    labelling = start()
    labelling.answer(0, "other")
    labelling.answer(1, label)
    assert start().keeper.labels == {0: "other", 1: label}


@pytest.mark.parametrize("label", ["", "  ", "-1", "n/a", "???", '["a"]', "a\nb", "x" * 201])
def test_a_label_that_would_not_come_back_is_refused(start, sheet, label):
    with pytest.raises(Refusal):
        start().answer(0, label)
    assert not sheet.exists()


def test_case_and_outer_spaces_make_no_new_class_but_a_class_can_be_respelt(start):
    labelling = start(names=["Billing"])
    labelling.answer(0, " BILLING ")
    assert labelling.counts() == {"Billing": 1}
    labelling.rename("Billing", "billing")
    assert (labelling.counts(), list(labelling.answers().signatures)) == ({"billing": 1}, ["billing"])
    assert start(names=["Billing"]).counts() == {"billing": 1}


def test_tags_are_refused(start, sheet):
    write_sheet(sheet, ["row", "id", "label"], [0, "T0", '["a", "b"]'], [1, "T1", '["a"]'])
    with pytest.raises(ValueError, match="fill that sheet in a spreadsheet"):
        start()


def test_spellings_that_count_as_one_class_are_noted(start, sheet):
    write_sheet(sheet, ["row", "id", "label"], [0, "T0", "Refund"], [1, "T1", "refund"], [2, "T2", "refund"])
    labelling = start()
    assert labelling.counts() == {"refund": 3}
    assert any("'Refund'" in note for note in labelling.keeper.notes)


def test_exact_labels_keep_spellings_apart(start, sheet):
    write_sheet(sheet, ["row", "id", "label"], [0, "T0", "A"], [1, "T1", "a"], [2, "T2", "b"])
    labelling = start(exact_labels=True)
    labelling.answer(labelling.current(), "B")
    assert start(exact_labels=True).counts() == {"A": 1, "a": 1, "b": 1, "B": 1}


def test_an_ambiguous_minus_one_is_refused_with_a_remedy_that_needs_no_flag(start, sheet):
    write_sheet(sheet, ["row", "id", "label"], [0, "T0", -1], [1, "T1", 0], [2, "T2", 1])
    with pytest.raises(ValueError, match="give the class a name"):
        start()


def test_a_large_pool_is_sampled_around_the_rows_of_the_sheet(start, sheet, monkeypatch):
    order = start().pool.draw
    monkeypatch.setattr("maxsep_gpu._page.pool.MOST_ROWS", 20)
    lines = [[row, f"T{row}", truth(row)] for row in (order[2], order[100], order[101])]
    write_sheet(sheet, ["row", "id", "label"], *lines[:2])
    labelling = start()
    assert labelling.pool.draw == order[:19]
    assert list(labelling.pool.texts) == sorted([*order[:19], order[100]])

    write_sheet(sheet, ["row", "id", "label"], *lines)
    with pytest.raises(Refusal, match="start the command again"):
        labelling.resume()

    write_sheet(sheet, ["row", "id", "label"], *([row, f"T{row}", truth(row)] for row in range(21)))
    with pytest.raises(ValueError, match="has 21 rows, but the page works on at most 20"):
        start()
