"""What a command says on stderr: one line each, with flags where the library would name Python arguments."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# The library words its remedies for Python. Each pattern is long enough to pass over a user's own labels and names.
AS_FLAGS = {
    r"^(feature|attribute)_ridge must": r"--\1-ridge must",
    r"; try (larger|smaller) (feature|attribute)_ridges$": r"; try a \1 --\2-ridge",
    r"\b([Rr]aise|lower|fewer) (ridge|landmarks)\b": r"\1 --\2",
    r"failed: with ridge=": "failed: with --ridge ",
    r", keep the sample weights near 1, or pass X as float64$": ", or save X as float64",
    r"^prior='identity' needs": "--prior identity needs",
    r"^objective='gzsl' (.*); use 'zsl'$": r"--objective gzsl \1; pass --objective zsl",
    r"^cv=\d+ (.*) but y holds (.*); lower cv, .*": r"--tune \1 but Y holds \2; leave it out",
    r"^each fold of cv (.*); hold out two or more$": r"each fold of --tune \1; give it more classes, or leave it out",
    r"but ESZSLCV tunes (.*); use SimplexClassifier, .*?, unless": r"but --tune aims \1; pass --method simplex, unless",
    r"\. SimplexClassifier needs (.*) use ESZSL$": r". --method simplex needs \1 pass --method eszsl",
    r"\buse NearestMean$": "pass --method means",
    r"^y (holds 1 class|has [\d,]+ different labels)": r"Y \1",
    r", or pass signatures$": ", or pass --signatures",
    r"(, as StandardScaler does| with StandardScaler|\. A pipeline's earlier steps do not reach signatures)$": "",
    r"or pass a mapping from label to vector$": "or pass a table that names its classes",
    r"^n is ([\d,]+), but only": r"-n is \1, but only",
}


def say(kind: str, message: object) -> None:
    text = " ".join(str(message).split())
    for argument, flag in AS_FLAGS.items():
        text = re.sub(argument, flag, text)
    print(f"{kind}: {text}", file=sys.stderr)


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
