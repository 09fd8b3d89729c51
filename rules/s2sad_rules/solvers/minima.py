"""A minimum is a root of its optimality conditions, with the bounds and constraints that bind.

Its value needs no solve: at fixed unknowns and multipliers, it changes as the Lagrangian does.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.solvers.conditions import Bounded, Free
from s2sad_rules.solvers.models import LinearModel, Model, Objective
from s2sad_rules.solvers.nesting import is_followed
from s2sad_rules.solvers.roots import JacobianInverse, define_root, warn_unconverged
from s2sad_rules.solvers.solves import Site, Solve
from s2sad_rules.table.forms import bookkeeping

_NEAR = 1e-2  # an interior-point method stops short of a limit, by less than this share of `x`
Box = tuple[Array, Array]  # lower and upper bounds


@dataclass
class Constraint:
    """`lower <= model(x) <= upper`"""

    model: Model
    lower: Array
    upper: Array


class Conditions(Protocol):
    def unknowns(self, x: Array) -> list[Array]:
        """`x`, and any multipliers that the conditions solve for."""

    def residual(self, x: Array, multipliers: Array = None) -> Array: ...

    def lagrangian(self, x: Array, multipliers: Array) -> Array: ...

    def multipliers(self, x: Array) -> Array: ...


class Minimum:
    """`x` is a copy of the solver's answer, with its derivative."""

    def __init__(
        self, solve: Solve, conditions: Conditions, x: Array, has_converged: bool = True
    ) -> None:
        self._solve, self._conditions, self._found = solve, conditions, x
        self._point = conditions.unknowns(x)
        unknowns = fresh(self._point)
        residual = solve.callback(conditions.residual, varied=range(len(unknowns)))
        inverse = JacobianInverse(solve.site, residual, unknowns, has_converged)
        define_root(solve, residual, unknowns, inverse)
        self.x = unknowns[0]

    def with_derivative_of_value(self, value: Any) -> Any:
        """A copy of the solver's `value`, which is the objective's."""
        conditions = self._conditions
        _check_stationary(self._solve.site, conditions, self._point)
        multipliers = conditions.multipliers(self._found)
        return self._solve.differentiated_as(
            value, conditions.lagrangian, fresh(self._found), multipliers
        )


def minimum_at(
    solve: Solve,
    objective: Objective,
    x: Array,
    box: Box | None = None,
    constraints: Sequence[Constraint] = (),
    has_converged: bool = True,
) -> Minimum:
    return Minimum(solve, _conditions_at(x, objective, box, constraints), x, has_converged)


def _conditions_at(
    x: Array, objective: Objective, box: Box | None, constraints: Sequence[Constraint]
) -> Conditions:
    if constraints:
        bounds = [Constraint(LinearModel(np.eye(len(x))), *box)] if box else []
        return Constrained(objective, [*constraints, *bounds], x)
    if not is_followed():  # analysis of a still higher derivative takes longer than it saves
        objective.model.prepare(x)
    if box is None:
        return Free(objective)
    at_lower, at_upper = _binding_bounds(objective, x, box)
    return (
        Bounded(objective, box, at_lower, at_upper) if any(at_lower | at_upper) else Free(objective)
    )


@bookkeeping
def _binding_bounds(objective: Objective, x: Array, box: Box) -> tuple[Array, Array]:
    gradient = objective.gradient(x)
    inward = np.where(gradient < 0, -1.0, 1.0)
    slack = np.where(gradient < 0, box[1] - x, x - box[0])

    def force_further_in(entry: int) -> float:
        moved = x.copy()
        moved[entry] += inward[entry] * slack[entry]
        return float(inward[entry] * objective.gradient(moved)[entry])

    is_near = slack <= _NEAR * np.maximum(np.abs(x), 1)
    binds = _which_bind(is_near, slack, np.abs(gradient), force_further_in) | (box[0] == box[1])
    return binds & (inward > 0), binds & (inward < 0)


def _which_bind(
    is_near: Array, slack: Array, forces: Array, force_further_in: Callable[[int], float]
) -> Array:
    """A limit binds if the force against it would not fade before it is reached.

    That is judged from twice the distance, where the function is sure to be defined.
    """
    binds = is_near & (forces >= 0)
    for limit in np.flatnonzero(binds & (slack > 0)).tolist():
        binds[limit] = force_further_in(limit) < 2 * forces[limit]
    return binds


class Constrained:
    """The gradient is a combination of the normals of the constraints that bind, which hold."""

    def __init__(self, objective: Objective, constraints: list[Constraint], x: Array) -> None:
        self._objective, self._constraints = objective, constraints
        self._binds, self._at_upper = self._binding(x)

    def unknowns(self, x: Array) -> list[Array]:
        return [x, self.multipliers(x)]

    def residual(self, x: Array, multipliers: Array = None) -> Array:
        forces = np.zeros(len(self._binds))
        forces[self._binds] = multipliers
        gradient, start = self._objective.gradient(x), 0
        for constraint in self._constraints:
            values, linear = constraint.model.linearized(x)
            own = forces[start : start + len(values)]
            gradient = gradient - constraint.model.transposed(linear, own)
            start += len(values)
        return np.concatenate([gradient, self._gaps(x)])

    def multipliers(self, x: Array) -> Array:
        if not self._binds.any():
            return np.zeros(0)
        return self._objective.gradient(x) @ np.linalg.pinv(self._normals(x)[self._binds])

    def lagrangian(self, x: Array, multipliers: Array) -> Array:
        return self._objective.value(x) - multipliers @ self._gaps(x)

    def _gaps(self, x: Array) -> Array:
        above_lower, below_upper = self._slacks(x)
        return np.where(self._at_upper, -below_upper, above_lower)[self._binds]

    def _slacks(self, x: Array) -> tuple[Array, Array]:
        pairs = [(constraint, constraint.model.values(x)) for constraint in self._constraints]
        return (
            np.concatenate([values - constraint.lower for constraint, values in pairs]),
            np.concatenate([constraint.upper - values for constraint, values in pairs]),
        )

    def _normals(self, x: Array) -> Array:
        rows = []
        for constraint in self._constraints:
            values, linear = constraint.model.linearized(x)
            rows += [constraint.model.transposed(linear, unit) for unit in np.eye(len(values))]
        return np.array(rows)

    @bookkeeping
    def _binding(self, x: Array) -> tuple[Array, Array]:
        above_lower, below_upper = self._slacks(x)
        at_upper, is_equality = below_upper < above_lower, above_lower + below_upper == 0
        slack = np.where(is_equality, 0, np.minimum(above_lower, below_upper))
        inward = np.where(at_upper, -1, 1)[:, None] * self._normals(x)
        reach = _NEAR * np.abs(inward) @ np.maximum(np.abs(x), 1)
        binds, gradient = slack <= reach, self._objective.gradient(x)
        while True:
            moves = np.linalg.pinv(inward * binds[:, None])  # each changes one slack alone

            def force_further_in(limit: int, moves: Array = moves) -> float:
                move = moves[:, limit]
                return float(self._objective.gradient(x + slack[limit] * move) @ move)

            forces = gradient @ moves
            loose = binds & ~is_equality & ~_which_bind(binds, slack, forces, force_further_in)
            if not loose.any():
                return binds, at_upper
            binds[np.argmax(np.where(loose, slack, -np.inf))] = False


@bookkeeping
def _check_stationary(site: Site, conditions: Conditions, point: list[Array]) -> None:
    """Near a smooth minimum, a short move changes the conditions by far more than they miss."""
    x, *multipliers = point
    miss = conditions.residual(*point)[: len(x)]
    if not miss.any():
        return
    move = -miss / np.max(np.abs(miss)) * np.maximum(np.abs(x), 1)
    if isinstance(conditions, Constrained):  # a linear objective has no curvature to go by
        scale = np.linalg.norm(conditions.residual(x, 0 * multipliers[0])[: len(x)])
        if np.linalg.norm(miss) <= _NEAR * scale:
            return
    with np.errstate(all="ignore"), contextlib.suppress(ArithmeticError, ValueError):
        for length in (1e-5, 1e-3, 5 * _NEAR):
            change = conditions.residual(x + length * move, *multipliers)[: len(x)] - miss
            if not np.linalg.norm(change) < 5 * np.linalg.norm(miss):
                return
        warn_unconverged(site)
