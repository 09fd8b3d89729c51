"""Choose the statements that run as kernels, and call those in their place."""
