"""Functions of each entry, and the options of ufuncs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates


def _masked(ufunc: np.ufunc) -> Callable[..., Any]:
    def masked(*operands: Any, out: Any, where: Any) -> Any:
        require(np.issubdtype(where.dtype, np.bool) and np.issubdtype(out.dtype, np.floating))
        out[...] = np.where(where, ufunc(*operands), out)
        return out

    return masked


for _ufunc in (np.add, np.subtract, np.multiply, np.divide, np.power, np.sqrt, np.exp, np.log):
    restates(_ufunc.__name__)(_masked(_ufunc))


@restates("copyto")
def copyto(dst: Any, src: Any, *, where: Any = None) -> None:
    require(np.issubdtype(dst.dtype, np.floating))
    require(where is None or np.issubdtype(where.dtype, np.bool))
    dst[...] = src if where is None else np.where(where, src, dst)


@restates("angle")
def angle(z: Any, deg: bool) -> Any:
    return np.angle(z) * (180 / math.pi) if deg else np.angle(z)


@restates("ndarray.clip")
def clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    require(np.issubdtype(np.asarray(a).dtype, np.floating))
    clipped = np.clip(a, min, max)
    return clipped if out is None else np.positive(clipped, out=out)


@restates("clip")
def clip(a: Any, *bounds: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    require(len(bounds) == 0 or (min is None and max is None))
    low, high = bounds or (min, max)
    return clip_method(a, low, high, out)


@restates("round", "around", "ndarray.round")
def rounded(a: Any, decimals: int) -> Any:
    require(np.issubdtype(a.dtype, np.float64) and 0 <= decimals <= 22)  # the power is exact
    scale = 10.0 ** operator.index(decimals)
    return np.rint(a * scale) / scale


@restates("nan_to_num")
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    limits = np.finfo(x.dtype)
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    found = np.where(np.isnan(x), nan, np.where(np.isinf(x), np.where(x > 0, high, low), x))
    return found.astype(x.dtype)[()]


@restates("correlate")
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    require(len(a) >= len(v))
    return np.convolve(a, np.conj(np.asarray(v)[::-1]), mode)


@restates("cross")
def cross(a: Any, b: Any) -> Any:
    """For complex vectors."""
    a, b = np.asarray(a), np.asarray(b)
    require(a.shape[-1] == 3 and b.shape[-1] == 3)
    return np.roll(a, -1, -1) * np.roll(b, 1, -1) - np.roll(a, 1, -1) * np.roll(b, -1, -1)


@restates("math.dist")
def dist(p: Any, q: Any, /) -> Any:
    require(len(p) == len(q))
    distance = float(np.linalg.norm(np.asarray(p, float) - np.asarray(q, float)))
    require(distance == 0 or 1e-140 < distance < 1e140)  # no square is out of range
    return distance


@restates("math.isclose")
def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    require(rel_tol >= 0 and abs_tol >= 0)
    a, b = float(a), float(b)
    reach = max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return bool(a == b or (math.isfinite(a) and math.isfinite(b) and abs(a - b) <= reach))


@restates("polyder")
def polyder(p: Any, m: int = 1) -> Any:
    require(m >= 0)
    p = np.asarray(p)
    require(p.ndim == 1 and p.dtype == np.float64)
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p
