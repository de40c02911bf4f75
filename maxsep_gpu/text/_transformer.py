"""`TextEncoder`."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from .._core.encoders import DEFAULT_ENCODER, LAYERS
from ._opening import open_encoder
from ._texts import as_texts, encode


class TextEncoder(TransformerMixin, BaseEstimator):
    """Turns strings into float32 rows of unit length. It learns nothing, so `transform` needs no `fit`.

    The whole of each text counts, up to a million characters, and its row does not depend on the other texts.

    Args:
        name: a sentence-transformers model on the Hugging Face hub, or a folder with one. The default is for English.
        layers: "last" gives the usual sentence embedding, which keeps the topic. "all" adds 1,152 columns from the
            neurons of every layer, which keep the tone and form too.
        device: "auto" takes a GPU if there is one, and goes on on the CPU if its memory runs out. Or "cpu", "cuda" or
            another of torch's devices.
        verbose: whether to print progress on stderr. None prints it once a call has taken five seconds.

    Examples:
        >>> import sentence_transformers  # of the extra "text"
        >>> from maxsep_gpu.text import TextEncoder
        >>> TextEncoder().transform(["Where is my parcel?", "Thanks a lot!"]).shape
        (2, 1536)
    """

    def __init__(
        self,
        name: str | os.PathLike = DEFAULT_ENCODER,
        *,
        layers: str = "all",
        device: str = "auto",
        verbose: bool | None = None,
    ) -> None:
        self.name, self.layers, self.device, self.verbose = name, layers, device, verbose

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the arguments."""
        require_encoder_arguments(self.name, self.layers)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of a list, an array or a series of strings, (texts, width)."""
        require_encoder_arguments(self.name, self.layers)
        texts = as_texts(X)
        return encode(open_encoder(self.name, self.device), texts, self.layers, self.verbose)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns, for `set_output` and `ColumnTransformer`."""
        require_encoder_arguments(self.name, self.layers)
        width = open_encoder(self.name, self.device).width(self.layers)
        return np.array([f"textencoder{i}" for i in range(width)], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def require_encoder_arguments(name: Any, layers: Any) -> None:
    if not (isinstance(name, str | os.PathLike) and os.fspath(name)):
        raise TypeError(f"the encoder must be the name of a model or of a folder, got {name!r:.60}")
    if layers not in LAYERS:
        raise ValueError(f"layers must be 'all' or 'last', got {layers!r}")
