"""The head for one label a row: targets on the simplex, a softmax link, and the best class as the decision."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import brentq

from ..._core.arrays import Array, cast, device, namespace
from ..._core.rows import take_rows
from ..._solves.kernel.data import OneHot
from ..._solves.kernel.leave_one_out import LeftOut, Link, Ranks, confidence, familiarity_ranks, own_probabilities
from ..._solves.statistics import add_by_class
from .balance import Balanced, class_factors
from .model import Evidence, Model
from .report import Report, report_on_classes

if TYPE_CHECKING:
    from .examples import Examples
    from .scorer import SimplexScorer

FAIR_SAMPLE = 200  # fewer rows are too coarse a reference for familiarity


@dataclass(frozen=True)
class Classes:
    tag_type = None

    def require_one_label(self, purpose: str) -> None:
        """Only tags are refused."""

    def target_value(self, examples: "Examples") -> float:
        return simplex_target(int(np.count_nonzero(examples.sizes)))

    def loss(self, left_out: LeftOut, examples: "Examples", balanced: Balanced) -> float:
        return _fit_link(Evidence(examples.sizes, examples.seen, left_out), balanced)[2]

    def without_own_weight(self, scores: np.ndarray, own: np.ndarray, model: Model, examples: "Examples") -> np.ndarray:
        """Left-out scores as they would be if the weights `own`, (rows, C), had not entered the classes' factors."""
        own, places = np.unique(own, axis=0, return_inverse=True)
        sizes = np.where(model.final.sizes - own > 1e-9 * own, model.final.sizes - own, 0)
        seen = examples.row_sizes - own > 1e-9 * own
        factors = np.stack([class_factors(*row, model.balanced) for row in zip(sizes, seen, strict=True)])
        return rebalanced(scores, factors[places.reshape(-1)], model.factors)

    def calibrated(self, model: Model, examples: "Examples") -> Model:
        """From the coefficients of the regression: balanced, with the link, the sets and the familiarity."""
        return _calibrated(model, has_sets=model.pooled is None or model.draw is not None)

    def regrouped(self, model: Model, columns: np.ndarray, examples: "Examples") -> Model:
        """The model in which class i has become class columns[i]. The solution is linear in the targets."""
        into, present = OneHot(columns, int(columns.max()) + 1)[:], model.labelled.sizes > 0
        members = np.bincount(columns, present)
        if (after := np.count_nonzero(members)) < 2:
            raise ValueError("this would leave only 1 class, but at least 2 are needed")
        if (members[examples.described] > 1).any():  # its mean changes, and that moves every signature
            examples.require_rows("merging a class that has a signature")
        rescale = simplex_target(int(after)) / simplex_target(int(present.sum()))

        def merged(old: Evidence) -> Evidence:
            return Evidence(old.sizes @ into, old.seen @ into > 0, added_up(old.left_out))

        def added_up(old: LeftOut | None) -> LeftOut | None:
            if old is None:
                return None
            return replace(old, scores=old.scores @ into * rescale, targets=old.targets @ into).astype(old.scores.dtype)

        new = replace(
            model,
            labelled=merged(model.labelled),
            pooled=model.pooled and merged(model.pooled),
            judged=added_up(model.judged),
        )
        if model.draw is not None and model.draw.shares is not None:
            new = replace(new, draw=replace(model.draw, shares=model.draw.shares @ into))
        if after == present.sum():  # a new order, so the calibration stands
            return replace(new, coefficients=take_rows(model.coefficients, (into.T * (1.0 + present)).argmax(axis=1)))
        parts = model.scaled(rescale / np.where(present, model.factors, np.inf)).coefficients
        zeros = namespace(parts).zeros((into.shape[1], parts.shape[1]), dtype=parts.dtype, device=device(parts))
        has_sets = model.pooled is None or model.own_probabilities is not None
        return _calibrated(replace(new, coefficients=add_by_class(zeros, parts, columns)), has_sets)

    def decision(self, scorer: "SimplexScorer", X: Array) -> Array:
        return scorer.best_labels(X)

    def log_probabilities(self, model: Model, products: Array, bias: Array | None) -> Array:
        xp, logits = namespace(products), model.softened_link(products)
        logits = logits if bias is None else cast(logits + bias, products.dtype)
        logits = logits - xp.max(logits, axis=1, keepdims=True)
        return logits - xp.log(xp.sum(xp.exp(logits), axis=1, keepdims=True))

    def margins(self, model: Model, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lead over the best other class, and that class. It is infinite without a class of the model."""
        sizes, own = model.labelled.sizes, (np.arange(y.size), y)
        scores = np.where(sizes > 0, scores * model.labelled.factors(model.balanced), -np.inf)
        own_scores = np.where((y >= 0) & np.isfinite(scores[own]), scores[own], np.inf)
        scores[own] = -np.inf
        return own_scores - scores.max(axis=1), scores.argmax(axis=1)

    def suggestions(self, examples: "Examples", rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What suspect rows have, and what `margins` suggests in its place."""
        return examples.classes[examples.y[rows]], examples.classes[columns]

    def stored_report(self, model: Model, classes: np.ndarray) -> Report:
        assert model.judged is not None
        assert model.draw is not None
        truth, probabilities = model.judged.targets.argmax(axis=1), probabilities_of(model, model.judged.scores)
        report = report_on_classes(classes, classes[truth], probabilities.argmax(axis=1), probabilities.max(axis=1))
        if model.draw.shares is None:
            return report
        return report.with_shares(model.draw.shares, OneHot(truth, classes.size)[:] - probabilities)

    def report(self, scorer: "SimplexScorer", X: Array, truth: "Examples") -> Report:
        known = truth.is_labelled
        columns, probabilities = (part[known] for part in scorer.best_with_probability(X))
        return report_on_classes(scorer.labels, truth.classes[truth.y[known]], columns, probabilities)


def simplex_target(classes: int) -> float:
    """A row's target in its own class. Its prototype has the cosines 1 and -1/k with the simplex, raised by 1/k."""
    return classes / (classes - 1)


def probabilities_of(model: Model, scores: np.ndarray) -> np.ndarray:
    """The probabilities for scores on the host that lack the classes' factors."""
    return np.exp(Classes().log_probabilities(model, scores * model.factors, model.bias))


def rebalanced(scores: np.ndarray, own_factors: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Scores that give with the model's `factors` what they gave with those of their own fit.

    A class that their own fit lacked comes last.
    """
    balanced = scores * own_factors
    balanced = np.where(own_factors > 0, balanced, np.minimum(balanced.min(axis=1, keepdims=True), 0) - 1e-3)
    return balanced / np.where(factors > 0, factors, np.inf)


def softened(model: Model, earlier: float) -> Model:
    """With its confidence on the pool halfway back to `earlier`, that of the model of the labelled rows alone.

    Learning from a pool adds about twice as much confidence as accuracy.
    """
    left_out = model.final.left_out
    assert left_out is not None
    logits = model.link(left_out.scores * model.factors)[:, model.final.sizes > 0]
    if not len(left_out) or (now := confidence(logits, left_out.weights)) <= earlier + 1e-6:
        return model
    goal = (now + earlier) / 2
    return replace(model, softening=brentq(lambda t: confidence(t * logits, left_out.weights) - goal, 0, 1))


def _calibrated(model: Model, has_sets: bool) -> Model:
    judged, reference = model.judged, model.final.left_out
    evidence = model.labelled if judged is None else replace(model.final, left_out=judged)
    link, own, _ = _fit_link(evidence, model.balanced)
    if judged is not None and model.draw is not None and len(judged) >= FAIR_SAMPLE:
        reference = judged
    familiarity = tuple(ranks.astype(model.dtype) for ranks in _familiarity(reference, model))
    own_probabilities = own.astype(model.dtype) if has_sets else None
    return replace(model, link=link, own_probabilities=own_probabilities, familiarity=familiarity).scaled(model.factors)


def _fit_link(evidence: Evidence, balanced: Balanced) -> tuple[Link, Ranks, float]:
    """The link, the ranks of the rows' own probabilities, and the loss.

    With `balanced=True` the classes weigh alike in it. Otherwise each row counts once.
    """
    left_out = evidence.left_out
    assert left_out is not None
    present, weights = evidence.sizes > 0, left_out.weights.astype(float)
    factors, shares = evidence.factors(balanced)[present], left_out.targets.toarray()[:, present].astype(float)
    scores, shares = left_out.scores[:, present] * factors, shares / shares.sum(axis=1, keepdims=True)
    votes = shares * (factors**2 if balanced is True else 1) * weights[:, None]
    totals = votes.sum(axis=1)
    link, loss = Link.of(scores, votes / totals[:, None], totals * totals.size / (totals.sum() or 1))
    return link, own_probabilities(link, scores, shares, weights), loss


def _familiarity(reference: Any, model: Model) -> tuple[Ranks, ...]:
    best = (reference.scores * model.factors)[:, model.final.sizes > 0].max(axis=1)
    measures = [best] if reference.nearness is None else [best, reference.nearness]
    return familiarity_ranks(measures, reference.weights.astype(float)) if best.size else ()
