"""Evaluating polynomials, in the power basis and in those of `numpy.polynomial`."""

from __future__ import annotations

from s2sad_rules.arrays.namespaces import Array, is_inexact, namespace, shape_of
from s2sad_rules.arrays.shaping import as_array, slice_at
from s2sad_rules.table.forms import bookkeeping, composite


@composite("numpy.polyval")
def polyval(p: Array, x: Array) -> Array:
    xp = namespace(p, x)
    p, x = as_array(p, x), xp.asarray(x)
    total = xp.zeros_like(x)
    for power in range(p.shape[0]):
        total = total * x + slice_at(p, 0, power)
    return total


@composite("numpy.vander")
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    xp = namespace(x)
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    count = x.shape[0] if N is None else N
    x = x.astype(xp.promote_types(x.dtype, int))
    powers = [xp.ones_like(x)]
    for _ in range(count - 1):
        powers.append(powers[-1] * x)
    return xp.stack(powers if increasing else powers[::-1], axis=1)[:, :count]


@bookkeeping
def _recurrence(basis: str, k: int) -> tuple[float, float, float]:
    """The `a, b, c` of `P[k + 1] = (a * x + b) * P[k] - c * P[k - 1]`, where `P[0] = 1`."""
    return {
        "chebyshev": (2 if k else 1, 0, 1),
        "hermite": (2, 0, 2 * k),
        "hermite_e": (1, 0, k),
        "laguerre": (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)),
        "legendre": ((2 * k + 1) / (k + 1), 0, k / (k + 1)),
    }[basis]


def _operands(x: Array, c: Array, tensor: bool) -> tuple[Array, Array]:
    """With `tensor`, every series in the columns of `c` is evaluated at every point."""
    c = namespace(x, c).atleast_1d(as_array(c, x))
    if not is_inexact(c):
        c = c.astype(float)
    if isinstance(x, list | tuple):
        x = as_array(x, c)
    return x, c.reshape(c.shape + (1,) * len(shape_of(x))) if tensor else c


def _clenshaw(basis: str, x: Array, c: Array, tensor: bool) -> Array:
    x, c = _operands(x, c, tensor)
    degree = c.shape[0] - 1
    total = slice_at(c, 0, degree) + x * 0
    previous = namespace(c, x).zeros_like(total)
    for k in range(degree - 1, -1, -1):
        scale, shift, _ = _recurrence(basis, k)
        carried = _recurrence(basis, k + 1)[2] * previous
        total, previous = slice_at(c, 0, k) + (scale * x + shift) * total - carried, total
    return total


@composite("numpy.polynomial.polynomial.polyval")
def power_series(x: Array, c: Array, tensor: bool = True) -> Array:
    x, c = _operands(x, c, tensor)
    degree = c.shape[0] - 1
    total = slice_at(c, 0, degree) + x * 0
    for k in range(degree - 1, -1, -1):
        total = slice_at(c, 0, k) + total * x
    return total


@composite("numpy.polynomial.chebyshev.chebval")
def chebval(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw("chebyshev", x, c, tensor)


@composite("numpy.polynomial.hermite.hermval")
def hermval(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw("hermite", x, c, tensor)


@composite("numpy.polynomial.hermite_e.hermeval")
def hermeval(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw("hermite_e", x, c, tensor)


@composite("numpy.polynomial.laguerre.lagval")
def lagval(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw("laguerre", x, c, tensor)


@composite("numpy.polynomial.legendre.legval")
def legval(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw("legendre", x, c, tensor)
