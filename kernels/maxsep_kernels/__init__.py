"""Numba kernels for the simplex scan, and their launchers. Internal to maxsep_gpu."""
