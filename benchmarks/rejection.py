"""Rejecting rows of unknown classes, by familiarity and by probability: the plot of docs/trust.md."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_auc_score, roc_curve

import maxsep_gpu as ms

from . import jobs
from .few_labels import BLUE, GREY
from .manual import DOCS, publish
from .peers import STRENGTHS, logistic, standardised
from .timing import table
from .traffic import picked_in_rounds


def rejection(quick: bool) -> str:
    """Every fourth class is left out of the training rows."""
    job = standardised(jobs.digits() if quick else jobs.embedded("banking77"))
    job, is_other = job.keeping(job.train_y % 4 != 3), job.test_y % 4 == 3
    ours = ms.SimplexClassifier().fit(*job[:2])
    peers = [logistic(strength).fit(*job[:2]).predict_proba(job.test_x).max(axis=1) for strength in STRENGTHS]
    familiarity, peer = ours.familiarity(job.test_x), max(peers, key=lambda sure: roc_auc_score(is_other, -sure))
    curves = {
        "SimplexClassifier, by familiarity": (familiarity, "-", BLUE),
        "SimplexClassifier, by probability": (ours.predict_proba(job.test_x).max(axis=1), "--", BLUE),
        "logistic regression, by probability": (peer, ":", GREY),
    }
    axes, lines = Figure(figsize=(7, 4), layout="constrained").subplots(), []
    for label, (sure, style, colour) in curves.items():
        axes.plot(*roc_curve(is_other, -sure)[:2], style, color=colour, label=label)
    for level in (0.05, 0.1, 0.2):
        point = np.mean(familiarity[~is_other] < level), np.mean(familiarity[is_other] < level)
        axes.plot(*point, "o", color=BLUE)
        axes.annotate(f"below {level}", point, xytext=(-6, 6), textcoords="offset points", ha="right", color=BLUE)
        lines.append([level, *(f"{share:.0%}" for share in point)])
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="rows of known classes rejected", ylabel="other rows rejected", xlim=(-0.03, 0.4), ylim=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    if not quick:
        axes.figure.savefig(DOCS / "images" / "rejection-curve.png", dpi=110)
    return table(["Rejecting below", "loses, of known rows", "catches, of the others"], lines)


def strays(quick: bool) -> str:
    """HWU64 with few labels, and with or without some of Banking77's rows in its pool."""
    if quick:
        job = jobs.digits()
        other = job._replace(train_x=16 - job.train_x, test_x=16 - job.test_x)
    else:
        job, other = jobs.embedded("hwu64"), jobs.embedded("banking77")
    foreign = other.train_x[np.random.default_rng(0).permutation(len(other.train_x))[: 100 if quick else 500]]
    mixed = job._replace(train_x=np.concat([job.train_x, foreign]), train_y=np.append(job.train_y, [-1] * len(foreign)))

    def cell(parts: list[jobs.Job]) -> str:
        models = [ms.SimplexClassifier().fit(*part[:2]) for part in parts]
        lost, caught = (np.mean([model.familiarity(X) < 0.05 for model in models]) for X in (job.test_x, other.test_x))
        return f"{lost:.0%} / {caught:.0%}"

    shots, picks = [job.shots(5, seed) for seed in range(3)], [picked_in_rounds(part) for part in (job, mixed)]
    lines = [
        [
            name,
            cell([job.keeping(rows) for rows in clean]),
            cell([job.labelling(rows) for rows in clean]),
            cell([mixed.labelling(rows) for rows in among_strays]),
        ]
        for name, clean, among_strays in (("5 rows a class", shots, shots), ("300 picks", picks[:1], picks[1:]))
    ]
    return table(["Known rows lost / other rows caught", "no pool", "a clean pool", "other rows in the pool"], lines)


if __name__ == "__main__":
    data = [jobs.DATA / "banking77.npz", jobs.DATA / "hwu64.npz"]
    publish(__doc__, "trust.md", data, {"rejection": rejection, "strays": strays})
