"""The minimisers of `scipy.optimize`, local and global."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.solvers.arguments import (
    as_elementwise_extras,
    as_extras,
    item_of_result,
    with_items,
)
from s2sad_rules.families.scipy.solvers.limits import box_of_ends, box_of_pairs, constraints_of
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.solvers.callbacks import Callback
from s2sad_rules.solvers.minima import Box, Constraint, Minimum, minimum_at
from s2sad_rules.solvers.models import Cost, FunctionModel, ScalarModel
from s2sad_rules.solvers.roots import as_roots
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function

# The other methods warn that they ignore these.
_TAKE_CONSTRAINTS = ("cobyla", "cobyqa", "slsqp", "trust-constr")
_TAKE_BOUNDS = ("nelder-mead", "powell", "l-bfgs-b", "tnc", *_TAKE_CONSTRAINTS)
_IGNORE_GRADIENTS = ("nelder-mead", "powell", "cobyla", "cobyqa")
_BY_PRODUCTS = (
    *("jac", "grad", "hess", "hess_inv", "direc", "final_simplex", "allvecs", "multipliers"),
    *("v", "constr", "population", "population_energies", "xl", "funl"),
)


def _cost(solve: Solve, function: Function, extras: Any, gradient: Any = None) -> Cost:
    """If `gradient` is True, the function returns it beside its value."""
    if gradient is True:
        gradient = functools.partial(item_of_result, 1, function)
        function = functools.partial(item_of_result, 0, function)
    return Cost(FunctionModel(solve, function, extras, slopes=gradient))


def _completed(
    solve: Solve, result: Any, cost: Cost, box: Box | None, constraints: Sequence[Constraint] = ()
) -> Any:
    minimum = minimum_at(solve, cost, result.x, box, constraints, result.success)
    result.x, result.fun = minimum.x, minimum.with_derivative_of_value(result.fun)
    solve.fields_without_derivative(result, *_BY_PRODUCTS)
    return result


@solver("scipy.optimize.minimize")
def _minimize(solve: Solve, given: Any, result: Any) -> Any:
    return _completed(solve, result, *_problem(solve, given.fun, vars(given)))


def _problem(
    solve: Solve, function: Function, options: dict[str, Any]
) -> tuple[Cost, Box | None, list[Constraint]]:
    """From the arguments of `minimize`, by name."""
    method, gradient = options.get("method"), options.get("jac")
    name = method.lower() if isinstance(method, str) else "slsqp"
    if callable(gradient) and name in _IGNORE_GRADIENTS:
        gradient = None
    return (
        _cost(solve, function, as_extras(options.get("args", ())), gradient),
        box_of_pairs(solve, options.get("bounds")) if name in _TAKE_BOUNDS else None,
        constraints_of(solve, options.get("constraints")) if name in _TAKE_CONSTRAINTS else [],
    )


@solver("scipy.optimize.basinhopping")
def _basinhopping(solve: Solve, given: Any, result: Any) -> Any:
    _completed(solve, result, *_problem(solve, given.func, given.minimizer_kwargs or {}))
    result.lowest_optimization_result.update(x=result.x, fun=result.fun)
    return result


@solver(
    *[f"scipy.optimize.{name}" for name in ("differential_evolution", "dual_annealing")],
    *[f"scipy.optimize.{name}" for name in ("shgo", "direct")],
)
def _global_search(solve: Solve, given: Any, result: Any) -> Any:
    if np.any(getattr(given, "integrality", None)):
        raise Refusal("`differential_evolution` has no rule for integer unknowns")
    constraints = constraints_of(solve, getattr(given, "constraints", None))
    cost = _cost(solve, given.func, given.args)
    return _completed(solve, result, cost, box_of_pairs(solve, given.bounds), constraints)


def _scalar_minimum(
    solve: Solve, function: Function, extras: Any, x: Any, bounds: Any
) -> tuple[Any, Minimum]:
    cost = Cost(ScalarModel(solve, function, as_extras(extras)))
    box = None if bounds is None else box_of_ends(solve, bounds)
    minimum = minimum_at(solve, cost, np.ravel(1.0 * x), box)
    return solve.differentiated_as(1.0 * x, np.copy, minimum.x), minimum


@solver("scipy.optimize.minimize_scalar")
def _minimize_scalar(solve: Solve, given: Any, result: Any) -> Any:
    result.x, minimum = _scalar_minimum(solve, given.fun, given.args, result.x, given.bounds)
    result.fun = minimum.with_derivative_of_value(result.fun)
    return result


@solver("scipy.optimize.fminbound", "scipy.optimize.brent", "scipy.optimize.golden")
def _line_search(solve: Solve, given: Any, result: Any) -> Any:
    bounds = (given.x1, given.x2) if hasattr(given, "x1") else None
    found = result[0] if given.full_output else result
    x, minimum = _scalar_minimum(solve, given.func, given.args, found, bounds)
    return _returned(solve, result, x, minimum)


@solver("scipy.optimize.elementwise.find_minimum")
def _find_minimum(solve: Solve, given: Any, result: Any) -> Any:
    extras = as_elementwise_extras(given.args)
    costs, found = solve.inner_callback(given.f, extras), fresh(result.x)
    result.x = as_roots(solve, solve.callback(_slopes, [costs]), found, result.success.all())
    result.f_x = solve.differentiated_as(result.f_x, costs, found)
    solve.fields_without_derivative(result, "bracket", "f_bracket")
    return result


def _slopes(x: Array, costs: Callback) -> Array:
    return costs.linearized(x)[1](np.ones_like(x)[()])[0]


def _returned(solve: Solve, result: Any, x: Any, minimum: Minimum) -> Any:
    """The older functions return `x` alone, or a tuple that starts with it."""
    if not isinstance(result, tuple):
        return x
    replaced = {0: x}
    if isinstance(result[1], float | np.floating | np.ndarray):
        replaced[1] = minimum.with_derivative_of_value(result[1])
    others = {f"result {i}": item for i, item in enumerate(result) if i not in replaced}
    solve.fields_without_derivative(others, *others)
    return with_items(result, replaced)


def _returned_for(
    solve: Solve, result: Any, cost: Cost, box: Box | None, constraints: Sequence[Constraint] = ()
) -> Any:
    found = result[0] if isinstance(result, tuple) else result
    minimum = minimum_at(solve, cost, found, box, constraints)
    return _returned(solve, result, minimum.x, minimum)


@solver("scipy.optimize.fmin", "scipy.optimize.fmin_powell")
def _fmin(solve: Solve, given: Any, result: Any) -> Any:
    return _returned_for(solve, result, _cost(solve, given.func, given.args), None)


@solver("scipy.optimize.fmin_bfgs", "scipy.optimize.fmin_cg", "scipy.optimize.fmin_ncg")
def _fmin_by_gradient(solve: Solve, given: Any, result: Any) -> Any:
    return _returned_for(solve, result, _cost(solve, given.f, given.args, given.fprime), None)


@solver("scipy.optimize.fmin_l_bfgs_b", "scipy.optimize.fmin_tnc")
def _fmin_in_box(solve: Solve, given: Any, result: Any) -> Any:
    gradient = None if given.approx_grad else given.fprime or True
    cost = _cost(solve, given.func, given.args, gradient)
    return _returned_for(solve, result, cost, box_of_pairs(solve, given.bounds))


@solver("scipy.optimize.fmin_slsqp")
def _fmin_slsqp(solve: Solve, given: Any, result: Any) -> Any:
    kinds = {"eq": [*given.eqcons, given.f_eqcons], "ineq": [*given.ieqcons, given.f_ieqcons]}
    stated = [{"type": kind, "fun": f, "args": given.args} for kind in kinds for f in kinds[kind]]
    constraints = constraints_of(solve, [one for one in stated if one["fun"]])
    cost = _cost(solve, given.func, given.args, given.fprime)
    return _returned_for(solve, result, cost, box_of_pairs(solve, given.bounds), constraints)


@solver("scipy.optimize.fmin_cobyla")
def _fmin_cobyla(solve: Solve, given: Any, result: Any) -> Any:
    extras = given.args if given.consargs is None else given.consargs
    functions = [given.cons] if callable(given.cons) else given.cons
    stated = [{"type": "ineq", "fun": function, "args": extras} for function in functions]
    cost = _cost(solve, given.func, given.args)
    return _returned_for(solve, result, cost, None, constraints_of(solve, stated))
