"""Every estimator, set up for the labels of a small problem, for the tests of what they all share."""

import numpy as np
import pytest
from sklearn.decomposition import PCA

import maxsep_gpu as ms
from maxsep_gpu._estimators import MODULES

from ..problems import problem

X, Y, S = problem()


def make(kind, labels=range(9)):
    """An unfitted estimator for the labels `labels[Y]`."""
    if kind == "ESZSLCV":
        signatures = dict(zip(np.asarray(labels).tolist(), S.tolist(), strict=True))
        return ms.ESZSLCV(signatures, feature_ridges=[1], attribute_ridges=[1], cv=2)
    return ms.OneShot(PCA(4)) if kind == "OneShot" else getattr(ms, kind)(*[None] * (kind == "KernelESZSL"))


every_kind = pytest.mark.parametrize("kind", MODULES)
streaming = pytest.mark.parametrize("kind", [kind for kind in MODULES if hasattr(getattr(ms, kind), "partial_fit")])
merging = pytest.mark.parametrize("kind", ["ESZSL", "NearestMean"])
