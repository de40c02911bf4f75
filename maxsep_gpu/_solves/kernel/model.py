"""A fitted kernel classifier, as one immutable value: scores = kernel(x, points) coefficients' + bias."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array

from ..._core.arrays import Array, cast, device, dtype_name, namespace
from ..._core.rows import take_rows, to_device_of
from ..statistics import add_by_class
from .data import OneHot
from .kernels import Gaussian, Points
from .leave_one_out import LeftOut, Link, Ranks, confidence, familiarity_ranks, own_probabilities

IDENTITY = Link(1.0, 0.0)


@dataclass(frozen=True)
class Evidence:
    """What one regression knows of its classes."""

    sizes: np.ndarray  # (C,): the total weight of each; 0 for one that is never predicted
    left_out: LeftOut | None  # kept only where the rows are not, so that merged classes can be calibrated again

    def factors(self, balanced: bool) -> np.ndarray:
        """What each class's scores are multiplied by."""
        present = self.sizes > 0
        return (
            np.sqrt(self.sizes[present].mean() / np.where(present, self.sizes, np.inf)) if balanced else 1.0 * present
        )

    def link(self, balanced: bool) -> tuple[Link, Ranks, float]:
        """The link, the ranks of the rows' own probabilities, and the loss. Balanced classes weigh alike in it."""
        assert self.left_out is not None
        present, weights = self.sizes > 0, self.left_out.weights.astype(float)
        factors, shares = self.factors(balanced)[present], self.left_out.targets.toarray()[:, present].astype(float)
        scores, shares = self.left_out.scores[:, present] * factors, shares / shares.sum(axis=1, keepdims=True)
        votes = shares * factors**2 * weights[:, None]
        totals = votes.sum(axis=1)
        link, loss = Link.of(scores, votes / totals[:, None], totals * totals.size / (totals.sum() or 1))
        return link, own_probabilities(link, scores, shares, weights), loss

    def familiarity(self, balanced: bool) -> tuple[Ranks, ...]:
        assert self.left_out is not None
        best = (self.left_out.scores * self.factors(balanced))[:, self.sizes > 0].max(axis=1)
        measures = [best] if self.left_out.nearness is None else [best, self.left_out.nearness]
        return familiarity_ranks(measures, self.left_out.weights.astype(float)) if best.size else ()

    def regrouped(self, into: csr_array, rescale: float) -> "Evidence":
        """With the classes added up as the (old, new) matrix `into` says."""
        if (old := self.left_out) is None:
            return Evidence(self.sizes @ into, None)
        scores, targets = (old.scores @ into * rescale).astype(old.scores.dtype), old.targets @ into
        return Evidence(self.sizes @ into, replace(old, scores=scores, targets=targets.astype(old.targets.dtype)))


@dataclass(frozen=True)
class Model:
    kernel: Gaussian
    points: Points  # m of them: the signatures, and then the rows or the landmarks
    coefficients: Array  # (C, m), in the type of the kernel, with the division by the class sizes in them
    sources: np.ndarray | None  # (m,): each point's row, or -1 for a signature; None for landmarks
    is_distinct: np.ndarray  # (m,): the points that count as a row's neighbours, which are one of each group of copies
    ridge: float
    balanced: bool
    labelled: Evidence  # of the labelled rows and the signatures
    pooled: Evidence | None = None  # of all rows with their soft labels, if there were unlabelled ones
    curve: np.ndarray | None = None  # (2, C), only for tags: the slopes and intercepts that make the scores logits
    link: Link = IDENTITY
    softening: float = 1.0  # a factor on the logits of the probabilities, but not on those of the sets
    own_probabilities: Ranks | None = None
    familiarity: tuple[Ranks, ...] = ()  # of the best score, and then of the nearness

    @property
    def bias(self) -> np.ndarray | None:
        if self.curve is not None:
            return self.curve[1]
        return None if self.labelled.sizes.all() else np.where(self.labelled.sizes > 0, 0.0, -np.inf)

    @property
    def softened_link(self) -> Link:
        return Link(self.softening * self.link.linear, self.softening * self.link.bent)

    def scaled(self, factors: np.ndarray) -> "Model":
        """With each class's coefficients multiplied."""
        xp, wide = namespace(self.coefficients), self.coefficients * to_device_of(factors[:, None], self.coefficients)
        flat = xp.reshape(cast(wide, self.points.vectors.dtype), (-1,))  # row-major, as from a file, to round alike
        return replace(self, coefficients=xp.reshape(flat, wide.shape))

    def calibrated(self) -> "Model":
        """From the coefficients of the regression: balanced, with the link and the familiarity of the left-out rows."""
        final, dtype = self.pooled or self.labelled, np.dtype(dtype_name(self.points.vectors.dtype))
        link, own, _ = self.labelled.link(self.balanced)
        familiarity = tuple(ranks.astype(dtype) for ranks in final.familiarity(self.balanced))
        model = replace(self, link=link, own_probabilities=own.astype(dtype), familiarity=familiarity)
        return model.scaled(final.factors(self.balanced))

    def softened(self, earlier: float) -> "Model":
        """With its confidence on the pool halfway back to `earlier`, that of the model of the labelled rows alone.

        Learning from a pool adds about twice as much confidence as accuracy.
        """
        assert self.pooled is not None
        left_out = self.pooled.left_out
        assert left_out is not None
        logits = self.link(left_out.scores * self.pooled.factors(self.balanced))[:, self.pooled.sizes > 0]
        if not left_out.weights.size or (now := confidence(logits, left_out.weights)) <= earlier + 1e-6:
            return self
        goal = (now + earlier) / 2
        return replace(self, softening=brentq(lambda t: confidence(t * logits, left_out.weights) - goal, 0, 1))

    def regrouped(self, columns: np.ndarray) -> "Model":
        """The model in which class i has become class columns[i]. The solution is linear in the targets."""
        into, present = OneHot(columns, int(columns.max()) + 1)[:], self.labelled.sizes > 0
        before, after = int(present.sum()), np.unique(columns[present]).size
        rescale = simplex_target(after) / simplex_target(before)
        pooled = self.pooled and self.pooled.regrouped(into, rescale)
        model = replace(self, labelled=self.labelled.regrouped(into, rescale), pooled=pooled)
        if after == before:  # a new order, so the calibration stands
            return replace(model, coefficients=take_rows(self.coefficients, (into.T * (1.0 + present)).argmax(axis=1)))
        factors = (self.pooled or self.labelled).factors(self.balanced)
        parts = self.scaled(rescale / np.where(present, factors, np.inf)).coefficients
        zeros = namespace(parts).zeros((into.shape[1], parts.shape[1]), dtype=parts.dtype, device=device(parts))
        return replace(model, coefficients=add_by_class(zeros, parts, columns)).calibrated()


def simplex_target(classes: int) -> float:
    """A row's target in its own class. Its prototype has the cosines 1 and -1/k with the simplex, raised by 1/k."""
    return classes / (classes - 1)
