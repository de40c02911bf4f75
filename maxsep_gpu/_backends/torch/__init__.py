"""The kernels as torch operators, and their derivatives."""
