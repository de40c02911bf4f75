"""The long-tail experiment of Kasarla et al. (NeurIPS 2022)."""
