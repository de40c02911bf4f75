"""Runs the compiled CUDA kernels on the CPU, through the real launchers.

What it cannot show: NVIDIA's optimisers, the real driver, and races between blocks.
"""

import os
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "maxsep_gpu", "rig")  # of compiled kernels
