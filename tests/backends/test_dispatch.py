"""Which code runs for which array."""

from maxsep_gpu._backends import dispatch


def test_each_library_takes_its_own_path(lib):
    expected = {"numpy": "CPU kernels", "torch": "CPU kernels", "cupy": "CUDA kernels", "torch-cuda": "CUDA kernels"}
    assert expected.get(lib.name, "portable") in dispatch.backend_name(lib.array([[1.0]]))
