"""What a fitted `TextClassifier` consists of, and its form in a model file."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._core.encoders import EncoderRecord
from .._estimators.state import State, StoredState
from .._files.model import savable_class
from ._opening import open_recorded

if TYPE_CHECKING:
    from ._encoding import Encoder

WEIGHTS = "encoder."  # starts the name of each trained array in a model file


@dataclass(frozen=True)
class Fitted:
    """A classifier of rows, which records its encoder; and what training has changed in that encoder."""

    classifier: Any
    weights: dict[str, np.ndarray] | None = None  # float16, by their names in the network
    untrained: Any = None  # the same fit on the untrained encoder's rows, which a model file does not hold
    loaded: dict[Any, "Encoder"] = field(default_factory=dict, repr=False)  # by source and device

    @property
    def record(self) -> EncoderRecord:
        record = EncoderRecord.of(self.classifier)
        assert record is not None
        return record

    def encoder(self, source: str | os.PathLike, device: str) -> "Encoder":
        """The encoder that makes the classifier's rows. `source` must compute what the recorded one did."""
        if (encoder := self.loaded.get((source, device))) is None:
            encoder = self.untrained_encoder(source, device)
            encoder = encoder if self.weights is None else encoder.with_weights(self.weights)
            self.loaded[source, device] = encoder
        return encoder

    def untrained_encoder(self, source: str | os.PathLike, device: str) -> "Encoder":
        record = self.record
        return open_recorded(record, None if os.fspath(source) == record.name else source, device)

    def export_state(self) -> State:
        facts, arrays = self.classifier.export_state()
        record = self.record.without_path()
        facts |= {"classifier": type(self.classifier).__name__, "encoder": record.name}
        if (details := record.details()) is not None:
            facts["encoder_record"] = details
        weights = {WEIGHTS + name: values for name, values in (self.weights or {}).items()}
        return State(facts, arrays | weights)

    @classmethod
    def from_state(cls, stored: StoredState) -> Self:
        classifier = savable_class(stored.facts["classifier"]).from_state(stored)
        weights = {
            name.removeprefix(WEIGHTS): stored.host(name, [f"{name} {axis}" for axis in range(values.ndim)])
            for name, values in stored.arrays.items()
            if name.startswith(WEIGHTS)
        }
        return cls(classifier, weights or None)

    def __post_init__(self) -> None:
        if (record := EncoderRecord.of(self.classifier)) is None:
            raise ValueError("it records no encoder")
        record.require_weights(self.weights)
