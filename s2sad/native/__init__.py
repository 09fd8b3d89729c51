"""The back end of `jit=True`: elementwise chains as C and as device kernels."""

from s2sad.native.chain import Chain, Input, Literal, Reduction, Result, Step
from s2sad.native.kernel import Kernel
from s2sad.native.reductions import can_end
from s2sad.native.trace import can_fuse

__all__ = [
    "Chain",
    "Input",
    "Kernel",
    "Literal",
    "Reduction",
    "Result",
    "Step",
    "can_end",
    "can_fuse",
]
