"""What can be known of the CUDA kernels without a GPU, beyond their results: their code and launches, and the rig."""

import re
import warnings
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import maxsep_gpu as ms
from maxsep_gpu._backends import adapters, dispatch
from maxsep_gpu._backends.interface import ScoreOptions
from maxsep_kernels import contract
from maxsep_kernels.cuda import build
from maxsep_kernels.cuda.processor import Card

from .. import reference
from ..libraries import need
from ..reference import assert_best, assert_close
from ..rig.compiler import compiled
from ..rig.host import stand_in
from .test_launch import DTYPES

VARIANTS = [
    (kernel, dtype)
    for kernel in contract.KERNELS
    for dtype in DTYPES
    if kernel not in contract.MERGES or contract.REAL[dtype] == dtype
]
X = np.random.default_rng(0).standard_normal((3, 500), "f4")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize(("kernel", "dtype"), VARIANTS)
def test_compiles_to_clean_code(kernel, dtype, architecture):
    code = compiled(kernel, dtype)[0]
    ptx = build.link(code, architecture, "-ptx")[0].decode()
    assert ".local" not in ptx
    assert re.findall(r"\.param \.[a-z](\d+) ", ptx) == ["64"] * (len(contract.layout(kernel)) + 1)
    if dtype != "float64" and kernel not in contract.MERGES:  # arguments and records may be converted, but no more
        assert set(re.findall(r"\b([a-z]+)[\w.]*\.f64", ptx)) <= {"ld", "st", "cvt"}
    image, log = build.link(code, architecture, "-Xptxas=-v", "-no-cache")
    assert f".entry {build.entry(image).decode()}(" in ptx
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log


def test_the_disk_cache_is_used_and_is_optional(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "lto_ir", mock.Mock(return_value=compiled("offsets", "float32")[0]))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    first = build.cubin("offsets", "float32", "sm_80")
    assert (build.cubin("offsets", "float32", "sm_80"), build.lto_ir.call_count) == (first, 1)
    assert build.cubin("offsets", "float32", "sm_90") != first
    (tmp_path / "a file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "a file"))
    assert build.cubin("offsets", "float32", "sm_80").startswith(b"\x7fELF")


def check_project(kernels):
    assert_close(kernels.project(X, ScoreOptions()), reference.logits(X), "float32")


def without_barriers(ir):
    return re.sub(r"(?m)^\s*call void @\"?llvm\.nvvm\.bar\.warp\.sync.*", "", ir)


@pytest.mark.parametrize("backwards", [False, True])
def test_the_rig_notices_a_missing_barrier(backwards):
    check_project(stand_in(backwards=backwards))
    with pytest.raises(AssertionError, match="off by"):
        check_project(stand_in(backwards=backwards, mutate=without_barriers))


def test_the_rig_notices_a_write_out_of_bounds():
    kernels = stand_in()
    allocate = kernels.memory.empty
    kernels.memory.empty = lambda shape, dtype: allocate((3 * 501 - 1,) if shape == (3, 501) else shape, dtype)
    with pytest.raises(AssertionError, match="out of bounds"):
        kernels.project(X, ScoreOptions())


@pytest.mark.parametrize("stream", [0x7F00_0000_1234, 0])
def test_the_rig_notices_a_wrong_stream(stream):
    """x is filled by work that waits on the first stream; only a launch on that one sees the values."""
    kernels = stand_in(stream)
    x = kernels.memory.empty(X.shape, "float32")
    kernels.processor.card.driver.pending[0x7F00_0000_1234].append(lambda: np.copyto(x, X))
    assert np.allclose(kernels.project(x, ScoreOptions()), reference.logits(X), atol=1e-5) == bool(stream)


@pytest.mark.parametrize(
    ("operation", "passes"),
    [
        (ms.project, ["totals", "offsets", "project"]),
        (ms.predict, ["predict", "offsets", "predict"]),
        (ms.logsumexp, ["loss", "offsets", "finish"]),
    ],
)
def test_a_long_row_is_split_and_a_reduction_reads_it_once(operation, passes, monkeypatch):
    kernels, x = stand_in(), np.random.default_rng(0).standard_normal(20_000, "f4")
    on_the_cpu = operation(x)
    monkeypatch.setattr(dispatch, "backend", lambda *arrays: kernels)
    np.testing.assert_allclose(operation(x), on_the_cpu, atol=1e-5)
    assert kernels.processor.card.driver.launched == passes


@pytest.mark.parametrize("n", [128, 129, 501])
def test_lists_up_to_and_past_the_kernels_longest(n, monkeypatch):
    monkeypatch.setattr("maxsep_gpu._backends.kernels.SORT_BAND", 1000)
    kernels = stand_in()
    assert_best(*kernels.topk(X, ScoreOptions(), n, True)[:2], reference.logits(X), "float32")
    assert kernels.processor.card.driver.launched == ["topk"] * (n <= 128)


def test_explicit_prototypes_take_the_kernels_a_tile_at_a_time(monkeypatch):
    kernels, w = stand_in(), np.random.default_rng(1).standard_normal((50, 500), "f4")
    monkeypatch.setattr(dispatch, "backend", lambda *arrays: kernels)
    monkeypatch.setattr("maxsep_gpu._scoring.explicit.TILE", 20)
    assert_best(*ms.topk(X, 4, w), reference.logits(X, w), "float32")
    assert kernels.processor.card.driver.launched == ["topk"] * 15  # three rows, each with three tiles and two merges


@pytest.mark.parametrize("kernel", ["project", "predict"])
def test_offsets_pass_32_bits(kernel):
    """Only the last block runs, and the pointers are set so that its rows are the only ones that need to exist."""
    kernels, rows, k = stand_in(), 2**32 // 500 // 8 * 8 + 803, 500
    x, z, classes = kernels.memory.pack(X), kernels.memory.empty((3, k + 1), "f4"), kernels.memory.empty((3,), "i8")
    x_at, z_at, classes_at = (array.ctypes.data - (rows - 3) * array.strides[0] for array in (x, z, classes))
    scan = contract.Scan(x_at, rows, k, k + 1, k + 1, 1, 0, np.sqrt((k + 1) / k), 0, 0)
    kernels.processor.card.driver.last_blocks = 1
    kernels.processor.run(kernel, "float32", scan, (z_at,) if kernel == "project" else (1, 0, classes_at, 0, 0))
    if kernel == "project":
        assert_close(z, reference.logits(X), "float32")
    else:
        np.testing.assert_array_equal(classes, reference.logits(X).argmax(axis=1))


def test_the_driver_calls(monkeypatch):
    """The bindings' own types, around calls that only record."""
    need("cuda.bindings")
    from maxsep_kernels.cuda import driver

    cu, fake = driver.cu, mock.create_autospec(driver.cu)
    fake.CUresult, fake.CUdevice_attribute, ok = cu.CUresult, cu.CUdevice_attribute, cu.CUresult.CUDA_SUCCESS
    for name in ("cuInit", "cuCtxPushCurrent", "cuLaunchKernel"):
        getattr(fake, name).return_value = (ok,)
    for name in ("cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuModuleLoadData", "cuModuleGetFunction"):
        getattr(fake, name).return_value = (ok, name)
    fake.cuDeviceGetAttribute.side_effect = [(ok, 8), (ok, 6), (ok, 40)]
    monkeypatch.setattr(driver, "cu", fake)

    gpu = driver.Driver(1)
    assert (gpu.capability, gpu.multiprocessors, fake.cuDeviceGet.call_args.args) == ((8, 6), 40, (1,))
    gpu.launch(gpu.load(b"\0.nv.constant0.name\0"), 7, 256, 0x1234, 0x5678)
    fake.cuModuleGetFunction.assert_called_once_with("cuModuleLoadData", b"name")
    fake.cuLaunchKernel.assert_called_once_with("cuModuleGetFunction", 7, 1, 1, 256, 1, 1, 0, 0x1234, 0x5678, 0)
    fake.cuLaunchKernel.return_value = (cu.CUresult.CUDA_ERROR_INVALID_HANDLE,)
    with pytest.raises(RuntimeError, match="CUDA_ERROR_INVALID_HANDLE"):
        gpu.launch("function", 1, 32, 0, 0)
    assert fake.cuCtxPushCurrent.call_count == fake.cuCtxPopCurrent.call_count == 3


def test_an_old_card_is_refused():
    with pytest.raises(RuntimeError, match=r"need compute capability 7\.5, and this GPU has 7\.0"):
        Card(SimpleNamespace(capability=(7, 0)))


def test_a_gpu_without_kernels_warns_once_and_says_why():
    with pytest.warns(RuntimeWarning, match=r"GPU 99 .* portable code.* The cause: \w+"):
        assert not adapters.has_kernels(99)
    with warnings.catch_warnings(action="error"):
        assert not adapters.has_kernels(99)
