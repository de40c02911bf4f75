"""The ONNX file that takes texts: an encoder, a classifier, and a tokenizer in the metadata."""

import json
from typing import Any

import numpy as np

from .._core.encoders import EncoderRecord
from .._core.errors import Message
from ..text._encoding import Encoder
from .check import FEATURES, Agreement, measure_agreement, require_agreement, trial_texts
from .classifiers import add_classifier, describe_model
from .encoder import add_encoder, copy_for_export, serving_tokenizer
from .graph import Graph
from .tracing import OPSET, UnexportableError


def serialise_for_texts(classifier: Any, encoder: Encoder, familiarity: bool, int8: bool) -> tuple[bytes, Agreement]:
    """The contents of the file, once it has been tried against the classifier and the encoder that makes its rows."""
    try:
        return _serialise(classifier, copy_for_export(encoder), familiarity, int8)
    except UnexportableError as error:
        raise ValueError(Message(f"the encoder {encoder.origin.name} cannot be exported: ", *error.args)) from error


def _serialise(classifier: Any, encoder: Encoder, familiarity: bool, int8: bool) -> tuple[bytes, Agreement]:
    record, windows = EncoderRecord.of(classifier), encoder.windows
    assert record is not None
    assert windows is not None
    graph = Graph(OPSET)
    rows = add_encoder(graph, encoder, record.layers, int8)
    labels = add_classifier(graph, rows, classifier, familiarity, compact=int8)
    metadata = describe_model(classifier, labels, familiarity)
    metadata["tokenizer"] = serving_tokenizer(windows, cuts=record.layers is None).to_str()
    metadata["unknown_id"] = json.dumps(windows.unknown)

    texts = trial_texts(windows)
    graph.output(FEATURES, rows, np.float32, classifier.n_features_in_)
    trial = graph.serialise("TextClassifier", metadata)
    agreement = measure_agreement(trial, texts, encoder.rows(texts, record.layers), classifier)
    require_agreement(agreement, int8)
    graph.remove_last_output()
    return graph.serialise("TextClassifier", metadata), agreement
