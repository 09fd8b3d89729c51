"""Compare a gradient with differences of the plain function."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad.api.flattening import flatten
from s2sad.api.gradients import vjp
from s2sad.api.repeating import Repeater
from s2sad.driver.entry import Argnums, Entry, as_tuple
from s2sad.driver.pipeline import Options
from s2sad_rules.arrays.namespaces import field_of, is_array, is_complex, is_inexact, namespace
from s2sad_rules.arrays.residence import beside, to_host
from s2sad_rules.runtime.boundary import results
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.forms import Function

_ONE_BY_ONE = 64  # larger arguments are checked in blocks, and a block that fails is halved
_STEPS = (1.0, 1 / 16, 16.0, 1 / 256)  # a kink or noise may spoil any one of them


def check_grad(
    f: Function,
    *args: Any,
    argnums: Argnums | None = None,
    rtol: float | None = None,
    jit: bool = False,
) -> None:
    """Raise `AssertionError`, naming the argument and entry, if differences contradict s2sad.

    All arguments that hold floats are checked, unless `argnums` says otherwise. An object or a
    table counts as data, unless it is first and no other argument has floats. A result that is
    not a scalar is weighted at random. `rtol` is by default 1e-5, or 1e-2 in single precision.
    `f` is called many times, each time from the same state, and the arguments end unchanged.
    """
    if argnums is None:
        floats = [i for i, arg in enumerate(args) if trees.floats(arg)]
        floats = floats or [i for i, arg in enumerate(args[:1]) if trees.children(arg, deep=True)]
        argnums = tuple(floats or [i for i, arg in enumerate(args[:1]) if type(arg) is int])
    if not as_tuple(argnums):
        raise TypeError("no argument holds floats, so there is nothing to check")
    given, _, slots = Entry(f, argnums, Options()).locate(args, {})
    if not all(isinstance(slot, int) for slot in slots):
        raise TypeError("check_grad takes arguments by position, so none can be keyword-only")
    repeater = Repeater(f, given)
    try:
        value, pullback = vjp(f, *given, argnums=argnums, jit=jit)
        flat, unflatten = _flattened(value)
        if not any(map(field_of, trees.leaves(value, deep=True))):
            raise TypeError("the result holds no numbers, so there is nothing to check")
        size = len(flat)
        weights = np.ones(1) if size == 1 else np.random.default_rng(0).uniform(0.5, 1.5, size)
        gradients = pullback(unflatten(beside(flat, weights)))
        for slot, gradient in zip(slots, gradients, strict=True):
            _Comparison(f, given, int(slot), weights, repeater, value).check(gradient, rtol)
    finally:
        repeater.reset()


def _flattened(value: Any) -> tuple[Any, Function]:
    return flatten(float(value) if type(value) is int else value)


class _Comparison:
    def __init__(
        self, f: Function, args: list[Any], slot: int, weights: Any, repeater: Repeater, value: Any
    ) -> None:
        self.f, self.args, self.slot, self.weights, self.repeater = f, args, slot, weights, repeater
        repeater.reset()
        self.like, self.unflatten = flatten(args[slot])
        self.point = to_host(self.like)
        leaves = trees.floats([args[slot], value], deep=True)
        self.eps = max(float(namespace(v).finfo(getattr(v, "dtype", float)).eps) for v in leaves)
        self.centre = self.at(0.0)

    def check(self, gradient: Any, rtol: float | None) -> None:
        claimed = to_host(flatten(gradient)[0])
        rtol = rtol or (1e-5 if self.eps < 1e-10 else 1e-2)
        size = np.maximum(np.abs(self.point), min(1.0, np.abs(self.point).max(initial=0) or 1.0))
        reach = size * np.random.default_rng(1).uniform(0.5, 1.0, len(size))
        blocks = np.array_split(np.arange(len(size)), max(1, min(len(size), _ONE_BY_ONE)))[::-1]
        while blocks:
            block = blocks.pop()
            direction = np.zeros_like(reach)
            direction[block] = reach[block]
            slope = self.contradiction(direction, claimed, rtol)
            if slope is not None and len(block) > 1:
                blocks += np.array_split(block, 2)[::-1]
            elif slope is not None:
                (i,) = block
                self.check_entry(i, direction, slope, claimed, rtol)

    def check_entry(self, i: int, direction: Any, slope: float, claimed: Any, rtol: float) -> None:
        """Beside larger entries, a tiny one may need steps on its own scale, as in a logarithm."""
        own = abs(self.point[i])
        if 0 < own < direction[i] / 16:
            direction = direction * (own / direction[i])
            closer = self.contradiction(direction, claimed, rtol, may_drown=False)
            if closer is None:
                return
            slope = closer
        if not np.array_equal(self.at(0.0), self.centre, equal_nan=True):
            raise AssertionError("the function gives another value each time it is called")
        raise AssertionError(
            f"the gradient in argument {self.slot}{self.entry_name(i)} "
            f"is {claimed[i]:.8g}, but differences give {slope / direction[i]:.8g}"
        )

    def contradiction(
        self, direction: Any, gradient: Any, rtol: float, may_drown: bool = True
    ) -> float | None:
        """The slope by differences, if no step size agrees with the gradient.

        With `may_drown`, a disagreement that rounding could explain does not count.
        """
        terms = gradient[direction != 0] * direction[direction != 0]
        claimed, tolerance = terms.sum(), rtol * np.linalg.norm(terms)
        slopes: list[float] = []
        for factor in _STEPS:
            step = factor * self.eps ** (1 / 3)
            above, below = self.at(step * direction), self.at(-step * direction)
            slopes.append(float(self.weights @ (above - below)) / (2 * step))
            # Both the values and the points at which they are taken are rounded.
            bend = np.abs(above + below - 2 * self.centre)
            rounding = 4 * self.eps * float(self.weights @ (np.abs(above) + bend / step)) / step
            error = abs(slopes[-1] - claimed)
            if error <= tolerance + (rounding if factor >= 1 and may_drown else 0) < math.inf:
                return None
            # At a stationary point no tolerance is left, but the error falls with the step squared.
            if factor == _STEPS[1] and 128 * error < abs(slopes[0] - claimed) < 512 * error:
                return None
        return slopes[0]

    def at(self, offset: Any) -> Any:
        self.repeater.reset()
        args = list(self.args)
        args[self.slot] = self.unflatten(beside(self.like, self.point + offset))
        try:
            with np.errstate(all="ignore"):
                return to_host(_flattened(self.f(*args))[0])
        except (ValueError, ArithmeticError):
            if not np.any(offset):
                raise
            return np.full(len(self.weights), np.nan)  # the step has left the function's domain

    def entry_name(self, position: int) -> str:
        return next(name for i, name in enumerate(self.entry_names()) if i == position)

    def entry_names(self) -> Iterator[str]:
        for path, leaf, _ in results.paired(self.args[self.slot], None, "argument", deep=True):
            parts = [" (real part)", " (imaginary part)"] if is_complex(leaf) else [""]
            for part in parts if is_inexact(leaf) else ():
                for index in np.ndindex(leaf.shape if is_array(leaf) else ()):
                    yield (
                        results.named("", path) + (f", entry {list(index)}" if index else "") + part
                    )
