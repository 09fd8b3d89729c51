"""Source-to-source automatic differentiation for unmodified NumPy and CuPy code."""

from __future__ import annotations

import importlib
from typing import Any

from s2sad.api import grad, jvp, source, value_and_grad, vjp
from s2sad.checking import check_grad
from s2sad.custom_rules import register_jvp, register_vjp
from s2sad.explaining import explain
from s2sad.flattening import flatten
from s2sad.jacobians import hessian, hvp, jacobian
from s2sad.pipeline import Options as _Options
from s2sad.sharding import sharded_value_and_grad
from s2sad.versions import RunTimeCompiler as _RunTimeCompiler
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
from s2sad_rules.runtime.boundary import Call as _Call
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

_Call.default_compiler = _RunTimeCompiler(_Options())


def __getattr__(name: str) -> Any:
    if name == "testing":  # loaded on first use, as most programs never need it
        return importlib.import_module("s2sad.testing")
    raise AttributeError(f"module 's2sad' has no attribute {name!r}")
