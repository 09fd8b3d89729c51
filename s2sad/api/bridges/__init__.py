"""A NumPy function as an operation of another framework, which is imported only on use."""

from __future__ import annotations

import functools
import importlib
from typing import Any

from s2sad_rules.table.forms import Function


def to_torch(f: Function, *, jit: bool = False) -> Function:
    """`f` as a function of tensors, for PyTorch's autograd and `torch.func`, to any order.

    Arguments and results may be nested. Each tensor reaches `f` as a NumPy array of its own, or
    from a GPU as a CuPy array. Anything else is passed as it is.
    """
    return _bridged("torch", f, jit, None)


def to_jax(f: Function, *, like: Any = None, jit: bool = False) -> Function:
    """`f` as a function of JAX arrays, for `jax.grad`, `jvp`, `vmap` and `jit`, to any order.

    Where JAX needs the shapes of the result ahead of any values, `f` is run on made-up numbers.
    If it cannot be, give as `like` an example of its result.
    """
    return _bridged("jax", f, jit, like)


def to_pytensor(f: Function, *, like: Any = None, jit: bool = False) -> Function:
    """`f` as a function of PyTensor variables, as in a PyMC model. `like` is as for `to_jax`."""
    return _bridged("pytensor", f, jit, like)


def _bridged(framework: str, function: Function, jit: bool, like: Any) -> Function:
    if not callable(function):
        raise TypeError(f"to_{framework} expected a function, not {type(function).__name__}")
    bridge = importlib.import_module(f"{__name__}.for_{framework}")

    @functools.wraps(function, updated=())
    def bridged(*args: Any, **kwargs: Any) -> Any:
        return bridge.call(function, args, kwargs, jit, like)

    return bridged
