"""Which code runs for which array."""

import sys

import numpy as np

from .._core.arrays import Array, is_cupy, is_torch, is_traced
from . import adapters, portable
from .interface import Backend
from .kernels import Kernels


def backend(x: Array, *others: Array | None) -> Backend:
    """The backend for x, beside the call's other float arrays."""
    if isinstance(x, np.ndarray):
        return adapters.NUMPY_KERNELS
    if is_cupy(x) and adapters.has_kernels(x.device.id):
        return adapters.cupy_kernels(x)
    if is_torch(x) and (x.is_cpu or (x.is_cuda and adapters.has_kernels(x.device.index))):
        return _torch_backend(x, others)
    return portable


def backend_name(x: Array) -> str:
    """What scores x, in words."""
    chosen = backend(x.detach() if is_torch(x) else x)
    if not isinstance(chosen, Kernels):
        return "portable array-API code"
    return "Numba CUDA kernels" if isinstance(chosen.processor, adapters.Stream) else "Numba CPU kernels"


def _torch_backend(x: Array, others: tuple[Array | None, ...]) -> Backend:
    torch = sys.modules["torch"]
    if _differentiated_forwards_or_functionally():
        return portable
    if not is_traced(x) and not torch.jit.is_tracing() and not torch._C._len_torch_dispatch_stack():
        tensors, recording = [t for t in (x, *others) if t is not None], torch.is_grad_enabled()
        if all(type(t) in (torch.Tensor, torch.nn.Parameter) and not (recording and t.requires_grad) for t in tensors):
            return adapters.torch_kernels(x)  # nothing is watching, so the dispatcher's cost is spared
    from .torch import ops

    return ops


def _differentiated_forwards_or_functionally() -> bool:
    """torch.library's formulas serve `backward` and `vmap`, but not forward mode or the rest of torch.func."""
    torch = sys.modules["torch"]
    if torch.autograd.forward_ad._current_level >= 0:
        return True
    if not torch._C._are_functorch_transforms_active():
        return False
    functorch = torch._C._functorch
    return torch.compiler.is_compiling() or any(
        level.key() != functorch.TransformType.Vmap for level in functorch.get_interpreter_stack()
    )
