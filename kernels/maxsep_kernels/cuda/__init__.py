"""Numba CUDA kernels, compiled to PTX and launched through the driver API."""
