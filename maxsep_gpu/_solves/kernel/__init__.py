"""Kernel ridge regression: the kernels, the exact and the landmark solve, and what left-out rows tell about a fit."""
