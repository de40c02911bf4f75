"""`export_onnx`."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._files.model import require_savable
from .._files.safety import replacing, require_destination
from ..text import TextClassifier
from .classifiers import add_classifier, describe_model, require_familiarity
from .graph import Graph

if TYPE_CHECKING:
    from .check import Agreement


def export_onnx(
    model: Any, path: str | os.PathLike, *, familiarity: bool = False, int8: bool = False
) -> "Agreement | None":
    """Write a fitted model to `path` as an ONNX graph, whole or not at all. This needs the extra `onnx`.

    Every model that `save` takes can be exported, except one with a precomputed kernel. The graph's input is `X`,
    float32 of shape (rows, features). Its outputs are `label`, (rows,); `scores`, (rows, classes), in the order of
    `classes_`, also for two classes; and for `SimplexClassifier`, `probabilities`, of the same shape. With tags,
    `label` is 0/1 in that shape too. The graph computes in float32 wherever that agrees with the model.

    The file of a `TextClassifier` holds its encoder too. Its inputs are `input_ids` and `attention_mask`, as the
    tokenizer in its metadata gives them. It is tried against the model before it is written.

    Args:
        familiarity: whether to add `familiarity`, (rows,), as a fourth output.
        int8: whether to store a `TextClassifier`'s encoder in 8 bits and its rows in 16, for a smaller and faster file.

    Returns:
        For a `TextClassifier`, how far the file is from the model: on `.texts` trial texts it has `.changed_labels`,
        and the largest `.feature_change` and `.probability_change`. For any other model, None.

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
    require_destination(Path(path))
    if isinstance(model, TextClassifier):
        contents, agreement = _serialise_for_texts(model, familiarity, int8)
    elif int8:
        raise ValueError(f"int8 is for the encoder of a TextClassifier, but this model is {type(model).__name__}")
    else:
        contents, agreement = _serialise_for_rows(model, familiarity), None
    with replacing(Path(path)) as file:
        file.write(contents)
    return agreement


def _serialise_for_rows(model: Any, familiarity: bool) -> bytes:
    if familiarity:
        require_familiarity(model)
    graph = Graph()
    labels = add_classifier(graph, graph.input("X", np.float32, "rows", model.n_features_in_), model, familiarity)
    return graph.serialise(type(model).__name__, describe_model(model, labels, familiarity))


def _serialise_for_texts(model: TextClassifier, familiarity: bool, int8: bool) -> tuple[bytes, "Agreement"]:
    """What can be refused at once is, since loading and tracing an encoder take many seconds."""
    if familiarity:
        require_familiarity(model.classifier_)
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if find_spec(name) is None]:
        raise ImportError(f"exporting an encoder needs {' and '.join(missing)}: pip install 'maxsep-gpu[text,onnx]'")
    encoder = model.loaded_encoder()
    from .text_file import serialise_for_texts

    return serialise_for_texts(model.classifier_, encoder, familiarity, int8)
