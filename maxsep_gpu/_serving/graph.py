"""Writing an ONNX graph, one operator at a time."""

import copy
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

# Operator sets 17 and 18 and this version of the format are all from 2022, so that older runtimes open the file too.
IR_VERSION = 8
LARGEST_FILE = 2**31 - 2**20  # a protocol buffer holds less than 2 GiB


class Graph:
    """An ONNX graph that is being written. A value in it is known by its name."""

    def __init__(self, opset: int = 17) -> None:
        try:
            import onnx
        except ImportError as error:
            raise ImportError("export_onnx needs the package onnx; pip install 'maxsep-gpu[onnx]'") from error
        self.helper, self.from_array = onnx.helper, onnx.numpy_helper.from_array
        self.opset = opset
        self.constants: dict[str, np.ndarray] = {}
        self.inputs: list[Any] = []
        self.nodes: list[Any] = []
        self.outputs: list[Any] = []
        self._numbers = itertools.count()

    def input(self, name: str, dtype: Any, *shape: int | str) -> str:
        self.inputs.append(self.helper.make_tensor_value_info(name, self.type_of(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: Any, *columns: int) -> None:
        self.nodes.append(self.helper.make_node("Identity", [value], [name]))
        self.outputs.append(self.helper.make_tensor_value_info(name, self.type_of(dtype), ["rows", *columns]))

    def remove_last_output(self) -> None:
        """Undo a call of `output`, after which no operator was added."""
        del self.nodes[-1], self.outputs[-1]

    def op(self, kind: str, /, *inputs: Any, **attributes: Any) -> str:
        """The result of an operator. An input that is not a name is an array, which becomes a constant."""
        return self.results(1, kind, *inputs, **attributes)[0]

    def results(self, number: int, kind: str, /, *inputs: Any, **attributes: Any) -> list[str]:
        """Like `op`, for an operator with several results."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [self.new_name(kind) for _ in range(number)]
        self.nodes.append(self.helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def constant(self, array: Any) -> str:
        self.constants[name := self.new_name("constant")] = np.asarray(array)
        return name

    def cast(self, value: str | np.ndarray, dtype: Any) -> str:
        return self.op("Cast", value, to=self.type_of(dtype))

    def reduce_rows(self, kind: str, value: str, *, keepdims: bool = True) -> str:
        """Reduce the second axis. Operator set 18 made the axes an input of every reduction."""
        if kind == "ReduceSum" or self.opset >= 18:
            return self.op(kind, value, [1], keepdims=int(keepdims))
        return self.op(kind, value, axes=[1], keepdims=int(keepdims))

    def squared_norms(self, rows: str) -> str:
        return self.reduce_rows("ReduceSum", self.op("Mul", rows, rows))

    def inner(self) -> "Graph":
        """An empty graph, such as the body of a loop, that can use this one's values and shares its constants."""
        inner = copy.copy(self)
        inner.inputs, inner.nodes, inner.outputs = [], [], []
        return inner

    def as_body(self, name: str) -> Any:
        """An `inner` graph in the form that an operator takes as an attribute."""
        return self.helper.make_graph(self.nodes, name, self.inputs, self.outputs)

    def serialise(self, name: str, metadata: Mapping[str, str]) -> bytes:
        if (size := sum(array.nbytes for array in self.constants.values())) > LARGEST_FILE:
            raise ValueError(
                f"the model's arrays take {size / 1e9:.1f} GB, but an ONNX file holds at most 2.1 GB; "
                "fit a smaller one, with fewer landmarks, float32 rows or a smaller encoder"
            )
        constants = [self.from_array(array, key) for key, array in self.constants.items()]
        graph = self.helper.make_graph(self.nodes, name, self.inputs, self.outputs, constants)
        opsets = [self.helper.make_opsetid("", self.opset)]
        model = self.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="maxsep_gpu")
        self.helper.set_model_props(model, dict(metadata))
        return model.SerializeToString()

    def new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def type_of(self, dtype: Any) -> int:
        return self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
