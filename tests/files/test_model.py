import json
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold

from maxsep_gpu import ESZSL, ESZSLCV, KernelESZSL, NearestMean, OneShot, load, save

from ..helpers import damaged
from ..libraries import without_jax
from ..problems import close

# Written by format version 1 from `models()`. Never regenerate them: every later version must load these bytes.
KEPT = Path(__file__).parent / "models"
X = np.sin(np.arange(24 * 5).reshape(24, 5) ** 2)
S = np.cos(np.arange(8 * 5).reshape(8, 5) ** 2)
NUMBERS, NAMES = np.arange(24) % 6, np.array(["007", "bee", "café", "dog", "eel", "fox", "gnu", "hen"])


def models(array=np.asarray):
    """Each kind, with its labels and the number of rows it is fitted to."""
    named = {name: array(vector) for name, vector in zip(NAMES.tolist(), S, strict=True)}
    grid = {"feature_ridges": [2.0], "attribute_ridges": np.array([0.5])}
    return {
        "simplex": (ESZSL(class_weight={1: 2.0}, feature_ridge=np.float32(2)), NUMBERS, 18),
        "eszsl": (ESZSL(named, prior="identity", seen_penalty=0.25), NAMES[NUMBERS], 18),
        "dual": (ESZSL(array(S)), NUMBERS, 3),
        "search": (ESZSLCV(array(S), **grid, cv=GroupKFold(2), objective="gzsl"), NUMBERS, 18),
        "kernel": (KernelESZSL(named, kernel="poly", degree=2, seen_penalty=0.5), NAMES[NUMBERS], 18),
        "means": (NearestMean("euclidean"), NAMES[NUMBERS], 18),
    }


def assert_same(loaded, model, y, lib):
    assert type(loaded) is type(model)
    assert np.array_equal(loaded.classes_, model.classes_)
    assert np.array_equal(loaded.seen_classes_, model.seen_classes_)
    if isinstance(model, ESZSLCV):
        assert (loaded.feature_ridge_, loaded.attribute_ridge_, loaded.cv) == (2, 0.5, 5)
        loaded.seen_penalty_ = model.seen_penalty_ if loaded.seen_penalty_ else 0  # it depends on NumPy's shuffle
    close(lib.numpy(loaded.decision_function(lib.array(X))), model.decision_function(X))
    if hasattr(model, "partial_fit"):
        scores = loaded.partial_fit(lib.array(X[18:]), y[18:]).decision_function(lib.array(X))
        close(lib.numpy(scores), model.partial_fit(X[18:], y[18:]).decision_function(X))


@pytest.mark.parametrize("kind", models())
def test_files_of_version_1_load_onto_every_backend(lib, kind):
    model, y, rows = models()[kind]
    assert_same(load(KEPT / f"{kind}.npz", xp=lib.xp, device=lib.device), model.fit(X[:rows], y[:rows]), y, lib)


@without_jax
@pytest.mark.parametrize("kind", models())
def test_round_trip_from_every_backend(lib, kind, tmp_path):
    model, y, rows = models(lib.array)[kind]
    save(model.fit(lib.array(X[:rows]), y[:rows]), tmp_path / "model")
    loaded, scores = load(tmp_path / "model"), lib.numpy(model.decision_function(lib.array(X)))
    assert os.listdir(tmp_path) == ["model"]
    close(loaded.decision_function(X), scores)
    if kind != "search":
        close(clone(loaded).fit(X[:rows], y[:rows]).decision_function(X), scores)


def test_a_stream_that_cannot_be_solved_yet_and_a_precomputed_kernel(tmp_path):
    save(ESZSL().partial_fit(X[:1], NUMBERS[:1]), tmp_path / "early.npz")
    close(load(tmp_path / "early.npz").partial_fit(X[1:], NUMBERS[1:]).coef_, ESZSL().fit(X, NUMBERS).coef_)
    save(KernelESZSL(S, kernel="precomputed").fit(X @ X.T, NUMBERS), tmp_path / "kernel.npz")
    close(load(tmp_path / "kernel.npz").transform(X @ X.T), ESZSL(S).fit(X, NUMBERS).transform(X))


def test_what_save_refuses(tmp_path):
    with pytest.raises(TypeError, match="got OneShot"):
        save(OneShot(), tmp_path / "model.npz")
    with pytest.raises(NotFittedError):
        save(ESZSL(), tmp_path / "model.npz")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 2}, {}, "version 2, newer than this package's 1; upgrade"),
        ({"format": "other"}, {}, "not a maxsep_gpu model"),
        ({}, {"header": None}, "not a maxsep_gpu model"),
        ({"kind": "Pipeline"}, {}, "cannot be read as a maxsep_gpu model"),
        ({}, {"gram": None}, "has no array 'gram'"),
        ({}, {"coef": np.ones((5, 2))}, "does not fit the other arrays"),
        ({}, {"coef": np.full((5, 5), np.nan)}, "coef must hold finite floats"),
        ({}, {"classes": NAMES[::-1]}, "not sorted"),
        ({}, {"classes": NAMES.astype(object)}, "pickled objects"),
    ],
)
def test_foreign_and_edited_files(tmp_path, header, arrays, message):
    with np.load(KEPT / "eszsl.npz") as file:
        contents = {**file, "header": json.dumps(json.loads(file["header"].item()) | header), **arrays}
    np.savez(tmp_path / "model.npz", **{name: array for name, array in contents.items() if array is not None})
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "model.npz")


@given(kind=st.sampled_from(list(models())), where=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_damage_is_an_error_or_harmless(tmp_path_factory, kind, where, flip):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(damaged((KEPT / f"{kind}.npz").read_bytes(), where, flip))
    try:
        outcome = load(path).decision_function(X)
    except ValueError as error:
        outcome = str(error)
    assert (
        str(path) in outcome
        if isinstance(outcome, str)
        else np.array_equal(outcome, load(KEPT / f"{kind}.npz").decision_function(X))
    )


def test_bytes_as_keys(tmp_path):
    names = np.char.encode(NAMES)
    model = ESZSL(dict(zip(names.tolist(), S, strict=True)), class_weight={names[2]: 2.0}).fit(X, names[NUMBERS])
    save(model, tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert loaded.class_weight == {"café".encode(): 2.0}
    assert np.array_equal(loaded.predict(X), model.predict(X))


def test_loading_from_threads_leaves_the_warning_filters_alone():
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(load, [KEPT / "eszsl.npz"] * 32))
    assert warnings.filters == before
    assert all(np.array_equal(model.coef_, models[0].coef_) for model in models)
