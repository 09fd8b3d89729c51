"""Print kernels as C, build them, and run them on the CPU."""
