"""Least squares, and linear programmes, whose answer fits the constraints that bind exactly."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.solvers.arguments import as_extras, with_items
from s2sad_rules.families.scipy.solvers.limits import as_floats, box_of_ends, box_of_pairs
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.solvers.conditions import Bounded
from s2sad_rules.solvers.minima import Box, Minimum, minimum_at
from s2sad_rules.solvers.models import (
    CurveModel,
    FunctionModel,
    LinearModel,
    Squares,
    as_matrix,
)
from s2sad_rules.solvers.roots import warn_unconverged
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.forms import Function, bookkeeping


def _soft_l1(z: Array) -> tuple[Array, Array]:
    root = np.sqrt(1 + z)
    return 2 * (root - 1), 1 / root


def _huber(z: Array) -> tuple[Array, Array]:
    root = np.sqrt(np.maximum(z, 1))
    return np.where(z <= 1, z, 2 * root - 1), 1 / root


def _cauchy(z: Array) -> tuple[Array, Array]:
    return np.log1p(z), 1 / (1 + z)


def _arctan(z: Array) -> tuple[Array, Array]:
    return np.arctan(z), 1 / (1 + z * z)


_LOSSES = {"soft_l1": _soft_l1, "huber": _huber, "cauchy": _cauchy, "arctan": _arctan}


def _loss(given: Any) -> Any:
    return given if callable(given) else _LOSSES.get(given)


@solver("scipy.optimize.least_squares")
def _least_squares(solve: Solve, given: Any, result: Any) -> Any:
    model = FunctionModel(solve, given.fun, given.args, given.kwargs, given.jac)
    squares = Squares(model, loss=_loss(given.loss), scale=given.f_scale)
    _complete(solve, squares, result, box_of_ends(solve, given.bounds))
    if squares.loss is None and isinstance(result.jac, np.ndarray):
        result.jac = solve.differentiated_as(result.jac, squares.jacobian, result.x)
    else:
        solve.fields_without_derivative(result, "jac")
    solve.fields_without_derivative(result, "grad")
    return result


def _complete(solve: Solve, squares: Squares, result: Any, box: Box | None) -> None:
    minimum = minimum_at(solve, squares, result.x, box, has_converged=result.success)
    result.x = minimum.x
    result.fun = solve.differentiated_as(result.fun, squares.residuals, minimum.x)
    if "cost" in result:
        result.cost = minimum.with_derivative_of_value(result.cost)


def fitted_root(solve: Solve, function: Function, extras: Any, result: Any) -> Any:
    """What `root` gives for more equations than unknowns."""
    _complete(solve, Squares(FunctionModel(solve, function, extras)), result, None)
    solve.fields_without_derivative(result, "fjac", "qtf", "cov_x")
    return result


@solver("scipy.optimize.leastsq")
def _leastsq(solve: Solve, given: Any, result: Any) -> Any:
    extras = as_extras(given.args)
    squares = Squares(FunctionModel(solve, given.func, extras, None, given.Dfun, given.col_deriv))
    x = minimum_at(solve, squares, result[0], has_converged=result[-1] in (1, 2, 3, 4)).x
    if not given.full_output:
        return x, result[1]
    _complete_report(solve, squares, x, result[2])
    if result[1] is None:
        return with_items(result, {0: x})
    return with_items(result, {0: x, 1: solve.differentiated_as(result[1], squares.spread, x)})


def _complete_report(solve: Solve, squares: Squares, x: Array, report: dict[str, Any]) -> None:
    report["fvec"] = solve.differentiated_as(report["fvec"], squares.residuals, x)
    solve.fields_without_derivative(report, "fjac", "qtf")


@solver("scipy.optimize.curve_fit")
def _curve_fit(solve: Solve, given: Any, result: Any) -> Any:
    xdata, ydata, sigma = given.xdata, as_floats(solve, given.ydata), given.sigma
    if isinstance(xdata, list | tuple | np.ndarray):
        xdata = as_floats(solve, xdata)
    if sigma is not None:
        sigma = as_floats(solve, sigma)
    if given.nan_policy == "omit":
        xdata, ydata, sigma = solve.computed(_without_nan, xdata, ydata, sigma)
    options, found, covariance = given.kwargs, result[0], result[1]
    model = CurveModel(solve, given.f, [xdata], None, given.jac, options.get("col_deriv"))
    weights = None if sigma is None else solve.computed(_whitening, sigma)
    loss, scale = _loss(options.get("loss")), options.get("f_scale", 1.0)
    squares = Squares(model, solve.computed(np.ravel, ydata), weights, loss, scale)
    x = minimum_at(solve, squares, found, box_of_ends(solve, given.bounds)).x
    if loss is None and np.isfinite(covariance).all():
        spread = squares.spread if given.absolute_sigma else squares.scaled_spread
        covariance = solve.differentiated_as(covariance, spread, x)
    else:
        solve.without_derivative([covariance], "a covariance that is singular or robust")
    if given.full_output:
        _complete_report(solve, squares, x, result[2])
    return with_items(result, {0: x, 1: covariance})


def _without_nan(xdata: Array, ydata: Array, sigma: Array) -> tuple[Array, Array, Array]:
    kept = ~(np.isnan(np.reshape(xdata, (-1, len(ydata)))).any(axis=0) | np.isnan(ydata))
    if sigma is not None and sigma.size > 1:
        sigma = sigma[kept] if sigma.ndim == 1 else sigma[kept][:, kept]
    return xdata[..., kept], ydata[kept], sigma


def _whitening(sigma: Array) -> Array:
    if sigma.ndim == 2 and sigma.size > 1:
        return np.linalg.inv(np.linalg.cholesky(sigma))
    return 1 / np.ravel(sigma)


def _linear_squares(solve: Solve, matrix: Any, data: Any) -> Squares:
    model = LinearModel(solve.computed(as_matrix, matrix))
    return Squares(model, solve.computed(np.ravel, as_floats(solve, data)))


@solver("scipy.optimize.lsq_linear")
def _lsq_linear(solve: Solve, given: Any, result: Any) -> Any:
    result.x = 1.0 * result.x  # it may be that of `unbounded_sol`
    squares = _linear_squares(solve, given.A, given.b)
    _complete(solve, squares, result, box_of_ends(solve, given.bounds))
    solve.fields_without_derivative(result, "unbounded_sol")
    return result


@solver("scipy.optimize.nnls")
def _nnls(solve: Solve, given: Any, result: Any) -> Any:
    squares = _linear_squares(solve, given.A, given.b)
    x = minimum_at(solve, squares, result[0], (np.zeros(()), np.full((), np.inf))).x
    return x, solve.differentiated_as(result[1], _residual_norm, squares, x)


def _residual_norm(squares: Squares, x: Array) -> Array:
    return np.linalg.norm(squares.residuals(x))


@solver("scipy.optimize.linprog")
def _linprog(solve: Solve, given: Any, result: Any) -> Any:
    if result.x is None:
        return result
    found = result.x
    inequalities = solve.computed(_rows, given.A_ub, given.b_ub, len(found))
    equalities = solve.computed(_rows, given.A_eq, given.b_eq, len(found))
    is_tight = _is_zero(result.slack, inequalities[1])
    matrix, data = solve.computed(_tight_rows, inequalities, equalities, is_tight)
    lower, upper = box_of_pairs(solve, _as_pairs(given.bounds)) or (0.0, np.inf)
    if np.any(given.integrality):  # whole numbers stay where they are
        is_off = np.equal(given.integrality, 2) & (found == 0)
        is_whole = np.isin(given.integrality, (1, 3)) | is_off
        lower = solve.computed(np.where, is_whole, np.round(found), lower)
        upper = solve.computed(np.where, is_whole, np.round(found), upper)
    held = _is_zero(found - lower, found), _is_zero(upper - found, found)
    conditions = Bounded(Squares(LinearModel(matrix), data), (lower, upper), *held)
    if not result.success:
        warn_unconverged(solve.site)
    is_moving = reaches_tracked(solve.memory, conditions)  # prices alone do not move a vertex
    x = result.x = Minimum(solve, conditions, found).x if is_moving else found
    result.fun = solve.differentiated_as(result.fun, _total_cost, given.c, x)
    result.slack = solve.differentiated_as(result.slack, _left_over, inequalities, x)
    solve.fields_without_derivative(result, "lower", "upper", "eqlin", "ineqlin")
    return result


@bookkeeping
def _is_zero(slack: Array, size: Array) -> Array:
    return slack <= 1e-8 * np.maximum(np.abs(size), np.max(np.abs(size), initial=0))


@bookkeeping
def _as_pairs(bounds: Any) -> Any:
    """One pair may stand for all."""
    is_one = bounds is not None and len(bounds) == 2 and np.ndim(bounds[0]) == 0
    return [bounds] if is_one else bounds


def _rows(matrix: Any, data: Any, width: int) -> tuple[Any, Array]:
    if matrix is None:
        return np.zeros((0, width)), np.zeros(0)
    rows = matrix.tocsr() if scipy.sparse.issparse(matrix) else np.asarray(matrix, float)
    return rows, np.ravel(np.asarray(data, float))


def _tight_rows(inequalities: Any, equalities: Any, is_tight: Array) -> tuple[Any, Array]:
    blocks = [inequalities[0][is_tight], equalities[0]]
    data = np.concatenate([inequalities[1][is_tight], equalities[1]])
    if any(map(scipy.sparse.issparse, blocks)):
        return scipy.sparse.vstack([scipy.sparse.csr_array(block) for block in blocks]), data
    return np.concatenate(blocks), data


def _total_cost(prices: Any, x: Array) -> Array:
    return np.ravel(prices) @ x


def _left_over(inequalities: Any, x: Array) -> Array:
    return inequalities[1] - inequalities[0] @ x
