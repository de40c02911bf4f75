import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxsep_gpu import ESZSL, solve_eszsl
from maxsep_gpu._core import rows as chunking

from ..helpers import peak_bytes
from ..libraries import without_jax
from ..problems import close, eszsl, problem

sizes = {"rows": st.integers(2, 30), "features": st.integers(1, 12), "attributes": st.integers(1, 8)}
problems = st.builds(problem, **sizes, seen=st.integers(2, 6), seed=st.integers(0, 2**32))


@given(problems, st.lists(st.integers(1, 29)), st.booleans())
def test_any_chunking_equals_one_fit(data, cuts, simplex):
    X, y, S = data
    S, weights = None if simplex else S, np.linspace(0.5, 2, y.size)
    streamed, merged = ESZSL(S), ESZSL(S)
    for rows in np.split(np.arange(y.size), sorted({cut for cut in cuts if cut < y.size})):
        streamed.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
        merged.merge(ESZSL(S).partial_fit(X[rows], y[rows], sample_weight=weights[rows]))
    for model in (streamed, merged):
        close(model.coef_, ESZSL(S).fit(X, y, weights).coef_, 1e-8)


@without_jax
def test_chunks_add_up(lib, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK", 1)
    monkeypatch.setattr(chunking, "GPU_CHUNK", 1)
    X, y, S = problem(300)
    model = ESZSL(lib.array(S)).fit(lib.array(X), y)
    close(lib.numpy(model.decision_function(lib.array(X))), X @ eszsl(X, y, S) @ S.T)
    X[290, 3] = np.inf
    for call in (model.predict, model.transform, model.decision_function, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="row 290 of X holds a NaN or an infinity"):
            call(lib.array(X))


def test_memory_does_not_grow_with_a_memory_map(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (800_000, 32))
    X[:], y = np.eye(32)[0], np.arange(800_000) % 7
    peaks = [peak_bytes(solve_eszsl, X[:n], y[:n], np.eye(7)) for n in (200_000, 800_000)]
    assert peaks[1] < 1.05 * peaks[0] < X.nbytes / 2
