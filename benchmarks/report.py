"""Whether `report` tells the truth: what it states from 100 random rows, against each model's figures on other rows."""

from typing import NamedTuple

import numpy as np

import maxsep_gpu as ms

from . import jobs, traffic_sets
from .jobs import Job
from .timing import machine, options, table
from .traffic import job_of, picked_in_rounds

POOL, RANDOM, PICKS = 1_500, 100, (100, 100)
POOLS, DRAWS = 10, 5  # of each set, and of random rows from each pool


class Trial(NamedTuple):
    accuracy: float
    stated_minus_true: float
    interval_covers: float
    share_error: float
    shares_covered: float
    sets_cover: float
    confidence_minus_accuracy: float


def trial(job: Job, picks: np.ndarray, rng: np.random.Generator) -> Trial:
    drawn = rng.choice(job.train_y.size, RANDOM, replace=False)
    model = ms.SimplexClassifier(unlabelled=-1).fit(*job.labelling(np.union1d(picks, drawn))[:2], random_rows=drawn)
    report, probabilities = model.report(), model.predict_proba(job.test_x)
    is_truth = model.classes_ == job.test_y[:, None]
    accuracy = is_truth[np.arange(len(is_truth)), probabilities.argmax(axis=1)].mean()
    shares, classes = (model.classes_ == job.train_y[:, None]).mean(axis=0), report.classes
    return Trial(
        accuracy,
        report.accuracy.value - accuracy,
        report.accuracy.low <= accuracy <= report.accuracy.high,
        np.abs(classes["share"] - shares).mean(),
        np.mean((classes["share_low"] <= shares) & (shares <= classes["share_high"])),
        (model.predict_set(job.test_x, error=0.1) & is_truth).any(axis=1).mean(),
        probabilities.max(axis=1).mean() - accuracy,
    )


def trials(job: Job, pool: int, pools: int, draws: int) -> list[Trial]:
    """Each pool is a random part of the job's training rows, and the rest of those measure its models."""
    rng, results = np.random.default_rng(0), []
    for _ in range(pools):
        inside, outside = np.split(rng.permutation(job.train_y.size), [pool])
        part = Job(*job.keeping(inside)[:2], *job.keeping(outside)[:2])
        picks = picked_in_rounds(part, PICKS)
        results += [trial(part, picks, rng) for _ in range(draws)]
    return results


def main() -> None:
    if options(__doc__).quick:
        results = {"digits": np.mean(trials(jobs.digits(), 500, 1, 2), axis=0)}
    else:
        results = {
            name: np.mean(trials(job_of(name, "last"), POOL, POOLS, DRAWS), axis=0) for name in traffic_sets.SETS
        }
    results["Mean"] = np.mean(list(results.values()), axis=0)
    print(f"{machine('numpy', 'scipy')}. In percent, on the last layer of all-MiniLM-L6-v2.\n")
    print(f"Each line is the mean of {POOLS * DRAWS} draws of {RANDOM} random rows, beside {sum(PICKS)} picks, from")
    print(f"{POOLS} pools of {POOL:,} rows. A model's true figures are those on the rest of the set's pool.\n")
    header = [
        "true accuracy",
        "stated minus true",
        "its interval covers",
        "a class's share is off by",
        "its interval covers",
        "`predict_set(error=0.1)` covers",
        "mean top probability minus accuracy",
    ]
    print(table(["", *header], [[name, *(f"{100 * x:.1f}" for x in line)] for name, line in results.items()]))


if __name__ == "__main__":
    main()
