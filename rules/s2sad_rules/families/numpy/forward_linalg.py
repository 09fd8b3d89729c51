"""Forward mode of the factorisations and solves of `numpy.linalg`.

A tangent cannot know whether the loss will depend on the phase of a complex vector, so it follows
LAPACK's choice, which makes one row real. The vectors that only complete a basis get NaN.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cholesky import cholesky_tangent
from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.matrices import (
    adjoint,
    as_columns,
    diagonal_part,
    hermitian_from,
    on_diagonal,
    precision,
    real_part,
    substitute,
    substitute_right,
    triangle,
)
from s2sad_rules.arrays.namespaces import Array, Pair, is_complex, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.tangents import Tangents, scaled
from s2sad_rules.arrays.ties import is_directly_in_reverse_mode, is_in_reverse_mode, unless
from s2sad_rules.families.numpy import linalg_least_squares, linalg_solves
from s2sad_rules.families.numpy.linalg_spectra import noting_any_ties, over_gaps, refuse_vanishing
from s2sad_rules.table.forms import bookkeeping, pushforward

_PHASE = (
    "forward mode cannot tell how the phases of these complex vectors were chosen",
    "Use reverse mode, with a loss that does not depend on them.",
)


@pushforward("numpy.linalg.solve")
def solve_pushforward(tangents: Tangents, result: Array, a: Array, b: Array) -> Array:
    is_vector = b.ndim == 1
    change = as_columns(tangents["b"], is_vector) - tangents["a"] @ as_columns(result, is_vector)
    found = namespace(result).linalg.solve(a, change)
    return found[..., 0] if is_vector else found


@pushforward("s2sad_rules.arrays.matrices.substitute")
def substitute_pushforward(
    tangents: Tangents, result: Array, a: Array, b: Array, lower: bool, unit_diagonal: bool = False
) -> Array:
    change = tangents["b"] - triangle(tangents["a"], lower, strict=unit_diagonal) @ result
    return substitute(a, change, lower, unit_diagonal)


@pushforward("numpy.linalg.inv")
def inv_pushforward(tangents: Tangents, result: Array, a: Array) -> Array:
    return -(result @ tangents["a"] @ result)


@pushforward("numpy.linalg.slogdet")
def slogdet_pushforward(tangents: Tangents, result: Pair, a: Array) -> Pair:
    """At a singular matrix the logarithm is infinite, and has no derivative."""
    xp, (sign, _) = namespace(a), result
    regular = xp.where(xp.asarray(sign == 0)[..., None, None], on_diagonal(a), a)
    rate = xp.sum(scaled(tangents["a"], xp.matrix_transpose(xp.linalg.inv(regular))), axis=(-2, -1))
    rate = scaled(rate, xp.where(sign == 0, np.nan, 1.0))
    if is_complex(a):
        return 1j * xp.imag(rate) * sign, xp.real(rate)
    return xp.zeros_like(sign), rate


@pushforward("numpy.linalg.cholesky")
def cholesky_pushforward(
    tangents: Tangents, result: Array, a: Array, /, *, upper: bool = False
) -> Array:
    factor = adjoint(result) if upper else result
    reads_lower = not upper or linalg_solves.always_reads_lower(a)
    found = cholesky_tangent(tangents["a"] if reads_lower else adjoint(tangents["a"]), factor)
    return adjoint(found) if upper else found


@pushforward("numpy.linalg.eigvalsh")
def eigvalsh_pushforward(tangents: Tangents, result: Array, a: Array, UPLO: str = "L") -> Array:
    xp, lower = namespace(a), UPLO.upper() == "L"
    _, vectors = xp.linalg.eigh(a if lower else adjoint(a))
    moved = hermitian_from(tangents["a"], lower) @ vectors
    return real_part(xp.sum(conj(vectors) * moved, axis=-2))


@pushforward("numpy.linalg.eigh")
def eigh_pushforward(tangents: Tangents, result: Pair, a: Array, UPLO: str = "L") -> Pair:
    values, vectors = result
    lower = UPLO.upper() == "L"
    in_basis = adjoint(vectors) @ hermitian_from(tangents["a"], lower) @ vectors
    moves = vectors @ noting_any_ties(values, over_gaps(in_basis, values))
    if is_complex(vectors):
        moves = moves + vectors * turn_keeping_real(vectors, moves, 0 if lower else -1)
    return real_part(namespace(a).linalg.diagonal(in_basis)), moves


def turn_keeping_real(vectors: Array, moves: Array, row: int) -> Array:
    """The rate at which to turn each column so that its entry in this row stays real."""
    xp = namespace(vectors)
    anchors = vectors[..., row, :][..., None, :]
    rates = xp.imag(moves[..., row, :])[..., None, :] / one_if_zero(xp, xp.real(anchors))
    rates = xp.where((anchors == 0) | _is_left_out(rates, moves), 0.0, rates)
    turns = unless(_swamps(rates, moves), -1j * rates, *_SWAMPED)
    return unless(_is_off_the_axis(anchors), turns, *_PHASE)


_SWAMPED = (
    "a complex vector's phase hangs on a tiny entry, and turns too fast to leave the rest accurate",
    "Use reverse mode on a result that does not depend on the phase, or ask for the values alone.",
)


@bookkeeping
def _is_left_out(rates: Array, moves: Array) -> Array:
    """Reverse mode takes no result that depends on a phase, and would square a turn's rounding."""
    return _outweighs(rates, moves, 0.2) & is_directly_in_reverse_mode()


@bookkeeping
def _swamps(rates: Array, moves: Array) -> Array:
    share = 0.2 if is_in_reverse_mode() else 0.6
    return namespace(rates).any(_outweighs(rates, moves, share), axis=(-2, -1))


def _outweighs(rates: Array, moves: Array, share: float) -> Array:
    """Would the rounding of a turn cost the rest over this share of its digits?"""
    xp = namespace(rates, moves)
    largest = xp.max(xp.abs(moves), axis=(-2, -1), keepdims=True)
    return xp.abs(rates) * precision(moves) ** share > largest


@bookkeeping
def _is_off_the_axis(anchors: Array) -> Array:
    xp = namespace(anchors)
    return xp.any(xp.abs(xp.imag(anchors)) > precision(anchors) ** 0.75, axis=(-2, -1))


@pushforward("numpy.linalg.svd")
def svd_pushforward(
    tangents: Tangents,
    result: Any,
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
) -> Any:
    xp = namespace(a)
    change = hermitian_from(tangents["a"], True) if hermitian else tangents["a"]
    if not compute_uv:
        u, _, vh = xp.linalg.svd(hermitian_from(a, True) if hermitian else a, full_matrices=False)
        return real_part(xp.sum(conj(u) * (change @ adjoint(vh)), axis=-2))
    s = result[1]
    u, v = result[0][..., : s.shape[-1]], adjoint(result[2])[..., : s.shape[-1]]
    in_basis = noting_any_ties(s, adjoint(u) @ change @ v)
    if is_complex(u) or u.shape[-2] != v.shape[-2]:
        in_basis = refuse_vanishing(s, in_basis)
    together = over_gaps(in_basis + adjoint(in_basis), s) / 2
    apart = (in_basis - adjoint(in_basis)) / one_if_zero(xp, s[..., None, :] + s[..., :, None]) / 2
    moves_u, moves_v = u @ (together + apart), v @ (together - apart)
    if u.shape[-2] > v.shape[-2]:
        moves_u = moves_u + (change @ v - u @ in_basis) / one_if_zero(xp, s[..., None, :])
    if v.shape[-2] > u.shape[-2]:
        beside = adjoint(change) @ u - v @ adjoint(in_basis)
        moves_v = moves_v + beside / one_if_zero(xp, s[..., None, :])
    if is_complex(u):
        anchored = (u, moves_u) if v.shape[-2] > u.shape[-2] else (v, moves_v)
        turn = turn_keeping_real(*anchored, 0)
        moves_u, moves_v = moves_u + u * turn, moves_v + v * turn
    moves_vh = adjoint(_completed(moves_v, result[2].shape[-2]))
    return (
        _completed(moves_u, result[0].shape[-1]),
        real_part(xp.linalg.diagonal(in_basis)),
        moves_vh,
    )


def _completed(moves: Array, count: int) -> Array:
    if moves.shape[-1] == count:
        return moves
    unknown = filled(moves, (*moves.shape[:-1], count - moves.shape[-1]), np.nan)
    return namespace(moves).concat([moves, unknown], axis=-1)


@pushforward("numpy.linalg.qr")
def qr_pushforward(tangents: Tangents, result: Any, a: Array, mode: str = "reduced") -> Any:
    xp, change, rank = namespace(a), tangents["a"], min(a.shape[-2], a.shape[-1])
    q, r = xp.linalg.qr(a) if linalg_least_squares.checked_mode(mode) == "r" else result
    basis, square = q[..., :rank], linalg_least_squares.leading_square(r, rank)
    moves = substitute_right(square, change[..., :rank], False)
    turns = adjoint(basis) @ moves
    stretch = triangle(turns + adjoint(turns), False, strict=True) + real_part(diagonal_part(turns))
    moves = moves - basis @ stretch
    of_r = xp.triu(adjoint(moves) @ a + adjoint(basis) @ change)
    if mode == "r":
        return of_r
    below = filled(of_r, (*r.shape[:-2], r.shape[-2] - rank, r.shape[-1]), 0)
    return _completed(moves, q.shape[-1]), xp.concat([of_r, below], axis=-2)
