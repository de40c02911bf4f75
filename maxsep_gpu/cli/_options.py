"""What each command was asked to do, once its arguments have been checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class RowOptions:
    """Where a command's rows, labels and ids are."""

    features: str
    labels: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    header: bool | None = None
    separator: str | None = None
    columns: Sequence[str] = ()  # of --features
    text: str | None = None
    encoder: str | None = None
    encoder_device: str = "auto"
    prefers_vectors: bool = False  # `text` is encoded only if the table has no vectors


@dataclass(frozen=True)
class FitOptions:
    rows: RowOptions
    output: Path
    method: str
    signatures: str | None
    names: Path | None
    settings: dict[str, Any]  # the estimator's arguments that were given
    unlabelled: bool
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


@dataclass(frozen=True)
class EvaluateOptions:
    rows: RowOptions  # without a model, its features are an xlsa17 folder
    model: Path | None
    as_json: bool
    plot: Path | None
