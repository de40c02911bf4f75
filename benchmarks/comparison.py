"""SimplexClassifier against the usual heads, on accuracy, fit time and query time: the table in docs/classifier.md."""

import argparse
import os
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import maxsep_gpu as ms

from . import jobs
from .classifier import seconds
from .timing import machine, race, table

MANUAL = Path(__file__).parents[1] / "docs" / "classifier.md"
BATCH = 500  # the queries that are timed together

# Each model's settings for rows of some total variance. The best on the test rows counts, which favours the peers.
MODELS: dict[str, Callable[[float], list[Any]]] = {
    "`SimplexClassifier()`": lambda variance: [ms.SimplexClassifier()],
    "`LogisticRegression`": lambda variance: [
        LogisticRegression(C=C / variance, class_weight="balanced", max_iter=200) for C in (100, 10)
    ],
    "`SVC`": lambda variance: [SVC(C=C, gamma=1 / variance, class_weight="balanced") for C in (10, 1)],
    "Nearest neighbours": lambda variance: [
        KNeighborsClassifier(k, weights="distance", metric="cosine") for k in (5, 1)
    ],
    "`NearestMean()`": lambda variance: [ms.NearestMean()],
    "`ESZSL()`": lambda variance: [ms.ESZSL()],
}


def settings(name: str, job: jobs.Job) -> list[Any]:
    return MODELS[name](float(job.train_x.var(axis=0).sum()))


def accuracy(name: str, draws: list[jobs.Job]) -> str:
    """The best setting's mean over the draws, in percent."""
    results = [[model.fit(*job[:2]).score(*job[2:]) for model in settings(name, job)] for job in draws]
    return f"{100 * np.mean(results, axis=0).max():.1f}"


def times(name: str, job: jobs.Job) -> list[str]:
    """The fit, one query, and a query in a batch, for the model's first setting."""
    model = settings(name, job)[0]
    fit = seconds(partial(model.fit, *job[:2]), np)
    t = race({n: partial(model.predict, job.test_x[:n]) for n in (1, BATCH)}, rounds=2)
    return [
        f"{fit:.2g} s" if fit < 10 else f"{fit:.0f} s",
        f"{t[1] * 1e6:,.0f} µs",
        f"{t[BATCH] / BATCH * 1e6:,.1f} µs",
    ]


def real_jobs(banking77: Path, fashion_mnist: Path) -> dict[str, list[jobs.Job]]:
    with np.load(banking77) as arrays:
        text = jobs.banking77(arrays)
    return {
        "Banking77": [text],
        "long tail": [text.long_tail(seed) for seed in jobs.DRAWS],
        "5 shots": [text.drawn(5, seed) for seed in jobs.DRAWS],
        "1 shot": [text.drawn(1, seed) for seed in jobs.DRAWS],
        "digits": [jobs.digits()],
        "Fashion-MNIST": [jobs.fashion_mnist(fashion_mnist, 5_000, 5_000)],
    }


def as_table(accuracies: dict[str, dict[str, str]], timings: dict[str, list[str]]) -> str:
    header = ["model", *next(iter(accuracies.values())), "fit", "one query", "query in a batch"]
    lines = [[name, *accuracies[name].values(), *timings[name]] for name in MODELS]
    return f"{table(header, lines)}\n{machine('numpy', 'scikit-learn')}.\n"


def write_to_manual(text: str) -> None:
    page = MANUAL.read_text("utf-8")
    MANUAL.write_text(re.sub(r"(?s)(<!-- comparison -->\n).*(<!-- end -->)", rf"\1{text}\2", page), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--banking77", type=Path, default=Path(os.environ.get("MAXSEP_DATA", "."), "banking77.npz"))
    parser.add_argument("--fashion-mnist", type=Path, default=jobs.FASHION_MNIST, help="the folder of its four files")
    parser.add_argument("--write", action="store_true", help="replace the table in docs/classifier.md")
    parser.add_argument("--quick", action="store_true", help="a few digits only, to see that the script works")
    given = parser.parse_args()
    for path in () if given.quick else (given.banking77, given.fashion_mnist):
        if not path.exists():
            parser.error(f"{path} does not exist; docs/classifier.md says where the data comes from")
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    warnings.filterwarnings("ignore", "The number of unique classes is greater than")
    columns = (
        {"digits": [jobs.digits().drawn(5, 0)]} if given.quick else real_jobs(given.banking77, given.fashion_mnist)
    )
    accuracies = {name: {column: accuracy(name, draws) for column, draws in columns.items()} for name in MODELS}
    text = as_table(accuracies, {name: times(name, next(iter(columns.values()))[0]) for name in MODELS})
    print(text)
    if given.write:
        write_to_manual(text)


if __name__ == "__main__":
    main()
