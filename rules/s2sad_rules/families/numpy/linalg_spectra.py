"""Eigenvalues and singular values, with their vectors.

Where values repeat, the rules leave out how the vectors turn among themselves, and say so through
`arrays.ties`. The functions that give values alone need nothing of the kind.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.guards import one_if_zero
from s2sad_rules.arrays.matrices import (
    adjoint,
    folded,
    hermitian_from,
    identity_like,
    off_diagonal,
    precision,
    real_part,
)
from s2sad_rules.arrays.namespaces import Array, Pair, is_complex, namespace
from s2sad_rules.arrays.residence import counting, filled
from s2sad_rules.arrays.ties import noting_ties, unless
from s2sad_rules.table.forms import bookkeeping, pullback

_VANISHING = (
    "a singular value is zero, so its vectors have no derivative",
    "If only the values matter, use `svdvals`.",
)
_PHASE = (
    "the result depends on the phase of a complex eigenvector or singular vector",
    "Fix the phase first, for instance by dividing the vector by the sign of one entry.",
)
_DEFECTIVE = (
    "the matrix is defective or nearly so, and its eigenvalues have no derivative there",
    "Write the loss without eigenvalues, for instance with `trace`, `det` or `expm`.",
)
_COMPLETION = (
    "the result depends on the extra vectors that complete a basis, which are arbitrary",
    'Use `full_matrices=False` in `svd`, or the mode "reduced" or "economic" in `qr`.',
)


@pullback("numpy.linalg.eigvalsh", wrt="a")
def eigvalsh_pullback(d_out: Array, a: Array, UPLO: str = "L") -> Array:
    lower = UPLO.upper() == "L"
    _, vectors = namespace(a).linalg.eigh(a if lower else adjoint(a))
    return folded((vectors * d_out[..., None, :]) @ adjoint(vectors), lower)


@pullback("numpy.linalg.eigh", wrt="a", several=True)
def eigh_pullback(d_out: Pair, result: Pair, a: Array, UPLO: str = "L") -> Array:
    values, vectors = result
    in_basis, _ = hermitian_in_basis(d_out[0], d_out[1], values, vectors)
    return folded(vectors @ in_basis @ adjoint(vectors), UPLO.upper() == "L")


def hermitian_in_basis(d_values: Array, d_vectors: Array, values: Array, vectors: Array) -> Pair:
    """The matrix's cotangent in the basis of its eigenvectors, and that of the vectors."""
    overlaps = adjoint(vectors) @ d_vectors
    in_basis = over_gaps(overlaps, values) + _as_diagonal(d_values, vectors)
    in_basis = noting_ties(_meets_a_tie(values, _is_used(d_vectors)), in_basis)
    if is_complex(vectors):
        in_basis = unless(_turns([(vectors, d_vectors)]), in_basis, *_PHASE)
    return in_basis, overlaps


@pullback("numpy.linalg.eigvals", wrt="a", varying=True)
def eigvals_pullback(d_out: Array, result: Array, a: Array) -> Array:
    xp = namespace(a)
    values, vectors = xp.linalg.eig(a)
    d_values = xp.sum(_matching(values, result) * d_out[..., None, :], axis=-1)
    d_a = _from_basis(_as_diagonal(d_values, vectors), vectors)
    return d_a if is_complex(a) else real_part(d_a)


@pullback("numpy.linalg.eig", wrt="a", several=True, varying=True)
def eig_pullback(d_out: Pair, result: Pair, a: Array) -> Array:
    """LAPACK gives each vector length 1 and makes its largest entry real; both are followed."""
    xp = namespace(a)
    d_values, d_vectors = d_out
    values, vectors = result
    along = xp.sum(conj(vectors) * d_vectors, axis=-2, keepdims=True)
    d_free = d_vectors - vectors * real_part(along)
    if is_complex(vectors):
        anchors = _largest_real_entries(vectors)
        heights = xp.sum(anchors * vectors, axis=-2, keepdims=True)
        d_free = d_free - anchors * (1j * (xp.imag(along) / heights))
    coupling = over_gaps(adjoint(vectors) @ d_free, conj(values))
    d_a = _from_basis(coupling + _as_diagonal(d_values, vectors), vectors)
    return noting_ties(_meets_a_tie(values, _is_used(d_vectors)), d_a)


def _from_basis(in_basis: Array, vectors: Array) -> Array:
    vectors = unless(_is_dependent(vectors), vectors, *_DEFECTIVE)
    return namespace(vectors).linalg.solve(adjoint(vectors), in_basis @ adjoint(vectors))


@pullback("numpy.linalg.svdvals", wrt="x")
def svdvals_pullback(d_out: Array, x: Array, /) -> Array:
    u, _, vh = namespace(x).linalg.svd(x, full_matrices=False)
    return (u * d_out[..., None, :]) @ vh


@pullback("numpy.linalg.svd", wrt="a", several=True)
def svd_pullback(
    d_out: Any,
    result: Any,
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
) -> Array:
    if compute_uv:
        d_a = _svd_cotangent(d_out, result)
    else:
        d_a = svdvals_pullback(d_out, hermitian_from(a, True) if hermitian else a)
    return folded(d_a, True) if hermitian else d_a


def _svd_cotangent(d_out: tuple[Array, Array, Array], result: tuple[Array, Array, Array]) -> Array:
    xp = namespace(result[1])
    s, d_s = result[1], d_out[1]
    rank = s.shape[-1]
    u, v = result[0][..., :rank], adjoint(result[2])[..., :rank]
    d_u, d_v = leading_columns(d_out[0], rank), leading_columns(adjoint(d_out[2]), rank)
    left, right = adjoint(u) @ d_u, adjoint(v) @ d_v
    left_turn, right_turn = left - adjoint(left), right - adjoint(right)
    together = over_gaps(left_turn + right_turn, s)
    apart = (left_turn - right_turn) / one_if_zero(xp, s[..., None, :] + s[..., :, None])
    d_a = u @ ((together + apart) / 2 + _as_diagonal(d_s, left)) @ adjoint(v)
    if u.shape[-2] > rank:
        d_a = d_a + ((d_u - u @ left) / one_if_zero(xp, s)[..., None, :]) @ adjoint(v)
    if v.shape[-2] > rank:
        d_a = d_a + u @ adjoint((d_v - v @ right) / one_if_zero(xp, s)[..., None, :])

    is_used = _is_used(d_u) | _is_used(d_v)
    d_a = noting_ties(_meets_a_tie(s, is_used), d_a)
    if is_complex(u) or u.shape[-2] != v.shape[-2]:
        vanishes = (s == 0) | (is_used & (s <= _resolution(s)))
        d_a = unless(xp.any(vanishes, axis=-1), d_a, *_VANISHING)
    return unless(_turns([(u, d_u), (v, d_v)]), d_a, *_PHASE) if is_complex(u) else d_a


def noting_any_ties(values: Array, tangent: Array) -> Array:
    """For forward mode, which cannot know which vectors will be used."""
    return noting_ties(_meets_a_tie(values, values == values), tangent)


def refuse_vanishing(s: Array, tangent: Array) -> Array:
    return unless(namespace(s).any(s <= _resolution(s), axis=-1), tangent, *_VANISHING)


def leading_columns(d_basis: Array, count: int) -> Array:
    """The cotangent of the first columns of a basis, whose other columns must go unused."""
    if d_basis.shape[-1] == count:
        return d_basis
    is_completed = namespace(d_basis).any(_is_used(d_basis[..., count:]), axis=-1)
    return unless(is_completed, d_basis[..., :count], *_COMPLETION)


def _as_diagonal(row: Array, like: Array) -> Array:
    return identity_like(like) * row[..., None, :]


def over_gaps(matrix: Array, values: Array) -> Array:
    """Entry `[i, j]` over value `j` less value `i`, and zero where those are tied."""
    xp, gaps = namespace(values), values[..., None, :] - values[..., :, None]
    is_tied = xp.abs(gaps) <= _resolution(values)[..., None, :]
    quotient = matrix / xp.where(is_tied, filled(gaps, (), 1), gaps)
    return xp.where(is_tied, filled(quotient, (), 0), quotient)


@bookkeeping
def _is_used(d_vectors: Array) -> Array:
    return namespace(d_vectors).any(d_vectors != 0, axis=-2)


@bookkeeping
def _resolution(values: Array) -> Array:
    """Dividing by a gap below this would leave under a quarter of the digits."""
    xp = namespace(values)
    sizes = xp.abs(values)
    largest = xp.max(sizes, axis=-1, keepdims=True) if values.shape[-1] else sizes
    return precision(values) ** 0.75 * largest


@bookkeeping
def _meets_a_tie(values: Array, is_used: Array) -> Array:
    """At an exact tie even unused vectors count: `log` at the identity leaves theirs at zero."""
    xp = namespace(values)
    spans = off_diagonal(xp.abs(values[..., None, :] - values[..., :, None]), xp.inf)
    is_near = (spans <= _resolution(values)[..., None, :]) & is_used[..., None, :]
    return xp.any((spans == 0) | is_near, axis=(-2, -1))


@bookkeeping
def _turns(bases: list[Pair]) -> Array:
    """Would the loss change if the same column of each basis were turned by one phase?"""
    xp = namespace(bases[0])
    rates = sum(xp.imag(xp.sum(xp.conj(v) * d_v, axis=-2)) for v, d_v in bases)
    scale = sum(xp.sum(xp.abs(v) * xp.abs(d_v), axis=(-2, -1)) for v, d_v in bases)
    tolerance: Array = precision(bases[0][0]) ** 0.5 * scale
    return xp.any(xp.abs(rates) > tolerance[..., None], axis=-1)


@bookkeeping
def _is_dependent(vectors: Array) -> Array:
    """Rounding splits a Jordan block into vectors that differ by `sqrt(eps)` at most."""
    xp = namespace(vectors)
    return xp.any(xp.linalg.svdvals(vectors) < precision(vectors) ** 0.4, axis=-1)


@bookkeeping
def _largest_real_entries(vectors: Array) -> Array:
    xp = namespace(vectors)
    rows = xp.argmax(xp.abs(xp.real(vectors)), axis=-2)[..., None, :]
    return xp.astype(counting(vectors, vectors.shape[-2])[:, None] == rows, vectors.dtype)


@bookkeeping
def _matching(found: Array, given: Array) -> Array:
    """Weights that pair each value found anew with the nearest given, whose order may differ."""
    xp = namespace(found)
    distances = xp.abs(found[..., :, None] - given[..., None, :])
    is_nearest = xp.astype(distances == xp.min(distances, axis=-1, keepdims=True), distances.dtype)
    return is_nearest / xp.sum(is_nearest, axis=-1, keepdims=True)
