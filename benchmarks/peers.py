"""Logistic regression as a fair peer: at seven strengths, each run to convergence."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from .jobs import Job

STRENGTHS = (1, 3, 10, 30, 100, 300, 1000)

warnings.filterwarnings("error", category=ConvergenceWarning)
warnings.filterwarnings("ignore", "The number of unique classes is greater than")  # one row a class is meant


def standardised(job: Job) -> Job:
    """Centred and of total variance 1, so that a strength means the same on all data, and the solver is quick."""
    mean, scale = job.train_x.mean(axis=0), job.train_x.var(axis=0).sum() ** 0.5
    return job._replace(train_x=(job.train_x - mean) / scale, test_x=(job.test_x - mean) / scale)


def logistic(strength: float, **options: Any) -> LogisticRegression:
    return LogisticRegression(C=strength, solver="newton-cg", tol=1e-6, max_iter=1000, **options)


def best_accuracy(make: Callable[[float], Any], draws: list[Job], settings: tuple[float, ...] = STRENGTHS) -> float:
    """The mean over the draws, at the setting that is best on the test rows. That favours the peer."""
    scores = [[make(setting).fit(*job[:2]).score(*job[2:]) for setting in settings] for job in map(standardised, draws)]
    return float(np.mean(scores, axis=0).max())
