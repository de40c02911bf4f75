"""Runs the compiled CUDA kernels on the CPU, through the real launchers.

What it cannot show: NVIDIA's optimisers, the real driver, and races between blocks.
"""
