"""A `SimplexClassifier` that is shared: between threads, and through pickles."""

import pickle
import pickletools
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest

from maxsep_gpu import KernelESZSL, SimplexClassifier, save

from ...kernel_reference import assert_same, blobs
from ...libraries import without_jax

X, y, QUERIES, S = blobs(spread=0.3)


@pytest.fixture
def threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(interval)


def test_a_prediction_during_an_edit_sees_one_whole_model(threads):
    """Each edit shifts the columns of the classes, and none changes a right answer."""
    model = SimplexClassifier().fit(X, y + 100)
    expected = model.predict(X)

    def edit():
        for label in range(8):
            model.partial_fit(np.full((1, 6), 3.0 + label / 9), [label]).relabel({label: 200 + label})

    editing = threads.submit(edit)
    while not editing.done():
        assert np.array_equal(model.predict(X), expected)
        assert np.array_equal(model.topk(X, 1).labels[:, 0], expected)
        assert np.array_equal(pickle.loads(pickle.dumps(model)).assess(X).labels[:, 0], expected)
    editing.result()


def test_edits_take_turns(threads):
    model = SimplexClassifier().fit(X[:20], y[:20])
    list(threads.map(lambda row: model.partial_fit(X[row : row + 4], y[row : row + 4]), range(20, 60, 4)))
    assert_same(model, SimplexClassifier().fit(X, y))


@pytest.mark.parametrize(
    "model", [SimplexClassifier(), SimplexClassifier(landmarks=50), KernelESZSL(None)], ids=lambda model: repr(model)
)
def test_a_pickle_is_as_small_as_the_file_and_names_only_the_estimator(model, tmp_path):
    rows, labels, _, _ = blobs(300, 100)
    save(model.fit(np.float32(rows), labels), tmp_path / "model.npz")
    pickled = pickle.dumps(model)
    assert len(pickled) < 1.2 * (tmp_path / "model.npz").stat().st_size
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    assert {text for text in texts if "maxsep" in text} == {type(model).__module__}


@without_jax
def test_a_copy_stays_in_its_library_and_is_edited_alone(lib):
    model = SimplexClassifier().fit(lib.array(X[:40]), y[:40])
    model.note = "the user's own"
    copy = deepcopy(model).partial_fit(lib.array(X[40:]), y[40:])
    assert copy.note == "the user's own"
    assert_same(copy, SimplexClassifier().fit(X, y), lib.array, lib.numpy)
    assert_same(model, SimplexClassifier().fit(X[:40], y[:40]), lib.array, lib.numpy)
