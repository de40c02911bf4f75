"""The worker's calls of the library, here without a process between."""

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._page.curve import Curve, Point
from maxsep_gpu._page.exchange import Answers
from maxsep_gpu._page.learner import Learner

from .pools import CLASSES

N = 240
ROWS = 1000 + 2 * np.arange(N)  # in a table of which the pool is a sample
X = (np.eye(8)[np.arange(N) % 3] + np.random.default_rng(0).normal(0, 0.45, (N, 8))).astype(np.float32)


def answers_for(places, random_every=2):
    rows = ROWS[places].tolist()
    labels = {row: CLASSES[place % 3] for row, place in zip(rows, places, strict=True)}
    random_rows = rows[::random_every]
    return Answers(labels, random_rows, [row for row in rows if row not in random_rows])


@pytest.fixture
def learner():
    return Learner(X, ROWS, {"encoder_": "the encoder"})


def test_the_picks_are_the_librarys_without_the_random_rows(learner):
    places = np.arange(40)[::-1]
    picked = places[1::2]
    expected = ms.representatives(X, 20, labelled=picked, labels=np.array(CLASSES)[picked % 3])
    assert learner.advise(answers_for(places)).picks[:20] == ROWS[expected].tolist()


def test_names_alone_give_suggestions(learner):
    advice = learner.advise(Answers(signatures=dict(zip(CLASSES, np.eye(8), strict=False))))
    assert np.mean([advice.likeliest_classes(row)[0] == CLASSES[i % 3] for i, row in enumerate(ROWS)]) > 0.8


def test_the_measures_and_the_saved_model_are_the_librarys(learner, tmp_path):
    answers, y = answers_for(np.arange(60)), np.array(CLASSES * 20 + [""] * (N - 60))
    expected = ms.SimplexClassifier().fit(X, y, random_rows=np.arange(0, 60, 2))
    measures = learner.measure(answers)
    assert measures.report["accuracy"] == pytest.approx(expected.report().accuracy._asdict())
    assert measures.curve == [{"labels": 60, **measures.report["accuracy"]}]

    learner.save(answers, tmp_path / "model.npz")
    saved = ms.load(tmp_path / "model.npz")
    assert saved.encoder_ == "the encoder"
    np.testing.assert_allclose(saved.predict_proba(X), expected.predict_proba(X), atol=1e-3)


def test_the_curve_of_a_filled_sheet_is_drawn_from_its_start(learner):
    answers = answers_for(np.arange(60))
    measures = learner.measure(answers)
    while measures.gap is not None:
        measures = learner.look_back(answers, measures.gap)
    assert [point["labels"] for point in measures.curve] == [10, 20, 30, 40, 50, 60]


def test_a_label_cannot_vouch_for_an_earlier_fit_once_its_row_is_drawn(learner):
    """With labels that mean nothing, a fit that had seen them would get them all right."""
    labels = dict(zip(ROWS[:90].tolist(), np.random.default_rng(0).choice(CLASSES, 90).tolist(), strict=True))
    learner.measure(Answers(dict(list(labels.items())[:80])))
    earlier, _ = learner.measure(Answers(labels, list(labels))).curve
    assert earlier["labels"] == 80
    assert earlier["value"] < 0.5


def test_an_earlier_fit_is_judged_on_later_random_rows_until_its_classes_are_merged():
    early, late = Answers({1: "a", 2: "b"}, [1, 2]), Answers({1: "a", 2: "b", 3: "a", 4: "b", 5: "b"}, [1, 2, 3, 4])
    curve = Curve()
    curve.add(Point(early, hits=1, guesses={3: "a", 4: "b", 5: "a"}), early)
    assert [(point["labels"], point["value"]) for point in curve.accuracies(late)] == [(2, 0.75)]

    merged = Answers(dict.fromkeys(late.labels, "a"), late.random_rows)
    curve.add(Point(merged), merged)
    assert curve.accuracies(merged) == []
