"""The matrix exponential on a device, by scaling and squaring. It never waits for the device."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from s2sad_rules.arrays.matrices import identity_like
from s2sad_rules.arrays.namespaces import Array, is_cupy_array, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.table.forms import bookkeeping

_TAYLOR_TERMS = 18  # enough for double precision at a norm of at most 1
_MOST_SQUARINGS = 32
_LARGEST_FOR_A_THREAD = 16  # rows

# The steps of `_by_array_operations`, for the matrix numbered `i`.
_ONE_MATRIX = """
const int n = {size}, cells = n * n;
double norm = 0;
for (int column = 0; column < n; ++column) {{
    double total = 0;
    for (int row = 0; row < n; ++row) total += {magnitude}(a[i * cells + row * n + column]);
    if (total > norm || total != total) norm = total;
}}
int squarings = 0;
double scale = 1;
for (; norm * scale > 1 && squarings < {squarings}; scale /= 2) ++squarings;
if (!(norm * scale <= 1)) scale = (norm - norm) / (scale - scale);  // NaN, with no header
T power[cells], next[cells];
for (int k = 0; k < cells; ++k) power[k] = T(0);
for (int term = {terms}; term > -squarings; --term) {{
    for (int k = 0; k < cells; ++k) {{
        const int row = k - k % n, column = k % n;
        T total = term > 0 ? a[i * cells + k] : power[k] + power[k];
        for (int j = 0; j < n; ++j)
            total += (term > 0 ? a[i * cells + row + j] : power[row + j]) * power[j * n + column];
        next[k] = term > 0 ? total * T(scale / term) : total;
    }}
    for (int k = 0; k < cells; ++k) power[k] = next[k];
}}
for (int k = 0; k < cells; ++k) out[i * cells + k] = power[k] + T(k % (n + 1) == 0 ? 1.0 : 0.0);
"""


def exponential(a: Array, /) -> Array:
    """A matrix whose norm is above 2**32 gives NaN. A stack of small ones takes one launch."""
    if not (is_cupy_array(a) and a.size and a.shape[-2] == a.shape[-1] <= _LARGEST_FOR_A_THREAD):
        return _by_array_operations(a)
    cupy, size = sys.modules["cupy"], a.shape[-1]
    out = cupy.empty(a.shape, a.dtype)
    _kernel(cupy, size, a.dtype.kind == "c", a.device.id)(a, out, size=a.size // size**2)
    return out


@functools.cache
def _kernel(cupy: Any, size: int, is_complex: bool, device: int) -> Any:
    """The device only keys the cache."""
    text = _ONE_MATRIX.format(
        size=size,
        magnitude="abs" if is_complex else "fabs",
        squarings=_MOST_SQUARINGS,
        terms=_TAYLOR_TERMS,
    )
    return cupy.ElementwiseKernel("raw T a", "raw T out", text, "s2sad_expm")


def _by_array_operations(a: Array) -> Array:
    """The same steps whatever the values are, since only the device knows how many it needs."""
    xp = namespace(a)
    squarings, scale = _halvings(a)
    identity = identity_like(a)
    scaled, power = a * scale, xp.zeros_like(a)
    for term in range(_TAYLOR_TERMS, 0, -1):
        power = scaled @ (identity + power) / term
    # `power` leaves the identity out, so that small entries survive the squarings.
    for step in range(_MOST_SQUARINGS):
        active = xp.where(squarings > step, power, filled(a, (), 0))
        power = power + active + active @ active
    return identity + power


@bookkeeping
def _halvings(a: Array) -> tuple[Array, Array]:
    """How often to halve each matrix to bring its norm below 1, and the factor that does so."""
    xp = namespace(a)
    norm = xp.max(xp.sum(xp.abs(a), axis=-2, keepdims=True), axis=-1, keepdims=True)
    count = xp.ceil(xp.log2(xp.clip(norm, 1.0, None)))
    return count, xp.where(count <= _MOST_SQUARINGS, 0.5**count, filled(norm, (), np.nan))
