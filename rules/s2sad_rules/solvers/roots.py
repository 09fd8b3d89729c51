"""The derivative of the solution of `F(x, p) = 0`, which is `dx = -inverse(F_x) F_p dp`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from s2sad_rules.arrays.cotangents import conj, zeros_like
from s2sad_rules.arrays.namespaces import Array, is_complex, is_inexact, namespace
from s2sad_rules.arrays.residence import beside, to_host
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory import trees
from s2sad_rules.solvers.callbacks import Callback, Linearized, as_cotangent, as_numbers
from s2sad_rules.solvers.packing import Packing
from s2sad_rules.solvers.solves import Site, Solve, solver
from s2sad_rules.table.forms import Function, bookkeeping

T = TypeVar("T")
_ALWAYS_DENSE = 100  # unknowns; with more, a few products with the Jacobian may be enough
_EVER_DENSE = 4000
_LARGEST_CONDITION = 1e13
# How far a Newton step may still move an answer, by whether the solver has claimed success.
_LARGEST_STEP = {True: 1e-2, False: 1e-4}


class Inverse(Protocol):
    """Solves with the Jacobian of a residual in its unknowns."""

    def direct(self, tangent: Any) -> list[Any]:
        """From a tangent of the residual to those of the unknowns."""

    def transposed(self, cotangents: list[Any], at_root: Linearized) -> Any:
        """From cotangents of the unknowns to one of the residual."""


def define_root(solve: Solve, residual: Callback, unknowns: list[Any], inverse: Inverse) -> None:
    """Give the `unknowns`, new objects at which `residual` is zero, their derivatives."""
    point = fresh(unknowns)  # the caller may write to those

    def pull(cotangents: list[Any]) -> list[Any]:
        at_root = residual.linearized(*point)
        if isinstance(at_root[0], float):  # one pullback serves for every cotangent
            at_root = at_root[0], functools.partial(_multiples, at_root[1](np.float64(1)))
        multiplier = inverse.transposed(cotangents, at_root)
        return [-part for part in at_root[1](multiplier)[len(point) :]]

    def push(tangents: list[Any]) -> list[Any]:
        drift = residual.pushed(point, [zeros_like(part) for part in point] + tangents)[1]
        return [-part for part in inverse.direct(drift)]

    solve.define(unknowns, residual.parameters, pull, push)


def _multiples(parts: list[Any], factor: float) -> list[Any]:
    return [scaled(part, factor) for part in parts]


def as_root(solve: Solve, residual: Callback, x: Any, has_converged: bool = True) -> Any:
    """A copy of `x`, a number or an array, that is differentiated as the root of `residual`."""
    x = fresh(x)
    define_root(solve, residual, [x], JacobianInverse(solve.site, residual, [x], has_converged))
    return x


def as_roots(solve: Solve, residual: Callback, x: Any, has_converged: bool = True) -> Any:
    """The same, where each entry of `x` has an equation of its own."""
    x = fresh(x)
    define_root(solve, residual, [x], _DiagonalInverse(solve.site, residual, x, has_converged))
    return x


class _DiagonalInverse:
    """Such a solver may converge though the equations are coupled, so that is checked."""

    def __init__(self, site: Site, residual: Callback, x: Any, has_converged: bool) -> None:
        self._site, self._residual, self._x = site, residual, fresh(x)
        self._has_converged = has_converged

    def direct(self, tangent: Any) -> list[Any]:
        slopes = self._slopes(self._residual.linearized(self._x))[1]
        if slopes is None:
            return self._coupled().direct(tangent)
        return [np.reshape(tangent, np.shape(self._x))[()] / conj(slopes)]

    def transposed(self, cotangents: list[Any], at_root: Linearized) -> Any:
        value, slopes = self._slopes(at_root)
        if slopes is None:
            return self._coupled().transposed(cotangents, at_root)
        return as_cotangent(cotangents[0] / slopes, value)

    def _coupled(self) -> Inverse:
        return JacobianInverse(self._site, self._residual, [self._x], self._has_converged)

    def _slopes(self, at_root: Linearized) -> tuple[Array, Array]:
        """The residual, and the conjugate of its derivative if that is diagonal."""
        value, pull = as_numbers(at_root[0]), at_root[1]
        slopes = np.asarray(pull(np.ones(value.shape, value.dtype)[()])[0])[()]
        if value.size > 1 or is_complex(value):
            weights = _uneven_like(value)
            if not np.allclose(pull(weights)[0], weights * slopes, 1e-5, 0, equal_nan=True):
                return value, None
        self._check(value, slopes)
        return value, slopes

    @bookkeeping
    def _check(self, value: Array, slopes: Array) -> None:
        if np.count_nonzero(slopes) < value.size:
            _warn_singular(self._site)
        else:
            _check_step(self._site, value.ravel() / slopes.ravel(), self._x, self._has_converged)


@bookkeeping
def _uneven_like(value: Array) -> Array:
    weights = 2 + np.cos(np.arange(value.size) ** 2.0).reshape(value.shape)
    return np.asarray(1j * weights if is_complex(value) else weights, value.dtype)[()]


class JacobianInverse:
    """By the dense Jacobian when it is small, and else by GMRES on its products."""

    def __init__(
        self, site: Site, residual: Callback, unknowns: list[Any], has_converged: bool
    ) -> None:
        self._site, self._residual, self._point = site, residual, fresh(unknowns)
        self._has_converged, self._unknowns = has_converged, Packing(unknowns)
        self._matrix: Array = None

    def direct(self, tangent: Any) -> list[Any]:
        at_root = self._residual.linearized(*self._point)
        equations = _equations(at_root)
        given = equations.pack([as_numbers(tangent)])
        return self._unknowns.unpack(self._solved(given, at_root, equations, is_transposed=False))

    def transposed(self, cotangents: list[Any], at_root: Linearized) -> Any:
        equations, given = _equations(at_root), self._unknowns.pack(cotangents)
        found = self._solved(given, at_root, equations, is_transposed=True)
        return equations.unpack(found)[0][()]

    def _solved(
        self, given: Array, at_root: Linearized, equations: Packing, is_transposed: bool
    ) -> Array:
        size = self._unknowns.size
        _check_square(self._site, equations.size, size)
        if size > _ALWAYS_DENSE and self._matrix is None and namespace(given) is np:
            product = _transposed_product if is_transposed else _product
            extras = (self._residual, self._point, self._unknowns, equations)
            found, is_solved = _by_gmres(product, extras, given, 1 if size <= _EVER_DENSE else 20)
            if is_solved or size > _EVER_DENSE:
                if not (is_solved and self._has_converged):
                    warn_unconverged(self._site)
                return found
        if self._matrix is None:
            self._matrix = self._dense_inverse(at_root, equations)
        return given @ self._matrix if is_transposed else self._matrix @ given

    def _dense_inverse(self, at_root: Linearized, equations: Packing) -> Array:
        value, pull, count = as_numbers(at_root[0]), at_root[1], len(self._point)
        rows = [pull(unit[0][()])[:count] for unit in equations.units(value)]
        jacobian = self._unknowns.pack_rows(rows)
        linalg, row_scales = namespace(jacobian).linalg, _row_scales(jacobian)
        balanced = row_scales[:, None] * jacobian
        if _is_singular(balanced):
            _warn_singular(self._site)
            return linalg.pinv(balanced, 1 / _LARGEST_CONDITION) * row_scales
        inverse = linalg.inv(balanced) * row_scales
        step = inverse @ equations.pack([value])
        _check_step(self._site, step, self._unknowns.pack(self._point), self._has_converged)
        return inverse


def _equations(at_root: Linearized) -> Packing:
    return Packing([as_numbers(at_root[0])])


def _product(
    vector: Array, residual: Callback, point: list[Any], unknowns: Packing, equations: Packing
) -> Array:
    held = [zeros_like(parameter) for parameter in residual.parameters]
    return equations.pack([as_numbers(residual.pushed(point, unknowns.unpack(vector) + held)[1])])


def _transposed_product(
    vector: Array, residual: Callback, point: list[Any], unknowns: Packing, equations: Packing
) -> Array:
    """It evaluates the residual anew, so that it holds nothing that an outer derivative misses."""
    pull = residual.linearized(*point)[1]
    return unknowns.pack(pull(equations.unpack(vector)[0])[: len(point)])


def _by_gmres(product: Function, extras: Any, given: Array, restarts: int) -> tuple[Array, bool]:
    from scipy.sparse import linalg  # only large systems need SciPy

    size = len(given)
    operator = linalg.LinearOperator((size, size), lambda v: product(v, *extras), dtype=float)
    tolerance = max(1e-11, 100 * float(np.finfo(given.dtype).eps))
    found, failure = linalg.gmres(
        operator, given, rtol=tolerance, restart=min(size // 3, 300), maxiter=restarts
    )
    return found, not failure


@bookkeeping
def _row_scales(matrix: Array) -> Array:
    """An equation may be in any units."""
    largest = np.max(np.abs(to_host(matrix)), axis=1)
    return beside(matrix, 1 / np.where((largest > 0) & np.isfinite(largest), largest, 1))


@bookkeeping
def _is_singular(matrix: Array) -> bool:
    """An unknown may be in any units too. What is not finite shows in the result."""
    entries = to_host(matrix)
    if not np.isfinite(entries).all():
        return False
    largest = np.max(np.abs(entries), axis=0)
    return not largest.all() or bool(np.linalg.cond(entries / largest, 1) > _LARGEST_CONDITION)


@bookkeeping
def _check_square(site: Site, equations: int, unknowns: int) -> None:
    if equations != unknowns:
        raise ValueError(f"{site.name} has {equations} real equations for {unknowns} real unknowns")


@bookkeeping
def _check_step(site: Site, step: Array, x: Array, has_converged: bool) -> None:
    size = np.maximum(np.abs(to_host(x)), 1).ravel()
    if np.count_nonzero(np.abs(to_host(step)) > _LARGEST_STEP[bool(has_converged)] * size):
        warn_unconverged(site)


def warn_unconverged(site: Site) -> None:
    site.warn(
        "has not converged, so this is not the derivative of a solution",
        "Give it a better start, more steps or a tighter tolerance.",
    )


def _warn_singular(site: Site) -> None:
    site.warn(
        "has a singular Jacobian at its answer, so the answer may have no derivative",
        "Make the solution unique: fix a redundant unknown, or add a small penalty.",
    )


def implicit_root(residual: Function, x: T, *params: Any) -> T:
    """A copy of `x`, differentiated as the solution of `residual(x, *params) = 0`.

    It does not matter how `x` was found: whatever derivative it had is dropped. `x` may be a nest
    of containers, and the residual any nest with as many numbers. A `GradientWarning` says when `x`
    is far from a solution, or the Jacobian there is singular.
    """
    return fresh(x)


@solver("s2sad_rules.implicit_root")
def _follow_implicit_root(solve: Solve, given: Any, x: Any) -> Any:
    unknowns = trees.floats(x)
    if not unknowns:
        raise TypeError("the `x` of implicit_root must hold floats")
    residual = callback_of_floats(solve, _packed_residual, given.residual, given.params, x)
    define_root(solve, residual, unknowns, JacobianInverse(solve.site, residual, unknowns, True))
    return x


def callback_of_floats(
    solve: Solve, caller: Function, function: Function, params: Sequence[Any], like: Any
) -> Callback:
    """`caller(*floats, call=...)`, where `call(floats)` passes them to `function` in a nest."""
    call = _NestedCall(function, params, _blank(like))
    return solve.callback(caller, (), {"call": call}, range(len(trees.floats(like))))


_FLOAT = object()


class _NestedCall:
    def __init__(self, function: Function, params: Sequence[Any], nest: Any) -> None:
        self.function, self.params, self.nest = function, params, nest

    def __call__(self, floats: Sequence[Any]) -> Any:
        return self.function(_filled(self.nest, floats), *self.params)


@bookkeeping
def _blank(nest: Any) -> Any:
    return trees.mapped(lambda leaf: _FLOAT if is_inexact(leaf) else leaf, nest)


@bookkeeping
def _filled(nest: Any, floats: Sequence[Any]) -> Any:
    waiting = iter(floats)
    return trees.mapped(lambda leaf: next(waiting) if leaf is _FLOAT else leaf, nest)


def _packed_residual(*floats: Any, call: _NestedCall) -> Array:
    parts = trees.leaves(call(floats))
    return Packing(parts).pack(parts)
