"""The iterative linear solvers. A derivative is one more solve, by the same method."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array, is_number
from s2sad_rules.families.scipy.solvers.arguments import as_operator, is_stored, with_items
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.solvers.callbacks import Callback, Linearized
from s2sad_rules.solvers.packing import largest_size
from s2sad_rules.solvers.roots import JacobianInverse, as_root, define_root, warn_unconverged
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.forms import bookkeeping

_HERMITIAN = ("cg", "minres")
_GENERAL = ("bicg", "bicgstab", "cgs", "gcrotmk", "gmres", "lgmres", "qmr", "tfqmr")
_TUNING = ("shift", "restart", "inner_m", "outer_k", "m", "k")
_PRECONDITIONERS = ("M", "M1", "M2")


@solver(*[f"scipy.sparse.linalg.{name}" for name in (*_HERMITIAN, *_GENERAL)])
def _linear_solve(solve: Solve, given: Any, result: Any) -> Any:
    matrix, x = solve.computed(as_operator, given.A), fresh(result[0])
    residual = solve.callback(_residual, (matrix, given.b, getattr(given, "shift", 0.0)))
    if result[1]:
        warn_unconverged(solve.site)
    define_root(solve, residual, [x], _KrylovInverse(solve, given, matrix, fresh(x)))
    return x, result[1]


def _residual(x: Array, matrix: Any, b: Array, shift: float) -> Array:
    return matrix @ x - shift * x - np.ravel(b)


def _product(x: Array, matrix: Any) -> Array:
    return matrix @ x


class _KrylovInverse:
    def __init__(self, solve: Solve, given: Any, matrix: Any, x: Array) -> None:
        self._site, self._method, self._matrix, self._x = solve.site, solve.callee, matrix, x
        self._product = solve.inner_callback(_product, [matrix])
        self._options, self._aids = _settings(vars(given), x)

    def direct(self, tangent: Array) -> list[Array]:
        return [self._solved(self._matrix, self._aids, tangent)]

    def transposed(self, cotangents: list[Array], at_root: Linearized) -> Array:
        matrix, aids = self._matrix, self._aids
        expects_symmetry = self._method.__name__ in _HERMITIAN
        if is_stored(matrix):  # such a method also converges if the matrix is nearly Hermitian
            matrix = matrix.conj().T
        elif not (expects_symmetry and self._is_hermitian()):
            matrix = self._transposed_operator()
        if not expects_symmetry:
            aids = _transposed_aids(aids)
        return self._solved(matrix, aids, cotangents[0])

    @bookkeeping
    def _is_hermitian(self) -> bool:
        probe = np.cos(np.arange(len(self._x)) ** 2.0).astype(self._x.dtype)
        image = self._matrix @ probe
        miss = _pulled_product(self._product, self._x, probe) - image
        return bool(np.linalg.norm(miss) <= self._options["rtol"] * np.linalg.norm(image))

    def _transposed_operator(self) -> Any:
        """The pullback of its product, so that it need have no `rmatvec`."""
        matvec = functools.partial(_pulled_product, self._product, self._x)
        shape, dtype = self._matrix.shape, self._x.dtype
        return scipy.sparse.linalg.LinearOperator(shape, matvec, self._matrix.matvec, dtype=dtype)

    def _solved(self, matrix: Any, aids: dict[str, Any], given: Array) -> Array:
        if not np.isfinite(given).all():
            return given * np.nan
        size = largest_size(given)  # their tests for a breakdown are absolute
        b = np.asarray(given / size, self._x.dtype)
        found, failure = self._method(matrix, b, **self._options, **aids)
        if failure and not self._options.get("shift"):  # a sparse `b` can break the short ones down
            found, failure = scipy.sparse.linalg.lgmres(matrix, b, rtol=self._options["rtol"])
        if failure:
            self._site.warn(
                "has not converged for the derivative",
                "Give it a preconditioner, or use a direct solver such as `spsolve`.",
            )
        return size * found


def _pulled_product(product: Callback, x: Array, cotangent: Array) -> Array:
    return product.linearized(x)[1](np.asarray(np.ravel(cotangent), x.dtype))[0]


@bookkeeping
def _settings(given: dict[str, Any], x: Array) -> tuple[dict[str, Any], dict[str, Any]]:
    """A limit on the steps is left out: it may have counted on a warm start."""
    options = {name: given[name] for name in _TUNING if name in given}
    tightest = max(1e-12, 50 * float(np.finfo(x.dtype).eps))
    asked = given["tol"] if is_number(given.get("tol")) else given["rtol"]  # its older name
    options["rtol"] = min(max(asked, tightest), 1e-5)
    return options, {name: given[name] for name in _PRECONDITIONERS if given.get(name) is not None}


@bookkeeping
def _transposed_aids(aids: dict[str, Any]) -> dict[str, Any]:
    """A preconditioner that has no transpose still serves as it is, if less well."""
    found = {}
    for name, aid in aids.items():
        operator = scipy.sparse.linalg.aslinearoperator(aid)
        try:
            operator.rmatvec(np.zeros(operator.shape[0]))
        except NotImplementedError:
            found[name] = operator
        else:
            found[{"M1": "M2", "M2": "M1"}.get(name, name)] = operator.H
    return found


@solver("scipy.sparse.linalg.lsqr", "scipy.sparse.linalg.lsmr")
def _least_squares(solve: Solve, given: Any, result: Any) -> Any:
    """They minimise `|A x - b|**2 + damp**2 |x - x0|**2`, and among equals stay nearest `x0`."""
    matrix, x = solve.computed(as_operator, given.A), result[0]
    extras = (matrix, given.b, given.damp, 0.0 if given.x0 is None else given.x0)
    has_converged = result[1] not in (3, 6, 7)
    if given.damp == 0 and matrix.shape[0] < matrix.shape[1]:
        shift = x - extras[3]
        weights = scipy.sparse.linalg.lsqr(_adjoint(matrix), shift, atol=1e-14, btol=1e-14)[0]
        unknowns = [fresh(x), fresh(weights)]
        residual = solve.callback(_nearest_solution, extras, varied=(0, 1))
        inverse = JacobianInverse(solve.site, residual, unknowns, has_converged)
        define_root(solve, residual, unknowns, inverse)
        x = unknowns[0]
    else:
        x = as_root(solve, solve.callback(_normal_equations, extras), x, has_converged)
    estimates = fresh(result[3:])
    solve.without_derivative(list(estimates), "its estimates of norms")
    return with_items((*result[:3], *estimates), {0: x})


def _adjoint(matrix: Any) -> Any:
    return matrix.conj().T if is_stored(matrix) else matrix.H


def _adjoint_product(matrix: Any, vector: Array) -> Array:
    return conj(matrix.T @ conj(vector)) if is_stored(matrix) else matrix.rmatvec(vector)


def _normal_equations(x: Array, matrix: Any, b: Array, damp: float, x0: Array) -> Array:
    return _adjoint_product(matrix, matrix @ x - np.ravel(b)) + damp**2 * (x - x0)


def _nearest_solution(
    x: Array, weights: Array, matrix: Any, b: Array, damp: float, x0: Array
) -> Array:
    return np.concatenate([x - x0 - _adjoint_product(matrix, weights), matrix @ x - np.ravel(b)])
