"""The CUDA kernels' machine code, and the disk cache that holds it."""

import re
from types import SimpleNamespace

import pytest

from maxsep_kernels import contract
from maxsep_kernels.cuda import build
from maxsep_kernels.cuda.processor import Card
from maxsep_kernels.cuda.sizes import PROBE, Layout, variants

from ..helpers import damaged
from ..libraries import need
from ..rig.compiler import compiled
from .test_cpu_processes import python
from .test_launch import DTYPES

pytestmark = pytest.mark.slow
KERNELS = [
    (kernel, dtype)
    for kernel in contract.KERNELS
    for dtype in DTYPES
    if kernel not in contract.WITHOUT_SCAN or contract.REAL[dtype] == dtype
]


@pytest.fixture(autouse=True)
def compile_once(monkeypatch):
    """The rig and these tests share Numba's work."""
    need("numba_cuda")
    compiled(*PROBE[:2])
    monkeypatch.setattr(build, "lto_ir", lambda *kernel: compiled(*kernel)[0])


@pytest.mark.parametrize(("kernel", "dtype"), KERNELS)
def test_every_variant_stays_in_registers_on_sm_90(kernel, dtype):
    logs = {v: build.link(kernel, dtype, v, (9, 0), "-Xptxas=-v", "-no-cache")[1] for v in variants(kernel, dtype)}
    assert not [variant for variant, log in logs.items() if " 0 bytes stack frame, 0 bytes spill stores" not in log]


@pytest.mark.parametrize(("kernel", "dtype"), KERNELS)
def test_a_sample_compiles_to_clean_code_elsewhere(kernel, dtype):
    """The architectures and the variants take turns."""
    offered, turn = variants(kernel, dtype), KERNELS.index((kernel, dtype))
    variant, capability = offered[turn % len(offered)], [(7, 5), (8, 0), (12, 0)][turn % 3]
    ptx = build.link(kernel, dtype, variant, capability, "-ptx")[0].decode()
    assert ".local" not in ptx
    assert re.findall(r"\.param \.[a-z](\d+) ", ptx) == ["64"] * (len(contract.layout(kernel)) + len(Layout._fields))
    if dtype != "float64" and kernel not in contract.MERGES:  # arguments and records may be converted or compared
        assert set(re.findall(r"\b([a-z]+)[\w.]*\.f64", ptx)) <= {"ld", "st", "cvt", "setp"}
    assert f".entry {build.entry(build.link(kernel, dtype, variant, capability)[0]).decode()}(" in ptx


class TestCache:
    @pytest.fixture(autouse=True)
    def links(self, tmp_path, monkeypatch):
        """The kernels that have been linked, with an empty cache."""
        made, link = [], build.link
        monkeypatch.setattr(build, "link", lambda *arguments: made.append(arguments) or link(*arguments))
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
        return made

    def test_is_used_and_is_optional(self, links, tmp_path, monkeypatch):
        first = build.cubin(*PROBE, (8, 0))
        assert (build.cubin(*PROBE, (8, 0)), len(links)) == (first, 1)
        assert build.cubin(*PROBE, (9, 0)) != first
        (tmp_path / "a file").touch()
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "a file"))
        assert build.cubin(*PROBE, (8, 0)).startswith(b"\x7fELF")

    def test_only_a_process_that_compiles_says_so_and_only_once(self, tmp_path):
        code = """
            import sys
            from maxsep_kernels.cuda import build
            sys.stderr = sys.stdout
            build.cubin(*build.PROBE, (8, 0)), build.cubin(*build.PROBE, (9, 0))
        """
        first, second = (python(code, PYTHONWARNINGS="ignore") for _ in range(2))
        assert re.fullmatch(rf"maxsep_gpu is compiling .* happens once: .* {tmp_path / 'maxsep_gpu'}", first)
        assert second == ""

    @pytest.mark.parametrize(("where", "flip"), [(0, 0), (0.5, 0), (0.5, 1)])
    def test_a_damaged_file_is_rebuilt(self, links, tmp_path, where, flip):
        first = build.cubin(*PROBE, (8, 0))
        (path,) = tmp_path.glob("*/*.cubin")
        path.write_bytes(damaged(path.read_bytes(), where, flip))
        assert build.cubin(*PROBE, (8, 0)) == build.cubin(*PROBE, (8, 0)) == first
        assert len(links) == 2

    @pytest.mark.parametrize("library", ["nvvm", "nvjitlink"])
    def test_another_compiler_builds_anew(self, links, library, monkeypatch):
        monkeypatch.setattr(build, "toolchain", build.toolchain.__wrapped__)
        build.cubin(*PROBE, (8, 0))
        monkeypatch.setattr(f"cuda.bindings.{library}.version", lambda: (99, 0))
        build.cubin(*PROBE, (8, 0))
        assert len(links) == 2

    def test_does_not_hide_a_missing_compiler(self, monkeypatch):
        def missing(name):
            raise RuntimeError(f"{name} was not found")

        driver = SimpleNamespace(capability=(8, 0), load=len)
        monkeypatch.setattr(build, "toolchain", build.toolchain.__wrapped__)
        Card(driver)
        monkeypatch.setattr("cuda.pathfinder.load_nvidia_dynamic_lib", missing)
        with pytest.raises(RuntimeError, match="nvvm was not found"):
            Card(driver)
