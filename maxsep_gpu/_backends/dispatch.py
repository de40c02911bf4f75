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
        return _torch_backend(x, *others)
    return portable


def backend_name(x: Array) -> str:
    """What scores x, in words."""
    chosen = backend(x.detach() if is_torch(x) else x)
    if not isinstance(chosen, Kernels):
        return "portable array-API code"
    return "Numba CUDA kernels" if isinstance(chosen.processor, adapters.Stream) else "Numba CPU kernels"


def _torch_backend(*tensors: Array | None) -> Backend:
    """The kernels themselves, our torch operators over them, or the portable code where those cannot serve.

    The operators have rules for `backward` and `vmap`, but not for forward mode or the rest of torch.func.
    """
    torch = sys.modules["torch"]
    compiling = torch.compiler.is_compiling()
    tracing, transforming = compiling or torch.jit.is_tracing(), torch_private.in_func_transform()
    if (tracing and _is_exporting()) or (transforming and (compiling or not torch_private.only_vmap_is_running())):
        return portable
    needs_operators = tracing or transforming or torch_private.in_dispatch_mode()
    for tensor in tensors:
        if tensor is None:
            continue
        if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            return portable
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or (tensor.requires_grad and torch.is_grad_enabled()):
            needs_operators = True
    if not needs_operators:
        return adapters.torch_kernels(tensors[0])  # No autograd or tracing is active, so call the kernel directly.
    from .torch import ops

    return ops


def _is_exporting() -> bool:
    """Whether torch.export or torch.onnx is tracing. What they make must run where this package is not installed."""
    torch = sys.modules["torch"]
    if torch.compiler.is_dynamo_compiling():  # in some releases of torch, `is_exporting` is also true in torch.compile
        return False
    return torch.compiler.is_exporting() or (torch.jit.is_tracing() and torch.onnx.is_in_onnx_export())
