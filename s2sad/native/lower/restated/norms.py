"""Norms of any order, and the distances that are norms."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates
from s2sad_rules.arrays.guards import flat_root
from s2sad_rules.arrays.matrices import as_inexact

_MOST_POWERS = 1024  # beyond this a call to Python hardly counts


@restates("numpy.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    sizes = as_inexact(np.abs(x))
    if ord is None or ord == "fro":
        require(ord is None or (sizes.ndim == 2 and axis is None))
        return np.linalg.norm(sizes, None, axis, keepdims)
    require(sizes.ndim == 1 if axis is None else np.ndim(axis) == 0)
    require(1 <= ord < np.inf and sizes.size <= _MOST_POWERS)
    return flat_root(np, np.sum(sizes**ord, axis, keepdims=keepdims), ord)[()]


@restates("scipy.linalg.norm")
def scipy_norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    require(np.ndim(a) == 1 or ord is None)
    require(a.size > 0 and np.isfinite(a).all())
    found = np.linalg.norm(as_inexact(a), ord, axis, keepdims)
    if a.ndim == 1 and axis is None and not keepdims and (ord is None or ord == 2):
        require(1e-150 < found < 1e150 or not np.any(a))  # BLAS avoids overflow and underflow
        return float(found)
    return found


@restates("scipy.spatial.distance.euclidean")
def euclidean(u: Any, v: Any) -> Any:
    u, v = np.asarray(u), np.asarray(v)
    require(u.ndim == v.ndim == 1)
    return scipy_norm(u - v)
