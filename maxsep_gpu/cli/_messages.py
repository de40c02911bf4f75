"""What a command says on stderr: one line each, with flags where the library names Python arguments."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.errors import Argument, Estimator, InPython, Reference, reworded

# The arguments that do not become flags by their own names.
ARGUMENTS = {
    "X": "X",
    "y": "Y",
    "n": "-n",
    "cv": "--tune",
    "feature_ridges": "--feature-ridge",
    "attribute_ridges": "--attribute-ridge",
    "unlabelled": "--gap",
    "random_rows": "rows from 'maxsep pick --random'",
}
ESTIMATORS = {
    "SimplexClassifier": "--method simplex",
    "ESZSL": "--method eszsl",
    "ESZSLCV": "--tune",
    "NearestMean": "--method means",
}


def as_flag(reference: Reference) -> str:
    """What a part of the library's message is called on the command line."""
    match reference:
        case Argument(name, value):
            flag = ARGUMENTS.get(name, f"--{name.replace('_', '-')}")
            if value is ... or value is True:
                return flag
            if value is False:
                return flag.replace("--", "--no-")
            return f"{flag} {'none' if value is None else value}"
        case Estimator(name):
            return ESTIMATORS.get(name, name)
        case InPython(_, otherwise):
            return otherwise
    return str(reference)


def say(kind: str, message: object) -> None:
    print(f"{kind}: {' '.join(reworded(message, as_flag).splitlines())}", file=sys.stderr)


def counted(number: int | np.integer, noun: str, verb: tuple[str, str] | None = None) -> str:
    """'1 row has' or '1,200 rows have', given the verb's singular and plural."""
    words = [f"{number:,}", noun if number == 1 else f"{noun}s"]
    return " ".join(words if verb is None else [*words, verb[0 if number == 1 else 1]])


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Each warning is said once."""
    said = set()

    def show(message: object, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say("warning", message)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield
