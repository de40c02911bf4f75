import numpy as np
import pytest

from maxsep_gpu import KernelESZSL, SimplexClassifier
from maxsep_gpu._solves.kernel.cholesky import Cholesky, FactorisationError, add_blocks, symmetric_matrix

from ...problems import close

ROOT = np.random.default_rng(0).normal(size=(23, 40))


def built(lib, values):
    values = lib.array(values)
    return symmetric_matrix(values.shape[0], lambda rows, columns: values[rows, columns], values)


@pytest.fixture(autouse=True)
def odd_bands(monkeypatch):
    for name in ("BAND", "GPU_BAND"):
        monkeypatch.setattr(f"maxsep_gpu._solves.kernel.cholesky.{name}", 5)


def test_a_planted_solution_is_recovered(lib):
    planted, rest = ROOT[:, :3], lib.array(ROOT[:, 9:] @ ROOT[:, 9:].T)
    matrix = add_blocks(built(lib, ROOT[:, :9] @ ROOT[:, :9].T), lambda rows, columns: rest[rows, columns])
    close(lib.numpy(Cholesky(matrix).solve(lib.array(ROOT @ ROOT.T @ planted))), planted)


def test_the_factor_takes_the_place_of_the_matrix(lib, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.cholesky.SMALL", 0)
    matrix = built(lib, ROOT @ ROOT.T)
    factor = Cholesky(matrix).lower
    holder = factor if lib.name in ("jax", "strict") else matrix.T  # those two do not write in place
    close(np.tril(lib.numpy(holder)), np.linalg.cholesky(ROOT @ ROOT.T))


@pytest.mark.parametrize("corner", [0.5, 1.0, 1 + 2e-16, np.nan])
def test_indefinite_singular_and_nan_matrices_are_refused(lib, corner):
    with pytest.raises(FactorisationError, match="not positive definite in float64"):
        Cholesky(built(lib, np.array([[1, 1], [1, corner]])))


def test_cupy_refuses_a_matrix_past_its_32_bit_sizes(cupy, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._solves.kernel.cholesky.MOST_CUPY_ROWS", 22)
    for model in (SimplexClassifier(), KernelESZSL(None)):
        with pytest.raises(ValueError, match="CuPy can factorise at most 22 rows, but there are 23"):
            model.fit(cupy.asarray(ROOT), np.arange(23) % 2)


def test_the_other_triangle_may_hold_any_bits():
    matrix = np.float32(ROOT @ ROOT.T)
    matrix.view(np.uint32)[np.tril_indices(len(matrix), -1)] = 0x7F800001  # a signalling NaN
    close(Cholesky(matrix).solve(np.float32(ROOT @ ROOT.T)), np.eye(len(matrix)), 1e-2)
