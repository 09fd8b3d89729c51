"""The root finders of `scipy.optimize`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.solvers.arguments import (
    as_elementwise_extras,
    as_extras,
    item_of_result,
    with_items,
)
from s2sad_rules.families.scipy.solvers.fits import fitted_root
from s2sad_rules.solvers.roots import as_root, as_roots
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.forms import Function

_BRACKETING = ("brentq", "brenth", "ridder", "bisect", "toms748")
_QUASI_NEWTON = (
    *("broyden1", "broyden2", "anderson", "newton_krylov"),
    *("linearmixing", "diagbroyden", "excitingmixing"),
)


@solver(*[f"scipy.optimize.{name}" for name in _BRACKETING])
def _bracketed(solve: Solve, given: Any, result: Any) -> Any:
    return _scalar_roots(solve, given.f, as_extras(given.args), given, result)


@solver("scipy.optimize.newton")
def _newton(solve: Solve, given: Any, result: Any) -> Any:
    return _scalar_roots(solve, given.func, given.args, given, result)


def _scalar_roots(solve: Solve, function: Function, extras: Any, given: Any, result: Any) -> Any:
    residual = solve.callback(function, extras)
    if not given.full_output:
        return as_roots(solve, residual, _inexact(result))
    if hasattr(result, "_replace"):  # `newton` on an array
        return result._replace(root=as_roots(solve, residual, result.root, all(result.converged)))
    report = result[1]
    report.root = as_roots(solve, residual, _inexact(result[0]), report.converged)
    return report.root, report


def _inexact(root: Any) -> Any:
    """A start that is a root already comes back as it was given."""
    return float(root) if isinstance(root, int | np.integer) else root


@solver("scipy.optimize.root_scalar")
def _root_scalar(solve: Solve, given: Any, result: Any) -> Any:
    slopes = (given.fprime, given.fprime2)
    gives_slopes = any(slope is not None and not callable(slope) and slope for slope in slopes)
    function = functools.partial(item_of_result, 0, given.f) if gives_slopes else given.f
    residual = solve.callback(function, as_extras(given.args))
    result.root = as_roots(solve, residual, _inexact(result.root), result.converged)
    return result


@solver("scipy.optimize.elementwise.find_root")
def _find_root(solve: Solve, given: Any, result: Any) -> Any:
    extras = as_elementwise_extras(given.args)
    result.x = as_roots(solve, solve.callback(given.f, extras), result.x, result.success.all())
    solve.fields_without_derivative(result, "bracket")
    return result


@solver("scipy.optimize.fsolve")
def _fsolve(solve: Solve, given: Any, result: Any) -> Any:
    residual = solve.callback(given.func, as_extras(given.args))
    if not given.full_output:
        return as_root(solve, residual, result)
    x = as_root(solve, residual, result[0], result[2] == 1)
    solve.fields_without_derivative(result[1], "fjac", "r")
    return with_items(result, {0: x})


@solver("scipy.optimize.root")
def _root(solve: Solve, given: Any, result: Any) -> Any:
    function, extras = given.fun, as_extras(given.args)
    if given.jac and not callable(given.jac):
        function = functools.partial(item_of_result, 0, function)
    if np.size(result.fun) > np.size(result.x):  # "lm" fits
        return fitted_root(solve, function, extras, result)
    result.x = as_root(solve, solve.callback(function, extras), result.x, result.success)
    solve.fields_without_derivative(result, "fjac", "r", "cov_x")
    return result


@solver(*[f"scipy.optimize.{name}" for name in _QUASI_NEWTON])
def _quasi_newton(solve: Solve, given: Any, result: Any) -> Any:
    return as_root(solve, solve.callback(given.F), result)


@solver("scipy.optimize.fixed_point")
def _fixed_point(solve: Solve, given: Any, result: Any) -> Any:
    return as_root(solve, solve.callback(_change, (given.func, given.args)), result)


def _change(x: Array, step: Function, extras: Any) -> Array:
    return x - np.asarray(step(np.copy(x), *extras))
