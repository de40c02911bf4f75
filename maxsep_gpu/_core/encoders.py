"""What a table or a model records about the text encoder that made its rows."""

import math
from collections.abc import Sequence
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
    probe: tuple[float, ...] | None = None  # its unit embedding of a fixed text

    @classmethod
    def from_json(cls, name: str | None, details: dict[str, Any] | None) -> Self | None:
        """The record that a file holds under the keys "encoder" and "encoder_record", if it holds one."""
        if name is None:
            return None
        if details is None:
            return cls(name)
        if details["layers"] not in LAYERS:
            raise ValueError(f"the layers {details['layers']!r} of the encoder {name} are unknown; upgrade maxsep-gpu")
        probe = tuple(map(float, details["probe"]))
        return cls(name, details["layers"], details["revision"], details["is_folder"], details["window"], probe)

    @classmethod
    def of(cls, model: Any) -> Self | None:
        return cls.from_json(getattr(model, "encoder_", None), getattr(model, "encoder_record_", None))

    def details(self) -> dict[str, Any] | None:
        """All but the name, as JSON holds it."""
        if self.probe is None:
            return None
        details = self._asdict() | {"probe": list(self.probe)}
        del details["name"]
        return details

    def attach_to(self, model: Any) -> None:
        """Note on a fitted model that this encoder made its rows."""
        model.encoder_ = self.name
        if (details := self.details()) is not None:
            model.encoder_record_ = details

    def is_same_encoder_as(self, other: "EncoderRecord") -> bool:
        """Whether both compute the same embeddings. Where one has no probe, their names must do."""
        if self.probe is None or other.probe is None:
            return are_same_names(self.name, other.name)
        return self.window == other.window and _are_close(self.probe, other.probe)

    def makes_same_rows_as(self, other: "EncoderRecord") -> bool:
        return self.is_same_encoder_as(other) and (self.layers or "last") == (other.layers or "last")


def are_same_names(first: str, second: str) -> bool:
    """sentence-transformers puts its own name before one that has no owner."""
    return first.removeprefix("sentence-transformers/") == second.removeprefix("sentence-transformers/")


def _are_close(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and math.dist(first, second) <= PROBE_TOLERANCE
