"""SimplexClassifier against the usual heads, with all rows labelled: the tables of docs/comparison.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import maxsep_gpu as ms

from . import jobs
from .classifier import seconds
from .manual import percent, publish
from .peers import STRENGTHS, logistic, standardised
from .timing import machine, race, table

BATCH = 500  # the queries that are timed together
TEXTS = {"Banking77": "banking77", "HWU64": "hwu64"}
OURS, LOGISTIC = "`SimplexClassifier()`", "Logistic regression"

# Each model's settings, for a class weight. The best on the test rows counts, which favours the peers.
MODELS: dict[str, Callable[[str | None], list[Any]]] = {
    OURS: lambda weight: [ms.SimplexClassifier(balanced=True if weight else "auto")],
    LOGISTIC: lambda weight: [logistic(strength, class_weight=weight) for strength in STRENGTHS],
    "`SVC`": lambda weight: [SVC(C=C, gamma=1, class_weight=weight) for C in (10, 1)],
    "Nearest neighbours": lambda weight: [KNeighborsClassifier(k, weights="distance") for k in (5, 1, 15)],
    "`NearestMean()`": lambda weight: [ms.NearestMean()],
    "`ESZSL()`": lambda weight: [ms.ESZSL()],
}


def as_taken_by(name: str, job: jobs.Job) -> jobs.Job:
    """Our own models get the rows as they are."""
    return job if name.endswith(")`") else standardised(job)


def few_digits() -> jobs.Job:
    return jobs.digits().drawn(20, 0)


def wrong_labels(quick: bool) -> str:
    def cells(name: str, job: jobs.Job) -> list[str]:
        job = as_taken_by(name, job)
        models = [model.fit(*job[:2]) for model in MODELS[name](None)]
        accuracy = percent(max(model.score(*job[2:]) for model in models))
        if name != LOGISTIC and "Simplex" not in name:
            return [accuracy, ""]
        return [accuracy, f"{min(log_loss(job.test_y, model.predict_proba(job.test_x)) for model in models):.3f}"]

    clean = {"digits": few_digits()} if quick else {title: jobs.embedded(name) for title, name in TEXTS.items()}
    header = [cell for title in clean for cell in (title, "log loss", "wrong labels", "log loss")]
    both = [version for job in clean.values() for version in (job, job.with_wrong_labels())]
    return table(["", *header], [[name, *(cell for job in both for cell in cells(name, job))] for name in MODELS])


def other_jobs(quick: bool) -> str:
    def accuracy(name: str, draws: list[jobs.Job]) -> str:
        taken = [as_taken_by(name, job) for job in draws]
        results = [[model.fit(*job[:2]).score(*job[2:]) for model in MODELS[name]("balanced")] for job in taken]
        return percent(np.mean(results, axis=0).max())

    columns = {"digits": [few_digits()]}
    if not quick:
        text = jobs.embedded("banking77")
        columns = {
            "Banking77: long tail": [text.long_tail(seed) for seed in jobs.DRAWS],
            "5 of each class": [text.drawn(5, seed) for seed in jobs.DRAWS],
            "1 of each class": [text.drawn(1, seed) for seed in jobs.DRAWS],
            "digits": [jobs.digits()],
            "Fashion-MNIST": [jobs.fashion_mnist(5_000, 5_000)],
        }
    return table(["", *columns], [[name, *(accuracy(name, draws) for draws in columns.values())] for name in MODELS])


def tags(quick: bool) -> str:
    def line(name: str, models: list[Any]) -> list[str]:
        X, Y, T, truth = as_taken_by(name, job)
        found = [model.fit(X, Y).predict(T) for model in models]
        best = [max(f1_score(truth, Z, average=mean, zero_division=0) for Z in found) for mean in ("micro", "macro")]
        return [name, *map(percent, best)]

    job = few_digits() if quick else jobs.embedded("nlupp")
    if quick:
        job = job._replace(train_y=job.train_y[:, None] > [2, 5], test_y=job.test_y[:, None] > [2, 5])
    peers = [OneVsRestClassifier(model) for weight in (None, "balanced") for model in MODELS[LOGISTIC](weight)]
    return table(["NLU++", "micro F1", "macro F1"], [line(OURS, MODELS[OURS](None)), line(LOGISTIC, peers)])


def times(quick: bool) -> str:
    def line(name: str, job: jobs.Job) -> list[str]:
        model = logistic(100) if name == LOGISTIC else MODELS[name](None)[0]
        model.fit(job.train_x[::20], job.train_y[::20])  # so that no compilation is timed
        fit = seconds(partial(model.fit, *job[:2]), np)
        t = race({n: partial(model.predict, job.test_x[:n]) for n in (1, BATCH)}, rounds=2)
        return [name, f"{fit:.2f} s", f"{t[1] * 1e6:,.0f} µs", f"{t[BATCH] / BATCH * 1e6:,.1f} µs"]

    job = jobs.digits() if quick else jobs.embedded("banking77")
    lines = [line(name, as_taken_by(name, job)) for name in MODELS]
    return f"{table(['', 'one fit', 'one query', 'a query in a batch'], lines)}\n{machine('numpy', 'scikit-learn')}.\n"


if __name__ == "__main__":
    data = [*(jobs.DATA / f"{name}.npz" for name in (*TEXTS.values(), "nlupp")), jobs.FASHION_MNIST]
    publish(__doc__, "comparison.md", data, {f.__name__: f for f in (wrong_labels, other_jobs, tags, times)})
