"""Fitted estimators as ONNX graphs of standard operators."""

import json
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
from .._scoring.functions import project
from .._solves.kernel.gaussian import FAR, Gaussian
from .._solves.kernel.regression import Polynomial
from .model import require_savable
from .safety import replacing

OPSET, IR_VERSION = 17, 8  # those of ONNX 1.12, from 2022, so that older runtimes open the file too
LARGEST_FILE = 2**31 - 2**20  # a protocol buffer holds less than 2 GiB


def export_onnx(model: Any, path: str | os.PathLike) -> None:
    """Write a fitted model to `path` as an ONNX graph, whole or not at all. This needs the extra `onnx`.

    Every model that `save` takes can be exported, except one with a precomputed kernel. The graph's input is `X`,
    float32 of shape (rows, features). Its outputs are `label`, (rows,); `scores`, (rows, classes), in the order of
    `classes_`, also for two classes; and for `SimplexClassifier`, `probabilities`, of the same shape.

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
    if isinstance(model, NearestMean):
        scores = _mean_scores(graph, model)
    elif isinstance(model, SimplexClassifier):
        scores = _simplex_scores(graph, model)
    else:
        scores = _eszsl_scores(graph, model)
    labels = _as_tensor_labels(model.classes_)
    graph.output("label", graph.op("Gather", labels, graph.op("ArgMax", scores, axis=1, keepdims=0)), labels.dtype)
    graph.output("scores", graph.cast(scores, np.float32), np.float32, labels.size)
    if isinstance(model, SimplexClassifier):
        logits = graph.op("Mul", graph.cast(scores, np.float32), np.float32(model.build_scorer().sharpness))
        graph.output("probabilities", graph.op("Softmax", logits, axis=1), np.float32, labels.size)
    metadata = {"classes": labels.tolist(), "feature_names": getattr(model, "feature_names_in_", np.empty(0)).tolist()}
    metadata["encoder"] = getattr(model, "encoder_", "")
    contents = graph.serialise(type(model).__name__, model.n_features_in_, metadata)
    with replacing(Path(path)) as file:
        file.write(contents)


class Graph:
    """An ONNX graph that is being written. A value in it is its name, and the input is "X"."""

    def __init__(self) -> None:
        try:
            import onnx
        except ImportError as error:
            raise ImportError("export_onnx needs the package onnx; pip install 'maxsep-gpu[onnx]'") from error
        self.helper, self.from_array = onnx.helper, onnx.numpy_helper.from_array
        self.nodes: list[Any] = []
        self.constants: dict[str, np.ndarray] = {}
        self.outputs: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """The result of an operator. An input that is not a name is an array, which becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(self.helper.make_node(kind, names, [result := f"{kind}_{len(self.nodes)}"], **attributes))
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self.op("Cast", value, to=self._type(dtype))

    def output(self, name: str, value: str, dtype: Any, *columns: int) -> None:
        self.nodes.append(self.helper.make_node("Identity", [value], [name]))
        self.outputs.append(self.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *columns]))

    def serialise(self, name: str, features: int, metadata: dict[str, Any]) -> bytes:
        if (size := sum(array.nbytes for array in self.constants.values())) > LARGEST_FILE:
            raise ValueError(
                f"the model's arrays take {size / 1e9:.1f} GB, but an ONNX file holds at most 2.1 GB; "
                "fit a smaller one, with fewer landmarks or float32 rows"
            )
        X = self.helper.make_tensor_value_info("X", self._type(np.float32), ["rows", features])
        constants = [self.from_array(array, key) for key, array in self.constants.items()]
        graph = self.helper.make_graph(self.nodes, name, [X], self.outputs, constants)
        opsets = [self.helper.make_opsetid("", OPSET)]
        model = self.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="maxsep_gpu")
        self.helper.set_model_props(model, {key: json.dumps(values) for key, values in metadata.items() if values})
        return model.SerializeToString()

    def _constant(self, array: Any) -> str:
        self.constants[name := f"constant_{len(self.constants)}"] = np.asarray(array)
        return name

    def _type(self, dtype: Any) -> int:
        return self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _simplex_scores(graph: Graph, model: SimplexClassifier) -> str:
    scorer = model.build_scorer()
    coefficients = to_numpy(scorer.prototypes.matrix).T
    return _biased(
        graph, graph.op("MatMul", _gaussian(graph, scorer.embed), coefficients), scorer.bias, coefficients.dtype
    )


def _eszsl_scores(graph: Graph, model: Any) -> str:
    """X V S', or the same with a kernel of X. The simplex is multiplied into V, which gains only one column."""
    if isinstance(model, KernelESZSL):
        embedding = model.build_scorer().embed
        assert isinstance(embedding, KernelMap)
        if (kernel := embedding.kernel) is None:
            raise ValueError("a model with a precomputed kernel cannot be exported, since it does not know its kernel")
        rows = _gaussian(graph, kernel) if isinstance(kernel, Gaussian) else _polynomial(graph, kernel)
        V = to_numpy(embedding.dual)
    else:
        rows, V = "X", to_numpy(model.coef_).astype(np.float32)
    if (signatures := model.export_state().arrays["signatures"]) is None:
        scores = graph.op("MatMul", rows, project(V))
    else:
        scores = graph.op("MatMul", graph.op("MatMul", rows, V), to_numpy(signatures).T.astype(V.dtype))
    return _biased(graph, scores, model.build_scorer().bias, V.dtype)


def _mean_scores(graph: Graph, model: NearestMean) -> str:
    """In float64, where no square of a float32 overflows, and distances about the means' centre keep their digits."""
    model.build_scorer()  # refuses an unknown metric, and a model without rows
    rows, means = graph.cast("X", np.float64), to_numpy(model.means_).astype(np.float64)
    has_rows, tiny = among(model.classes_, model.seen_classes_), np.finfo(np.float64).tiny
    if model.metric == "cosine":
        rows = graph.op("Div", rows, graph.op("Max", graph.op("Sqrt", _squared_norms(graph, rows)), tiny))
        scores = graph.op("MatMul", rows, means.T / np.maximum(np.linalg.norm(means, axis=1), tiny))
    else:
        centre = means[has_rows].mean(axis=0)
        rows, means = graph.op("Sub", rows, centre), means - centre
        scores = graph.op("Sub", graph.op("MatMul", rows, 2 * means.T), np.sum(means**2, axis=1))
        scores = graph.op("Min", graph.op("Sub", scores, _squared_norms(graph, rows)), np.float64(0))
    return _biased(graph, scores, None if has_rows.all() else np.where(has_rows, 0, -np.inf), np.float64)


def _gaussian(graph: Graph, kernel: Gaussian) -> str:
    points = to_numpy(kernel.points)
    number = points.dtype.type
    queries = graph.op("Sub", graph.cast("X", number), to_numpy(kernel.centre))
    queries = graph.op("Clip", graph.op("Mul", queries, number(math.sqrt(2 * kernel.gamma))), number(-FAR), number(FAR))
    exponents = graph.op("Sub", graph.op("MatMul", queries, points.T), to_numpy(kernel.half_norms))
    exponents = graph.op("Sub", exponents, graph.op("Mul", _squared_norms(graph, queries), number(0.5)))
    return graph.op("Exp", graph.op("Min", exponents, number(0)))


def _polynomial(graph: Graph, kernel: Polynomial) -> str:
    points = to_numpy(kernel.points)
    number = points.dtype.type
    products = graph.op("MatMul", graph.cast("X", number), points.T * number(kernel.gamma))
    return graph.op("Pow", graph.op("Add", products, number(kernel.coef0)), number(kernel.degree))


def _squared_norms(graph: Graph, rows: str) -> str:
    return graph.op("ReduceSum", graph.op("Mul", rows, rows), np.array([1], np.int64))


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
