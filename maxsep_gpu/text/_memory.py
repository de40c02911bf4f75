"""The rows of the texts that a classifier has picked from or been fitted to, so that none is encoded twice."""

from typing import TYPE_CHECKING

import numpy as np

from .._core.encoders import EncoderRecord
from ._texts import encode

if TYPE_CHECKING:
    from ._encoding import Encoder


class Memory:
    """It holds the rows of one encoder, and forgets them when it is asked to keep those of another."""

    def __init__(self) -> None:
        self._kept: tuple[EncoderRecord | None, dict[str, np.ndarray]] = (None, {})

    def rows(
        self, encoder: "Encoder", texts: list[str], layers: str | None, verbose: bool | None, *, keep: bool
    ) -> np.ndarray:
        """The features of these texts. Those that are only scored are not kept, or a server's memory would grow."""
        record, known = self._kept
        if record != encoder.record(layers):
            record, known = encoder.record(layers), {}
        new = [text for text in dict.fromkeys(texts) if text not in known]
        new_rows = encode(encoder, new, layers, verbose)
        if len(new) == len(texts) and not keep:
            return new_rows
        found = dict(zip(new, new_rows, strict=True))
        rows = np.empty((len(texts), new_rows.shape[1]), np.float32)
        for row, text in zip(rows, texts, strict=True):
            row[:] = found[text] if text in found else known[text]
        if keep:
            known.update(found)
            self._kept = record, known
        return rows
