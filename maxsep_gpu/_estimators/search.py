"""ESZSL with its ridges, and its seen penalty, chosen on held-out classes."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Array, as_array, is_dask, on_device, to_numpy
from .._core.errors import Argument, Estimator, InPython, Message
from .._core.feature_names import as_table
from .._core.labels import distinct, warn_if_spelt_alike
from .._solves.eszsl import Settings
from .._solves.folds import make_folds
from .._solves.ridge import as_ridge
from .._solves.search import default_grids, training_statistics, validate
from .._solves.statistics import accumulate, require_weight
from .._solves.training import as_targets, require_rows
from .base import as_vector
from .eszsl import ESZSL, Solution
from .state import State, StoredState


class ESZSLCV(ESZSL):
    """`ESZSL` tuned by cross-validation over whole classes, then fitted to all rows.

    A fold costs one eigendecomposition of X'X and one of the signatures, whatever the size of the grid. After `fit`,
    `partial_fit` and `merge` add rows, and keep the ridges that were chosen.

    Args:
        signatures: a vector for each class, as in `ESZSL`. They cannot be None.
        feature_ridges: the feature ridges to try. The default covers seven decades around the mean eigenvalue of X'X.
        attribute_ridges: the attribute ridges to try. The default does the same for S'S.
        cv: a number of folds; a scikit-learn splitter, which gets `groups=y`; or a list of (train, validation) rows.
            No class may be in both halves of a fold.
        prior: as in `ESZSL`.
        objective: what to maximise. "zsl" is the per-class accuracy among the held-out classes. "gzsl" also holds out
            a fifth of the training rows, and is the harmonic mean of the accuracies on seen and on unseen classes, at
            the best seen penalty.
        random_state: seeds the folds.

    Attributes:
        feature_ridge_: the chosen feature ridge.
        attribute_ridge_: the chosen attribute ridge.
        seen_penalty_: the chosen penalty, which is 0 for "zsl".
        cv_scores_: the objective's mean over the folds, of shape (feature ridges, attribute ridges).
        feature_ridges_: the feature ridges that were tried.
        attribute_ridges_: the attribute ridges that were tried.

    Examples:
        Classes 0 to 19 have rows, and 20 to 24 only signatures.

        >>> import numpy as np
        >>> from maxsep_gpu import ESZSLCV
        >>> rng = np.random.default_rng(0)
        >>> signatures, y = rng.choice([-1.0, 1.0], (25, 12)), np.arange(500) % 25
        >>> X = signatures[y] @ rng.normal(size=(12, 30)) + rng.normal(size=(500, 30))
        >>> model = ESZSLCV(signatures).fit(X[y < 20], y[y < 20])
        >>> float(np.mean(model.predict(X[y >= 20], classes=range(20, 25)) == y[y >= 20])) > 0.9
        True
    """

    class_weight = None  # the search weights rows by sample_weight only

    def __init__(
        self,
        signatures: Any,
        *,
        feature_ridges: Any = None,
        attribute_ridges: Any = None,
        cv: Any = 5,
        prior: str | None = None,
        objective: str = "zsl",
        random_state: Any = 0,
    ) -> None:
        self.signatures = signatures
        self.feature_ridges = feature_ridges
        self.attribute_ridges = attribute_ridges
        self.cv = cv
        self.prior = prior
        self.objective = objective
        self.random_state = random_state

    def fit(self, X: Array, y: Any, sample_weight: Any = None) -> Self:
        """Search, then fit to X, (n, d), and its labels y, (n,). Weights apply to training, not to validation."""
        (matrix, columns), prior = as_table(X), Settings.checked(0, 0, self.prior).prior
        if self.objective not in ("zsl", "gzsl"):
            raise ValueError(f"objective must be 'zsl' or 'gzsl', got {self.objective!r}")
        if is_dask(matrix):
            raise TypeError("ESZSLCV needs all rows on one machine; tune on a sample, then fit ESZSL to the Dask array")
        described = self._read_signatures(matrix, matrix.shape[1], prior)
        if described is None:
            raise ValueError("ESZSLCV needs signatures: the simplex says nothing about a held-out class")
        given = _as_grid(self.feature_ridges, "feature_ridges"), _as_grid(self.attribute_ridges, "attribute_ridges")
        require_rows(matrix, y)
        labels, weights = as_targets(matrix, as_vector(y), sample_weight)
        described.find(distinct(labels))
        if weights is not None:
            require_weight(weights)
        folds = make_folds(self.cv, matrix, labels, self.objective == "gzsl", check_random_state(self.random_state))
        warn_if_spelt_alike(described.labels)
        if distinct(labels).size == described.labels.size:
            warnings.warn(
                Message(
                    "every class has rows, but ",
                    Estimator("ESZSLCV"),
                    " tunes for classes that have none, which can cost much accuracy on these; use ",
                    Estimator("SimplexClassifier"),
                    InPython(", or ESZSL in a GridSearchCV"),
                    ", unless new classes come later",
                ),
                stacklevel=2,
            )

        with on_device(matrix):
            total = accumulate(matrix, labels, weights)
            defaults = default_grids(total, described)
            grids = (defaults[0] if given[0] is None else given[0], defaults[1] if given[1] is None else given[1])
            results = []
            for fold in folds:
                statistics = training_statistics(matrix, labels, weights, fold.train, total)
                results.append(validate(matrix, labels, fold, statistics, described, grids, bool(prior)))
        scores, penalties = np.moveaxis(np.mean(results, axis=0), -1, 0)
        best = _best(scores, grids)
        settings = Settings(float(grids[0][best[0]]), float(grids[1][best[1]]), prior)

        solution = Solution(total, described, settings)
        solution.solve()
        self.feature_ridges_, self.attribute_ridges_ = grids
        self.feature_ridge_, self.attribute_ridge_ = settings.feature_ridge, settings.attribute_ridge
        self.cv_scores_, self.seen_penalty_ = scores, float(penalties[best])
        return self._set_solution(solution)._finish_fit(columns)

    def export_state(self) -> State:
        state = super().export_state()
        if not isinstance(self.cv, Integral):
            del state.facts["parameters"]["cv"]
        state.facts["seen_penalty"] = self.seen_penalty_
        state.arrays.update(
            cv_scores=self.cv_scores_, feature_ridges=self.feature_ridges_, attribute_ridges=self.attribute_ridges_
        )
        return state

    def _restore_state(self, stored: StoredState) -> None:
        super()._restore_state(stored)
        settings = self._solution.settings
        self.feature_ridges_ = stored.host("feature_ridges", "f")
        self.attribute_ridges_ = stored.host("attribute_ridges", "g")
        self.feature_ridge_, self.attribute_ridge_ = settings.feature_ridge, settings.attribute_ridge
        self.cv_scores_, self.seen_penalty_ = stored.host("cv_scores", "fg"), float(stored.facts["seen_penalty"])

    def _settings(self) -> Settings:
        return Settings.checked(self.feature_ridge_, self.attribute_ridge_, self.prior)

    def _seen_penalty(self) -> float:
        return self.seen_penalty_

    def _require_streaming(self) -> None:
        check_is_fitted(self, msg="%(name)s chooses its ridges in fit; call that before partial_fit or merge")


def _as_grid(values: Any, name: str) -> np.ndarray | None:
    if values is None:
        return None
    grid = np.atleast_1d(to_numpy(as_array(values, name)))
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"{name} must be a list of one or more ridges, got {values!r}")
    return np.array([as_ridge(value, name) for value in grid.tolist()])


def _best(scores: np.ndarray, grids: tuple[np.ndarray, np.ndarray]) -> tuple[int, int]:
    """The best pair; among equals, the nearest to the middle of the grid. Warns if a wider grid might do better."""
    off_centre = [np.abs(np.argsort(np.argsort(grid)) - (grid.size - 1) / 2) for grid in grids]
    distance = np.where(scores == scores.max(), off_centre[0][:, None] ** 2 + off_centre[1] ** 2, np.inf)
    i, j = map(int, np.unravel_index(distance.argmin(), scores.shape))
    for name, grid, value in (("feature", grids[0], grids[0][i]), ("attribute", grids[1], grids[1][j])):
        if value > 0 and grid.min() < grid.max() and value in (grid.min(), grid.max()):
            way = "larger" if value == grid.max() else "smaller"
            problem = f"the best {name} ridge, {value:.3g}, is on the edge of its grid; try {way} "
            warnings.warn(Message(problem, Argument(f"{name}_ridges")), stacklevel=3)
    return i, j
