"""Vector kernels for any CPU that Numba supports, and the threads that run them."""
