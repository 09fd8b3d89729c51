"""Derivatives by central differences, for a compiled callable that the user opts in."""

from __future__ import annotations

import itertools
from typing import Any, TypeVar

import numpy as np

from s2sad.driver.versions import forget_versions
from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_complex, is_inexact
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.follow.host_calls import call_on_host
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import any_tracked, call_unseen
from s2sad_rules.runtime.unseen.reach import named_within, reachable
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal, own_work
from s2sad_rules.table.forms import Followed, Function, bookkeeping
from s2sad_rules.table.naming import describe

F = TypeVar("F", bound=Function)
_serial = itertools.count()
_targets: list[Function] = []


def register_differences(target: F) -> F:
    """Differentiate `target` by central differences wherever it is called, and return it.

    It is called twice more for each differentiated entry of its arguments, on copies of them. It
    may return floats or fill arrays that it is given, and must give the same for the same input.
    """
    if not callable(target):
        raise TypeError(f"register_differences takes a function, not {target!r}")
    registry.override(target, Followed(f"differences.{next(_serial)}", _follow))
    _targets.append(target)
    forget_versions()
    return target


def differenced_within(function: Function) -> list[str]:
    """The registered callables that this function, or one that it names, may call."""
    found = reachable(function)
    names = named_within(found)
    return [
        describe(target)
        for target in _targets
        if getattr(registry.override_of(target), "function", None) is _follow
        and (getattr(target, "__name__", None) in names or any(v is target for v in found))
    ]


def _follow(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    within_reach = reachable(callee, args, kwargs)
    if not any_tracked(memory, within_reach):
        return call_unseen(memory, callee, args, kwargs, within_reach)
    return call_on_host(_differenced, memory, callee, args, kwargs)


def _differenced(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    given = [list(args), dict(kwargs)]
    leaves = trees.leaves(given, deep=True)
    _check_all_is_seen(memory, callee, leaves)
    varying = [position for position, leaf in enumerate(leaves) if memory.is_tracked(leaf)]
    probe = _Probe(callee, given, leaves, varying)
    with own_work():
        slopes = [probe.slopes(position) for position in varying]
    value = fresh(call_unseen(memory, callee, args, kwargs, reachable(callee, args, kwargs)))
    outputs = trees.floats(value) + [leaves[position] for position in probe.filled]
    _check_repeats(callee, outputs, probe.centre)
    inputs = [leaves[position] for position in varying]

    def pullback() -> None:
        cotangent = _vector([memory.take(output) for output in outputs])
        for source, (real, imaginary) in zip(inputs, slopes, strict=True):
            found = np.real(np.conj(real) @ cotangent)
            if imaginary is not None:
                found = found + 1j * np.real(np.conj(imaginary) @ cotangent)
            memory.add(source, np.reshape(found, np.shape(source)))

    def pushforward() -> None:
        tangent, start = np.zeros(len(probe.centre)), 0
        for source, (real, imaginary) in zip(inputs, slopes, strict=True):
            direction = np.ravel(memory.read(source))
            tangent = tangent + np.real(direction) @ real
            if imaginary is not None:
                tangent = tangent + np.imag(direction) @ imaginary
        for output in outputs:
            part, start = tangent[start : start + np.size(output)], start + np.size(output)
            part = np.reshape(part, np.shape(output))[()]
            memory.set(output, part if is_complex(output) else np.real(part))

    memory.track(*outputs)
    memory.record(pullback, pushforward)
    return value


class _Probe:
    """Calls on copies of the arguments. The outputs are the result and the arrays that it fills."""

    def __init__(self, callee: Any, given: Any, leaves: list[Any], varying: list[int]) -> None:
        self.callee, self.given, self.leaves = callee, given, leaves
        # A buffer may hold this very result already, so a second call looks at another point.
        nudged = {position: leaves[position] * (1 + 1e-5) + 1e-9 for position in varying}
        value, ends = self._run({})
        with own_work():
            changes = [(leaves, ends), (self._starts(nudged), self._run(nudged)[1])]
        self.filled = _changed(callee, changes)
        outputs = trees.floats(value) + [ends[position] for position in self.filled]
        self.centre = _vector(outputs)
        self.precision = _precision(outputs + [leaves[position] for position in varying])

    def _starts(self, changes: dict[int, Any]) -> list[Any]:
        return [changes.get(position, leaf) for position, leaf in enumerate(self.leaves)]

    def _run(self, changes: dict[int, Any]) -> tuple[Any, list[Any]]:
        copies = [np.copy(leaf) if is_array(leaf) else leaf for leaf in self._starts(changes)]
        remaining = iter(copies)
        args, kwargs = trees.mapped(lambda _: next(remaining), self.given, deep=True)
        return self.callee(*args, **kwargs), copies

    def _outputs(self, position: int, shift: Array) -> Array:
        value, ends = self._run({position: self.leaves[position] + shift})
        return _vector(trees.floats(value) + [ends[filled] for filled in self.filled])

    def slopes(self, position: int) -> tuple[Array, Array | None]:
        """A row for each entry of a leaf: the slopes along its real and its imaginary part."""
        leaf = self.leaves[position]
        return self._rows(position, 1.0), self._rows(position, 1j) if is_complex(leaf) else None

    def _rows(self, position: int, unit: complex) -> Array:
        rows = [self._row(position, k, unit) for k in range(np.size(self.leaves[position]))]
        return np.reshape(np.array(rows), (len(rows), len(self.centre)))

    def _row(self, position: int, entry: int, unit: complex) -> Array:
        """The step is relative to the entry, unless that is too small to move the outputs."""
        leaf = self.leaves[position]
        for step in _steps(leaf, entry, self.precision):
            shift = _shift(leaf, entry, step * unit)
            rise = self._outputs(position, shift) - self._outputs(position, -shift)
            if _is_resolved(rise, self.centre, self.precision):
                break
        return rise / (2 * step)


def _vector(parts: list[Any]) -> Array:
    return np.concatenate([np.zeros(0)] + [np.ravel(part) for part in parts])


@bookkeeping
def _precision(values: list[Any]) -> float:
    return max(float(np.finfo(np.result_type(value)).eps) for value in values)


@bookkeeping
def _steps(leaf: Any, entry: int, precision: float) -> list[float]:
    """Powers of two, so that adding one rounds as little as possible."""
    sizes = [float(abs(np.ravel(leaf)[entry])) or 1.0]
    while sizes[-1] < 1:
        sizes.append(min(1e3 * sizes[-1], 1.0))
    return [2.0 ** round(np.log2(size * precision ** (1 / 3))) for size in sizes]


@bookkeeping
def _shift(leaf: Any, entry: int, step: complex) -> Array:
    if not is_array(leaf):
        return step
    shift = np.zeros_like(leaf)
    shift.flat[entry] = step
    return shift


@bookkeeping
def _is_resolved(rise: Array, centre: Array, precision: float) -> bool:
    """Is the largest change well above the rounding of that output? NaN leaves no better try."""
    largest = np.argmax(np.abs(rise)) if rise.size else None
    return largest is None or not abs(rise[largest]) <= precision**0.55 * abs(centre[largest])


@bookkeeping
def _changed(callee: Any, calls: list[tuple[list[Any], list[Any]]]) -> list[int]:
    found = {
        position
        for starts, ends in calls
        for position, (start, end) in enumerate(zip(starts, ends, strict=True))
        if is_array(start) and is_inexact(start) and start.tobytes() != end.tobytes()
    }
    leaves = calls[0][0]
    for position in found:
        others = [leaf for k, leaf in enumerate(leaves) if k != position and is_array(leaf)]
        if any(np.shares_memory(leaves[position], x) for x in others):
            cause = f"{describe(callee)} writes into an array that it is given twice"
            raise Refusal(cause, "Pass a copy as the input.")
    return sorted(found)


@bookkeeping
def _check_all_is_seen(memory: Memory, callee: Any, leaves: list[Any]) -> None:
    if any_tracked(memory, reachable(callee, [leaf for leaf in leaves if not field_of(leaf)])):
        cause = f"a differentiated value reaches {describe(callee)} other than as an argument"
        raise Refusal(cause, "Wrap the call in a function of plain arrays, and register that.")


@bookkeeping
def _check_repeats(callee: Any, outputs: list[Any], expected: Array) -> None:
    found = _vector(outputs)
    scale = np.max(np.abs(found), where=np.isfinite(found), initial=0)
    tolerance = 1e3 * _precision([*outputs, 0.0]) * scale
    if found.shape != expected.shape or not np.allclose(found, expected, 0, tolerance, True):
        cause = f"{describe(callee)} gives different results for the same arguments"
        raise Refusal(cause, "Seed it on each call, or give it a rule with `s2sad.register_vjp`.")
