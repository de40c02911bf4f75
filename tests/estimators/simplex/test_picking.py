"""`representatives` against plain greedy facility location."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from maxsep_gpu import representatives
from maxsep_gpu._estimators.simplex import Space, pick, soft_labels

from ...helpers import peak_bytes
from ...kernel_reference import PoolReference, blobs
from ...libraries import need, without_jax

X, y, _, _ = blobs(150, 12, spread=0.4)


def greedy(rows, n, labelled=(), doubt=1):
    centred = rows - rows.mean(0)
    units = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    kernel, chosen = np.exp(-cdist(units, units, "sqeuclidean")), list(labelled)
    for _ in range(n):
        chosen.append(
            int(np.maximum(kernel, kernel[chosen].max(0, initial=0)).dot(doubt * np.ones(len(rows))).argmax())
        )
    return chosen[len(labelled) :]


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._estimators.simplex.picking.MOST_ROWS", 64)


@without_jax
@pytest.mark.parametrize("labelled", [(), (3, 40)])
def test_the_definition(lib, labelled):
    picks = representatives(lib.array(X, "float32"), 12, labelled=lib.array(np.array(labelled, int)))
    assert type(picks) is np.ndarray
    assert picks.tolist() == greedy(X, 12, labelled)


BLURRED, TRUTH, _, SIGNATURES = blobs(150, 12, spread=1.5)
FIRST = representatives(BLURRED, 20)


@without_jax
def test_the_definition_with_labels(lib):
    partly = np.where(np.isin(np.arange(150), FIRST[:-3]), TRUTH, -1)
    soft = np.sort(PoolReference(BLURRED, partly).soft_labels(partly), axis=1)
    labels = [*TRUTH[FIRST[:-3]], None, np.nan, -1]
    picks = representatives(lib.array(BLURRED), 10, labelled=FIRST, labels=labels).tolist()
    assert picks == greedy(BLURRED, 10, FIRST, doubt=1 - soft[:, -1] + soft[:, -2])
    assert picks != greedy(BLURRED, 10, FIRST)


@pytest.mark.parametrize("labels", [["cat"] * 20, [None] * 20, np.eye(4)[TRUTH[FIRST]]], ids=["one", "none", "tags"])
def test_without_two_classes_the_rows_only_cover(labels):
    assert representatives(BLURRED, 5, labelled=FIRST, labels=labels).tolist() == greedy(BLURRED, 5, FIRST)


@pytest.mark.usefixtures("small_sample")
def test_labels_outside_the_sample_draw_the_picks_to_the_border():
    line = np.c_[np.linspace(-1, 1, 400), np.random.default_rng(0).normal(0.0, 0.1, (400, 3))]
    labelled = np.arange(3, 400, 20)
    low, high = (representatives(line, 3, labelled=labelled, labels=labelled > border) for border in (80, 320))
    assert low.max() < 200 < high.min()


def test_a_shared_space_serves_many_rounds():
    space, names = Space.shared(np.float32(BLURRED)), np.array(list("abcd"))[TRUTH]
    for labels in (names[FIRST], None):
        expected = representatives(BLURRED, 10, labelled=FIRST, labels=labels)
        assert pick(space, 10, FIRST, labels).tolist() == expected.tolist()
    assert pick(space, 200, FIRST).size == 130
    for known, signatures in ((FIRST, None), (FIRST[:0], dict(zip("abcd", SIGNATURES, strict=True)))):
        classes, soft = soft_labels(space, known, names[known], signatures)
        assert np.mean(classes[soft.argmax(1)] == names) > 0.6


@pytest.mark.parametrize(("labels", "message"), [([0, 1], "3 rows but there are 2 labels"), ([-1, 0, 1], "write None")])
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        representatives(X, 1, labelled=[0, 1, 2], labels=labels)


def test_the_first_picks_find_every_cluster():
    assert sorted(y[representatives(X, 4)]) == [0, 1, 2, 3]


@given(st.integers(0, 20), st.integers(0, 20), st.sampled_from([64, 1000]))
def test_two_calls_give_what_one_longer_call_gives(first, second, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("maxsep_gpu._estimators.simplex.picking.MOST_ROWS", most)
        start = representatives(X, first)
        assert [*start, *representatives(X, second, labelled=start)] == representatives(X, first + second).tolist()


def test_a_mask_equals_its_row_numbers():
    assert representatives(X, 5, labelled=y == 0).tolist() == greedy(X, 5, np.flatnonzero(y == 0))


def test_copies_are_picked_once():
    rows = np.tile(X[:10], (7, 1))
    assert sorted(representatives(rows, 10) % 10) == list(range(10))
    assert sorted(representatives(rows, 8, labelled=[12, 65]) % 10) == [0, 1, 3, 4, 6, 7, 8, 9]
    with pytest.raises(ValueError, match="only 10 of the rows left are distinct"):
        representatives(rows, 11)


@pytest.mark.parametrize("rows", [[[1, 2]], [[0, 0], [1, 1]], [[-1, 0], [0, 0], [1, 0]], [[1], [2], [3], [4], [5]]])
def test_tiny_pools_and_a_row_at_the_mean(rows):
    assert sorted(representatives(rows, len(rows))) == list(range(len(rows)))


@pytest.mark.parametrize("scale", [1e-25, 1e17])
def test_the_units_do_not_matter(scale):
    assert representatives(np.float32(X * scale), 8).tolist() == greedy(X, 8)


@pytest.mark.usefixtures("small_sample")
def test_memory_a_map_and_dask_give_the_same_sample(tmp_path):
    np.save(tmp_path / "X.npy", X)
    expected = representatives(X, 9, labelled=[0, 1, 2]).tolist()
    for rows in (np.load(tmp_path / "X.npy", mmap_mode="r"), need("dask.array").from_array(X, (40, 5))):
        assert representatives(rows, 9, labelled=[0, 1, 2]).tolist() == expected
    assert representatives(X, 9, labelled=[0, 1, 2], random_state=1).tolist() != expected


@pytest.mark.usefixtures("small_sample")
def test_labelled_rows_outside_the_sample_cover_their_class():
    assert y[representatives(X, 1, labelled=np.flatnonzero(y != 2)[:60:3])] == 2


@pytest.mark.usefixtures("small_sample")
def test_a_memory_map_is_sampled_and_not_loaded(tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).random((100_000, 32), np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    representatives(mapped, 3)
    assert peak_bytes(representatives, mapped, 3) < mapped.nbytes / 10


def test_progress(capsys):
    representatives(X, 20, verbose=True)
    assert "picking 20 rows: 50%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "n", "labelled", "message"),
    [
        (X, 149, [0, 1], "only 148 rows without a label are left"),
        (X, -1, (), "n must be at least 0"),
        (X, 1, [150], "150"),
        (X, 1, [-1], "-1"),
        (X, 1, [4, 4], "4"),
        (X, 1, [True, False], "mask"),
        (np.where(np.arange(150)[:, None] == 7, np.nan, X), 1, (), "row 7 of X holds a NaN"),
    ],
)
def test_bad_input(rows, n, labelled, message):
    with pytest.raises(ValueError, match=message):
        representatives(rows, n, labelled=labelled)
