"""Running a graph in onnxruntime, on what the tokenizer gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


def open_session(model: Path | bytes) -> Any:
    """A session on the CPU that prints nothing, since it raises each error that it would log."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def as_inputs(encodings: Sequence[Any]) -> dict[str, np.ndarray]:
    """A graph's inputs, from the result of the tokenizer's `encode_batch`."""
    return {
        "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings], np.int64),
    }
