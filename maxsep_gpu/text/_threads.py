"""Keeping the threads of NumPy's BLAS out of the way of torch's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

FEW_TEXTS = 32
_LOCK = threading.RLock()  # the limit holds for the whole process, so callers take turns to set and restore it


@contextmanager
def scoring(texts: int) -> Iterator[None]:
    """A few texts are scored on one thread.

    After a product, BLAS's threads spin for a while, on the cores that the encoder needs for the next call. That would
    cost a server of single texts several times what the threads save.
    """
    if texts > FEW_TEXTS:
        yield
        return
    with _LOCK, _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
