"""Forward mode of SciPy's factorisations and solves, by way of NumPy's."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.matrices import (
    adjoint,
    as_columns,
    diagonal_part,
    eigenpairs,
    hermitian_from,
    oriented,
    real_part,
)
from s2sad_rules.arrays.namespaces import Array, is_complex, namespace
from s2sad_rules.arrays.tangents import Tangents
from s2sad_rules.families.numpy.forward_linalg import (
    cholesky_pushforward,
    qr_pushforward,
    substitute_pushforward,
    svd_pushforward,
    turn_keeping_real,
)
from s2sad_rules.families.numpy.linalg_least_squares import checked_mode
from s2sad_rules.families.numpy.linalg_spectra import noting_any_ties, over_gaps
from s2sad_rules.families.scipy import linalg_factors
from s2sad_rules.table.forms import pushforward


@pushforward("scipy.linalg.cholesky")
def scipy_cholesky_pushforward(
    tangents: Tangents, result: Array, a: Array, lower: bool = False, *, check_finite: bool = True
) -> Array:
    change = namespace(result).reshape(tangents["a"], result.shape)
    return cholesky_pushforward({"a": change}, result, a, upper=not lower)


@pushforward("scipy.linalg.solve_triangular")
def solve_triangular_pushforward(
    tangents: Tangents,
    result: Array,
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    check_finite: bool = True,
) -> Array:
    is_vector, is_lower = b.ndim == 1, bool(lower) == (trans in (0, "N"))
    changes = {"a": oriented(tangents["a"], trans), "b": as_columns(tangents["b"], is_vector)}
    x = as_columns(result, is_vector)
    found = substitute_pushforward(changes, x, oriented(a, trans), b, is_lower, bool(unit_diagonal))
    return found[..., 0] if is_vector else found


@pushforward("scipy.linalg.svd")
def scipy_svd_pushforward(
    tangents: Tangents,
    result: Any,
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    **speed_options: Any,
) -> Any:
    return svd_pushforward(tangents, result, a, full_matrices, compute_uv)


@pushforward("scipy.linalg.qr")
def scipy_qr_pushforward(
    tangents: Tangents, result: Any, a: Array, *, mode: str = "full", check_finite: bool = True
) -> Any:
    if checked_mode(mode, "economic", "full") == "r":
        return qr_pushforward(tangents, namespace(a).linalg.qr(a, "complete"), a)[1:]
    return qr_pushforward(tangents, result, a)


@pushforward("scipy.linalg.eigh")
def scipy_eigh_pushforward(
    tangents: Tangents,
    result: Any,
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    subset_by_index: Any = None,
    **speed_options: Any,
) -> Any:
    first = 0 if subset_by_index is None else subset_by_index[0]
    chosen = slice(first, first + (result if eigvals_only else result[0]).shape[-1])
    values, vectors = eigenpairs(a, b, lower)
    if not eigvals_only:
        vectors = linalg_factors.placed(result[1], vectors, first)
    in_basis = adjoint(vectors) @ hermitian_from(tangents["a"], lower) @ vectors
    metric_change = 0 * in_basis if b is None else hermitian_from(tangents["b"], lower)
    stretch = adjoint(vectors) @ metric_change @ vectors
    in_basis = in_basis - stretch * values[..., None, :]
    of_values = real_part(namespace(a).linalg.diagonal(in_basis))[..., chosen]
    if eigvals_only:
        return of_values
    turns = noting_any_ties(values, over_gaps(in_basis, values)) - diagonal_part(stretch) / 2
    vectors, moves = result[1], vectors @ turns[..., chosen]
    if not is_complex(vectors):
        return of_values, moves
    if b is None or not lower:
        return of_values, moves + vectors * turn_keeping_real(vectors, moves, 0 if lower else -1)
    # Reduced by the lower Cholesky factor of `b`, the real row is the first of `b @ vectors`.
    metric = hermitian_from(b, lower)
    turn = turn_keeping_real(metric @ vectors, metric @ moves + metric_change @ vectors, 0)
    return of_values, moves + vectors * turn
