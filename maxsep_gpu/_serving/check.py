"""Trying a graph that takes texts against its model, before it is written."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from .._core.errors import Argument, Message
from ..text._constants import CENTRE_TEXTS, PROBE
from ..text._windows import Windows
from .runtime import as_inputs, open_session
from .tracing import UnexportableError

FEATURES = "features"  # an output that the graph has only while it is tried
TOLERANCE = 1e-3  # in float32, of a unit row and of a probability
INT8_TOLERANCE = 0.3  # of a unit row; 8-bit weights move those of the common encoders by 0.1 or less
LONGEST_TRIAL = 2048  # in tokens, since attention needs memory for their square


class Agreement(NamedTuple):
    """How far an exported file is from its model, on some fixed texts."""

    texts: int
    changed_labels: int  # the texts with another label, or other tags
    feature_change: float  # the largest, relative to the length of a row
    probability_change: float | None  # the largest; None if the model gives no probabilities


def trial_texts(windows: Windows) -> list[str]:
    """Texts of several lengths and scripts. The last needs more than one window."""
    paragraph = " ".join(CENTRE_TEXTS) + " "
    repeats = min(windows.size, LONGEST_TRIAL) // len(windows.tokenize([paragraph])[0]) + 2
    return [*CENTRE_TEXTS, PROBE, "ok", "  well done 🎉\n👍 ", "ขอบคุณ, شكرا and ありがとう", paragraph * repeats]


def measure_agreement(contents: bytes, texts: Sequence[str], rows: np.ndarray, classifier: Any) -> Agreement:
    """Compare a graph, which also has the output `FEATURES`, with a classifier and the texts' true rows."""
    served = _run(contents, texts)
    changed = served["label"] != classifier.predict(rows).astype(served["label"].dtype)
    moved = np.linalg.norm(served[FEATURES] - rows, axis=1) / np.linalg.norm(rows, axis=1)
    probability_change = None
    if "probabilities" in served:
        probability_change = float(np.abs(served["probabilities"] - classifier.predict_proba(rows)).max())
    changed_labels = int(np.count_nonzero(changed.reshape(len(texts), -1).any(axis=1)))
    return Agreement(len(texts), changed_labels, float(moved.max()), probability_change)


def require_agreement(agreement: Agreement, int8: bool) -> None:
    """The comparisons are written so that NaN fails them."""
    if not agreement.feature_change <= (INT8_TOLERANCE if int8 else TOLERANCE):
        problem = f"the file's features of a trial text are off by {agreement.feature_change:.1%}"
        raise UnexportableError(Message(problem, "; leave out ", Argument("int8")) if int8 else problem)
    if not (int8 or (agreement.probability_change or 0) <= TOLERANCE):
        raise UnexportableError(
            f"the file's probabilities of a trial text are off by {agreement.probability_change:.2g}"
        )


def _run(contents: bytes, texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Every output, as a server would get it: for the first text alone, and for the others in one batch."""
    try:
        session = open_session(contents)
        tokenizer = Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"])
        results = [session.run(None, as_inputs(tokenizer.encode_batch(batch))) for batch in (texts[:1], texts[1:])]
    except Exception as error:  # onnxruntime's errors share no class of their own
        raise UnexportableError(f"onnxruntime cannot run it: {str(error).splitlines()[0][:300]}") from error
    names = [output.name for output in session.get_outputs()]
    return {name: np.concatenate(parts) for name, *parts in zip(names, *results, strict=True)}
