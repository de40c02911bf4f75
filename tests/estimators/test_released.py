"""What users stored with release 867d543 opens whole, gives the same results, and can take more rows."""

import pickle

import numpy as np
import pytest

from maxsep_gpu import OneShot, load, save

from .released_cases import CASES, COLUMNS, FIRST, FOLDER, outputs, rows_of

# scikit-learn warns about any pickle that another of its versions wrote.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
SAVABLE = [name for name, (model, _, _) in CASES.items() if not isinstance(model, OneShot)]


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pkl").read_bytes())


def assert_as_released(model, name):
    assert type(model) is type(CASES[name][0])
    assert list(getattr(model, "feature_names_in_", [])) == (COLUMNS if CASES[name][2] == "columns" else [])
    with np.load(FOLDER / "outputs.npz") as stored:
        expected = {key.partition(".")[2]: stored[key] for key in stored if key.startswith(f"{name}.")}
    found = outputs(model, name)
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(found[key], value, rtol=1e-7, atol=1e-9, err_msg=key, strict=True)
        else:
            np.testing.assert_array_equal(found[key], value, err_msg=key, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_pickles(name):
    assert_as_released(unpickled(name), name)


@pytest.mark.parametrize("name", SAVABLE)
def test_model_files(name):
    assert_as_released(load(FOLDER / f"{name}.npz"), name)


@pytest.mark.parametrize("name", SAVABLE)
def test_a_pickle_can_be_saved_as_a_model_file(name, tmp_path):
    save(unpickled(name), tmp_path / "model.npz")
    assert_as_released(load(tmp_path / "model.npz"), name)


@pytest.mark.parametrize("name", [name for name in SAVABLE if CASES[name][2] == "fit"])
def test_an_unfitted_pickle_can_be_fitted(name):
    model = unpickled("unfitted")[name]
    assert_as_released(model.fit(rows_of(name)[FIRST], CASES[name][1][FIRST]), name)
