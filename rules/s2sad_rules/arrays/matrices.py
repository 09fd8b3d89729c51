"""What the linear-algebra rules share: triangles, triangular solves, and refusals by value."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import (
    Array,
    Mask,
    is_complex,
    is_cupy_array,
    is_inexact,
    namespace,
)
from s2sad_rules.arrays.residence import counting, filled
from s2sad_rules.table.forms import bookkeeping


def transposed(a: Array) -> Array:
    return a.mT if type(a) is np.ndarray else namespace(a).matrix_transpose(a)


def adjoint(a: Array) -> Array:
    return conj(transposed(a))


def oriented(a: Array, trans: int | str) -> Array:
    """The matrix that LAPACK's `trans` option stands for."""
    if trans in (0, "N"):
        return a
    if trans not in (1, "T", 2, "C"):
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return transposed(a) if trans in (1, "T") else adjoint(a)


def triangle(a: Array, lower: bool, strict: bool = False) -> Array:
    xp = namespace(a)
    if keeps_a_mask(a):
        return np.where(_triangle_mask(a, lower, strict), a, np.zeros((), a.dtype))
    return xp.tril(a, k=-1 if strict else 0) if lower else xp.triu(a, k=1 if strict else 0)


@bookkeeping
def keeps_a_mask(a: Array) -> bool:
    """Then making a mask costs more than using it, and keeping it costs little."""
    return type(a) is np.ndarray and a.ndim > 1 and a.shape[-2] * a.shape[-1] <= 128 * 128


@bookkeeping
def _triangle_mask(a: Array, lower: bool, strict: bool) -> Mask:
    return _mask_of_shape(*a.shape[-2:], bool(lower), bool(strict))


@functools.lru_cache(maxsize=64)
def _mask_of_shape(rows: int, columns: int, lower: bool, strict: bool) -> Array:
    if lower:
        return np.tri(rows, columns, -1 if strict else 0, bool)
    return ~np.tri(rows, columns, 0 if strict else -1, bool)


@bookkeeping
def on_diagonal(a: Array) -> Mask:
    """The mask of the diagonal of one matrix of the stack."""
    if type(a) is np.ndarray:
        return np.eye(*a.shape[-2:], dtype=bool)
    return counting(a, a.shape[-2])[:, None] == counting(a, a.shape[-1])


@bookkeeping
def identity_like(a: Array) -> Array:
    return namespace(a).astype(on_diagonal(a), a.dtype)


def diagonal_part(a: Array) -> Array:
    return namespace(a).where(on_diagonal(a), a, filled(a, (), 0))


def off_diagonal(a: Array, fill: float = 0) -> Array:
    return namespace(a).where(on_diagonal(a), filled(a, (), fill), a)


def real_part(a: Array) -> Array:
    return namespace(a).real(a) if is_complex(a) else a


def hermitian_from(a: Array, lower: bool) -> Array:
    """The matrix that a routine sees when it reads one triangle and a real diagonal."""
    half = triangle(a, lower, strict=True)
    return half + adjoint(half) + real_part(diagonal_part(a))


def symmetric_from(a: Array, lower: Any) -> Array:
    return triangle(a, lower) + transposed(triangle(a, lower, strict=True))


def triangular_from(a: Array, lower: Any, unit_diagonal: Any) -> Array:
    return triangle(off_diagonal(a, 1) if unit_diagonal else a, lower)


def folded(d_matrix: Array, lower: bool) -> Array:
    """The pullback of `hermitian_from`."""
    both = triangle(d_matrix + adjoint(d_matrix), lower, strict=True)
    return both + real_part(diagonal_part(d_matrix))


def as_columns(b: Array, is_vector: bool) -> Array:
    return b[..., None] if is_vector else b


def as_inexact(a: Any) -> Array:
    xp = namespace(a)
    a = xp.asarray(a)
    return a if is_inexact(a) else xp.astype(a, xp.float64)


PANEL = 128
_SUBSTITUTION_BLOCK = 32


@bookkeeping
def panels(size: int) -> list[tuple[slice, slice]]:
    """The positions in each panel of an axis, last first, and all the positions after it."""
    ends = range(size, 0, -PANEL)
    return [(slice(max(end - PANEL, 0), end), slice(end, size)) for end in ends]


def substitute(a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    """Solve `a @ x = b` for stacks of matrices, reading one triangle of `a`."""
    xp = namespace(a, b)
    if is_cupy_array(a):
        from s2sad_rules.device.linalg import substitute_on_device

        return substitute_on_device(a, b, lower, unit_diagonal)
    if a.shape[-1] <= _SUBSTITUTION_BLOCK:
        return _substitute_block(a, b, lower, unit_diagonal)
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    x = filled(b, shape, 0, xp.result_type(as_inexact(a), as_inexact(b)))
    _substitute_halves(a, b, x, lower, unit_diagonal)
    return x


def _substitute_halves(a: Array, b: Array, x: Array, lower: bool, unit_diagonal: bool) -> None:
    """Fill `x`. Nearly all the work is matrix products.

    SciPy's solve would be slower between NumPy's products, because each library has a BLAS whose
    idle threads keep spinning.
    """
    if a.shape[-1] <= _SUBSTITUTION_BLOCK:
        x[...] = _substitute_block(a, b, lower, unit_diagonal)
        return
    half = a.shape[-1] // 2
    first, second = (slice(0, half), slice(half, None))[:: 1 if lower else -1]
    known = x[..., first, :]
    _substitute_halves(a[..., first, first], b[..., first, :], known, lower, unit_diagonal)
    rest = b[..., second, :] - a[..., second, first] @ known
    _substitute_halves(a[..., second, second], rest, x[..., second, :], lower, unit_diagonal)


def _substitute_block(a: Array, b: Array, lower: bool, unit_diagonal: bool) -> Array:
    """Elimination finds nothing to do in an upper triangle, so `solve` only substitutes."""
    solve = namespace(a, b).linalg.solve
    a = triangular_from(a, lower, unit_diagonal)
    return solve(a[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :] if lower else solve(a, b)


def substitute_right(a: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> Array:
    """Solve `x @ a = b`."""
    return transposed(substitute(transposed(a), transposed(b), not lower, unit_diagonal))


def eigenpairs(a: Array, b: Array | None, lower: bool) -> tuple[Array, Array]:
    """Solve `a @ v = w * (b @ v)` for Hermitian matrices, reading one triangle of each."""
    xp = namespace(a, b)
    a = hermitian_from(a, lower)
    if b is None:
        values, vectors = xp.linalg.eigh(a)
        return values, vectors
    factor = xp.linalg.cholesky(hermitian_from(b, lower))
    values, vectors = xp.linalg.eigh(substitute(factor, adjoint(substitute(factor, a, True)), True))
    return values, substitute(adjoint(factor), vectors, False)


@bookkeeping
def precision(a: Array) -> float:
    return float(namespace(a).finfo(a.dtype).eps)


@bookkeeping
def holds_on_host(condition: Array) -> bool:
    """True only when certain: a device is never asked, since that would wait for it."""
    return namespace(condition) is np and bool(np.all(condition))


@bookkeeping
def places_among(values: Array, found: Array) -> Array:
    """Where each of `found` is among the same values in another order, one each if they repeat."""
    distances, places = np.abs(found[:, None] - values), []
    for row in distances:
        places.append(np.argmin(row))
        distances[:, places[-1]] = np.inf
    return np.array(places, np.intp)
