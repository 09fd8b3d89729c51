"""Library functions that have no rule, and whose source only computes from its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from s2sad_rules.arrays.namespaces import ARRAY_FUNCTION
from s2sad_rules.table import registry

_QUADRATURES = ("legendre.leg", "hermite.herm", "hermite_e.herme", "laguerre.lag", "chebyshev.cheb")
_PREFIXES = (
    "numpy.polyfit",
    *(f"numpy.polynomial.{name}gauss" for name in _QUADRATURES),
    "scipy.special._orthogonal.roots_",
    "scipy.ndimage._filters.",
    "scipy.ndimage._interpolation.",
    "scipy.spatial.distance.",
    "scipy.stats._entropy.entropy",
)
_EFFECTS = frozenset(["output", "function", "mapping", "derivative", "derivative2", "rng", "seed"])


def name_if_pure(callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
    """Its full name, if this call writes to nothing and calls nothing back."""
    if not isinstance(callee, FunctionType | ARRAY_FUNCTION):
        return None
    name = f"{callee.__module__}.{callee.__name__}"
    if not name.startswith(_PREFIXES) or callee.__name__[0] == "_" or registry.name_of(callee):
        return None
    try:
        given = inspect.signature(callee).bind(*args, **kwargs).arguments
    except TypeError:
        return None
    return name if _EFFECTS.isdisjoint(given) else None
