"""What each command was asked to do, once its arguments have been checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._files.formats import Source


@dataclass(frozen=True)
class RowOptions:
    """Where a command's rows, labels and ids are, and how to read them."""

    features: str
    labels: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    columns: Sequence[str] = ()  # of --features
    text: str | None = None
    prefers_vectors: bool = False  # `text` is encoded only if the table has no vectors
    encoder: str | None = None
    layers: str | None = None
    gap: str | None = None
    exact_labels: bool = False
    header: bool | None = None
    separator: str | None = None
    quotes: bool | None = None
    worksheet: str | None = None
    encoding: str | None = None
    label_encoding: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.text is not None and self.columns and not self.prefers_vectors:
            raise ValueError("pass --text or --features, not both")
        if self.labels is not None and self.label_column is not None:
            raise ValueError("pass the labels either as Y or with --label COLUMN")

    @property
    def label_source(self) -> Source | None:
        if self.labels is not None:
            return Source.parse(self.labels)
        return None if self.label_column is None else Source(Source.parse(self.features).path, self.label_column)


@dataclass(frozen=True)
class FitOptions:
    rows: RowOptions
    output: Path
    method: str
    signatures: str | None
    names: Path | None
    settings: dict[str, Any]  # the estimator's arguments that were given
    unlabelled: bool
    finetune: bool
    objective: str | None  # None unless ESZSL's ridges are to be tuned


@dataclass(frozen=True)
class ScoreOptions:
    rows: RowOptions
    output: Path
    model: Path | None
    prototypes: str | None
    top: int | None
    classes: list[str] | None
    probabilities: bool
    reject: float | None
    min_probability: float | None

    def flag_of_simplex(self) -> str:
        """One of the given flags that only a model with probabilities and familiarity can serve."""
        if self.min_probability is not None:
            return "--min-probability"
        return "--probabilities" if self.probabilities else "--reject"


@dataclass(frozen=True)
class EvaluateOptions:
    rows: RowOptions  # its features are an xlsa17 folder without a model, and empty for a model's stored report
    model: Path | None
    as_json: bool
    plot: Path | None
