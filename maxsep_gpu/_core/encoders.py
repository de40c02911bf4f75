"""What a table or a model records about the text encoder that made its rows."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_CHARACTERS = 1_000_000  # in one text: about a thousand windows of the default encoder
LAYERS = ("all", "last")

# Two unit embeddings of the probe may lie this far apart. That allows for half precision, and for no other encoder.
PROBE_TOLERANCE = 0.02


class EncoderRecord(NamedTuple):
    """An encoder is known by what it computes. The oldest records hold only its name."""

    name: str  # on the hub, or that of a folder, which is never an absolute path
    layers: str | None = None  # None stands for `SentenceTransformer.encode` itself, which cuts long texts
    revision: str | None = None  # the commit on the hub
    is_folder: bool = False
    window: int | None = None  # the most tokens that it reads at once
    normalizes: bool | None = None  # whether `SentenceTransformer.encode` gives rows of unit length
    probe: tuple[float, ...] | None = None  # its unit embedding of a fixed text
    is_trained: bool = False  # whether a model holds weights that replace some of this encoder's

    @classmethod
    def from_json(cls, name: str | None, details: dict[str, Any] | None) -> Self | None:
        """The record that a file holds under the keys "encoder" and "encoder_record", if it holds one."""
        if name is None:
            return None
        if details is None:
            return cls(name)
        if details["layers"] not in (*LAYERS, None):
            raise ValueError(f"the layers {details['layers']!r} of the encoder {name} are unknown; upgrade maxsep-gpu")
        record = cls(name, *(details[field] for field in cls._fields[1:]))
        return record if record.probe is None else record._replace(probe=tuple(map(float, record.probe)))

    @classmethod
    def of(cls, model: Any) -> Self | None:
        return cls.from_json(getattr(model, "encoder_", None), getattr(model, "encoder_record_", None))

    def details(self) -> dict[str, Any] | None:
        """All but the name, as JSON holds it; None if there is no more than the name."""
        if self == EncoderRecord(self.name):
            return None
        details = self._asdict() | {"probe": None if self.probe is None else list(self.probe)}
        del details["name"]
        return details

    def without_path(self) -> Self:
        """The record as it may be written. The oldest ones name a folder by its absolute path."""
        return self._replace(name=recorded_name(self.name), is_folder=True) if os.path.isabs(self.name) else self

    def attach_to(self, model: Any) -> None:
        """Note on a fitted model that this encoder made its rows."""
        record = self.without_path()
        model.encoder_ = record.name
        if (details := record.details()) is not None:
            model.encoder_record_ = details

    def require_weights(self, weights: Any) -> None:
        """The classifier inside a `TextClassifier` can be saved alone, and then lacks the trained encoder."""
        if self.is_trained and weights is None:
            raise ValueError(
                "the model was fitted to the rows of a trained encoder, which it does not hold; save the whole "
                "TextClassifier, and not its classifier_"
            )

    def is_same_encoder_as(self, other: "EncoderRecord") -> bool:
        """Whether both compute the same embeddings. Where one has no probe, their names must do."""
        if self.probe is not None and other.probe is not None:
            return self.window == other.window and _are_close(self.probe, other.probe)
        if self.is_folder or other.is_folder:
            return Path(self.name).name == Path(other.name).name
        return are_same_names(self.name, other.name)

    def has_same_layers_as(self, other: "EncoderRecord") -> bool:
        """No layers and "last" give the same rows, unless only one of them scales the rows to unit length."""
        if {self.layers, other.layers} == {None, "last"}:
            return bool(self.normalizes or other.normalizes)
        return self.layers == other.layers


def recorded_name(source: str | os.PathLike) -> str:
    """The name by which files know an encoder. It does not show where a folder lies on this machine."""
    path = Path(source)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        return Path(os.path.abspath(path)).name
    return path.as_posix()


def are_same_names(first: str, second: str) -> bool:
    """sentence-transformers puts its own name before one that has no owner."""
    return first.removeprefix("sentence-transformers/") == second.removeprefix("sentence-transformers/")


def _are_close(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and math.dist(first, second) <= PROBE_TOLERANCE
