import functools
import operator

import numpy as np

from maxsep_gpu._solves.kernel.data import LabelledRows
from maxsep_gpu._solves.kernel.sampling import Draw

LABELS = np.r_[np.zeros(9_000, int), np.ones(988, int), np.full(12, 2)]
ROWS = LabelledRows(np.zeros((10_000, 1)), LABELS, np.arange(10_000.0) % 2)


def test_the_draw_does_not_depend_on_the_chunks():
    parts = (Draw.of(chunk, 60, seed=3) for chunk in ROWS.chunks(width=3_000))
    for part, whole in zip(functools.reduce(operator.add, parts).split(), Draw.of(ROWS, 60, 3).split(), strict=True):
        assert np.array_equal(part.numbers, whole.numbers)


def test_rare_classes_get_their_share_and_weightless_rows_none():
    landmarks, sample = Draw.of(ROWS, 60, seed=3).split()
    assert (landmarks.numbers.size, sample.numbers.size) == (60, 2_000)
    assert np.bincount(landmarks.labels).min() >= 5
    assert not set(landmarks.numbers) & set(sample.numbers)
    assert (np.r_[landmarks.numbers, sample.numbers] % 2 == 1).all()
