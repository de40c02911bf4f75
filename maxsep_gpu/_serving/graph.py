"""Writing an ONNX graph, one operator at a time."""

import json
from typing import Any

import numpy as np

OPSET, IR_VERSION = 17, 8  # those of ONNX 1.12, from 2022, so that older runtimes open the file too
LARGEST_FILE = 2**31 - 2**20  # a protocol buffer holds less than 2 GiB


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

    def op(self, kind: str, *inputs: Any, results: int = 1, **attributes: Any) -> str:
        """The first result of an operator. An input that is not a name is an array, which becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{kind}_{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(self.helper.make_node(kind, names, outputs, **attributes))
        return outputs[0]

    def cast(self, value: str, dtype: Any) -> str:
        return self.op("Cast", value, to=self._type(dtype))

    def sum_rows(self, value: str, *, keepdims: bool = True) -> str:
        return self.op("ReduceSum", value, np.array([1], np.int64), keepdims=int(keepdims))

    def squared_norms(self, rows: str) -> str:
        return self.sum_rows(self.op("Mul", rows, rows))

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
