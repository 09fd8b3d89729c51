"""Source-to-source automatic differentiation for unmodified NumPy and CuPy code."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from s2sad import testing as testing
    from s2sad.api.bridges import to_jax, to_pytensor, to_torch
    from s2sad.api.checking import check_grad
    from s2sad.api.custom_rules import register_jvp, register_vjp
    from s2sad.api.differences import register_differences
    from s2sad.api.explaining import explain
    from s2sad.api.flattening import flatten
    from s2sad.api.gradients import grad, jvp, source, value_and_grad, vjp
    from s2sad.api.jacobians import hessian, hvp, jacobian, value_and_jacobian
    from s2sad.api.mapping import vmap
    from s2sad.api.sharding import sharded_value_and_grad
    from s2sad_rules import (
        ConvergenceError,
        GradientWarning,
        UnsupportedError,
        abs2,
        checkpoint,
        checkpointed,
        cis,
        cispi,
        fixed_point,
        gather,
        implicit_root,
        scatter,
        stop_gradient,
    )
    from s2sad_rules.runtime.memory.watching import debug_nans

__version__ = "0.1.0"
__all__ = [
    "ConvergenceError",
    "GradientWarning",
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
    "implicit_root",
    "jacobian",
    "jvp",
    "register_differences",
    "register_jvp",
    "register_vjp",
    "scatter",
    "sharded_value_and_grad",
    "source",
    "stop_gradient",
    "to_jax",
    "to_pytensor",
    "to_torch",
    "value_and_grad",
    "value_and_jacobian",
    "vjp",
    "vmap",
]

# Each part loads on first use, so a program pays only for those that it needs.
_HOMES = {
    "s2sad.api.gradients": ("grad", "jvp", "source", "value_and_grad", "vjp"),
    "s2sad.api.bridges": ("to_jax", "to_pytensor", "to_torch"),
    "s2sad.api.checking": ("check_grad",),
    "s2sad.api.custom_rules": ("register_jvp", "register_vjp"),
    "s2sad.api.differences": ("register_differences",),
    "s2sad.api.explaining": ("explain",),
    "s2sad.api.flattening": ("flatten",),
    "s2sad.api.jacobians": ("hessian", "hvp", "jacobian", "value_and_jacobian"),
    "s2sad.api.mapping": ("vmap",),
    "s2sad.api.sharding": ("sharded_value_and_grad",),
    "s2sad_rules": (
        "ConvergenceError",
        "GradientWarning",
        "UnsupportedError",
        "abs2",
        "checkpoint",
        "checkpointed",
        "cis",
        "cispi",
        "fixed_point",
        "gather",
        "implicit_root",
        "scatter",
        "stop_gradient",
    ),
    "s2sad_rules.runtime.memory.watching": ("debug_nans",),
    "s2sad.driver.versions": ("_compiler",),
}


def _keep_old_path(name: str) -> None:
    """Released pickles name modules of `api` as if they were still at the top."""

    def find(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return getattr(importlib.import_module(f"s2sad.api.{name}"), attribute)

    module = sys.modules[f"s2sad.{name}"] = ModuleType(f"s2sad.{name}")
    vars(module)["__getattr__"] = find


for _name in "checking custom_rules explaining flattening jacobians pickling sharding".split():  # noqa: SIM905
    _keep_old_path(_name)


def __getattr__(name: str) -> Any:
    if name == "testing":
        return importlib.import_module("s2sad.testing")
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(importlib.import_module(module), name))
    raise AttributeError(f"module 's2sad' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "testing", "__version__"]
