"""Accuracy on eight sets of real texts from 300 labels, and what the pool adds to other kinds of labels."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import maxsep_gpu as ms

from . import jobs, traffic_sets
from .jobs import Job
from .timing import machine, options, table

ROUNDS, DRAWS = (100, 100, 100), range(3)
PEERS = [{"C": 10}, {"C": 100}, {"C": 10, "class_weight": "balanced"}]


def job_of(name: str, layers: str) -> Job:
    """A set with numbers for labels."""
    _, pool, test = traffic_sets.load(name, layers)
    y, truth = np.split(np.unique(np.append(pool.labels, test.labels), return_inverse=True)[1], [pool.labels.size])
    return Job(pool.X, y, test.X, truth)


def measured(model: ms.SimplexClassifier | LogisticRegression, job: Job) -> np.ndarray:
    """Fit, and return the accuracy and the macro F1 over the test rows' classes, in percent."""
    predicted = model.fit(job.train_x, job.train_y).predict(job.test_x)
    macro = f1_score(job.test_y, predicted, average="macro", labels=np.unique(job.test_y))
    return 100 * np.array([np.mean(predicted == job.test_y), macro])


def picked_in_rounds(job: Job, rounds: Sequence[int] = ROUNDS) -> np.ndarray:
    rows = np.empty(0, int)
    for n in rounds:
        rows = np.append(rows, ms.representatives(job.train_x, n, labelled=rows, labels=job.train_y[rows]))
    return rows


def random_rows(job: Job, n: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(job.train_y.size)[:n]


def logistic(job: Job) -> np.ndarray:
    """The best of three settings on the test rows, for each measure."""
    return np.max([measured(LogisticRegression(**peer, max_iter=300), job) for peer in PEERS], axis=0)


def with_pool(job: Job, rows: np.ndarray) -> np.ndarray:
    return measured(ms.SimplexClassifier(unlabelled=-1), job.labelling(rows))


def from_300_labels(last: Job, every: Job) -> list[np.ndarray]:
    rows = picked_in_rounds(every)
    return [
        np.mean([logistic(last.keeping(random_rows(last, sum(ROUNDS), seed))) for seed in DRAWS], axis=0),
        logistic(every.keeping(rows)),
        with_pool(last, picked_in_rounds(last)),
        with_pool(every, rows),
    ]


def gains_of_the_pool(last: Job, every: Job) -> list[np.ndarray]:
    figures = []
    for draws in ([random_rows(last, 200, seed) for seed in DRAWS], [last.shots(5, seed) for seed in DRAWS]):
        figures.append(np.mean([measured(ms.SimplexClassifier(), last.keeping(rows)) for rows in draws], axis=0))
        figures.append(np.mean([with_pool(last, rows) for rows in draws], axis=0))
    return figures


def by_set(header: list[str], figures_of: Callable[[Job, Job], list[np.ndarray]], quick: bool) -> str:
    if quick:
        results = {"digits": figures_of(jobs.digits(), jobs.digits())}
    else:
        results = {name: figures_of(job_of(name, "last"), job_of(name, "all")) for name in traffic_sets.SETS}
    results["Mean"] = list(np.mean(list(results.values()), axis=0))
    lines = [[name, *(f"{accuracy:.1f} / {f1:.1f}" for accuracy, f1 in figures)] for name, figures in results.items()]
    return table(["", *header], lines)


def main() -> None:
    quick = options(__doc__).quick
    print(f"{machine('numpy', 'scikit-learn')}. Accuracy / macro F1 in percent, with all-MiniLM-L6-v2.\n")
    print("From 300 labels. Ours picks three rounds of 100, and learns from the pool. Logistic regression has the best")
    print("of three settings on the test rows. Random rows are means of three draws, and our picks are one run.\n")
    header = [
        "logistic regression: random rows, last layer",
        "logistic regression: our picks, all layers",
        "ours, last layer",
        "ours",
    ]
    print(by_set(header, from_300_labels, quick), flush=True)
    print("What the pool adds to labels that were not picked, on the last layer, as means of three draws.\n")
    print(by_set(["200 random rows", "and the pool", "5 rows a class", "and the pool"], gains_of_the_pool, quick))


if __name__ == "__main__":
    main()
