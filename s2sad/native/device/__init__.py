"""Print kernels for CuPy, and run them on a GPU."""
