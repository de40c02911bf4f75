import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from ..libraries import need
from .reading import MATRIX, read

X = MATRIX.tolist()


def test_bfloat16_and_float8_in_safetensors():
    tensor, save_file = need("torch").tensor(MATRIX), need("safetensors.torch").save_file
    save_file({"half": tensor.bfloat16(), "quarter": tensor.to(need("torch").float8_e4m3fn)}, "x.safetensors")
    assert read("x.safetensors:half").X == X
    with pytest.raises(ValueError, match=r"^x\.safetensors holds float8 .* convert them to float16"):
        read("x.safetensors:quarter")


def test_torch_files():
    torch = need("torch")
    tensor = torch.tensor(MATRIX)
    for value in (tensor, tensor.bfloat16(), torch.nn.Parameter(tensor), list(tensor), {"x": tensor, "epoch": 3}):
        torch.save(value, "x.pt")
        assert read("x.pt").X == X
    torch.save({"data": {"x": tensor}, "y": ["a", "b", "a"], "ids": torch.tensor([9, 4, 6])}, "x.pt")
    rows = read("x.pt:data.x", label="y", id_column="ids")
    assert (rows.X, rows.y, rows.ids) == (X, ["a", "b", "a"], [9, 4, 6])
    for value, message in [
        (torch.nn.Linear(2, 2), "pickled objects, which are never loaded"),
        (tensor.to_sparse(), "a sparse tensor"),
        (tensor.to(torch.float8_e5m2), "torch.float8_e5m2 values"),
        ("text", "a str"),
    ]:
        torch.save(value, "x.pt")
        with pytest.raises(ValueError, match=rf"^x\.pt holds {message}"):
            read("x.pt")


def test_a_torch_file_without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    Path("x.pt").touch()
    with pytest.raises(ImportError, match=r"maxsep-gpu\[torch\]"):
        read("x.pt")


def test_sound_files_of_other_types_are_not_called_damaged():
    np.save("objects.npy", MATRIX.astype(object))
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(MATRIX))
    for name in ("book.ods", "old.mat"):
        Path(name).touch()
    for name, kind in [
        ("objects.npy", "holds pickled objects"),
        ("sparse.npz", "holds a sparse matrix"),
        ("book.ods", "is a spreadsheet"),
        ("old.mat:X", "is a MATLAB file"),
    ]:
        with pytest.raises(ValueError, match=rf"^{name.partition(':')[0]} {kind}"):
            read(name)


def test_a_small_file_that_unpacks_past_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr("maxsep_gpu._core.checks.memory_bytes", lambda like: 2**28)
    np.savez_compressed("x.npz", np.zeros((35_000, 1_000)))
    with pytest.raises(ValueError, match=r"\(35000, 1000\) needs 0.3 GB.*save it as \.npy"):
        read("x.npz")
