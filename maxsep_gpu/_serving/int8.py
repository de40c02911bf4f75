"""An encoder's large matrices in 8 bits, as standard operators.

onnxruntime's own dynamic quantisation gives a whole batch one scale. A text's answer then depends on the texts beside
it, and one token with large values coarsens all the others. Here each token has a scale of its own.

A few channels of a transformer's tokens are far larger than the rest. Each channel is therefore divided by a fixed
factor, by which its row of the weights is multiplied, so that both have the same range (as in SmoothQuant).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from .graph import Graph
from .runtime import open_session

LARGE = 2**14  # a matrix with fewer entries gains little from 8 bits
LEVELS = 127  # on either side of zero
ZERO = np.uint8(128)  # the tokens are unsigned and the weights signed, which is what CPUs multiply fastest
TINY = np.float32(1e-30)  # keeps a vector of zeros from being divided by zero


class Quantiser:
    """Writes a traced model's products with large weights, and its look-ups in large tables, in 8 bits.

    Args:
        traced: an ONNX ModelProto.
        examples: its inputs for some ordinary texts, which show the range of each channel.
    """

    def __init__(self, traced: Any, examples: Sequence[np.ndarray]) -> None:
        arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in traced.graph.initializer}
        self._matrices = {name: array for name, array in arrays.items() if _is_large(array)}
        weights_by_tokens = defaultdict(list)  # attention multiplies the same tokens by three matrices
        for node in filter(self._is_product, traced.graph.node):
            weights_by_tokens[node.input[0]].append(self._matrices[node.input[1]])
        values = _values_within(traced, list(weights_by_tokens), examples)
        self._factors = {name: _balance(values[name], np.hstack(each)) for name, each in weights_by_tokens.items()}
        self._quantised: dict[str, tuple[str, str]] = {}

    def rewrite(self, graph: Graph, node: Any, name_of: Callable[[str], str]) -> str | None:
        """Add a node's 8-bit form if it has one, and return the result. `name_of` gives a value's name in `graph`."""
        if self._is_product(node):
            tokens, factors = name_of(node.input[0]), self._factors[node.input[0]]
            if tokens not in self._quantised:
                self._quantised[tokens] = _quantise_tokens(graph, graph.op("Mul", tokens, 1 / factors))
            return _multiply(graph, *self._quantised[tokens], self._matrices[node.input[1]] * factors[:, None])
        if self._is_look_up(node):
            return _look_up(graph, self._matrices[node.input[0]], name_of(node.input[1]))
        return None

    def _is_product(self, node: Any) -> bool:
        return node.op_type == "MatMul" and node.input[1] in self._matrices

    def _is_look_up(self, node: Any) -> bool:
        is_by_row = all(axis.i == 0 for axis in node.attribute)
        return node.op_type == "Gather" and is_by_row and node.input[0] in self._matrices


def _is_large(array: np.ndarray) -> bool:
    return array.dtype == np.float32 and array.ndim == 2 and array.size >= LARGE


def _values_within(traced: Any, names: list[str], examples: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """What a model computes under these names, from the example inputs."""
    watched = onnx.ModelProto()
    watched.CopyFrom(traced)
    watched.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    inputs = {value.name: example for value, example in zip(traced.graph.input, examples, strict=True)}
    return dict(zip(names, open_session(watched.SerializeToString()).run(names, inputs), strict=False))


def _balance(tokens: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each channel, the factor that gives its tokens and its weights the same largest value.

    A channel that is quiet in the examples may not be in other texts, so none counts as far below the median.
    """
    ranges = np.abs(tokens).reshape(-1, len(weights)).max(axis=0), np.abs(weights).max(axis=1)
    of_tokens, of_weights = (np.maximum(each, np.median(each) / 4 + TINY) for each in ranges)
    return np.sqrt(of_tokens / of_weights)


def _quantise_tokens(graph: Graph, tokens: str) -> tuple[str, str]:
    """The bytes of each token's vector, which lies along the last axis, and its largest magnitude."""
    largest = graph.op("Add", graph.op("ReduceMax", graph.op("Abs", tokens), [-1]), TINY)
    return graph.op("QuantizeLinear", graph.op("Div", tokens, largest), np.float32(1 / LEVELS), ZERO), largest


def _multiply(graph: Graph, token_bytes: str, largest: str, weights: np.ndarray) -> str:
    """The product of quantised tokens with a matrix, each of whose columns gets a scale.

    An x86 CPU without VNNI adds the products of rows 2i and 2i + 1 in 16 bits, which saturate. They cannot if those two
    weights sum to at most 128. That costs far fewer levels than the usual remedy, weights of 7 bits.
    """
    pairs = np.add.reduceat(weights, range(0, len(weights), 2))
    scales = _scales(np.vstack([weights, pairs]), axis=0)
    products = graph.op("MatMulInteger", token_bytes, _rounded(weights, scales), ZERO)
    # The scales are applied in turn. onnxruntime would fuse their product into an operator that has one for all tokens.
    return graph.op("Mul", graph.op("Mul", graph.cast(products, np.float32), scales[0] / LEVELS), largest)


def _look_up(graph: Graph, table: np.ndarray, ids: str) -> str:
    """The rows of a table of embeddings, each of which gets a scale."""
    scales = _scales(table, axis=1)
    rows = graph.cast(graph.op("Gather", _rounded(table, scales), ids), np.float32)
    return graph.op("Mul", rows, graph.op("Gather", scales, ids))


def _scales(matrix: np.ndarray, axis: int) -> np.ndarray:
    return np.abs(matrix).max(axis=axis, keepdims=True) / LEVELS + TINY


def _rounded(matrix: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.rint(matrix / scales).astype(np.int8)
