"""The optimality conditions of a minimum that has at most bounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.solvers.models import Objective


@dataclass
class Free:
    """Each entry has a slope of zero."""

    objective: Objective

    def unknowns(self, x: Array) -> list[Array]:
        return [x]

    def residual(self, x: Array, multipliers: Array = None) -> Array:
        return self.objective.gradient(x)

    def multipliers(self, x: Array) -> Array:
        return None

    def lagrangian(self, x: Array, multipliers: Array) -> Array:
        return self.objective.value(x)


@dataclass
class Bounded:
    """Each entry is held at a bound, or has a slope of zero."""

    objective: Objective
    box: Any
    at_lower: Array
    at_upper: Array

    def __post_init__(self) -> None:
        self._is_held = self.at_lower | self.at_upper

    def unknowns(self, x: Array) -> list[Array]:
        return [x]

    def residual(self, x: Array, multipliers: Array = None) -> Array:
        return np.where(self._is_held, self._gaps(x), self.objective.gradient(x))

    def multipliers(self, x: Array) -> Array:
        return self.objective.gradient(x)[self._is_held]

    def lagrangian(self, x: Array, multipliers: Array) -> Array:
        return self.objective.value(x) - multipliers @ self._gaps(x)[self._is_held]

    def _gaps(self, x: Array) -> Array:
        return x - np.where(self.at_upper, self.box[1], np.where(self.at_lower, self.box[0], 0.0))
