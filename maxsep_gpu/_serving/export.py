"""Fitted estimators as ONNX graphs of standard operators."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from .._core.arrays import Array, to_numpy
from .._core.labels import among
from .._estimators.kernel import KernelESZSL, KernelMap
from .._estimators.nearest_mean import NearestMean
from .._estimators.simplex import SimplexClassifier
from .._estimators.simplex.scorer import SimplexScorer
from .._files.model import require_savable
from .._files.safety import replacing
from .._scoring.functions import project
from .._solves.kernel.kernels import FAR, Gaussian, Kernel, Points, Polynomial
from .._solves.kernel.leave_one_out import BEND
from .._solves.neighbours import nearest
from .graph import Graph

TOLERANCE = 2e-5  # float32 agrees with a model if it moves no score of the trial rows by more, relative to the largest
TRIAL_ROWS = 256


def export_onnx(model: Any, path: str | os.PathLike, *, familiarity: bool = False) -> None:
    """Write a fitted model to `path` as an ONNX graph, whole or not at all. This needs the extra `onnx`.

    Every model that `save` takes can be exported, except one with a precomputed kernel. The graph's input is `X`,
    float32 of shape (rows, features). Its outputs are `label`, (rows,); `scores`, (rows, classes), in the order of
    `classes_`, also for two classes; and for `SimplexClassifier`, `probabilities`, of the same shape. With tags,
    `label` is 0/1 in that shape too. The graph computes in float32 wherever that agrees with the model.

    Args:
        familiarity: whether to add a `SimplexClassifier`'s `familiarity`, (rows,), as a fourth output.

    Examples:
        >>> import tempfile
        >>> import numpy as np, onnxruntime
        >>> from maxsep_gpu import SimplexClassifier, export_onnx
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     export_onnx(SimplexClassifier().fit([[1, 0], [0, 1]], ["east", "north"]), f"{folder}/model.onnx")
        ...     session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
        >>> session.run(["label"], {"X": np.float32([[0.9, 0.2]])})[0].tolist()
        ['east']
    """
    require_savable(model)
    graph = Graph()
    if isinstance(model, SimplexClassifier):
        labels = _add_simplex(graph, model.build_scorer(), familiarity)
    elif familiarity:
        raise ValueError(f"only SimplexClassifier has a familiarity, but this model is {type(model).__name__}")
    else:
        scores = (_mean_scores if isinstance(model, NearestMean) else _eszsl_scores)(graph, model)
        _add_best(graph, scores, labels := _as_tensor_labels(model.classes_))
    metadata = {"classes": labels.tolist(), "feature_names": getattr(model, "feature_names_in_", np.empty(0)).tolist()}
    metadata["encoder"] = getattr(model, "encoder_", "")
    contents = graph.serialise(type(model).__name__, model.n_features_in_, metadata)
    with replacing(Path(path)) as file:
        file.write(contents)


def _add_best(graph: Graph, scores: str, labels: np.ndarray) -> None:
    graph.output("label", graph.op("Gather", labels, graph.op("ArgMax", scores, axis=1, keepdims=0)), labels.dtype)
    graph.output("scores", graph.cast(scores, np.float32), np.float32, labels.size)


def _add_simplex(graph: Graph, scorer: SimplexScorer, familiarity: bool) -> np.ndarray:
    """Add all outputs, and return the labels."""
    model, labels = scorer.model, _as_tensor_labels(scorer.labels)
    block, coefficients = _kernel_block(graph, model.kernel, model.points, scorer.coefficients.T)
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
    scorer.require_familiarity()
    measures, (number, mask) = [graph.op("ReduceMax", scores, axes=[1])], scorer.neighbours
    if scorer.ranks[1:]:
        values = graph.op("TopK", _biased(graph, block, mask, np.float32), np.array([number], np.int64), results=2)
        measures.append(graph.op("ReduceMean", values, axes=[1]))
    shares = []
    for measure, ranks in zip(measures, scorer.model.familiarity, strict=True):
        below = graph.cast(graph.op("LessOrEqual", np.float32(ranks.values), measure), np.int32)
        shares.append(graph.op("Gather", np.float32(ranks.shares), graph.sum_rows(below, keepdims=False)))
    return graph.op("Min", *shares)


def _eszsl_scores(graph: Graph, model: Any) -> str:
    """X V S', or the same with a kernel of X. The simplex is multiplied into V, which gains only one column."""
    if isinstance(model, KernelESZSL):
        embedding = model.build_scorer().embed
        assert isinstance(embedding, KernelMap)
        if embedding.basis is None:
            raise ValueError("a model with a precomputed kernel cannot be exported, since it does not know its kernel")
        rows, V = _kernel_block(graph, *embedding.basis, embedding.dual)
    else:
        rows, V = "X", to_numpy(model.coef_).astype(np.float32)
    if (signatures := model.export_state().arrays["signatures"]) is None:
        scores = graph.op("MatMul", rows, project(V))
    else:
        scores = graph.op("MatMul", graph.op("MatMul", rows, V), to_numpy(signatures).T.astype(V.dtype))
    return _biased(graph, scores, model.build_scorer().bias, V.dtype)


def _mean_scores(graph: Graph, model: NearestMean) -> str:
    model.build_scorer()  # refuses an unknown metric, and a model without rows
    means, has_rows = to_numpy(model.means_).astype(np.float64), among(model.classes_, model.seen_classes_)
    scores, number = _cosines(graph, means) if model.metric == "cosine" else _distances(graph, means, means[has_rows])
    return _biased(graph, scores, None if has_rows.all() else np.where(has_rows, 0, -np.inf), number)


def _cosines(graph: Graph, means: np.ndarray) -> tuple[str, type]:
    """Each row is first divided by its largest entry, so that no square overflows."""
    largest = graph.op("ReduceMax", graph.op("Abs", "X"), axes=[1])
    rows = graph.op("Div", "X", graph.op("Max", largest, np.finfo(np.float32).tiny))
    rows = graph.op("Div", rows, graph.op("Max", graph.op("Sqrt", graph.squared_norms(rows)), np.float32(1e-30)))
    units = means.T / np.maximum(np.linalg.norm(means, axis=1), np.finfo(float).tiny)
    return graph.op("MatMul", rows, np.float32(units)), np.float32


def _distances(graph: Graph, means: np.ndarray, seen: np.ndarray) -> tuple[str, type]:
    """-|x - mean|^2, expanded about the means' centre. That cancels in float32 if two means are very close."""
    centre = seen.mean(axis=0).astype(np.float32)
    means, seen = means - centre, seen - centre
    gap, reach = np.square(seen - seen[nearest(seen, seen, 2)[:, -1]]).sum(axis=1).min(), np.square(seen).sum(1).max()
    number = np.float32 if 1e-20 < np.finfo(np.float32).eps * reach < min(TOLERANCE * gap, 1e20) else np.float64
    rows = graph.op("Sub", graph.cast("X", number), number(centre))
    scores = graph.op("Sub", graph.op("MatMul", rows, number(2 * means.T)), number(np.sum(means**2, axis=1)))
    return graph.op("Min", graph.op("Sub", scores, graph.squared_norms(rows)), number(0)), number


def _kernel_block(graph: Graph, kernel: Any, points: Points, coefficients: Array) -> tuple[str, np.ndarray]:
    """The kernel between X and the points, and the coefficients that go with it, in the narrowest type that agrees."""
    vectors, coefficients = to_numpy(points.vectors), to_numpy(coefficients)
    agrees = vectors.dtype == np.float32 or _agrees_in_float32(kernel, vectors, coefficients)
    vectors, coefficients = (part.astype(np.float32 if agrees else np.float64) for part in (vectors, coefficients))
    return (_gaussian if isinstance(kernel, Gaussian) else _polynomial)(graph, kernel, vectors), coefficients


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
    rows = vectors[:: -(-len(vectors) // TRIAL_ROWS)]
    wide = kernel.matmul(Points.of(rows), Points.of(vectors), coefficients)
    narrow = kernel.matmul(
        Points.of(np.float32(rows - offset)), Points.of(np.float32(vectors)), np.float32(coefficients)
    )
    return bool(np.abs(narrow - wide).max() <= TOLERANCE * np.abs(wide).max())


def _gaussian(graph: Graph, kernel: Gaussian, vectors: np.ndarray) -> str:
    number = vectors.dtype.type
    queries = graph.op("Sub", graph.cast("X", number), number(to_numpy(kernel.centre)))
    queries = graph.op("Clip", graph.op("Mul", queries, number(math.sqrt(2 * kernel.gamma))), number(-FAR), number(FAR))
    exponents = graph.op("Sub", graph.op("MatMul", queries, vectors.T), Points.of(vectors).half_norms)
    exponents = graph.op("Sub", exponents, graph.op("Mul", graph.squared_norms(queries), number(0.5)))
    return graph.op("Exp", graph.op("Min", exponents, number(0)))


def _polynomial(graph: Graph, kernel: Polynomial, vectors: np.ndarray) -> str:
    number = vectors.dtype.type
    products = graph.op("MatMul", graph.cast("X", number), vectors.T * number(kernel.gamma))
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
