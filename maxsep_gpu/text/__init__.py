"""Classifiers for texts. These need the extra `text`: pip install 'maxsep-gpu[text]'.

`TextClassifier` is a `SimplexClassifier` for strings. `TextEncoder` turns strings into rows, for any estimator.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .._core.encoders import DEFAULT_ENCODER

if TYPE_CHECKING:
    from ._classifier import TextClassifier
    from ._transformer import TextEncoder

__all__ = ["DEFAULT_ENCODER", "TextClassifier", "TextEncoder"]

# These need scikit-learn, which takes a second to import. The command line encodes texts without it.
_HOMES = {"TextClassifier": "._classifier", "TextEncoder": "._transformer"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
