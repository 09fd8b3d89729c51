"""What a minimiser is given: functions of one real vector, and objectives made of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.memory import Args, Kwargs
from s2sad_rules.solvers.callbacks import as_cotangent
from s2sad_rules.solvers.solves import Solve
from s2sad_rules.table.forms import Function

Transposed = Callable[[Array], Array]


class Model(Protocol):
    """A function from one vector to another."""

    def __call__(self, x: Array) -> Array: ...

    def linearized(self, x: Array) -> tuple[Array, Transposed]:
        """Its value, and the product with its transposed Jacobian."""

    def jacobian(self, x: Array) -> Array: ...


class FunctionModel:
    """The user's function. With `scalars`, it takes that many numbers in place of a vector."""

    def __init__(
        self,
        solve: Solve,
        function: Any,
        extras: Args = (),
        keywords: Kwargs | None = None,
        scalars: int = 0,
    ) -> None:
        self._callback = solve.inner_callback(function, extras, keywords, range(max(scalars, 1)))
        self._is_spread = scalars > 0

    def __call__(self, x: Array) -> Array:
        return np.ravel(self._callback(*self._point(x)))

    def linearized(self, x: Array) -> tuple[Array, Transposed]:
        found, pull = self._callback.linearized(*self._point(x))
        value = np.asarray(found)

        def transposed(weights: Array) -> Array:
            return np.ravel(pull(as_cotangent(weights, value)))

        return np.ravel(value), transposed

    def jacobian(self, x: Array) -> Array:
        point, units = self._point(x), np.eye(len(x))
        columns = [self._callback.pushed(point, self._point(unit))[1] for unit in units]
        return np.reshape(columns, (len(x), -1)).T

    def _point(self, x: Array) -> list[Array]:
        return list(x) if self._is_spread else [x]


@dataclass
class ModelWithJacobian:
    """The solver has steered by the user's Jacobian, so that defines its answer."""

    values: Model
    slopes: Function  # of the vector alone

    def __call__(self, x: Array) -> Array:
        return self.values(x)

    def linearized(self, x: Array) -> tuple[Array, Transposed]:
        jacobian = self.jacobian(x)
        return self.values(x), lambda weights: jacobian.T @ weights

    def jacobian(self, x: Array) -> Array:
        return as_matrix(self.slopes(x))


@dataclass
class LinearModel:
    matrix: Any  # dense, sparse or an operator

    def __call__(self, x: Array) -> Array:
        return self.matrix @ x

    def linearized(self, x: Array) -> tuple[Array, Transposed]:
        return self.matrix @ x, lambda weights: self.matrix.T @ weights

    def jacobian(self, x: Array) -> Array:
        return self.matrix


def as_matrix(given: Any) -> Any:
    """Sparse matrices and operators stay as they are."""
    is_dense = not (hasattr(given, "nnz") or hasattr(given, "matvec"))
    return np.atleast_2d(np.asarray(given)) if is_dense else given


class Objective(Protocol):
    def value(self, x: Array) -> Array: ...

    def gradient(self, x: Array) -> Array: ...


@dataclass
class Cost:
    """A model with one entry."""

    model: Model

    def value(self, x: Array) -> Array:
        return self.model(x)[0]

    def gradient(self, x: Array) -> Array:
        return self.model.linearized(x)[1](np.ones(1))


@dataclass
class Squares:
    """Half the sum of `loss` over the squared entries of `weights * (model - data)`."""

    model: Model
    data: Array = None
    weights: Array = None  # a number for each entry, or a matrix
    loss: Function | None = None  # it gives its values, then its slopes
    scale: Array = 1.0  # the loss sees the entries in units of this

    def residuals(self, x: Array) -> Array:
        return self._misfit(self.model(x))

    def jacobian(self, x: Array) -> Array:
        return self._weighted(self.model.jacobian(x))

    def value(self, x: Array) -> Array:
        squares = self.residuals(x) ** 2
        if self.loss is None:
            return 0.5 * np.sum(squares)
        return 0.5 * self.scale**2 * np.sum(self.loss(squares / self.scale**2)[0])

    def gradient(self, x: Array) -> Array:
        values, transposed = self.model.linearized(x)
        pulls = self._misfit(values)
        if self.loss is not None:
            pulls = pulls * self.loss((pulls / self.scale) ** 2)[1]
        if self.weights is not None:
            pulls = pulls @ self.weights if self.weights.ndim == 2 else pulls * self.weights
        return transposed(pulls)

    def _misfit(self, values: Array) -> Array:
        return self._weighted(values if self.data is None else values - self.data)

    def _weighted(self, rows: Array) -> Array:
        if self.weights is None:
            return rows
        return self.weights @ rows if self.weights.ndim == 2 else (rows.T * self.weights).T
