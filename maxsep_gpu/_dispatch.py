"""Which code runs for which array."""

from . import _portable
from ._arrays import Array
from ._head import Backend


def backend(x: Array) -> Backend:
    return _portable


def backend_name(x: Array) -> str:
    """What scores x, in words."""
    return "portable array-API code"
