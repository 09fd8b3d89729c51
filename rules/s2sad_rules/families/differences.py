"""Differences between neighbouring samples, and sums over them."""

from __future__ import annotations

from s2sad_rules.forms import composite, pullback
from s2sad_rules.namespaces import Array, namespace
from s2sad_rules.shaping import as_array, padded, with_length


@pullback("numpy.diff", wrt="a", linear=True, view="maybe")
def diff_pullback(d_out: Array, a: Array, n: int = 1, axis: int = -1) -> Array:
    """With `n=0` the result is `a` itself."""
    for _ in range(min(n, a.shape[axis]) if n else 0):
        d_out = padded(d_out, axis, 1, 0) - padded(d_out, axis, 0, 1)
    return d_out


def _as_border(value: Array, a: Array, axis: int) -> Array:
    value = as_array(value, a)
    return value if value.ndim else namespace(a).broadcast_to(value, with_length(a.shape, axis, 1))


@composite("numpy.diff")
def diff_with_borders(
    a: Array, n: int = 1, axis: int = -1, prepend: Array = None, append: Array = None
) -> Array:
    if n == 0:
        return a
    a = as_array(a)
    xp = namespace(a)
    parts = [a]
    if prepend is not None:
        parts = [_as_border(prepend, a, axis), a]
    if append is not None:
        parts.append(_as_border(append, a, axis))
    return xp.diff(xp.concat(parts, axis=axis), n=n, axis=axis)
