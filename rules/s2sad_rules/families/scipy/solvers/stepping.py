"""The method and the tolerances by which an ODE's derivative is solved for."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.solvers.collocation import Control
from s2sad_rules.table.forms import Function, bookkeeping

_STIFF_METHODS = ("Radau", "BDF", "LSODA")
_TIGHTEST, _LOOSEST = 1e-9, 1e-5  # the relative tolerance of a derivative
_MARGIN = 10  # SciPy's errors add up over its steps, so each is held to this much less
_LARGEST_DIFFERENCED, _LARGEST_DENSE = 24, 400


@dataclass(frozen=True)
class Stepping:
    """The user's choices, in the terms of `solve_ivp`."""

    method: str
    rtol: Array
    atol: Array
    max_step: float = np.inf

    def is_tight(self) -> bool:
        return bool(np.max(self.rtol) <= _LOOSEST / _MARGIN * 1.01)


class Accuracy:
    """The inputs are the start, if that moves, and then the parameters."""

    @bookkeeping
    def __init__(self, asked: Stepping, start: Array, moving: int, parameters: Array) -> None:
        self._asked, wanted = asked, max(float(np.min(asked.rtol)), 1e-14)
        self._rtol = min(max(_MARGIN * wanted, _TIGHTEST), _LOOSEST)
        atol = np.resize(np.asarray(asked.atol, float), len(start)) * (self._rtol / wanted)
        usual = self._rtol * (np.max(np.abs(start)) or 1.0)
        # A sensitivity starts at zero, so it cannot do without an absolute tolerance.
        self.atol = np.where(atol > 0, np.minimum(atol, usual), 1e-6 * usual)
        # A change in each input is measured against its size, or against one.
        self._parameter_sizes = np.maximum(_finite_sizes(parameters), 1)
        self._input_sizes = np.append(np.ones(moving), self._parameter_sizes)

    @bookkeeping
    def trusts_the_users_path(self) -> bool:
        return self._asked.is_tight() and np.max(self._asked.atol) <= np.max(self.atol)

    @bookkeeping
    def options(self, jacobian: Function, atol: Array) -> dict[str, Any]:
        """For `solve_ivp`. `jacobian` gives a sparse matrix."""
        method = self._asked.method
        options = {"rtol": self._rtol / _MARGIN, "atol": atol / _MARGIN}
        options["max_step"] = self._asked.max_step
        if method not in _STIFF_METHODS:
            return {**options, "method": "RK45" if self._rtol > 1e-6 else "DOP853"}
        if len(atol) <= _LARGEST_DIFFERENCED:  # a Jacobian only steers the steps
            return {**options, "method": method}
        if len(atol) <= _LARGEST_DENSE:
            return {**options, "method": method, "jac": functools.partial(_dense, jacobian)}
        return {**options, "method": "BDF" if method == "LSODA" else method, "jac": jacobian}

    @bookkeeping
    def for_collocation(self, steps: Array) -> Control:
        """`steps` are the times at which the path was stepped to."""
        atol = np.outer(self.atol, [1, *(1 / self._input_sizes)])
        return Control(self._rtol, atol, steps, self._asked.max_step)

    @bookkeeping
    def for_tangent(self, direction: Array) -> Array:
        length = np.max(_finite_sizes(direction) / self._input_sizes) or 1.0
        return np.append(self.atol, length * self.atol)

    @bookkeeping
    def for_adjoint(self, states: Array, weights: Array) -> Array:
        """An error counts by how much it changes the loss, for a change of an input by its size."""
        state_sizes = np.max(np.abs(states), axis=0) + self.atol / self._rtol
        loss = np.max(_finite_sizes(weights) * state_sizes) or 1.0
        return 0.1 * self._rtol * loss / np.append(state_sizes, self._parameter_sizes)

    @bookkeeping
    def tells_apart(self, states: Array, others: Array) -> bool:
        """Are these further apart than any build-up of the errors that the user allows?"""
        share = max(1000 * np.max(self._asked.rtol), 1e-2)
        allowed = share * np.max(np.abs(states)) + 1000 * np.max(self._asked.atol)
        return bool(np.any(np.abs(states - others) > allowed))


def _finite_sizes(values: Array) -> Array:
    return np.where(np.isfinite(values), np.abs(values), 0)


def _dense(jacobian: Function, t: float, z: Array) -> Array:
    return jacobian(t, z).toarray()
