"""The kernel models that users stored with release 56dcd3d open whole, give the same results, and can be edited."""

import pickle

import numpy as np
import pytest

from maxsep_gpu import SimplexClassifier, load, save

from .released_simplex_cases import CASES, FOLDER, KERNEL_CASES, NUMBERS, S, X, outputs, scores_after_edits

# scikit-learn warns about any pickle that another of its versions wrote.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=["pickle", "file", "pickled again", "saved again"])
def opened(request, tmp_path):
    def opened(name):
        model = pickle.loads((FOLDER / f"{name}.pkl").read_bytes())
        if request.param == "saved again":
            save(model, tmp_path / "model.npz")
            return load(tmp_path / "model.npz")
        if request.param == "pickled again":
            return pickle.loads(pickle.dumps(model))
        return model if request.param == "pickle" else load(FOLDER / f"{name}.npz")

    return opened


def assert_as_stored(found, key, name):
    with np.load(FOLDER / "outputs.npz") as stored:
        expected = stored[key]
    if expected.dtype.kind == "f":
        tolerance = 2e-5 if name == "float32" else 1e-9
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=key, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, err_msg=key, strict=True)


@pytest.mark.parametrize("name", [*CASES, *KERNEL_CASES])
def test_results_and_edits(opened, name):
    model = opened(name)
    for key, found in outputs(model, name).items():
        assert_as_stored(found, f"{name}.{key}", name)
    if name in CASES:
        assert_as_stored(scores_after_edits(model, name), f"edited.{name}", name)


def test_an_unfitted_pickle_can_be_fitted():
    model = pickle.loads((FOLDER / "unfitted.pkl").read_bytes())
    expected = SimplexClassifier(S, ridge=0.05, balanced=True, unlabelled=None)
    assert model.get_params() | {"signatures": S} == expected.get_params() | {"signatures": S}
    assert np.array_equal(model.fit(X, NUMBERS).predict_proba(X), expected.fit(X, NUMBERS).predict_proba(X))
