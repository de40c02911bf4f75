"""Experiments on long-tailed images, after Kasarla et al. (NeurIPS 2022)."""
