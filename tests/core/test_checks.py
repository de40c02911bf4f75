"""The size of a GPU's memory. tests/scoring/test_arguments.py has the checks of arguments."""

from types import SimpleNamespace

import pytest

import maxsep_gpu as ms
from maxsep_gpu._core.checks import memory_bytes

from ..libraries import need


def test_the_memory_of_a_torch_gpu_needs_nothing_from_array_api_compat(monkeypatch):
    """Its torch namespace has no `cuda` in version 1.12."""
    torch = need("torch")
    with torch._subclasses.FakeTensorMode():
        tensor = torch.empty(1, device="cuda:0")
    monkeypatch.delattr(need("array_api_compat.torch"), "cuda", raising=False)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: SimpleNamespace(total_memory=123))
    assert memory_bytes(tensor) == 123


def test_a_result_larger_than_a_gpu_is_refused(cupy):
    with pytest.raises(MemoryError, match=f"there are {cupy.cuda.Device().mem_info[1] / 1e9:,.1f} GB"):
        ms.project(cupy.broadcast_to(cupy.zeros(1), (10**6, 10**6)))
