"""Fitted estimators as standard ONNX operators, from rows to labels."""

import json
import math
from typing import Any

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.encoders import EncoderRecord
from .._core.labels import among
from .._estimators.kernel import KernelESZSL, KernelMap
from .._estimators.nearest_mean import NearestMean
from .._estimators.simplex import SimplexClassifier
from .._estimators.simplex.scorer import SimplexScorer
from .._scoring.functions import project
from .._solves.kernel.kernels import FAR, Gaussian, Kernel, Points, Polynomial
from .._solves.kernel.leave_one_out import BEND
from .._solves.neighbours import nearest
from .graph import Graph

TOLERANCE = 2e-5  # float32 agrees with a model if it moves no score of the trial rows by more, relative to the largest
COMPACT_TOLERANCE = 2e-3  # the same for rows in float16: far less than 8-bit weights in an encoder move the scores
TRIAL_ROWS = 256


def require_familiarity(model: Any) -> None:
    """Refuse a model whose graph cannot have that output."""
    if not isinstance(model, SimplexClassifier):
        raise ValueError(f"only SimplexClassifier has a familiarity, but this model is {type(model).__name__}")
    model.build_scorer().require_familiarity()


def add_classifier(graph: Graph, X: str, model: Any, familiarity: bool, compact: bool = False) -> np.ndarray:
    """Add a model's outputs for the rows X, and return its labels as the graph holds them.

    Args:
        familiarity: whether a `SimplexClassifier` gets that output too.
        compact: whether its rows are stored in float16, where that agrees with the model.
    """
    if isinstance(model, SimplexClassifier):
        return _add_simplex(graph, X, model.build_scorer(), familiarity, compact)
    scores = (_mean_scores if isinstance(model, NearestMean) else _eszsl_scores)(graph, X, model)
    labels = _as_tensor_labels(model.classes_)
    _add_best(graph, scores, labels)
    return labels


def describe_model(model: Any, labels: np.ndarray, familiarity: bool) -> dict[str, str]:
    """A file's metadata, each entry as JSON. What a model does not have is left out."""
    facts = {
        "classes": labels.tolist(),
        "feature_names": getattr(model, "feature_names_in_", np.empty(0)).tolist() or None,
        "least_familiarity": float(model.least_familiarity_) if familiarity else None,
    }
    if (record := EncoderRecord.of(model)) is not None:
        facts |= {"encoder": record.without_path().name, "encoder_record": record.without_path().details()}
    return {key: json.dumps(fact) for key, fact in facts.items() if fact is not None}


def _add_best(graph: Graph, scores: str, labels: np.ndarray) -> None:
    graph.output("label", graph.op("Gather", labels, graph.op("ArgMax", scores, axis=1, keepdims=0)), labels.dtype)
    graph.output("scores", graph.cast(scores, np.float32), np.float32, labels.size)


def _add_simplex(graph: Graph, X: str, scorer: SimplexScorer, familiarity: bool, compact: bool) -> np.ndarray:
    """Add all outputs, and return the labels."""
    model, labels = scorer.model, _as_tensor_labels(scorer.labels)
    block, coefficients = _kernel_block(graph, X, model.kernel, model.points, scorer.coefficients.T, compact)
    scores = _biased(graph, graph.op("MatMul", block, coefficients), scorer.bias, coefficients.dtype)
    narrow = graph.cast(scores, np.float32)
    if scorer.tag_type:
        holds = graph.op("Greater", narrow, np.float32(0))
        graph.output("label", graph.cast(holds, np.int64), np.int64, labels.size)
        graph.output("scores", narrow, np.float32, labels.size)
        probabilities = graph.op("Sigmoid", narrow)
    else:
        _add_best(graph, scores, labels)
        logits = graph.op("Mul", narrow, np.float32(model.softened_link.linear))
        if model.softened_link.bent:
            bent = graph.op("Asinh", graph.op("Mul", narrow, np.float32(BEND)))
            logits = graph.op("Add", logits, graph.op("Mul", bent, np.float32(model.softened_link.bent / BEND)))
        probabilities = graph.op("Softmax", logits, axis=1)
    graph.output("probabilities", probabilities, np.float32, labels.size)
    if familiarity:
        graph.output("familiarity", _familiarity(graph, scorer, graph.cast(block, np.float32), narrow), np.float32)
    return labels


def _familiarity(graph: Graph, scorer: SimplexScorer, block: str, scores: str) -> str:
    measures, (number, mask) = [graph.reduce_rows("ReduceMax", scores)], scorer.neighbours
    if scorer.ranks[1:]:
        values, _ = graph.results(2, "TopK", _biased(graph, block, mask, np.float32), [number])
        measures.append(graph.reduce_rows("ReduceMean", values))
    shares = []
    for measure, ranks in zip(measures, scorer.model.familiarity, strict=True):
        below = graph.cast(graph.op("LessOrEqual", np.float32(ranks.values), measure), np.int32)
        shares.append(
            graph.op("Gather", np.float32(ranks.shares), graph.reduce_rows("ReduceSum", below, keepdims=False))
        )
    return graph.op("Min", *shares)


def _eszsl_scores(graph: Graph, X: str, model: Any) -> str:
    """X V S', or the same with a kernel of X. The simplex is multiplied into V, which gains only one column."""
    if isinstance(model, KernelESZSL):
        embedding = model.build_scorer().embed
        assert isinstance(embedding, KernelMap)
        if embedding.basis is None:
            raise ValueError("a model with a precomputed kernel cannot be exported, since it does not know its kernel")
        rows, V = _kernel_block(graph, X, *embedding.basis, embedding.dual)
    else:
        rows, V = X, to_numpy(model.coef_).astype(np.float32)
    if (signatures := model.export_state().arrays["signatures"]) is None:
        scores = graph.op("MatMul", rows, project(V))
    else:
        scores = graph.op("MatMul", graph.op("MatMul", rows, V), to_numpy(signatures).T.astype(V.dtype))
    return _biased(graph, scores, model.build_scorer().bias, V.dtype)


def _mean_scores(graph: Graph, X: str, model: NearestMean) -> str:
    model.build_scorer()  # refuses an unknown metric, and a model without rows
    means, has_rows = to_numpy(model.means_).astype(np.float64), among(model.classes_, model.seen_classes_)
    if model.metric == "cosine":
        scores, number = _cosines(graph, X, means)
    else:
        scores, number = _distances(graph, X, means, means[has_rows])
    return _biased(graph, scores, None if has_rows.all() else np.where(has_rows, 0, -np.inf), number)


def _cosines(graph: Graph, X: str, means: np.ndarray) -> tuple[str, type]:
    """Each row is first divided by its largest entry, so that no square overflows."""
    largest = graph.reduce_rows("ReduceMax", graph.op("Abs", X))
    rows = graph.op("Div", X, graph.op("Max", largest, np.finfo(np.float32).tiny))
    rows = graph.op("Div", rows, graph.op("Max", graph.op("Sqrt", graph.squared_norms(rows)), np.float32(1e-30)))
    units = means.T / np.maximum(np.linalg.norm(means, axis=1), np.finfo(float).tiny)
    return graph.op("MatMul", rows, np.float32(units)), np.float32


def _distances(graph: Graph, X: str, means: np.ndarray, seen: np.ndarray) -> tuple[str, type]:
    """-|x - mean|^2, expanded about the means' centre. That cancels in float32 if two means are very close."""
    centre = seen.mean(axis=0).astype(np.float32)
    means, seen = means - centre, seen - centre
    gap, reach = np.square(seen - seen[nearest(seen, seen, 2)[:, -1]]).sum(axis=1).min(), np.square(seen).sum(1).max()
    number = np.float32 if 1e-20 < np.finfo(np.float32).eps * reach < min(TOLERANCE * gap, 1e20) else np.float64
    rows = graph.op("Sub", graph.cast(X, number), number(centre))
    scores = graph.op("Sub", graph.op("MatMul", rows, number(2 * means.T)), number(np.sum(means**2, axis=1)))
    return graph.op("Min", graph.op("Sub", scores, graph.squared_norms(rows)), number(0)), number


def _kernel_block(
    graph: Graph, X: str, kernel: Any, points: Points, coefficients: Array, compact: bool = False
) -> tuple[str, np.ndarray]:
    """The kernel between X and the points, and the coefficients that go with it, in the narrowest type that agrees."""
    vectors, coefficients = to_numpy(points.vectors), to_numpy(coefficients)
    agrees = vectors.dtype == np.float32 or _agrees_in_float32(kernel, vectors, coefficients)
    vectors, coefficients = (part.astype(np.float32 if agrees else np.float64) for part in (vectors, coefficients))
    if not isinstance(kernel, Gaussian):
        return _polynomial(graph, X, kernel, vectors), coefficients
    is_half = compact and agrees and _agrees_in_float16(kernel, vectors, coefficients)
    return _gaussian(graph, X, kernel, vectors, np.float16 if is_half else vectors.dtype), coefficients


@np.errstate(all="ignore")
def _agrees_in_float32(kernel: Kernel, vectors: np.ndarray, coefficients: np.ndarray) -> bool:
    """Tried on some of the points. A Gaussian kernel's centre must also round to within a small part of its width."""
    if isinstance(kernel, Gaussian):
        centre, scale = to_numpy(kernel.centre), math.sqrt(2 * kernel.gamma)
        offset = (np.float32(centre) - centre) * scale
        if not 1e-30 < scale < 1e30:
            return False
    else:
        offset = np.zeros(1)
    rows = _trial_rows(vectors)
    wide = kernel.matmul(Points.of(rows), Points.of(vectors), coefficients)
    narrow = kernel.matmul(
        Points.of(np.float32(rows - offset)), Points.of(np.float32(vectors)), np.float32(coefficients)
    )
    return bool(np.abs(narrow - wide).max() <= TOLERANCE * np.abs(wide).max())


@np.errstate(all="ignore")
def _agrees_in_float16(kernel: Kernel, vectors: np.ndarray, coefficients: np.ndarray) -> bool:
    """Whether the points may be rounded to float16. The arithmetic stays in float32."""
    rows, rounded = Points.of(_trial_rows(vectors)), vectors.astype(np.float16).astype(np.float32)
    wide = kernel.matmul(rows, Points.of(vectors), coefficients)
    narrow = kernel.matmul(rows, Points.of(rounded), coefficients)
    return bool(np.abs(narrow - wide).max() <= COMPACT_TOLERANCE * np.abs(wide).max())


def _trial_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors[:: math.ceil(len(vectors) / TRIAL_ROWS)]


def _gaussian(graph: Graph, X: str, kernel: Gaussian, vectors: np.ndarray, stored_type: Any) -> str:
    number, stored = vectors.dtype.type, vectors.astype(stored_type)
    columns = graph.constant(stored.T) if stored.dtype == number else graph.cast(stored.T, number)
    queries = graph.op("Sub", graph.cast(X, number), number(to_numpy(kernel.centre)))
    queries = graph.op("Clip", graph.op("Mul", queries, number(math.sqrt(2 * kernel.gamma))), number(-FAR), number(FAR))
    exponents = graph.op("Sub", graph.op("MatMul", queries, columns), Points.of(number(stored)).half_norms)
    exponents = graph.op("Sub", exponents, graph.op("Mul", graph.squared_norms(queries), number(0.5)))
    return graph.op("Exp", graph.op("Min", exponents, number(0)))


def _polynomial(graph: Graph, X: str, kernel: Polynomial, vectors: np.ndarray) -> str:
    number = vectors.dtype.type
    products = graph.op("MatMul", graph.cast(X, number), vectors.T * number(kernel.gamma))
    return graph.op("Pow", graph.op("Add", products, number(kernel.coef0)), number(kernel.degree))


def _biased(graph: Graph, scores: str, bias: Array | None, dtype: Any) -> str:
    return scores if bias is None else graph.op("Add", scores, to_numpy(bias).astype(dtype))


def _as_tensor_labels(labels: np.ndarray) -> np.ndarray:
    """Text as Python strings, since ONNX strings are UTF-8, and integers as int64 where they fit."""
    if labels.dtype.kind in "US":
        try:
            return (np.strings.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels).astype(object)
        except UnicodeDecodeError as error:
            raise ValueError(f"ONNX holds text as UTF-8, which the label {error.object!r} is not; rename it") from None
    return labels.astype(np.int64) if labels.dtype.kind in "iu" and int(labels.max()) < 2**63 else labels
