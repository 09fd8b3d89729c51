"""What a minimiser is given: functions of one real vector, and objectives made of them.

A minimum's derivative differentiates this code, which the compiler analyses as it does the user's.
So it keeps to flat objects and returns no closure.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.memory import Args, Kwargs
from s2sad_rules.solvers.solves import Solve
from s2sad_rules.table.forms import Function, bookkeeping


class Model(Protocol):
    """A function from one vector to another."""

    def prepare(self, x: Array) -> None:
        """Spend some time now, to make `linearized` quicker to differentiate."""

    def values(self, x: Array) -> Array: ...

    def linearized(self, x: Array) -> tuple[Array, Any]:
        """Its values, and its Jacobian in a form of its own."""

    def transposed(self, linear: Any, weights: Array) -> Array:
        """The product with the transpose of that Jacobian."""

    def jacobian(self, x: Array) -> Array: ...


class FunctionModel:
    """`function(x, *extras, **keywords)`, and the user's `slopes` of it, which are called alike.

    A solver that has steered by those has an answer that they define.
    """

    def __init__(
        self,
        solve: Solve,
        function: Function,
        extras: Args = (),
        keywords: Kwargs | None = None,
        slopes: Any = None,
        by_columns: Any = False,
    ) -> None:
        self._function, self._slopes = function, slopes if callable(slopes) else None
        self._extras, self._keywords = tuple(solve.items_of(extras)), dict(keywords or {})
        self._by_columns, self._callback = bool(by_columns), solve.inner_callback(self.values)
        self._emitted: Function | None = None

    @bookkeeping
    def prepare(self, x: Array) -> None:
        if self._slopes is None:
            self._emitted = self._callback.emitted(x)

    def values(self, x: Array) -> Array:
        return np.ravel(self._called(self._function, x))

    def linearized(self, x: Array) -> tuple[Array, Any]:
        if self._slopes is not None:
            return self.values(x), self.jacobian(x)
        if self._emitted is None:
            return self._callback.linearized(x)
        return self._emitted(self, x)  # type: ignore[no-any-return]

    def transposed(self, linear: Any, weights: Array) -> Array:
        return linear(weights)[0] if self._slopes is None else linear.T @ weights

    def jacobian(self, x: Array) -> Array:
        if self._slopes is None:
            return _pushed_units(self._callback.emitted(x, True) or FunctionModel._pushed, self, x)
        matrix = as_matrix(self._called(self._slopes, x))
        return matrix.T if self._by_columns else matrix

    def _pushed(self, x: Array, tangent: Array) -> tuple[Array, Array]:
        return self._callback.pushed([x], [tangent])

    def _called(self, function: Function, x: Array) -> Any:
        return function(np.copy(x), *self._extras, **self._keywords)


class ScalarModel(FunctionModel):
    """`function(x[0], *extras)`"""

    def _called(self, function: Function, x: Array) -> Any:
        return function(x[0], *self._extras)


class CurveModel(FunctionModel):
    """`function(*extras, *x)`"""

    def _called(self, function: Function, x: Array) -> Any:
        return function(*self._extras, *x)


def _pushed_units(push: Function, model: FunctionModel, x: Array) -> Array:
    units = np.eye(len(x))
    return np.array([push(model, x, units[i])[1] for i in range(len(x))]).T


@dataclass
class LinearModel:
    matrix: Any  # dense, sparse or an operator

    def prepare(self, x: Array) -> None:
        pass

    def values(self, x: Array) -> Array:
        return self.matrix @ x

    def linearized(self, x: Array) -> tuple[Array, Any]:
        return self.matrix @ x, self.matrix

    def transposed(self, linear: Any, weights: Array) -> Array:
        return linear.T @ weights

    def jacobian(self, x: Array) -> Array:
        return self.matrix


def as_matrix(given: Any) -> Any:
    """Sparse matrices and operators stay as they are."""
    is_dense = isinstance(given, np.ndarray) or not (
        hasattr(given, "nnz") or hasattr(given, "matvec")
    )
    return np.atleast_2d(np.asarray(given)) if is_dense else given


class Objective(Protocol):
    model: Model

    def value(self, x: Array) -> Array: ...

    def gradient(self, x: Array) -> Array: ...


@dataclass
class Cost:
    """A model with one entry."""

    model: Model

    def value(self, x: Array) -> Array:
        return self.model.values(x)[0]

    def gradient(self, x: Array) -> Array:
        return self.model.transposed(self.model.linearized(x)[1], np.ones(1))


@dataclass
class Squares:
    """Half the sum of `loss` over the squared entries of `weights * (model - data)`."""

    model: Model
    data: Array = None
    weights: Array = None  # a number for each entry, or a matrix
    loss: Function | None = None  # it gives its values, then its slopes
    scale: Array = 1.0  # the loss sees the entries in units of this

    def residuals(self, x: Array) -> Array:
        return self._misfit(self.model.values(x))

    def jacobian(self, x: Array) -> Array:
        return self._weighted(self.model.jacobian(x))

    def value(self, x: Array) -> Array:
        squares = self.residuals(x) ** 2
        if self.loss is None:
            return 0.5 * np.sum(squares)
        return 0.5 * self.scale**2 * np.sum(self.loss(squares / self.scale**2)[0])

    def gradient(self, x: Array) -> Array:
        values, linear = self.model.linearized(x)
        pulls = self._misfit(values)
        if self.loss is not None:
            pulls = pulls * self.loss((pulls / self.scale) ** 2)[1]
        if self.weights is not None:
            pulls = pulls @ self.weights if self.weights.ndim == 2 else pulls * self.weights
        return self.model.transposed(linear, pulls)

    def spread(self, x: Array) -> Array:
        """The covariance of `x`, for residuals of unit variance."""
        jacobian = self.jacobian(x)
        return np.linalg.inv(jacobian.T @ jacobian)

    def scaled_spread(self, x: Array) -> Array:
        """The same, for the variance that they show."""
        residuals = self.residuals(x)
        return self.spread(x) * (residuals @ residuals / (len(residuals) - len(x)))

    def _misfit(self, values: Array) -> Array:
        return self._weighted(values if self.data is None else values - self.data)

    def _weighted(self, rows: Array) -> Array:
        if self.weights is None:
            return rows
        return self.weights @ rows if self.weights.ndim == 2 else (rows.T * self.weights).T
