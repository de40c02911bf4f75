"""Which code runs for which array."""

import numpy as np

from maxsep_kernels.cpu.processor import Cpu

from . import _portable
from ._adapters import NumpyMemory
from ._arrays import Array
from ._head import Backend
from ._kernels import Kernels

NUMPY = Kernels(NumpyMemory(), Cpu())


def backend(x: Array) -> Backend:
    return NUMPY if isinstance(x, np.ndarray) else _portable
