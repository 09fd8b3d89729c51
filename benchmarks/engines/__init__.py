"""The ways to get a workload's value and gradient.

Each module has `prepare(name, args, device, compiled)`, which returns two functions. The first
computes `(value, gradient)` and waits until the device has finished. The second turns one array
of that result into NumPy's, with s2sad's convention for complex gradients. A workload that an
engine cannot express raises `NotImplementedError`.
"""

from typing import NamedTuple


class Engine(NamedTuple):
    package: str
    is_compiled: bool


OURS = {"s2sad": Engine("s2sad", False), "s2sad.jit": Engine("s2sad", True)}
PEERS = {
    "autograd": Engine("autograd", False),
    "torch": Engine("torch", False),
    "torch.compile": Engine("torch", True),
    "jax.jit": Engine("jax", True),
}
ENGINES = OURS | PEERS
PLAIN = "plain"  # the value alone, on NumPy, as a yardstick
GPUS = ("cuda", "rocm")
