"""The disk cache of compiled kernels."""

import shutil

import numba
import pytest

from maxsep_kernels.cpu.cache import compile_cached

from ..helpers import damaged
from .test_cpu_processes import ROOT, python


def triple(number):
    return 3 * number


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.parametrize(("where", "flip"), [(0, 0), (0.5, 0), (0.1, 0xFF), (0.9, 1), (None, None)])
def test_a_damaged_or_missing_file_is_rebuilt(suffix, where, flip, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def result_and_hits():
        compiled = compile_cached(triple, "int64(int64)", "triple")
        return compiled.ctypes(14), compiled.cache_hits

    assert result_and_hits() == (42, 0)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    if where is None:
        file.unlink()
    else:
        file.write_bytes(damaged(file.read_bytes(), where, flip))
    assert [result_and_hits(), result_and_hits()] == [(42, 0), (42, 1)]


@pytest.mark.slow
def test_scoring_survives_a_truncated_cache(tmp_path):
    code = "import maxsep_gpu as ms; print(ms.predict(ms.prototypes(2)))"
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[0 1 2]"
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:1000])
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[0 1 2]"
    assert file.stat().st_size > 1000


@pytest.fixture
def copy(tmp_path):
    for folder in ("maxsep_gpu", "kernels"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


@pytest.mark.slow
def test_with_nowhere_to_write(copy):
    """Files stand where the cache folders would go, which stops even the superuser."""
    for folder in [path for path in copy.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    blocked = str(copy / "maxsep_gpu" / "__pycache__")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert python("import maxsep_gpu as ms; print(ms.predict(ms.prototypes(2)))", copy, **nowhere) == "[0 1 2]"
    assert not list(copy.rglob("*.nbi"))


@pytest.mark.slow
def test_the_cache_is_used_until_a_helper_changes(copy):
    code = """
        import maxsep_gpu as ms
        from maxsep_kernels.cpu.processor import load
        print(ms.project([1.0]).round(3), load("project", "float64", True).compiled.cache_hits)
    """
    cache = {"NUMBA_CACHE_DIR": str(copy / "cache")}
    assert [python(code, copy, **cache) for _ in range(2)] == ["[ 1. -1.] 0", "[ 1. -1.] 1"]
    helper = copy / "kernels/maxsep_kernels/cpu/table.py"
    helper.write_text(helper.read_text().replace("1 / np.sqrt", "2 / np.sqrt"))
    assert python(code, copy, **cache) == "[ 2. -2.] 0"
