"""The picture of an evaluation: seen-unseen curves, and the ridge grid of each tuned model."""

from pathlib import Path
from typing import Any

import numpy as np

from .._files.safety import replacing
from .._solves.calibration import Curve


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
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())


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
