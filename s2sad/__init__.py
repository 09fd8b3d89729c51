"""Source-to-source automatic differentiation for unmodified NumPy and CuPy code."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s2sad import testing as testing
    from s2sad.api import grad, jvp, source, value_and_grad, vjp
    from s2sad.checking import check_grad
    from s2sad.custom_rules import register_jvp, register_vjp
    from s2sad.explaining import explain
    from s2sad.flattening import flatten
    from s2sad.jacobians import hessian, hvp, jacobian
    from s2sad.sharding import sharded_value_and_grad
    from s2sad_rules import (
        ConvergenceError,
        UnsupportedError,
        abs2,
        checkpoint,
        checkpointed,
        cis,
        cispi,
        fixed_point,
        gather,
        scatter,
        stop_gradient,
    )
    from s2sad_rules.runtime.watching import debug_nans

__version__ = "0.1.0"
__all__ = [
    "ConvergenceError",
    "UnsupportedError",
    "abs2",
    "check_grad",
    "checkpoint",
    "checkpointed",
    "cis",
    "cispi",
    "debug_nans",
    "explain",
    "fixed_point",
    "flatten",
    "gather",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "register_jvp",
    "register_vjp",
    "scatter",
    "sharded_value_and_grad",
    "source",
    "stop_gradient",
    "value_and_grad",
    "vjp",
]

# Each part loads on first use, so a program pays only for those that it needs.
_HOMES = {
    "s2sad.api": ("grad", "jvp", "source", "value_and_grad", "vjp"),
    "s2sad.checking": ("check_grad",),
    "s2sad.custom_rules": ("register_jvp", "register_vjp"),
    "s2sad.explaining": ("explain",),
    "s2sad.flattening": ("flatten",),
    "s2sad.jacobians": ("hessian", "hvp", "jacobian"),
    "s2sad.sharding": ("sharded_value_and_grad",),
    "s2sad_rules": (
        "ConvergenceError",
        "UnsupportedError",
        "abs2",
        "checkpoint",
        "checkpointed",
        "cis",
        "cispi",
        "fixed_point",
        "gather",
        "scatter",
        "stop_gradient",
    ),
    "s2sad_rules.runtime.watching": ("debug_nans",),
    "s2sad.versions": ("_compiler",),
}


def __getattr__(name: str) -> Any:
    if name == "testing":
        return importlib.import_module("s2sad.testing")
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(module), name))
    raise AttributeError(f"module 's2sad' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "testing", "__version__"]
