"""Each private name of torch that we use still means what we take it to mean."""

import ctypes
import re
import sys
from pathlib import Path

import pytest

import maxsep_gpu
from maxsep_gpu._core import torch_private

from ..libraries import ON_GPU
from ..tensors import torch


def test_no_other_module_names_anything_private_of_torchs():
    sources = {path.name: path.read_text() for path in Path(maxsep_gpu.__file__).parent.rglob("*.py")}
    private = re.compile(r"""\btorch(?:"\])?(?:\.\w+)*\._[A-Za-z]""")
    assert [name for name, text in sources.items() if private.search(text)] == ["torch_private.py"]


def test_transforms():
    seen = []

    def look(x):
        seen.append((torch_private.in_func_transform(), torch_private.only_vmap_is_running()))
        return x.sum()

    for transformed in (torch.vmap(look), torch.func.grad(look), torch.func.grad(lambda x: torch.vmap(look)(x).sum())):
        transformed(torch.ones(2))
    assert seen == [(True, True), (True, False), (True, False)]
    assert not torch_private.in_func_transform()


def test_fake_tensors_and_dispatch_modes():
    from torch.fx.experimental.proxy_tensor import make_fx

    seen = []

    def look(x):
        seen.append((torch_private.is_fake(x), torch_private.in_dispatch_mode()))
        return x + 1

    for function in (look, make_fx(look), make_fx(look, tracing_mode="fake")):
        function(torch.ones(2))
    assert seen == [(False, False), (False, True), (True, True)]


def test_the_raw_stream_is_still_declared():
    """A build without CUDA lacks the function, but has its declaration."""
    declarations = (Path(torch.__file__).parent / "_C/__init__.pyi").read_text()
    assert re.search(r"def _cuda_getCurrentRawStream\(\w+: _int\) -> _int", declarations)


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU and MAXSEP_TEST_GPU=1")
def test_the_raw_stream_is_the_current_cuda_stream():
    with torch.cuda.stream(stream := torch.cuda.Stream(0)):
        assert torch_private.current_stream(0) == stream.cuda_stream


def test_the_extension_leads_to_torchs_openmp_runtime():
    extension = ctypes.CDLL(torch_private.extension_path())
    if sys.platform == "linux":
        count = torch.get_num_threads()  # the first call sets the runtime's count
        assert extension.omp_get_max_threads() == count


@pytest.mark.slow
def test_the_compiler_calls_a_marked_function_once():
    calls = []

    @torch_private.assume_constant_result
    def constant():
        calls.append(1)
        return 2

    compiled = torch.compile(lambda x: x * constant(), fullgraph=True, backend="eager")
    assert [compiled(torch.ones(())).item() for _ in range(3)] == [2, 2, 2]
    assert len(calls) == 1


@pytest.mark.parametrize("kind", ["forward_pre_hook", "forward_hook", "full_backward_pre_hook", "full_backward_hook"])
def test_hooks(kind):
    module = torch.nn.Linear(1, 1)
    for register in (getattr(module, f"register_{kind}"), getattr(torch.nn.modules.module, f"register_module_{kind}")):
        with register(lambda *arguments: None):
            assert torch_private.has_hooks(module)
        assert not torch_private.has_hooks(module)
