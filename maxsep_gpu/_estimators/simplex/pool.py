"""Learning from a pool: spread the labels over the unlabelled rows, and solve again with all rows as examples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._core.arrays import to_numpy
from ..._solves.kernel.data import OneHot, Rows
from ..._solves.kernel.leave_one_out import SAMPLE, confidence
from .balance import Balanced, class_factors
from .classes import Classes, probabilities_of, rebalanced, softened
from .examples import Examples
from .model import Evidence, Model
from .regression import Judges, LeaveOut, Regression, Solution
from .spreading import spread
from .strays import find_strays

POOL_RIDGE = 1.0  # of an unlabelled row
FOLDS = 5


class Labelling(NamedTuple):
    """All rows as examples, after the labels of some have been spread."""

    rows: Rows  # with soft labels as targets, and their ridges over that of a labelled row
    sizes: np.ndarray  # (C,)


@dataclass(frozen=True)
class Pool:
    regression: Regression
    examples: Examples  # each row has some weight
    labelled: Rows
    ridge: float
    balanced: Balanced
    unlabelled: int  # among all rows, before any sampling

    def learn(self, first: Model, scores: np.ndarray, judges: Judges | None) -> tuple[Model, np.ndarray]:
        """From the model of the labelled rows and its scores: the model of all rows, and each one's likeliest class."""
        regression, examples = self.regression, self.examples
        regression.progress.stage(f"spreading the labels over {len(examples):,} rows")
        labelling = self._labelling(examples, scores)
        columns = labelling.rows.targets.argmax(axis=1)
        folds = [] if judges is None else list(self._folds(judges))

        is_stray = find_strays(regression.space, examples.is_labelled, regression.seed)
        is_stray &= examples.seen[columns]  # a class with only a signature has no labelled row to be close to
        reference = examples.may_judge & ~is_stray  # picks take the odd rows, so the pool alone would be no fair sample
        solution = regression.solve(labelling.rows, self.ridge, LeaveOut(SAMPLE, reference, judges, ~is_stray))
        # Each counts once in the reference, where the solve has weighed a labelled row many times as much.
        sample = replace(solution.left_out, weights=np.ones(len(solution.left_out)))
        model = replace(first.solved_as(solution), pooled=Evidence(labelling.sizes, labelling.sizes > 0, sample))

        if judges is None:
            model = Classes().calibrated(model, examples)
            logits = model.link(scores * first.factors)[:, first.labelled.sizes > 0]
            return softened(model, confidence(logits, examples.row_weights * examples.pool)), columns

        assert solution.judged is not None
        judged = np.empty(solution.judged.scores.shape)
        members = OneHot(np.append(np.full(len(regression.anchors), -1), judges.groups), len(judged))[:]
        inverse_columns = solution.inverse_times(members)
        for groups, without in folds:
            left_out = self._left_out_scores(inverse_columns[:, groups], labelling.rows, without.rows, judges, groups)
            own_factors = class_factors(without.sizes, without.sizes > 0, self.balanced)
            judged[groups] = rebalanced(left_out, own_factors, model.factors)
        model = model.judged_by(replace(solution.judged, scores=judged), judges, self.labelled)
        model = Classes().calibrated(model, examples)
        if model.draw is not None:
            shares = self._class_shares(model, solution, labelling.rows)
            model = replace(model, draw=replace(model.draw, shares=shares))
        return model, columns

    def _labelling(self, examples: Examples, scores: np.ndarray) -> Labelling:
        value, weights, sizes = self.labelled.targets.value, examples.row_weights, examples.sizes
        soft = spread(self.regression.space, scores / value, examples.y, weights, sizes, self.balanced)
        ridges = np.where(examples.is_labelled, 1, POOL_RIDGE / self.ridge) / weights
        return Labelling(Rows(examples.X, value * soft, ridges), (weights @ soft + 1) * (sizes > 0))

    def _folds(self, judges: Judges) -> Iterator[tuple[np.ndarray, Labelling]]:
        """Some groups of judges at a time, and the labelling that the other labels give."""
        regression = self.regression.quiet()
        count, y = int(judges.groups.max()) + 1, self.examples.y
        self.regression.progress.stage(f"spreading them again without each fifth of {judges.rows.size:,} rows", count)
        for groups in np.array_split(np.random.default_rng(regression.seed).permutation(count), min(FOLDS, count)):
            examples = replace(self.examples, y=np.where(np.isin(judges.groups, groups), -1, y))
            scores = np.zeros((y.size, examples.classes.size), np.float32)
            if examples.sizes.any():
                rows = self.labelled.only(examples.is_labelled)
                scores = regression.scores(regression.solve(rows, self.ridge, LeaveOut(sample=0)))
            yield np.sort(groups), self._labelling(examples, scores)
            self.regression.progress.advance(groups.size)

    def _left_out_scores(
        self, columns: np.ndarray, fitted: Rows, without: Rows, judges: Judges, groups: np.ndarray
    ) -> np.ndarray:
        """The scores of some groups of judges, each left out of the regression onto the targets `without` their labels.

        That regression differs from the `fitted` one in its targets, and in the ridges of these groups. With U their
        indicators and B the fitted inverse, the `columns` are B U. S = (U' B U)^-1 is the system that remains for the
        groups once all other rows are eliminated, so only S needs the new ridges.
        """
        anchors = self.regression.anchors
        places = np.where(np.isin(judges.groups, groups), np.searchsorted(groups, judges.groups), -1)
        members = OneHot(np.append(np.full(len(anchors), -1), places), groups.size)[:]
        system = np.linalg.inv(members.T @ columns.astype(float))
        targets, weights = without.group_means(places, groups.size)
        change = self.ridge * (1 / weights - 1 / fitted.group_means(places, groups.size)[1])
        inverse = np.linalg.inv(system + np.diag(change))
        coefficients = inverse @ system @ (columns.T @ without.after(anchors).targets)
        return targets.toarray() - coefficients / inverse.diagonal()[:, None]

    def _class_shares(self, model: Model, solution: Solution, rows: Rows) -> np.ndarray:
        """The mean probabilities of all rows, of which the fitted ones without a label may be a sample."""
        if solution.sources is None:
            scores = self.regression.scores(solution)
        else:
            coefficients = to_numpy(solution.coefficients)[len(self.regression.anchors) :]
            scores = rows.targets - coefficients * (self.ridge * rows.ridges[:, None]).astype(coefficients.dtype)
        weights = np.where(self.examples.pool, self.unlabelled / np.count_nonzero(self.examples.pool), 1)
        return weights @ probabilities_of(model, scores) / weights.sum()
