"""The direct solves of `scipy.sparse.linalg`, with derivatives for the stored values too."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.sparse import COMPRESSED, Pattern, stored_part
from s2sad_rules.runtime.follow.stand_ins import Setting, stand_in
from s2sad_rules.runtime.memory.memory import Args, Kwargs
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback


class Factors(Setting):
    """SuperLU's factors of a matrix, and its pattern if its values may be differentiated."""

    @bookkeeping
    def __init__(self, lu: Any, pattern: Pattern | None = None) -> None:
        self.lu, self.pattern = lu, pattern


def solution(factors: Factors, values: Array, b: Array, trans: str) -> Array:
    return factors.lu.solve(b, trans)


@pullback(f"{__name__}.solution", wrt=("values", "b"))
def sparse_solution_pullback(
    d_out: Array, result: Array, factors: Factors, values: Array, b: Array, trans: str
) -> tuple[Array, Array]:
    d_x = np.asarray(d_out, dtype=result.dtype)
    if trans == "T":
        d_b = conj(solution(factors, values, conj(d_x), "N"))
    else:
        d_b = solution(factors, values, d_x, "H" if trans == "N" else "N")
    if factors.pattern is None:
        return None, d_b
    d_values = -stored_part(factors.pattern, d_b, result, trans != "N")
    return conj(d_values) if trans == "H" else d_values, d_b


@stand_in("scipy.sparse.linalg.SuperLU.solve")
def solve_with_constant_factors(self: Any, rhs: Array, trans: str = "N") -> Array:
    return solution(Factors(self), None, rhs, trans)


class SuperLU:
    """What `splu` gives for a differentiated matrix. The factors themselves have no rule."""

    def __init__(self, factors: Factors, values: Array) -> None:
        self._factors, self._values = factors, values
        lu = factors.lu
        self.shape, self.nnz, self.perm_r, self.perm_c = lu.shape, lu.nnz, lu.perm_r, lu.perm_c

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        return solution(self._factors, self._values, rhs, trans)

    @property
    def L(self) -> Any:
        cause = "the sparse factors of a differentiated matrix have no rule, only their `solve`"
        raise Refusal(cause, "For a determinant, use `np.linalg.slogdet(a.toarray())`.")

    U = L


@stand_in("scipy.sparse.linalg.splu")
def splu(A: Any, *args: Any, **kwargs: Any) -> SuperLU:
    matrix = A.tocsc() if scipy.sparse.issparse(A) else scipy.sparse.csc_array(A)
    matrix.sum_duplicates()
    return SuperLU(_factorised(matrix, args, kwargs), matrix.data.copy())


@bookkeeping
def _factorised(matrix: Any, args: Args, kwargs: Kwargs) -> Factors:
    matrix = matrix.copy()
    return Factors(scipy.sparse.linalg.splu(matrix, *args, **kwargs), Pattern(matrix))


@stand_in("scipy.sparse.linalg.spsolve")
def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """As in SciPy, a single column gives a vector, and a singular matrix a warning and NaN."""
    matrix = A if scipy.sparse.issparse(A) and A.format in COMPRESSED else scipy.sparse.csc_array(A)
    matrix.sum_duplicates()
    rhs = b.toarray() if scipy.sparse.issparse(b) else np.asarray(b)
    dtype = np.result_type(matrix.dtype, rhs.dtype, np.float32)
    matrix = matrix.tocsc().astype(dtype)
    factors = _factorised_if_regular(matrix, permc_spec)
    x = rhs * np.nan if factors is None else solution(factors, matrix.data, rhs.astype(dtype), "N")
    if x.ndim == 1 or x.shape[1] == 1:
        return x.ravel()
    return type(matrix)(x) if scipy.sparse.issparse(b) else x


@bookkeeping
def _factorised_if_regular(matrix: Any, permc_spec: str | None) -> Factors | None:
    try:
        return _factorised(matrix, [permc_spec], {})
    except RuntimeError:
        warnings.warn("Matrix is exactly singular", scipy.sparse.linalg.MatrixRankWarning, 2)
        return None


@stand_in("scipy.sparse.linalg.spsolve_triangular")
def spsolve_triangular(
    A: Any, b: Array, lower: bool = True, *, unit_diagonal: bool = False
) -> Array:
    skipped = int(unit_diagonal)
    half = scipy.sparse.tril(A, -skipped) if lower else scipy.sparse.triu(A, skipped)
    if unit_diagonal:
        half = half + scipy.sparse.eye_array(A.shape[0], dtype=A.dtype)
    return np.reshape(spsolve(half, b, "NATURAL"), np.shape(b))
