"""The functions of `scipy.special` that CuPy lacks, or has only with a wait or for arrays."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array, is_inexact, is_number
from s2sad_rules.device.library import as_operand, cupy, cupyx_scipy
from s2sad_rules.table.forms import Function


def logsumexp(
    a: Array, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    cp = cupy()
    a = as_operand(a)
    a = a if is_inexact(a) else a.astype(float)
    if b is not None:
        b = b if is_number(b) else as_operand(b)
        a = a if is_number(b) else cp.where(b == 0, -cp.inf, a)
    peak = a.real.max(axis, keepdims=True)
    peak = cp.where(cp.isfinite(peak), peak, 0)
    terms = cp.exp(a - peak)
    total = (terms if b is None else b * terms).sum(axis, keepdims=keepdims)
    peak = peak.reshape(total.shape)
    if not return_sign:
        return cp.log(total) + peak
    size = cp.abs(total)
    return cp.log(size) + peak, total / cp.where(size == 0, 1, size)


def polygamma(n: Any, x: Array) -> Array:
    return cupyx_scipy("special").polygamma(as_operand(n), as_operand(x))


def softplus(x: Array) -> Array:
    return cupy().logaddexp(x, 0)


VERSIONS: dict[str, Function] = {
    "logsumexp": logsumexp,
    "polygamma": polygamma,
    "softplus": softplus,
}
