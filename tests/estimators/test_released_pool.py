"""The models that users stored with release 0ee0e1f open whole, keep their settings, and give the same results."""

import pickle

import numpy as np
import pytest

from maxsep_gpu import load, save

from .released_pool_cases import CASES, FOLDER, X, outputs

# scikit-learn warns about any pickle that another of its versions wrote.
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:too few rows could be left out"
)


def copies_of(name, folder):
    model = load(FOLDER / f"{name}.npz")
    save(model, folder / "again.npz")
    pickles = [pickle.dumps(model), *(path.read_bytes() for path in FOLDER.glob(f"{name}.pkl"))]
    return [model, load(folder / "again.npz"), *map(pickle.loads, pickles)]


@pytest.mark.parametrize("name", CASES)
def test_results_and_settings(name, tmp_path):
    settings = {"ridge": 0.05, "balanced": True, "unlabelled": None} | CASES[name][0]
    with np.load(FOLDER / "outputs.npz") as stored:
        for model in copies_of(name, tmp_path):
            assert all(getattr(model, key) == value for key, value in settings.items() if key != "signatures")
            for key, found in outputs(model, name).items():
                if found.dtype.kind == "f":
                    np.testing.assert_allclose(found, stored[f"{name}.{key}"], atol=2e-5, err_msg=key, strict=True)
                else:
                    np.testing.assert_array_equal(found, stored[f"{name}.{key}"], err_msg=key, strict=True)


def test_minus_one_stays_a_class(tmp_path):
    for model in copies_of("minus_one", tmp_path):
        assert model.correct([1], [-1]).partial_fit(X[:2], [-1, 2]).transduction_[[1, 60]].tolist() == [-1, -1]
        assert model.set_params(unlabelled="auto").markers_ is None


def test_columns_that_wrapped_around_are_mended():
    assert load(FOLDER / "wrapped.npz").transduction_[40:].tolist() == list(range(120, 150, 3))
