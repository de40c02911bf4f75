"""The head for several labels a row: 0/1 targets, one logistic curve as the link, and a decision for each tag."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from ..._core.arrays import Array, cast, namespace
from ..._core.labels import to_host
from ..._solves.kernel.leave_one_out import LeftOut, fit_tag_curve
from .balance import Balanced
from .model import Model
from .report import Report, report_on_tags

if TYPE_CHECKING:
    from .examples import Examples
    from .scorer import SimplexScorer


@dataclass(frozen=True)
class Tags:
    tag_type: str  # the type of the user's matrix

    def require_one_label(self, purpose: str) -> None:
        raise ValueError(f"{purpose} needs one label a row, but this model has tags: its y is a 0/1 matrix")

    def target_value(self, examples: "Examples") -> float:
        return 1.0

    def loss(self, left_out: LeftOut, examples: "Examples", balanced: Balanced) -> float:
        return fit_tag_curve(left_out, _frequencies(examples))[2]

    def without_own_weight(self, scores: np.ndarray, own: np.ndarray, model: Model, examples: "Examples") -> np.ndarray:
        """Tags are not balanced."""
        return scores

    def calibrated(self, model: Model, examples: "Examples") -> Model:
        """From the coefficients of the regression: with the curve that makes the scores logits."""
        left_out = model.labelled.left_out if model.judged is None else model.judged
        assert left_out is not None
        curve = np.stack(fit_tag_curve(left_out, _frequencies(examples))[:2])
        return replace(model, curve=curve, labelled=replace(model.labelled, left_out=None)).scaled(curve[0])

    def regrouped(self, model: Model, columns: np.ndarray, examples: "Examples") -> Model:
        """Tags can only be renamed, and keep their order."""
        return model

    def decision(self, scorer: "SimplexScorer", X: Array) -> Array:
        def decide(scores: Array) -> Array:
            if isinstance(scores, np.ndarray):
                return (scores > 0).astype(self.tag_type)
            xp = namespace(scores)
            return xp.astype(scores > 0, xp.__array_namespace_info__().default_dtypes()["integral"])

        return scorer.map_scores(decide, X)

    def log_probabilities(self, model: Model, products: Array, bias: Array | None) -> Array:
        xp, logits = namespace(products), cast(products + bias, products.dtype)
        return -xp.logaddexp(xp.zeros_like(logits), -logits)

    def margins(self, model: Model, scores: np.ndarray, y: csr_array) -> tuple[np.ndarray, np.ndarray]:
        """The logit of each row's most doubtful tag, with the sign of what the row has; and that tag."""
        signed = _logits(model, scores) * (2 * y.toarray() - 1)
        return signed.min(axis=1), signed.argmin(axis=1)

    def suggestions(self, examples: "Examples", rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tags that `margins` doubts, and 1 to add each or 0 to remove it."""
        return examples.classes[columns], 1 - examples.y[rows, columns].astype(int)

    def stored_report(self, model: Model, classes: np.ndarray) -> Report:
        assert model.judged is not None
        return report_on_tags(classes, model.judged.targets.toarray() > 0, _logits(model, model.judged.scores) > 0)

    def report(self, scorer: "SimplexScorer", X: Array, truth: "Examples") -> Report:
        return report_on_tags(scorer.labels, truth.y.toarray() > 0, to_host(scorer.predict(X)) > 0)


def _logits(model: Model, scores: np.ndarray) -> np.ndarray:
    assert model.curve is not None
    return scores * model.curve[0] + model.curve[1]


def _frequencies(examples: "Examples") -> np.ndarray:
    return examples.row_sizes / (len(examples) if examples.weights is None else examples.weights.sum())
