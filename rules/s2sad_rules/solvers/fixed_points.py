"""Fixed points, differentiated through their equation and not through the iteration."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import field_of, is_inexact, namespace, shape_of
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Args, Memory
from s2sad_rules.solvers.callbacks import Callback, Linearized
from s2sad_rules.solvers.roots import callback_of_floats, define_root
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.forms import Function, bookkeeping

T = TypeVar("T")
_FORGET_THE_START = (
    "If the step conserves something, such as a total, make it set that itself, or write a loop"
)


class ConvergenceError(RuntimeError):
    """An iteration did not settle within its limit."""

    __module__ = "s2sad"


def fixed_point(
    step: Callable[..., T], start: T, *params: Any, tol: float | None = None, max_iter: int = 10_000
) -> T:
    """Iterate `x = step(x, *params)` until no entry changes by more than `tol * (1 + max|x|)`.

    The derivative is implicit: it keeps one step, and `start` gets none, so the solution must not
    depend on it. `step` must have no side effects. `tol` is by default about 2e-12, or 6e-6 in
    single precision. If the iteration, or the linear one for its derivative, has not settled after
    `max_iter` steps, `ConvergenceError` is raised.
    """
    return settle(step, start, params, tol, max_iter, None)  # type: ignore[no-any-return]


def settle(
    step: Function, start: Any, params: Args, tol: float | None, max_iter: int, scale: float | None
) -> Any:
    """A derivative has a `scale` of its own, which takes the place of 1 in the tolerance."""
    x, change, count = start, math.inf, 0
    for count in range(1, max_iter + 1):  # noqa: B007
        new = step(fresh(x), *params)  # it may update its argument in place
        change, x = _largest(_differences(new, x)), fresh(new)
        if not math.isfinite(change):
            break
        size = (1.0 if scale is None else scale) + _largest(trees.floats(x))
        if change <= _tolerance(tol, x) * size:
            return x
    subject = "fixed_point" if scale is None else "the derivative of fixed_point"
    raise ConvergenceError(
        f"{subject} did not converge: step {count} still changed it by {change:.3g}. "
        "Raise max_iter or tol, or damp the step so that it contracts"
        + ("" if scale is None else f". {_FORGET_THE_START}")
    )


@solver("s2sad_rules.fixed_point")
def _follow_public(solve: Solve, given: Any, solution: Any) -> Any:
    given.scale = None
    return _follow(solve, given, solution)


@solver(f"{__name__}.settle")
def _follow(solve: Solve, given: Any, solution: Any) -> Any:
    memory, unknowns = solve.memory, trees.floats(solution)
    residual = callback_of_floats(solve, _change, given.step, given.params, solution)
    inverse = _IteratedInverse(residual, fresh(unknowns), given.tol, given.max_iter)
    if (
        memory.is_forward
        and given.scale is None
        and memory.holds_tracked(trees.floats(given.start))
    ):
        tangents = _start_tangents(memory, given.start, solution)
        _check_forgotten(inverse.along, tangents, given.tol, given.max_iter)
    define_root(solve, residual, unknowns, inverse)
    return solution


def _change(*floats: Any, call: Function) -> list[Any]:
    stepped = trees.floats(call(fresh(floats)))
    return [old - new for old, new in zip(floats, stepped, strict=True)]


@dataclass
class _IteratedInverse:
    """The Jacobian of `x - step(x)` is `1 - J`, and `v = b + J v` settles as the steps did."""

    residual: Callback
    point: list[Any]
    tol: float | None
    max_iter: int

    def direct(self, tangent: list[Any]) -> list[Any]:
        return self._settled(self.along, fresh(tangent))

    def transposed(self, cotangents: list[Any], at_root: Linearized) -> list[Any]:
        return self._settled(self._against, cotangents)

    def along(self, tangents: list[Any]) -> list[Any]:
        held = [zeros_like(parameter) for parameter in self.residual.parameters]
        return _differences(tangents, self.residual.pushed(self.point, tangents + held)[1])

    def _against(self, cotangents: list[Any]) -> list[Any]:
        found = self.residual.linearized(*self.point)[1](cotangents)
        return _differences(cotangents, found[: len(cotangents)])

    def _settled(self, linear: Function, constant: list[Any]) -> list[Any]:
        def affine(guess: list[Any]) -> list[Any]:
            return [a + b for a, b in zip(constant, linear(guess), strict=True)]

        size = _largest(constant)
        if not math.isfinite(size):  # it would spread through the solve
            return [part * math.nan for part in constant]
        return list(settle(affine, constant, (), self.tol, self.max_iter, size))


@bookkeeping
def _start_tangents(memory: Memory, start: Any, solution: Any) -> list[Any]:
    """They are shaped like the floats of the solution, which a scalar start may have grown into."""
    pairs = zip(_numbers(start), _numbers(solution), strict=True)
    return [zeros_like(end) + memory.read(first) for first, end in pairs if is_inexact(end)]


@bookkeeping
def _check_forgotten(
    linear: Function, tangents: list[Any], tol: float | None, max_iter: int
) -> None:
    """In reverse mode, a start that is not forgotten keeps the linear iteration from settling."""
    size = _largest(tangents)
    if 0 < size < math.inf:
        left = _largest(settle(linear, tangents, (), tol, max_iter, size))
        accuracy = _tolerance(tol, tangents)  # a slow iteration stops many changes short of zero
        if left > size * max(math.sqrt(accuracy), accuracy * max_iter):
            raise ConvergenceError(
                f"the solution of fixed_point depends on its start. {_FORGET_THE_START}"
            )


@bookkeeping
def _numbers(tree: Any) -> list[Any]:
    return [leaf for leaf in trees.leaves(tree) if field_of(leaf)]


def _differences(new: Any, old: Any) -> list[Any]:
    after, before = _numbers(new), _numbers(old)
    if not after or len(after) != len(before):
        raise TypeError("the step of fixed_point must return numbers that are nested like `start`")
    return [1.0 * a - b for a, b in zip(after, before, strict=True)]


@bookkeeping
def _largest(values: list[Any]) -> float:
    xp = namespace(values)
    sizes = [
        float(to_host(xp.max(xp.abs(xp.asarray(v))))) for v in values if math.prod(shape_of(v))
    ]
    return math.nan if any(map(math.isnan, sizes)) else max(sizes, default=0.0)


def _tolerance(tol: float | None, x: Any) -> float:
    if tol is not None:
        return tol
    precisions = [namespace(v).finfo(getattr(v, "dtype", float)).eps for v in trees.floats(x)]
    return math.pow(max(precisions, default=0.0), 0.75)
