"""Picked rows and an unlabelled pool against their peers: the plot and the tables of docs/few-labels.md."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

import maxsep_gpu as ms

from . import jobs
from .jobs import Job
from .manual import DOCS, percent, publish
from .peers import best_accuracy, logistic, standardised
from .timing import machine, table
from .traffic import random_rows

Result = TypeVar("Result")

TEXTS = {"Banking77": "banking77", "HWU64": "hwu64"}
DRAWS = range(3)
BLUE, GREY = "#1f66b0", "#707070"


def budget(job: Job, each: float) -> int:
    return int(each * (job.train_y.max() + 1))


def alone(job: Job, rows: np.ndarray) -> float:
    return ms.SimplexClassifier().fit(*job.keeping(rows)[:2]).score(*job[2:])


def with_pool(job: Job, rows: np.ndarray, names: np.ndarray | None = None) -> float:
    return ms.SimplexClassifier(names).fit(*job.labelling(rows)[:2]).score(*job[2:])


def by_logistic(job: Job, *draws: np.ndarray) -> float:
    return best_accuracy(logistic, [job.keeping(rows) for rows in draws])


def curves(job: Job, names: np.ndarray | None, sizes: list[int]) -> dict[str, list[float]]:
    picks = ms.representatives(job.train_x, sizes[-1])
    picked, drawn = [picks[:n] for n in sizes], [[random_rows(job, n, seed) for seed in DRAWS] for n in sizes]
    return {
        "picked rows, the pool and the names": [with_pool(job, rows, names) for rows in picked],
        "picked rows and the pool": [with_pool(job, rows) for rows in picked[1:]],
        "picked rows": [alone(job, rows) for rows in picked[1:]],
        "logistic regression, our picks": [by_logistic(job, rows) for rows in picked[1:]],
        "logistic regression, random rows": [by_logistic(job, *draws) for draws in drawn[1:]],
    }


def against_labels(quick: bool) -> str:
    """Draws the plot, and gives its figures."""
    data = {title: (jobs.embedded(name), jobs.class_names(name)) for title, name in TEXTS.items() if not quick}
    data, each = data or {"digits": (jobs.digits(), jobs.digits().drawn(1, 0).train_x)}, [0, 1, 2, 5, 10, 20]
    each, figure = each[:3] if quick else each, Figure(figsize=(9, 4.5), layout="constrained")
    styles = [("o-", BLUE), ("s--", BLUE), ("^:", BLUE), ("x--", GREY), ("+:", GREY)]
    cells: dict[str, list[list[str]]] = {}
    for axes, (title, (job, names)) in zip(figure.subplots(1, 2, sharey=True), data.items(), strict=False):
        sizes = [budget(job, n) for n in each]
        for (label, values), (style, colour) in zip(curves(job, names, sizes).items(), styles, strict=True):
            axes.plot(sizes[-len(values) :], values, style, color=colour, label=label, markersize=5)
            cells.setdefault(label, []).append([""] * (len(sizes) - len(values)) + list(map(percent, values)))
        axes.set_xscale("symlog", base=2, linthresh=sizes[1], linscale=0.5)
        axes.set_xticks(sizes, [f"{n:,}" for n in sizes])
        axes.set(title=f"{title}: {len(names)} classes", xlabel="labels", xlim=(-0.2 * sizes[1], 1.2 * sizes[-1]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("accuracy on the test rows")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    if not quick:
        figure.savefig(DOCS / "images" / "accuracy-against-labels.png", dpi=110)
    lines = [
        [label, *(" / ".join(filter(None, pair)) for pair in zip(*rows, strict=True))] for label, rows in cells.items()
    ]
    return table([f"{' / '.join(data)}, labels a class:", *map(str, each)], lines)


def gains(quick: bool) -> str:
    """At five labels a class, on other kinds of data and on unequal classes."""

    def line(draws: list[Job]) -> list[str]:
        results = []
        for seed, job in enumerate(draws):
            drawn, picked = random_rows(job, budget(job, 5), seed), ms.representatives(job.train_x, budget(job, 5))
            results.append([score(job, rows) for rows in (drawn, picked) for score in (alone, with_pool)])
        return list(map(percent, np.mean(results, axis=0)))

    data = {"digits": [jobs.digits()] * len(DRAWS)}
    if not quick:
        data["Fashion-MNIST"] = [jobs.fashion_mnist(5_000, 5_000)] * len(DRAWS)
        whole = {title: jobs.embedded(name) for title, name in TEXTS.items()} | {k: v[0] for k, v in data.items()}
        data |= {f"{title}, unequal": [job.tenfold(seed) for seed in DRAWS] for title, job in whole.items()}
    header = ["", "random rows", "and the pool", "picked rows", "and the pool"]
    return table(header, [[title, *line(draws)] for title, draws in data.items()])


def medoids(X: np.ndarray, n: int) -> np.ndarray:
    return np.unique(pairwise_distances_argmin(KMeans(n, n_init=1, random_state=0).fit(X).cluster_centers_, X))


def facility_location(X: np.ndarray, n: int) -> np.ndarray:
    """By apricot, on the same kernel as ours."""
    from apricot import FacilityLocationSelection

    unit = normalize(X - X.mean(axis=0))
    similarities = np.exp(2 * (unit @ unit.T.copy()) - 2)
    return FacilityLocationSelection(n, metric="precomputed", optimizer="lazy").fit(similarities).ranking


def timed(run: Callable[[], Result]) -> tuple[Result, str]:
    start = time.perf_counter()
    return run(), f"{time.perf_counter() - start:.2f} s"


def pickers(quick: bool) -> str:
    job, lines = jobs.digits() if quick else jobs.embedded("banking77"), []
    ways = {"`representatives`": ms.representatives, "k-means medoids": medoids}
    for name, pick in (ways if quick else ways | {"apricot's facility location": facility_location}).items():
        pick(job.train_x[:200], 5)  # so that as little compilation as may be is timed
        rows, t = timed(partial(pick, job.train_x, budget(job, 5)))
        lines.append([name, t, percent(alone(job, rows)), percent(by_logistic(job, rows))])
    draws = [random_rows(job, budget(job, 5), seed) for seed in DRAWS]
    ours = np.mean([alone(job, rows) for rows in draws])
    lines.append(["Random rows", "", percent(ours), percent(by_logistic(job, *draws))])
    header = ["Picking", "time", "`SimplexClassifier`", "logistic regression"]
    return f"{table(header, lines)}\n{machine('numpy', 'scikit-learn')}.\n"


def learners(quick: bool) -> str:
    job = standardised(jobs.digits() if quick else jobs.embedded("banking77"))
    job = job._replace(train_x=normalize(job.train_x), test_x=normalize(job.test_x))
    labelled = [job.labelling(job.shots(5, 0)), job.labelling(ms.representatives(job.train_x, budget(job, 5)))]
    models = {
        "`SimplexClassifier`": [ms.SimplexClassifier()],
        "`LabelSpreading`": [
            LabelSpreading("knn", n_neighbors=k, alpha=alpha, max_iter=1000) for k in (7, 20) for alpha in (0.5, 0.9)
        ],
        "`SelfTrainingClassifier`": [SelfTrainingClassifier(logistic(100), threshold=p) for p in (0.5, 0.75, 0.9)],
    }

    def best(settings: list[Any], part: Job) -> str:
        return percent(max(model.fit(*part[:2]).score(*part[2:]) for model in settings))

    lines = [[name, *(best(settings, part) for part in labelled)] for name, settings in models.items()]
    return table(["Learning from the pool", "5 of each class", "our picks"], lines)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", category=RuntimeWarning, module="sklearn")  # rows that no label has reached
    data = [*(jobs.DATA / f"{name}.npz" for name in TEXTS.values()), jobs.FASHION_MNIST]
    publish(__doc__, "few-labels.md", data, {f.__name__: f for f in (against_labels, gains, pickers, learners)})
