import numpy as np
import pytest

from maxsep_gpu._core.labels import among, as_labels, matches, positions, union, warn_if_spelt_alike

BIG = 2**59 + np.arange(1, 4)


def test_signed_and_unsigned_ids_are_compared_exactly():
    unsigned = BIG.astype(np.uint64)
    assert union(unsigned[:2], BIG[1:]).tolist() == BIG.tolist()
    assert among(BIG, unsigned[1:2]).tolist() == [False, True, False]
    assert positions(BIG[::-1], unsigned).tolist() == [2, 1, 0]
    assert matches(BIG, unsigned[[0, 0, 0]]).tolist() == [True, False, False]
    assert union(BIG, np.array([1.0])).tolist() == [1, *BIG.tolist()]


@pytest.mark.parametrize("ids", [[2**63 - 1, 2**63, 2**63 + 1], [np.uint64(2**59 + 1), np.int64(2**59 + 2)]])
def test_lists_of_large_ids_stay_exact(ids):
    assert as_labels(ids, "y").tolist() == [int(value) for value in ids]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([-1, 2**63], "no 64-bit integer type"),
        ([0, 2**64], "no 64-bit integer type"),
        ([1.0, 2**59 + 1], "row 1 of y.*too large for float64"),
        (np.float32([1, 2**24 + 1]), "too large for float32"),
        (["ant", "bee", np.nan], "row 2 is nan"),
        ([0, None], "row 1 is None"),
    ],
)
def test_labels_that_cannot_be_exact_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        as_labels(values, "y")


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (["cafe\u0301", "caf\xe9"], r"cafe\\u0301.*caf\\xe9"),
        (["a b", "a b "], "'a b '"),
        (["cat", "cat."], r"'cat\.'"),
        ([b"Cat", b"cat"], "b'Cat'"),
    ],
)
def test_spellings_that_look_alike(labels, shown):
    with pytest.warns(UserWarning, match=shown):
        warn_if_spelt_alike(np.array(labels))
