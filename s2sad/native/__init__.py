"""The back end of `jit=True`: array expressions and loop nests as C or as device kernels."""
