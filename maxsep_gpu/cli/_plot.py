"""The picture of an evaluation: a report; or seen-unseen curves, and the ridge grid of each tuned model."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._estimators.simplex.report import Report, short_name
from .._files.safety import replacing
from .._solves.calibration import Curve

MOST_BARS = 12
BLUE, ORANGE = "#2a6fb0", "#c8641b"


def plot_report(report: Report, path: Path) -> None:
    """Accuracy against the share answered, the confusions and the classes' shares; for tags, each tag's figures."""
    from matplotlib.figure import Figure

    panels = [_draw_thresholds, _draw_confusions] if report.thresholds["answered"].size else []
    panels.append(_draw_shares if "share" in report.classes else _draw_classes)
    figure = Figure(figsize=(5.2 * len(panels), 4.6), dpi=130, layout="constrained")
    figure.suptitle(report.summary())
    for axis, draw_panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw_panel(axis, report)
        axis.spines[["top", "right"]].set_visible(False)
    _write(figure, path)


def draw(path: Path, models: dict[str, Any], results: dict[str, tuple[dict[str, float], Curve | None]]) -> None:
    from matplotlib.figure import Figure

    curves = {name: (measures, curve) for name, (measures, curve) in results.items() if curve}
    tuned = [model for model in models.values() if hasattr(model, "cv_scores_")]
    if not (panels := bool(curves) + len(tuned)):
        raise ValueError("--plot has nothing to draw: it needs test rows of seen and unseen classes, or a tuned model")
    figure = Figure(figsize=(5 * panels, 4.6), dpi=130, layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    if curves:
        _draw_curves(axes.pop(0), curves)
    for axis, model in zip(axes, tuned, strict=True):
        _draw_grid(axis, model)
    _write(figure, path)


def _write(figure: Any, path: Path) -> None:
    with warnings.catch_warnings(), replacing(path) as file:
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # once for every letter
        figure.savefig(file, format=path.suffix[1:].lower())


def _draw_thresholds(axis: Any, report: Report) -> None:
    answered, accuracy, low, high = (100 * report.thresholds[name] for name in ("answered", "accuracy", "low", "high"))
    axis.fill_between(answered, low, high, color=BLUE, alpha=0.15, linewidth=0, label="95% interval")
    axis.plot(answered, accuracy, "o-", color=BLUE, label="with the least probability answered")
    for probability, *point in zip(report.thresholds["probability"], answered, accuracy, strict=True):
        axis.annotate(f"{probability:.2f}", point, xytext=(0, -14), textcoords="offset points", ha="center", fontsize=8)
    axis.set(xlabel="Rows answered (%)", ylabel="Accuracy (%)", title="Answering only the surest rows")
    axis.grid(alpha=0.3)
    axis.legend(loc="lower left", fontsize=8)


def _draw_confusions(axis: Any, report: Report) -> None:
    labels, predicted, rows = (column[:MOST_BARS] for column in report.confusions.values())
    axis.barh(np.arange(rows.size), rows, color=ORANGE)
    _name_bars(
        axis,
        [f"{short_name(label)}\ntaken for {short_name(other)}" for label, other in zip(labels, predicted, strict=True)],
    )
    axis.locator_params(axis="x", integer=True)
    axis.set(xlabel="Rows", title="Commonest mistakes" if rows.size else "No mistakes")


def _draw_shares(axis: Any, report: Report) -> None:
    shown = _largest(axis, report, "share")
    share, low, high = (100 * report.classes[name][shown] for name in ("share", "share_low", "share_high"))
    axis.barh(np.arange(shown.size), share, xerr=[share - low, high - share], color=BLUE, capsize=2)
    axis.set(xlabel="Share of all rows (%), with its 95% interval")


def _draw_classes(axis: Any, report: Report) -> None:
    shown = _largest(axis, report, "rows")
    for offset, name, label, colour in (
        (-0.2, "recall", "found", BLUE),
        (0.2, "precision", "right when given", ORANGE),
    ):
        axis.barh(np.arange(shown.size) + offset, 100 * report.classes[name][shown], 0.4, color=colour, label=label)
    axis.set(xlim=(0, 100), xlabel="%")
    axis.legend(loc="lower left", fontsize=8)


def _largest(axis: Any, report: Report, column: str) -> np.ndarray:
    """The classes to show, whose names go on the axis."""
    count, shown = report.classes["label"].size, np.argsort(-report.classes[column], kind="stable")[:MOST_BARS]
    _name_bars(axis, [short_name(label) for label in report.classes["label"][shown]])
    axis.set_title(f"The {shown.size} largest of {count:,} classes" if count > shown.size else "The classes")
    return shown


def _name_bars(axis: Any, names: list[str]) -> None:
    axis.set_yticks(np.arange(len(names)), names, fontsize=7, parse_math=False)
    axis.invert_yaxis()


def _draw_curves(axis: Any, curves: dict[str, tuple[dict[str, float], Curve]]) -> None:
    for name, (measures, curve) in curves.items():
        (line,) = axis.plot(100 * curve.unseen, 100 * curve.seen)
        label = f"{name}: H {100 * measures['harmonic']:.1f}, AUSUC {100 * measures['ausuc']:.1f}"
        axis.plot(100 * measures["unseen"], 100 * measures["seen"], "o", color=line.get_color(), label=label)
    axis.set(xlim=(-1, 101), ylim=(-1, 101), xlabel="Unseen accuracy (%)", ylabel="Seen accuracy (%)")
    axis.set_title("As the seen penalty varies (dot: the model's)")
    axis.grid(alpha=0.3)
    axis.legend(loc="lower left")


def _draw_grid(axis: Any, model: Any) -> None:
    scores = 100 * model.cv_scores_
    axis.imshow(scores, origin="lower", aspect="auto", cmap="Blues")
    for (i, j), value in np.ndenumerate(scores):
        chosen = (model.feature_ridges_[i], model.attribute_ridges_[j]) == (
            model.feature_ridge_,
            model.attribute_ridge_,
        )
        colour = "white" if value > scores.min() + 0.6 * np.ptp(scores) else "black"
        box = {"fill": False, "edgecolor": "darkorange", "linewidth": 2} if chosen else None
        axis.text(j, i, f"{value:.1f}", ha="center", va="center", color=colour, fontsize=8, bbox=box)
    axis.set_xticks(range(scores.shape[1]), [f"{ridge:.3g}" for ridge in model.attribute_ridges_], fontsize=8)
    axis.set_yticks(range(scores.shape[0]), [f"{ridge:.3g}" for ridge in model.feature_ridges_], fontsize=8)
    measure = "ZSL accuracy" if model.objective == "zsl" else "harmonic mean"
    axis.set(xlabel="Attribute ridge", ylabel="Feature ridge", title=f"Validation {measure} (%)")
