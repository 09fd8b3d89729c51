"""Source-to-source automatic differentiation for unmodified NumPy and CuPy code."""

from __future__ import annotations

import importlib
from typing import Any

from s2sad.api import grad, source, value_and_grad, vjp
from s2sad.pipeline import Options as _Options
from s2sad.versions import RunTimeCompiler as _RunTimeCompiler
from s2sad_rules import UnsupportedError, abs2, cis, cispi, gather, scatter
from s2sad_rules.runtime.boundary import Call as _Call

__version__ = "0.1.0"
__all__ = [
    "UnsupportedError",
    "abs2",
    "cis",
    "cispi",
    "gather",
    "grad",
    "scatter",
    "source",
    "value_and_grad",
    "vjp",
]

_Call.default_compiler = _RunTimeCompiler(_Options())


def __getattr__(name: str) -> Any:
    if name == "testing":  # loaded on first use, as most programs never need it
        return importlib.import_module("s2sad.testing")
    raise AttributeError(f"module 's2sad' has no attribute {name!r}")
