"""Every use of torch's private names, each with the reason why no public one serves.

tests/core/test_torch_private.py fails when torch changes one of them. Nothing here imports torch: these functions are
only called on tensors, so it is loaded already.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def in_func_transform() -> bool:
    """Whether `vmap` or another transform of torch.func is running. Its tensors look plain, but have no storage."""
    return sys.modules["torch"]._C._are_functorch_transforms_active()


def only_vmap_is_running() -> bool:
    """Whether every running transform is `vmap`, the only one that a custom operator can register a rule for."""
    functorch = sys.modules["torch"]._C._functorch
    return all(level.key() == functorch.TransformType.Vmap for level in functorch.get_interpreter_stack())


def is_fake(x: Any) -> bool:
    """Whether x is a FakeTensor. It reports a real device but has no values, and its class is not exported."""
    return isinstance(x, sys.modules["torch"]._subclasses.FakeTensor)


def in_dispatch_mode() -> bool:
    """Whether a TorchDispatchMode (`make_fx`, a FLOP counter) must see each operator. torch has no public query."""
    return sys.modules["torch"]._C._len_torch_dispatch_stack() > 0


def current_stream(number: int) -> int:
    """The handle of a GPU's current stream.

    `torch.cuda.current_stream(number).cuda_stream` builds a Python object on every call, which adds to the cost of each
    launch. Triton and Inductor use this function for the same reason.
    """
    return sys.modules["torch"]._C._cuda_getCurrentRawStream(number)


def extension_path() -> str:
    """The file of torch's extension module, which is linked to the OpenMP runtime that torch uses.

    torch does not say where that runtime is, and a process may have loaded several.
    """
    return sys.modules["torch"]._C.__file__


def assume_constant_result(function: Function) -> Function:
    """Have torch.compile call `function` once instead of tracing it.

    The public decorator of this name sets the same mark, but imports torch and its compiler, which takes seconds.
    """
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def has_hooks(module: Any) -> bool:
    """Whether calling a module would run hooks, its own or global ones. torch can register hooks but not list them."""
    shared = sys.modules["torch"].nn.modules.module
    return bool(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
        or shared._global_forward_pre_hooks
        or shared._global_forward_hooks
        or shared._global_backward_pre_hooks
        or shared._global_backward_hooks
    )
