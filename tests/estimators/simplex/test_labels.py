"""What counts as a label, and that every class keeps its number, however many there are."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maxsep_gpu
from maxsep_gpu import SimplexClassifier, load, save
from maxsep_gpu._estimators.simplex.examples import as_examples

from ...kernel_reference import assert_same, blobs
from ...libraries import need

X, TRUTH, QUERIES, S = blobs(spread=0.4)
HAS_LABEL = np.arange(60) % 3 == 0


def cycling(*values):
    return [values[row % len(values)] for row in range(60)]


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ((-1, 0, 1, 2), [0, 1, 2]),
        ((-1.0, np.nan, 1.0, 2.0), [1, 2]),
        ((-1, 1), [-1, 1]),
        ((-1, 1, None), [-1, 1]),
        ((-2, -1, 0, 1), [-2, -1, 0, 1]),
        ((0, 1, None), [0, 1]),
        (("-1", "1", ""), ["-1", "1"]),
        (("-1", "-3", "cat"), ["-1", "-3", "cat"]),
        (("-1", "", None, np.nan, "cat", "dog"), ["cat", "dog"]),
        ((-1, "cat", "dog"), ["cat", "dog"]),
        ((b"", b"-1", b"cat", b"dog"), [b"cat", b"dog"]),
        ((True, False), [False, True]),
    ],
)
def test_the_default_markers(values, classes):
    y = cycling(*values)
    for given_as in (y, np.array(y, object), *([np.array(y)] if len(set(map(type, values))) == 1 else [])):
        assert SimplexClassifier().fit(X, given_as).classes_.tolist() == classes


@pytest.mark.parametrize("values", [(-1, 0), (-1, 0, 1), (-1.0, 0.0, 1.0), ("-1", "0", "1"), (-1, 0, 1, None)])
def test_an_ambiguous_minus_one_is_refused_with_both_remedies(values):
    with pytest.raises(ValueError, match=r"unlabelled='?-1'? if it marks.*unlabelled=None"):
        SimplexClassifier().fit(X, cycling(*values))


def test_the_remedies():
    y = cycling(-1, 0, 1)
    assert SimplexClassifier(unlabelled=-1).fit(X, y).classes_.tolist() == [0, 1]
    assert SimplexClassifier(unlabelled=None).fit(X, y).classes_.tolist() == [-1, 0, 1]
    assert SimplexClassifier(S).fit(X, y).classes_.tolist() == [0, 1, 2, 3]  # the signatures settle it
    with pytest.raises(ValueError, match="row 2 is None"):
        SimplexClassifier(unlabelled=None).fit(X, cycling(0, 1, None))


@pytest.mark.parametrize("marker", [True, False, np.True_, [-1]])
def test_a_truth_value_is_no_marker(marker):
    with pytest.raises(TypeError, match="unlabelled must be"):
        SimplexClassifier(unlabelled=marker).fit(X, TRUTH)


def test_a_pandas_column_of_text_with_gaps():
    y = need("pandas").Series(TRUTH.astype(str), dtype="string").mask(~HAS_LABEL)
    expected = SimplexClassifier(unlabelled=-1).fit(X, np.where(HAS_LABEL, TRUTH, -1))
    assert np.array_equal(SimplexClassifier().fit(X, y).predict_proba(QUERIES), expected.predict_proba(QUERIES))


def test_the_first_fit_settles_the_marker(tmp_path):
    for labels, is_class in ((TRUTH % 2, False), (2 * (TRUTH % 2) - 1, True)):
        save(SimplexClassifier().fit(X, labels), tmp_path / "model.npz")
        model = pickle.loads(pickle.dumps(load(tmp_path / "model.npz")))
        model.partial_fit(X[:3] + 0.1, [-1, 0, 1]).correct([0], [-1])
        assert (-1 in model.classes_) == is_class
        assert model.report(X[:3], [-1, 0, 1]).rows == 2 + is_class
        assert model.correct([0], [None]).transduction_.size == 62


def test_a_stream_of_one_class_has_not_settled_it():
    y = 2 * (TRUTH % 2) - 1
    first = np.flatnonzero(y == 1)[:5]
    assert SimplexClassifier().partial_fit(X[first], y[first]).partial_fit(X, y).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize("kind", ["SimplexClassifier", "NearestMean", "ESZSL"])
def test_a_fit_forgets_the_encoder_of_earlier_rows(kind, tmp_path):
    model = getattr(maxsep_gpu, kind)().fit(X, TRUTH)
    model.encoder_, model.encoder_record_ = "some-encoder", {"layers": "all"}
    save(model.partial_fit(X + 0.1, TRUTH), tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").encoder_record_ == {"layers": "all"}
    save(load(tmp_path / "model.npz").fit(X, TRUTH), tmp_path / "model.npz")
    assert not {"encoder_", "encoder_record_"} & set(vars(load(tmp_path / "model.npz")))


def centres(count):
    return np.random.default_rng(0).normal(size=(count, 32))


@settings(max_examples=6)
@given(st.sampled_from([100, 126, 127, 128]), st.sampled_from([127, 128, 129, 130, 255, 256, 257]), st.booleans())
def test_classes_keep_their_numbers_through_a_pool_edits_and_a_file(tmp_path_factory, first, count, is_compact):
    count, path = max(count, first + 1), tmp_path_factory.mktemp("model") / "model.npz"
    truth = np.arange(2 * count) % count
    rows = centres(count)[truth] + np.random.default_rng(1).normal(0, 0.01, (2 * count, 32))

    landmarks = count + 20 if is_compact else 16_384
    model = SimplexClassifier(centres(count), ridge=0.05, landmarks=landmarks)
    save(model.fit(rows, np.where(np.arange(2 * count) < first, truth, -1)), path)
    assert np.array_equal(model.transduction_, truth)
    assert np.array_equal(load(path).relabel({0: count}).transduction_ % count, truth)

    edited = SimplexClassifier(ridge=0.05).fit(rows, np.minimum(truth, first - 1))
    later = np.flatnonzero(truth >= first)
    save(edited.correct(later, truth[later]), path)
    assert np.array_equal(load(path).predict(rows), truth)
    assert set(load(path).suspects().suggested) <= set(truth)


@given(st.sampled_from([2**7, 2**8, 2**15, 2**16]), st.integers(-2, 2), st.integers(1, 3))
def test_columns_hold_every_class_on_both_sides_of_each_types_limit(limit, offset, added):
    """A fit to this many classes would take minutes, so this follows the examples alone."""
    count = limit + offset
    examples = as_examples(np.zeros((count - added, 1)), np.arange(count - added), None, (-1,))
    new = np.arange(count - added, count)
    corrected = examples.corrected(np.arange(added), new, (-1,))
    assert np.array_equal(corrected.classes[corrected.y[:added]], new)
    extended = examples.extended(as_examples(np.zeros((added + 1, 1)), [*new, -1], None, (-1,)))
    assert np.array_equal(extended.y, [*range(count), -1])
    assert np.iinfo(examples.with_classes(new).y.dtype).max >= count - 1


def test_the_default_is_the_marker_minus_one():
    y = np.where(HAS_LABEL, TRUTH, -1)
    assert_same(SimplexClassifier().fit(X, y), SimplexClassifier(unlabelled=-1).fit(X, y))
