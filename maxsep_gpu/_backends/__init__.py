"""The scoring operations for each array library: portable code, and adapters to the kernels."""
