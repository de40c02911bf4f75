"""What each command was asked to do, once its arguments have been checked against each other."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RowOptions:
    """Where a command's rows, labels and ids are."""

    features: str
    labels: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    header: bool | None = None


@dataclass(frozen=True)
class FitOptions:
    rows: RowOptions
    output: Path
    method: str
    signatures: str | None
    ridges: dict[str, float]  # those that were given
    prior: str | None
    objective: str | None  # None unless the ridges are to be tuned


@dataclass(frozen=True)
class ScoreOptions:
    rows: RowOptions
    output: Path
    model: Path | None
    prototypes: str | None
    top: int
    classes: list[str] | None
    probabilities: bool
    reject: float | None


@dataclass(frozen=True)
class EvaluateOptions:
    rows: RowOptions  # without a model, its features are an xlsa17 folder
    model: Path | None
    as_json: bool
    plot: Path | None
