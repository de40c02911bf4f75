"""MATLAB files, read in a child process, because one flipped byte can crash SciPy's reader.

This file is also the child's program, so it imports the package only inside the parent's function.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np


def read_matlab(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The variables of these names that the file holds as numbers or text. A cell array of names becomes text."""
    from .safety import UnsupportedError, decoding

    with decoding(path, "a MATLAB 5 file"), tempfile.TemporaryDirectory() as folder:
        with path.open("rb") as file:
            if file.read(10) == b"MATLAB 7.3":
                raise UnsupportedError(f"{path} is a MATLAB 7.3 (HDF5) file; save it again with MATLAB's save -v7")
        child = subprocess.run([sys.executable, "-P", __file__, path, folder, *names], capture_output=True)
        if child.returncode:
            said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(said if child.returncode == 1 else "it crashes SciPy's reader")
        return {file.stem: np.load(file) for file in Path(folder).iterdir()}


def _convert(path: str, folder: str, *names: str) -> None:
    """Save each variable as an .npy file in the folder."""
    from scipy.io import loadmat

    for name, value in loadmat(path, appendmat=False).items():
        if name in names and isinstance(value, np.ndarray):
            if value.dtype.kind in "OU":
                value = np.array([str(np.squeeze(text)).strip() for text in value.ravel()])
            if not value.dtype.hasobject:
                np.save(Path(folder, f"{name}.npy"), value)


if __name__ == "__main__":
    _convert(*sys.argv[1:])
