"""The back end of `jit=True`: array expressions as C, and elementwise chains as device kernels."""

from s2sad.native.chain import Chain, Input, Literal, Reduction, Result, Step
from s2sad.native.graph import Graph
from s2sad.native.kernel import Kernel, KernelWithMemory
from s2sad.native.trace import can_fuse

__all__ = [
    "Chain",
    "Graph",
    "Input",
    "Kernel",
    "KernelWithMemory",
    "Literal",
    "Reduction",
    "Result",
    "Step",
    "can_fuse",
]
