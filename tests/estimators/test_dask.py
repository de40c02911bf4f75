import os
import signal
from functools import partial

import numpy as np
import pytest

import maxsep_gpu
from maxsep_gpu import ESZSL, ESZSLCV, NearestMean, SimplexClassifier, cross_entropy, predict, topk
from maxsep_gpu.metrics import gzsl, per_class_accuracy

from ..libraries import need
from ..problems import close, problem

da = need("dask.array")
distributed = need("distributed")
X, Y, S = problem(120)


def never(block):
    raise AssertionError("computed")


@pytest.mark.parametrize("shape", [(120, 8), (10, 12, 8), (8,)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("project", {"radius": 2.0, "bias": np.arange(9.0)}),
        ("project", {"prototypes": X[:5], "normalize": True}),
        ("backproject", {"radius": 0.5}),
        ("predict", {"prototypes": X[:5]}),
        ("logsumexp", {}),
        ("topk", {"n": 3}),
    ],
)
def test_scoring_is_lazy_and_equal(shape, name, options):
    x = X.ravel()[: np.prod(shape)].reshape(shape).astype(np.float32)
    function, lazy = partial(getattr(maxsep_gpu, name), **options), da.from_array(x, chunks=7)
    function(lazy.map_blocks(never, meta=lazy._meta))
    results, expected = function(lazy), function(x)
    for result, wanted in zip(results, expected, strict=True) if name == "topk" else [(results, expected)]:
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        close(result.compute(), wanted, 1e-6)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weight", [None, np.arange(1.0, 10)])
def test_cross_entropy(reduction, weight):
    labels, options = np.where(Y == 2, -100, Y), {"weight": weight, "reduction": reduction, "label_smoothing": 0.1}
    for given in (labels, da.from_array(labels, chunks=11)):
        close(cross_entropy(da.from_array(X, 50), given, **options).compute(), cross_entropy(X, labels, **options))


def test_rows_of_unknown_height_are_scored_but_not_fitted():
    lazy = da.from_array(X, chunks=(50, 8))
    lazy = lazy[lazy[:, 0] > 0]
    assert np.array_equal(predict(lazy).compute(), predict(X[X[:, 0] > 0]))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        ESZSL().fit(lazy, Y)


def test_bad_arguments_are_refused_before_computing():
    lazy = da.from_array(X, chunks=50).map_blocks(never, meta=X[:0, :0])
    with pytest.raises(ValueError, match="at most the number of classes"):
        topk(lazy, 10)
    with pytest.raises(TypeError, match=r"prototypes.compute\(\)"):
        predict(lazy, lazy)
    with pytest.raises(ValueError, match=r"y must have shape \(120,\)"):
        ESZSL().fit(lazy, Y[:5])
    with pytest.raises(TypeError, match="one machine"):
        ESZSLCV(S).fit(lazy, Y)


@pytest.mark.parametrize("chunks", [(3, 5), ((0, 100, 0, 20), 8)])
@pytest.mark.parametrize("make", [lambda: ESZSL(class_weight="balanced"), lambda: NearestMean("euclidean")])
def test_estimators(chunks, make):
    lazy, names, weights = da.from_array(X, chunks=chunks), np.array(list("abcdef"))[Y], np.linspace(1, 2, 120)
    model, local = make().fit(lazy, da.from_array(names, chunks=17), weights), make().fit(X, names, weights)
    close(model.decision_function(lazy).compute(), local.decision_function(X))
    assert np.array_equal(model.predict(lazy).compute(), local.predict(X))
    assert np.array_equal(model.topk(lazy, 2).labels.compute(), local.topk(X, 2).labels)


def test_a_nan_is_reported_with_its_row_in_the_whole_array():
    is_bad, lazy = np.arange(120) == 77, da.from_array(X, chunks=50)
    holed, words = da.from_array(np.where(is_bad[:, None], np.nan, X), chunks=50), Y.astype(str).astype(object)
    words[77] = np.nan
    for call in (
        lambda: ESZSL().fit(holed, Y),
        lambda: ESZSL().fit(X, Y).predict(holed).compute(),
        lambda: NearestMean().fit(X, Y).decision_function(holed).compute(),
        lambda: ESZSL().fit(lazy, words.tolist()),
        lambda: NearestMean().fit(lazy, da.from_array(words, chunks=30)),
        lambda: ESZSL().fit(lazy, da.from_array(np.where(is_bad, np.nan, Y), chunks=30)),
        lambda: ESZSL().fit(lazy, Y, np.where(is_bad, np.nan, 1)),
    ):
        with pytest.raises(ValueError, match=r"(row|entry) 77 "):
            call()


def assert_measures_agree(array):
    """Fit, score and measure on Dask blocks that `array` makes, against NumPy."""
    lazy, labels, weights = (da.from_array(array(values), chunks=50, asarray=False) for values in (X, Y, Y + 1.0))
    model, local = ESZSL(array(S)).fit(lazy, labels, weights), ESZSL(S).fit(X, Y, Y + 1.0)
    assert model.score(lazy, labels, weights) == local.score(X, Y, Y + 1.0)
    assert per_class_accuracy(labels, model.predict(lazy)) == per_class_accuracy(Y, local.predict(X))
    expected = gzsl(local.decision_function(X), Y, [0, 1, 2])
    assert gzsl(model.decision_function(lazy), labels, [0, 1, 2]) == pytest.approx(expected)


def test_measures():
    assert_measures_agree(np.asarray)


def test_cupy_blocks(cupy):
    lazy = da.from_array(cupy.asarray(X), chunks=(50, 8), asarray=False)
    assert np.array_equal(predict(lazy).compute().get(), predict(X))
    close(ESZSL(cupy.asarray(S)).fit(lazy, Y).coef_.get(), ESZSL(S).fit(X, Y).coef_)
    words = np.array(list("abcdef"))[Y]
    assert NearestMean().fit(lazy, words).score(lazy, words) == NearestMean().fit(X, words).score(X, words)
    assert_measures_agree(cupy.asarray)


def test_cupy_blocks_on_another_gpu(two_gpus):
    with two_gpus.cuda.Device(1):
        lazy, signatures = da.from_array(two_gpus.asarray(X), chunks=50, asarray=False), two_gpus.asarray(S)
    assert ESZSL(signatures).fit(lazy, Y).score(lazy, Y) == ESZSL(S).fit(X, Y).score(X, Y)


@pytest.mark.slow
def test_two_worker_processes_one_of_which_is_killed(tmp_path):
    def fatal(block, block_id=None):
        """The worker that first reaches a late block dies, with the partial sums that it holds."""
        if block_id[0] == 9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers, lazy = set(client.run(os.getpid).values()), da.from_array(X, chunks=(10, 8))
        assert len(workers - {os.getpid()}) == 2
        close(ESZSL(S).fit(lazy, Y).coef_, ESZSL(S).fit(X, Y).coef_)
        close(NearestMean().fit(lazy, Y).means_, NearestMean().fit(X, Y).means_)
        assert np.array_equal(predict(lazy).compute(), predict(X))
        close(ESZSL(S).fit(lazy.map_blocks(fatal, meta=lazy._meta), Y).coef_, ESZSL(S).fit(X, Y).coef_)
        assert int((tmp_path / "killed").read_text()) in workers
        client.wait_for_workers(2, timeout=60)  # its replacement, so that the cluster closes cleanly


@pytest.mark.parametrize("kind", [ESZSL, SimplexClassifier])
def test_predictions_keep_the_blocks_of_the_rows(kind):
    model, lazy = kind().fit(X, Y.astype(str)), da.from_array(X, chunks=(50, -1))
    assert model.predict(lazy).chunks == lazy.chunks[:1]
    assert np.array_equal(model.predict(lazy).compute(), model.predict(X))
