"""Numba CUDA kernels, compiled to machine code and launched through the driver API."""
