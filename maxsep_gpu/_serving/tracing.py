"""Computations in torch as operators of a graph."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from onnx import numpy_helper

from .graph import Graph
from .int8 import Quantiser

OPSET = 18  # the oldest that torch writes


class UnexportableError(Exception):
    """An encoder cannot be written as standard operators that compute the same. The message is the reason."""


def trace(module: torch.nn.Module, method: str, examples: Sequence[torch.Tensor], free_axes: Sequence[int]) -> Any:
    """A module's method as an ONNX ModelProto. Its arguments may differ from the examples along the free axes."""
    sizes = dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)
    try:
        with _quietly():
            program = torch.onnx.export(
                _Method(module, method).eval(),
                tuple(examples),
                dynamic_shapes=(tuple(sizes for _ in examples),),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise UnexportableError(_first_cause(error)) from error
    assert program is not None
    traced = program.model_proto
    for node in traced.graph.node:
        if node.domain or any(attribute.HasField("g") for attribute in node.attribute):
            raise UnexportableError(f"it needs the operator {node.op_type}, which cannot be written into the file")
    return traced


def add_traced(graph: Graph, traced: Any, inputs: Sequence[str], quantiser: Quantiser | None = None) -> list[str]:
    """Copy a traced model's operators, and return its results. The tracer's notes, which name local files, stay out."""
    weights = {tensor.name: tensor for tensor in traced.graph.initializer}
    names = {value.name: name for value, name in zip(traced.graph.input, inputs, strict=True)}
    names[""] = ""  # an optional input that is left out

    def name_of(value: str) -> str:
        """A weight enters the graph only when an operator needs it as it is."""
        if value not in names:
            names[value] = graph.constant(numpy_helper.to_array(weights[value]))
        return names[value]

    for node in traced.graph.node:
        if quantiser and (result := quantiser.rewrite(graph, node, name_of)):
            results = [result]
        else:
            attributes = {each.name: graph.helper.get_attribute_value(each) for each in node.attribute}
            results = graph.results(len(node.output), node.op_type, *map(name_of, node.input), **attributes)
        names.update(zip(node.output, results, strict=True))
    return [name_of(value.name) for value in traced.graph.output]


class _Method(torch.nn.Module):
    """The exporter calls only `forward`."""

    def __init__(self, module: torch.nn.Module, method: str) -> None:
        super().__init__()
        self.module, self.method = module, method

    def forward(self, *arguments: torch.Tensor) -> Any:
        return getattr(self.module, self.method)(*arguments)


def _first_cause(error: BaseException) -> str:
    """The exporter wraps what went wrong in a page of advice for its developers."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and logs each optional package that it misses."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
