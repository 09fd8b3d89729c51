"""Calls that fit CuPy's signatures, but that it refuses or answers differently from NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import state
from s2sad.testing.fake_cupy.launch import holds_arrays, unwrap

_QUANTILE_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")


def check(name: str, arguments: Mapping[str, Any]) -> None:
    """Defaults are among the arguments."""
    first = unwrap(next(iter(arguments.values()), None))
    extra = arguments.get("kwargs")
    keywords = extra if isinstance(extra, dict) else {}
    if name == "einsum" and (unknown := keywords.keys() - {"dtype", "optimize"}):
        raise TypeError(f"Did not understand the following kwargs: {sorted(unknown)}")
    if name == "pad" and holds_arrays(list(keywords.values())):
        raise TypeError("Implicit conversion to a NumPy array is not allowed: use cupy.asnumpy")
    if name == "astype" and (arguments.get("casting") or arguments.get("subok")):
        raise TypeError("casting and subok are not supported yet")
    if name.removeprefix("i").startswith(("dct", "dst")) and arguments.get("type") in (1, 4):
        raise NotImplementedError("only types 2 and 3 have been implemented")
    if name == "spherical_yn" and np.iscomplexobj(unwrap(arguments["z"])):
        raise NotImplementedError
    if name in ("quantile", "percentile"):
        if arguments["method"] not in _QUANTILE_METHODS:
            raise ValueError(f"{arguments['method']!r} method is not yet supported")
        if not np.isfinite(first).all():
            _differs(f"{name} of values that are not finite")
    if name.endswith(("n", "2")) and -1 in np.ravel(arguments.get("s") or ()):
        _differs(f"{name} with a length of -1")
    if name in ("var", "std") and np.iscomplexobj(first):
        dtype = np.dtype(arguments["dtype"] or complex)
        if dtype.kind != "c":
            _differs(f"{name} of complex values with dtype={dtype}")


def _differs(call: str) -> None:
    state.violate(f"CuPy's {call} is not NumPy's")
