"""The derivative of a lower Cholesky factor, in both directions.

Two triangular solves give it. A large matrix that is well conditioned goes by panels of columns, as
the factorisation does, which takes a fraction of the arithmetic and puts nearly all of it in
products. That way's error grows with the square of the condition number.
"""

from __future__ import annotations

import numpy as np

from s2sad_rules.arrays.matrices import (
    PANEL,
    adjoint,
    diagonal_part,
    hermitian_from,
    identity_like,
    panels,
    precision,
    real_part,
    substitute,
    substitute_right,
    triangle,
)
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.table.forms import bookkeeping


@bookkeeping
def _suits_panels(factor: Array) -> bool:
    """The condition, whatever the variables' units, shows in a solve for irregular signs."""
    size = factor.shape[-1]
    if size <= PANEL or type(factor) is not np.ndarray:  # a device would have to be waited for
        return False
    scales = np.sqrt(np.einsum("...ij,...ij->...i", factor, factor.conj()).real)
    signs = np.where(np.sin(np.arange(size) ** 2) > 0, scales, -scales)
    growth = np.abs(substitute(factor, signs[..., None], True)).max(initial=0)
    return bool(growth < precision(factor) ** (-1 / 6))


def cholesky_cotangent(d_factor: Array, factor: Array) -> Array:
    """That of the lower triangle of the matrix, from the last panel to the first."""
    xp, size = namespace(factor), factor.shape[-1]
    if not _suits_panels(factor):
        return _cotangent_by_solves(d_factor, factor)
    # Until the end this holds the cotangent plus its adjoint, which is what the next panel needs.
    d_a = filled(factor, factor.shape, 0, xp.result_type(d_factor, factor))
    diagonal = []
    for own, below in panels(size):
        corner, side = factor[..., own, own], factor[..., below, own]
        d_rows = adjoint(d_factor[..., below, own]) - adjoint(side) @ d_a[..., below, below]
        inverse = substitute(corner, identity_like(corner), True)  # three solves become products
        d_rows = adjoint(inverse) @ d_rows
        middle = _middle(d_factor[..., own, own] - d_rows @ side, corner)
        d_corner = _lower_half(adjoint(inverse) @ middle @ inverse)
        d_a[..., own, below], d_a[..., below, own] = d_rows, adjoint(d_rows)
        d_a[..., own, own] = d_corner + adjoint(d_corner)
        diagonal.append(d_corner)
    for (own, below), d_corner in zip(panels(size), diagonal, strict=True):
        d_a[..., own, own], d_a[..., own, below] = d_corner, 0
    return d_a


def _cotangent_by_solves(d_factor: Array, factor: Array) -> Array:
    half_solved = substitute(adjoint(factor), _middle(d_factor, factor), False)
    return _lower_half(substitute_right(factor, half_solved, True))


def _middle(d_factor: Array, factor: Array) -> Array:
    return hermitian_from(adjoint(factor) @ triangle(d_factor, True), lower=True)


def cholesky_tangent(t_a: Array, factor: Array) -> Array:
    """That of the factor, reading the lower triangle of `t_a`."""
    xp, size = namespace(factor), factor.shape[-1]
    if not _suits_panels(factor):
        return tangent_by_solves(t_a, factor)
    t_factor = filled(factor, factor.shape, 0, xp.result_type(t_a, factor))
    for own, below in reversed(panels(size)):
        done, rest, width = slice(0, own.start), slice(own.start, size), own.stop - own.start
        change = t_a[..., rest, own] - t_factor[..., rest, done] @ adjoint(factor[..., own, done])
        change = change - factor[..., rest, done] @ adjoint(t_factor[..., own, done])
        corner = factor[..., own, own]
        t_corner = tangent_by_solves(change[..., :width, :], corner)
        rows = adjoint(change[..., width:, :]) - t_corner @ adjoint(factor[..., below, own])
        t_factor[..., own, own] = t_corner
        t_factor[..., below, own] = adjoint(substitute(corner, rows, True))
    return t_factor


def tangent_by_solves(t_a: Array, factor: Array) -> Array:
    half_whitened = substitute(factor, hermitian_from(t_a, lower=True), True)
    return factor @ _lower_half(substitute(factor, adjoint(half_whitened), True))


def _lower_half(hermitian: Array) -> Array:
    """The lower triangle that gives the matrix when added to its adjoint."""
    return triangle(hermitian, True, strict=True) + real_part(diagonal_part(hermitian)) / 2


def lower_product(a: Array, lower: Array) -> Array:
    """The lower triangle of `a @ lower`, for a lower triangular matrix `lower`."""
    xp, size = namespace(a), a.shape[-1]
    if size <= PANEL:
        return triangle(a @ lower, True)
    found = filled(a, a.shape, 0, xp.result_type(a, lower))
    for own, below in panels(size):
        rest = slice(own.start, size)
        found[..., own, own] = triangle(a[..., own, rest] @ lower[..., rest, own], True)
        found[..., below, own] = a[..., below, rest] @ lower[..., rest, own]
    return found
