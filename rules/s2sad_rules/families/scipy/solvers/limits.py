"""SciPy's spellings of bounds and constraints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.solvers.minima import Box, Constraint
from s2sad_rules.solvers.models import FunctionModel, LinearModel, as_matrix
from s2sad_rules.solvers.solves import Solve


def box_of_pairs(solve: Solve, bounds: Any) -> Box | None:
    """From a `Bounds`, or a pair for each entry, in which None is no bound."""
    if isinstance(bounds, scipy.optimize.Bounds):
        return box_of_ends(solve, bounds)
    return None if bounds is None or not len(bounds) else solve.computed(_columns, bounds)


def _columns(pairs: Any) -> Box:
    lower = [-np.inf if pair[0] is None else pair[0] for pair in pairs]
    upper = [np.inf if pair[1] is None else pair[1] for pair in pairs]
    return np.hstack(lower), np.hstack(upper)


def box_of_ends(solve: Solve, bounds: Any) -> Box | None:
    """From a `Bounds`, or the lower bounds and the upper ones."""
    ends = (bounds.lb, bounds.ub) if isinstance(bounds, scipy.optimize.Bounds) else bounds
    lower, upper = [as_floats(solve, end) for end in solve.items_of(ends)]
    return None if np.isinf(lower).all() and np.isinf(upper).all() else (lower, upper)


def as_floats(solve: Solve, given: Any) -> Array:
    is_ready = type(given) is np.ndarray and given.dtype == float
    return given if is_ready else solve.computed(np.asarray, given, float)


def constraints_of(solve: Solve, given: Any) -> list[Constraint]:
    if given is None:
        return []
    return [_constraint(solve, one) for one in (given if isinstance(given, Sequence) else [given])]


def _constraint(solve: Solve, given: Any) -> Constraint:
    if isinstance(given, dict):
        model = FunctionModel(solve, given["fun"], given.get("args", ()))
        return Constraint(model, 0.0, 0.0 if given["type"].lower() == "eq" else np.inf)
    ends = as_floats(solve, given.lb), as_floats(solve, given.ub)
    if isinstance(given, scipy.optimize.NonlinearConstraint):
        return Constraint(FunctionModel(solve, given.fun), *ends)
    if isinstance(given, scipy.optimize.Bounds):
        return Constraint(FunctionModel(solve, np.asarray), *ends)
    return Constraint(LinearModel(solve.computed(as_matrix, given.A)), *ends)
