"""Which code runs for which array."""

import sys

import numpy as np

from . import _adapters, _portable
from ._arrays import Array, is_cupy, is_torch, is_traced
from ._head import Backend
from ._kernels import Kernels


def backend(x: Array, *others: Array | None) -> Backend:
    """The backend for x, beside the call's other float arrays."""
    if isinstance(x, np.ndarray):
        return _adapters.NUMPY_KERNELS
    if is_cupy(x) and _adapters.has_kernels(x.device.id):
        return _adapters.cupy_kernels(x)
    if is_torch(x) and (x.is_cpu or (x.is_cuda and _adapters.has_kernels(x.device.index))):
        return _torch_backend(x, others)
    return _portable


def backend_name(x: Array) -> str:
    """What scores x, in words."""
    chosen = backend(x.detach() if is_torch(x) else x)
    if not isinstance(chosen, Kernels):
        return "portable array-API code"
    return "Numba CUDA kernels" if isinstance(chosen.processor, _adapters.Stream) else "Numba CPU kernels"


def _torch_backend(x: Array, others: tuple[Array | None, ...]) -> Backend:
    torch = sys.modules["torch"]
    if _differentiated_forwards_or_functionally():
        return _portable
    if not is_traced(x) and not torch.jit.is_tracing() and not torch._C._len_torch_dispatch_stack():
        tensors, recording = [t for t in (x, *others) if t is not None], torch.is_grad_enabled()
        if all(type(t) in (torch.Tensor, torch.nn.Parameter) and not (recording and t.requires_grad) for t in tensors):
            return _adapters.torch_kernels(x)  # nothing is watching, so the dispatcher's cost is spared
    from . import _torch_ops

    return _torch_ops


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
