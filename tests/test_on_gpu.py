"""benchmarks/on_gpu.py must not fail, or pass, for reasons of its own."""

import os
import warnings

import pytest

from benchmarks import on_gpu


def test_inductors_advice_about_tf32_is_no_error():
    with warnings.catch_warnings(record=True) as shown:
        warnings.warn("TensorFloat32 tensor cores for float32 matrix multiplication available but", stacklevel=1)
    assert not shown


def test_the_sanitizer_sees_each_arrays_own_allocation(cupy, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(pytest, "main", lambda: cupy.empty(3, "float32").data.mem.size)
    command, pooled = on_gpu.checks(cpu=False)["compute-sanitizer memcheck"], cupy.cuda.get_allocator()
    try:
        with pytest.raises(SystemExit, match=r"^12$"):  # the pool would hand out 512 bytes
            exec(command[command.index("-c") + 1], {})
    finally:
        cupy.cuda.set_allocator(pooled)
