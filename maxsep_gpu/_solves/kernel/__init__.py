"""Kernel ridge regression to a matrix of targets: the kernels, two solvers, and what left-out rows say of a fit."""
