"""Matrix functions, matrix equations and structured matrices of `scipy.linalg`."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import adjoint
from s2sad_rules.arrays.matrix_exponential import exponential
from s2sad_rules.arrays.namespaces import Array, Pair, Scale, namespace
from s2sad_rules.arrays.residence import counting, filled
from s2sad_rules.arrays.tangents import Tangents
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table.forms import bookkeeping, composite, pullback, pushforward

# Before these releases, the functions flatten their arguments. Since then they take stacks.
_FLATTENS_TOEPLITZ = np.lib.NumpyVersion(scipy.__version__) < "1.17.0"
_FLATTENS_CIRCULANT = np.lib.NumpyVersion(scipy.__version__) < "1.15.0"


@pullback("scipy.linalg.expm", "s2sad_rules.arrays.matrix_exponential.exponential", wrt="A")
def expm_pullback(d_out: Array, result: Array, A: Array) -> Array:
    xp = namespace(result)
    return xp.reshape(_exponential_slope(adjoint(xp.reshape(A, result.shape)), d_out), xp.shape(A))


@pushforward("scipy.linalg.expm")
def expm_pushforward(tangents: Tangents, result: Array, A: Array) -> Array:
    xp = namespace(result)
    return _exponential_slope(xp.reshape(A, result.shape), xp.reshape(tangents["A"], result.shape))


def _exponential_slope(at: Array, along: Array) -> Array:
    """The corner of the exponential of `[[B, E], [0, B]]` is its derivative at `B` along `E`."""
    xp, size, scale = namespace(at, along), at.shape[-1], _magnitude(along)
    rows = [xp.concat([at, along / scale], axis=-1), xp.concat([0 * at, at], axis=-1)]
    doubled = xp.concat(rows, axis=-2)
    grown = scipy.linalg.expm(doubled) if xp is np else exponential(doubled)
    return grown[..., :size, size:] * scale


@bookkeeping
def _magnitude(a: Array) -> Scale:
    """Dividing a cotangent by this keeps its size from deciding how often to square."""
    xp = namespace(a)
    total = xp.sum(xp.abs(a), axis=(-2, -1), keepdims=True)
    return xp.where(total == 0, filled(total, (), 1), total)


@pullback("scipy.linalg.logm", wrt="A", varying=True)
def logm_pullback(d_out: Array, result: Array, A: Array) -> Array:
    """As for `expm`. Transposing without conjugating keeps the side of the branch cut."""
    back, size, scale = np.swapaxes(A, -1, -2), result.shape[-1], _magnitude(d_out) / _magnitude(A)
    doubled = np.block([[back, conj(d_out) / scale], [0 * back, back]])
    return conj(scipy.linalg.logm(doubled)[..., :size, size:]) * scale


@composite("scipy.linalg.fractional_matrix_power", varying=True)
def fractional_matrix_power(A: Array, t: Array) -> Array:
    """A whole power also exists where the logarithm does not."""
    if isinstance(t, int) or (_is_whole(t) and not varies(t)):
        return np.linalg.matrix_power(A, int(t))
    return scipy.linalg.expm(t * scipy.linalg.logm(A))


@bookkeeping
def _is_whole(t: Array) -> bool:
    return bool(t == int(t))


@pullback("scipy.linalg.sqrtm", wrt="A", varying=True)
def sqrtm_pullback(d_out: Array, result: Array, A: Array) -> Array:
    return _sylvester(adjoint(result), adjoint(result), d_out)


@pullback("scipy.linalg.solve_sylvester", wrt=("a", "b", "q"), broadcasts=True)
def solve_sylvester_pullback(
    d_out: Array, result: Array, a: Array, b: Array, q: Array
) -> tuple[Array, Array, Array]:
    d_q = _sylvester(adjoint(a), adjoint(b), d_out)
    return -(d_q @ adjoint(result)), -(adjoint(result) @ d_q), d_q


@pullback("scipy.linalg.solve_continuous_lyapunov", wrt=("a", "q"), broadcasts=True)
def solve_continuous_lyapunov_pullback(d_out: Array, result: Array, a: Array, q: Array) -> Pair:
    d_q = _sylvester(adjoint(a), a, d_out)
    return -(d_q @ adjoint(result) + adjoint(d_q) @ result), d_q


@pullback("scipy.linalg.solve_discrete_lyapunov", wrt=("a", "q"), broadcasts=True)
def solve_discrete_lyapunov_pullback(
    d_out: Array, result: Array, a: Array, q: Array, method: str | None = None
) -> Pair:
    dtype = _common_dtype(a, d_out)
    d_q = scipy.linalg.solve_discrete_lyapunov(
        adjoint(a).astype(dtype), d_out.astype(dtype), method
    )
    return d_q @ a @ adjoint(result) + adjoint(d_q) @ a @ result, d_q


def _sylvester(a: Array, b: Array, q: Array) -> Array:
    """SciPy misreads a real Schur form if only some of the matrices are complex."""
    dtype = _common_dtype(a, b, q)
    return scipy.linalg.solve_sylvester(a.astype(dtype), b.astype(dtype), q.astype(dtype))


@bookkeeping
def _common_dtype(*arrays: Array) -> Any:
    return np.result_type(*[array.dtype for array in arrays])


@pullback("scipy.linalg.block_diag", wrt="arrs", linear=True, broadcasts=True)
def block_diag_pullback(d_out: Array, *arrs: Array) -> list[Array]:
    pieces = []
    top, left = 0, 0
    for block in arrs:
        height, width = _block_size(block)
        pieces.append(d_out[..., top : top + height, left : left + width])
        top, left = top + height, left + width
    return pieces


@bookkeeping
def _block_size(block: Array) -> tuple[int, ...]:
    return (1, 1, *np.shape(block))[-2:]


def _vectors(given: Array, is_flattened: bool) -> Array:
    xp = namespace(given)
    return xp.reshape(given, (-1,)) if is_flattened else xp.atleast_1d(given)


@composite("scipy.linalg.toeplitz")
def toeplitz(c: Array, r: Array | None = None) -> Array:
    xp = namespace(c, r)
    c = _vectors(xp.asarray(c), _FLATTENS_TOEPLITZ)
    r = conj(c) if r is None else _vectors(xp.asarray(r), _FLATTENS_TOEPLITZ)
    offsets = counting(c, c.shape[-1])[:, None] - counting(c, r.shape[-1])
    below = xp.take(c, xp.maximum(offsets, 0), axis=-1)
    return xp.where(offsets >= 0, below, xp.take(r, xp.maximum(-offsets, 0), axis=-1))


@composite("scipy.linalg.circulant")
def circulant(c: Array) -> Array:
    xp = namespace(c)
    c = _vectors(xp.asarray(c), _FLATTENS_CIRCULANT)
    positions = counting(c, c.shape[-1])
    return xp.take(c, (positions[:, None] - positions) % c.shape[-1], axis=-1)


@composite("scipy.linalg.solve_toeplitz")
def solve_toeplitz(c_or_cr: Any, b: Array, check_finite: bool = True) -> Array:
    """With the whole matrix, so in cubic time."""
    matrix = toeplitz(*c_or_cr) if isinstance(c_or_cr, tuple) else toeplitz(c_or_cr)
    return scipy.linalg.solve(matrix * np.float64(1), b, check_finite=check_finite)
