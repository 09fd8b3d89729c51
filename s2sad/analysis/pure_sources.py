"""Library functions that have no rule, and whose source only computes from its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from s2sad_rules.arrays.namespaces import ARRAY_FUNCTION
from s2sad_rules.table import registry

_BASES = ("polynomial", "legendre", "hermite", "hermite_e", "laguerre", "chebyshev")
_PREFIXES = (
    *(f"numpy.poly{name}" for name in ("fit", "der", "int", "add", "sub", "mul")),
    *(f"numpy.{name}1d" for name in ("setdiff", "union", "intersect", "setxor")),
    *(f"numpy.{name}" for name in ("histogram", "i0", "kaiser", "unique_")),
    *(f"numpy.polynomial.{name}." for name in _BASES),
    *(f"scipy.signal._signaltools.{name}" for name in ("hilbert", "resample", "detrend")),
    *(f"scipy.signal._signaltools.{name}filtfilt" for name in ("", "sos")),
    *(f"scipy.stats._stats_py.{name}" for name in ("skew", "kurtosis", "zscore")),
    "scipy.integrate._quadrature.cumulative_simpson",
    "scipy.signal._savitzky_golay.",
    "scipy.signal.windows.",
    "scipy.special._orthogonal.roots_",
    "scipy.ndimage._filters.",
    "scipy.ndimage._interpolation.",
    "scipy.spatial.distance.",
    "scipy.stats._entropy.entropy",
)
_EFFECTS = frozenset([
    "output", "overwrite_data", "function", "mapping", "derivative", "derivative2", "func",
    "window", "rng", "seed",
])  # fmt: skip
_MAY_BE_COMPLEX = ("roots", "companion")  # by their values, which samples cannot tell


def name_if_pure(callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
    """Its full name, if this call writes to nothing and calls nothing back."""
    if not isinstance(callee, FunctionType | ARRAY_FUNCTION):
        return None
    name = f"{callee.__module__}.{callee.__name__}"
    if not name.startswith(_PREFIXES) or callee.__name__[0] == "_" or registry.name_of(callee):
        return None
    if name.endswith(_MAY_BE_COMPLEX):
        return None
    try:
        given = inspect.signature(callee).bind(*args, **kwargs).arguments
    except TypeError:
        return None
    return name if _EFFECTS.isdisjoint(given) else None
