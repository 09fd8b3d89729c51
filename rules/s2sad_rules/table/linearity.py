"""Which functions are their own derivative, so that forward mode just calls them on tangents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from s2sad_rules.table.forms import Primitive, bookkeeping

Linearity = Literal["jointly", "separately"] | None

# Linear in each operand while the others are held.
_PRODUCTS = frozenset(
    [
        *("numpy.matmul", "numpy.dot", "numpy.inner", "numpy.vdot", "numpy.outer"),
        *("numpy.tensordot", "numpy.einsum", "numpy.vecdot", "numpy.matvec", "numpy.vecmat"),
        *("numpy.cross", "numpy.linalg.cross", "numpy.convolve", "numpy.correlate"),
        *("scipy.signal.convolve", "scipy.signal.correlate"),
        "s2sad_rules.families.scipy.sparse.product",
    ]
)
# Their pullbacks read no values, yet the functions themselves look at values, dtypes or strides.
_ONLY_SEEM_LINEAR = frozenset(
    [
        *("numpy.unwrap", "numpy.arange", "numpy.real_if_close", "numpy.insert", "numpy.pad"),
        *("numpy.full_like", "numpy.require", "numpy.lib.stride_tricks.as_strided"),
        "scipy.spatial.distance.squareform",
    ]
)
# Parameters that add an offset, make strides matter, or allow an operand to be overwritten.
_NONLINEAR_OPTIONS = frozenset(
    ["initial", "prepend", "append", "order", "copy", "overwrite_x", "retstep"]
)


@bookkeeping
def linearity(rule: Primitive, slots: Mapping[str, Any]) -> Linearity:
    """How a call that gives these parameters is linear in the operands that have a derivative."""
    if rule.pushforward or not _NONLINEAR_OPTIONS.isdisjoint(slots):
        return None
    if rule.name in _PRODUCTS:
        return "separately"
    return "jointly" if rule.linear and rule.name not in _ONLY_SEEM_LINEAR else None
