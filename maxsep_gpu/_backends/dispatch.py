"""Which code runs for which array."""

import sys

import numpy as np

from .._core import torch_private
from .._core.arrays import Array, is_cupy, is_torch
from . import adapters, portable
from .interface import Backend
from .kernels import Kernels


def backend(x: Array, *others: Array | None) -> Backend:
    """The backend for x. `others` are the call's other float arrays, any of which may need a gradient."""
    if isinstance(x, np.ndarray):
        return adapters.NUMPY_KERNELS
    if is_cupy(x) and adapters.has_kernels(x.device.id):
        return adapters.cupy_kernels(x)
    if is_torch(x) and (x.is_cpu or (x.is_cuda and adapters.has_kernels(x.device.index))):
        return _torch_backend([x, *(other for other in others if other is not None)])
    return portable


def backend_name(x: Array) -> str:
    """What scores x, in words."""
    chosen = backend(x.detach() if is_torch(x) else x)
    if not isinstance(chosen, Kernels):
        return "portable array-API code"
    return "Numba CUDA kernels" if isinstance(chosen.processor, adapters.Stream) else "Numba CPU kernels"


def _torch_backend(tensors: list[Array]) -> Backend:
    if _needs_standard_operators(tensors):
        return portable
    if not _needs_dispatcher(tensors):
        return adapters.torch_kernels(tensors[0])  # No autograd or tracing is active, so call the kernel directly.
    from .torch import ops

    return ops


def _needs_standard_operators(tensors: list[Array]) -> bool:
    """Whether our operators cannot serve the call.

    Their rules cover `backward` and `vmap`, but not forward mode or the rest of torch.func. An exported model must run
    where this package is not installed.
    """
    torch = sys.modules["torch"]
    if torch_private.in_func_transform():
        return torch.compiler.is_compiling() or not torch_private.only_vmap_is_running()
    if torch.compiler.is_exporting() and not torch.compiler.is_dynamo_compiling():
        return True
    if torch.jit.is_tracing() and torch.onnx.is_in_onnx_export():
        return True
    return any(torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors)


def _needs_dispatcher(tensors: list[Array]) -> bool:
    """Whether autograd, a tracer or a tensor subclass has to see the call as an operator."""
    torch = sys.modules["torch"]
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return True
    if torch_private.in_func_transform() or torch_private.in_dispatch_mode():
        return True
    plain, recording = (torch.Tensor, torch.nn.Parameter), torch.is_grad_enabled()
    return any(type(tensor) not in plain or (recording and tensor.requires_grad) for tensor in tensors)
