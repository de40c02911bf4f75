from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from maxsep_gpu._files.matlab import read_matlab


def test_a_byte_that_crashes_scipy_gets_a_refusal():
    savemat("x.mat", {"x": np.ones((3, 3))})
    data = bytearray(Path("x.mat").read_bytes())
    data[176] = 0xFF  # the type of the matrix's entries, with which SciPy indexes a table unchecked
    data[177] = 0x7F
    Path("x.mat").write_bytes(data)
    with pytest.raises(ValueError, match=r"^x\.mat cannot be read as a MATLAB 5 file; it is truncated, damaged"):
        read_matlab(Path("x.mat"), ["x"])


def test_version_7_3_is_refused_as_such():
    Path("x.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    with pytest.raises(ValueError, match=r"^x\.mat is a MATLAB 7\.3 .* save -v7"):
        read_matlab(Path("x.mat"), ["x"])
