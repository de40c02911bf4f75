"""The context that a public call runs in."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from .._core import capture
from .._core.arrays import Array, is_cupy, on_device


def call_context(x: Array) -> AbstractContextManager[Any]:
    """`on_device(x)`, which also keeps the call's scratch memory alive if a CuPy graph is capturing it."""
    return _cupy_context(x) if is_cupy(x) else on_device(x)


@contextmanager
def _cupy_context(x: Array) -> Iterator[None]:
    with x.device:
        if capture.cupy_is_capturing():
            with capture.keeping_scratch():
                yield
        else:
            yield
