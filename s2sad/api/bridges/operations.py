"""What every framework needs of a function: lists of arrays in and out, and its derivatives.

A derivative is again an `Operation`, so a framework can take them to any order. It gets the
inputs, then the floating-point outputs that the framework holds, then the directions.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad.api.gradients import jvp, vjp
from s2sad.api.mapping import vmap
from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_inexact, namespace
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import UnsupportedError
from s2sad_rules.table.forms import Function, bookkeeping

_USUAL_LENGTHS = (3, 2, 4, 1, *range(5, 13))


class Spec(NamedTuple):
    """An array's type. A length that is not known is None."""

    shape: tuple[Any, ...]
    dtype: Any


class Operation:
    """`function` maps arrays to a list of new arrays, and s2sad can differentiate it."""

    def __init__(self, function: Function, jit: bool) -> None:
        self.function, self.jit = function, jit
        self.wanted: tuple[int, ...] = ()  # the inputs whose cotangents are likely to be asked for
        self._latest: tuple[Any, ...] | None = None  # the latest run that kept its pullback

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        if self.wanted:
            return _copies(self.run_with_pullback(arrays, self.wanted)[0])
        return self.run_plainly(arrays)

    def run_plainly(self, arrays: Sequence[Array]) -> list[Array]:
        return self.function(*arrays)  # type: ignore[no-any-return]

    def run_with_pullback(self, arrays: Sequence[Array], wanted: tuple[int, ...]) -> Any:
        outputs, pullback = vjp(
            self.function, *(own := _copies(arrays)), argnums=wanted, jit=self.jit
        )
        self._latest = (wanted, [*own, *filter(is_inexact, outputs)], outputs, pullback)
        return outputs, pullback

    def kept_pullback(self, known: Sequence[Array], wanted: tuple[int, ...]) -> Any:
        """The latest run's outputs and pullback, if it had these inputs and outputs."""
        latest = self._latest
        is_same = latest and latest[0] == wanted and all(map(_is_equal, known, latest[1]))
        return latest[2:] if latest and is_same else None

    def result_specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        raise NotImplementedError


class Bridged(Operation):
    """One call of the user's function, in which the framework's own arrays are the inputs."""

    def __init__(
        self, function: Function, args: Any, kwargs: Any, is_input: Function, jit: bool, like: Any
    ) -> None:
        self.inputs = [leaf for leaf in trees.leaves((args, kwargs)) if is_input(leaf)]
        given = trees.mapped(lambda leaf: _INPUT if is_input(leaf) else leaf, (args, kwargs))
        self._flat = _FlatFunction(function, given)
        self._is_told = like is not None  # what its result is like
        if self._is_told:
            self._flat.note(trees.mapped(_as_example, like))
        self._asked: Sequence[Spec] | None = None
        super().__init__(self._flat, jit)

    def take_inputs(self) -> list[Any]:
        """A framework's graph holds this object, which must not hold the graph's values."""
        inputs, self.inputs = self.inputs, []
        return inputs

    def nested(self, outputs: Sequence[Any]) -> Any:
        waiting = iter(outputs)
        return trees.mapped(lambda leaf: leaf and next(waiting), self._flat.outline)

    def run_plainly(self, arrays: Sequence[Array]) -> list[Array]:
        floats = tuple([i for i, array in enumerate(arrays) if is_inexact(array)])
        if self.jit and floats:  # only a derivative has kernels
            return vjp(self.function, *arrays, argnums=floats, jit=True)[0]  # type: ignore[no-any-return]
        return super().run_plainly(arrays)

    def result_specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        errors = []
        if not self._is_told and self._asked not in (None, inputs):  # a graph has been rewritten
            self._flat.specs = None
        self._asked = inputs
        for length in self._lengths(inputs) if self._flat.specs is None else ():
            try:
                with np.errstate(all="ignore"):
                    self.function(*[_made_up(spec, length) for spec in inputs])
                break
            except Exception as error:
                errors.append(error)
        if self._flat.specs is None:
            raise TypeError(
                "the framework needs the shapes of the result, but the function fails on made-up "
                f"numbers ({errors[0]!r}): pass an example of its result as like="
            ) from errors[0]
        return self._flat.specs

    def _lengths(self, inputs: Sequence[Spec]) -> Iterator[int]:
        """To try for the axes whose length is not known."""
        yield _USUAL_LENGTHS[0]
        if any(None in spec.shape for spec in inputs):
            shapes = [array.shape for array in reachable(self._flat) if is_array(array)]
            known = itertools.chain(*[spec.shape for spec in inputs], *shapes)
            yield from filter(None, dict.fromkeys([*_USUAL_LENGTHS[1:], *known]))


class _Input:
    """Marks the place of an input among the arguments."""


_INPUT = _Input()


class _FlatFunction:
    def __init__(self, function: Function, given: Any) -> None:
        self._function, self._given = function, given
        self.outline: Any = None  # the result, with True for each array
        self.specs: list[Spec] | None = None

    def __call__(self, *arrays: Array) -> list[Array]:
        """The function may write to its arguments, and may be run again, so it gets copies."""
        args, kwargs = self._placed([array.copy() if array.ndim else array[()] for array in arrays])
        return _copies(self.note(self._function(*args, **kwargs)))

    @bookkeeping
    def _placed(self, arrays: list[Array]) -> Any:
        waiting = iter(arrays)

        def own(leaf: Any) -> Any:
            if leaf is _INPUT:
                return next(waiting)
            return leaf.copy() if type(leaf) is np.ndarray else leaf

        return trees.mapped(own, self._given)

    @bookkeeping
    def note(self, result: Any) -> list[Array]:
        numbers = [leaf for leaf in trees.leaves(result) if leaf is not None]
        for leaf in numbers:
            if field_of(leaf) is None:
                raise TypeError(
                    f"the result must hold numbers and arrays, not a {type(leaf).__name__}"
                )
        self.outline = trees.mapped(lambda leaf: None if leaf is None else True, result)
        self.specs = [Spec(np.shape(leaf), np.result_type(leaf)) for leaf in numbers]
        return numbers


class Derivative(Operation):
    """Of `parent`, which has `count` inputs, in those that are `chosen`."""

    def __init__(self, parent: Operation, count: int, chosen: Sequence[int], function: Function):
        super().__init__(function, parent.jit)
        self.parent, self.count, self.chosen = parent, count, tuple(chosen)


class Pullback(Derivative):
    def __init__(self, parent: Operation, count: int, chosen: Sequence[int]) -> None:
        function, jit = parent.function, parent.jit

        def pulled(*arrays: Array) -> list[Array]:
            found = vjp(function, *arrays[:count], argnums=tuple(chosen), jit=jit)
            return _cotangents(*found, arrays[count:])

        super().__init__(parent, count, chosen, pulled)

    def run_plainly(self, arrays: Sequence[Array]) -> list[Array]:
        known = arrays[: (len(arrays) + self.count) // 2]
        found = self.parent.kept_pullback(known, self.chosen)
        outputs, pullback = found or self.parent.run_with_pullback(
            arrays[: self.count], self.chosen
        )
        return _cotangents(outputs, pullback, arrays[self.count :])

    def result_specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        return [inputs[position] for position in self.chosen]


class Pushforward(Derivative):
    def __init__(self, parent: Operation, count: int, chosen: Sequence[int]) -> None:
        function, jit = parent.function, parent.jit

        def pushed(*arrays: Array) -> list[Array]:
            given = dict(zip(chosen, arrays[-len(chosen) :], strict=True))
            tangents = [given.get(position) for position in range(count)]
            outputs, found = jvp(function, arrays[:count], tangents, jit=jit)
            _check_same(outputs, arrays[count : -len(chosen)])
            return _copies([tangent for tangent in found if tangent is not None])

        super().__init__(parent, count, chosen, pushed)

    def result_specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        return list(inputs[self.count : -len(self.chosen)])


class Mapped(Operation):
    """Its outputs have the mapped axis first."""

    def __init__(self, parent: Operation, axes: Sequence[int | None]) -> None:
        super().__init__(vmap(parent.function, tuple(axes)), parent.jit)
        self._parent, self._axes = parent, tuple(axes)

    def run_plainly(self, arrays: Sequence[Array]) -> list[Array]:
        """Items that differ only in their cotangents share one run of the function."""
        return vmap(lambda *item: self._parent.run_plainly(item), self._axes)(*arrays)  # type: ignore[no-any-return]

    def result_specs(self, inputs: Sequence[Spec]) -> list[Spec]:
        items, count = [], 0
        for (shape, dtype), axis in zip(inputs, self._axes, strict=True):
            if axis is not None:
                count, shape = shape[axis], (*shape[:axis], *shape[axis + 1 :])
            items.append(Spec(shape, dtype))
        return [Spec((count, *shape), dtype) for shape, dtype in self._parent.result_specs(items)]


def _cotangents(outputs: list[Array], pullback: Function, rest: Sequence[Array]) -> list[Array]:
    """`rest` has the floating-point outputs as the framework holds them, then their cotangents."""
    held, waiting = rest[: len(rest) // 2], list(rest[len(rest) // 2 :])
    _check_same(outputs, held)
    return _copies(pullback([waiting.pop(0) if is_inexact(output) else None for output in outputs]))


def _copies(values: Sequence[Any]) -> list[Array]:
    xp = namespace(list(values))
    return [xp.asarray(value, copy=True) for value in values]


def _is_equal(held: Array, own: Array) -> bool:
    """The framework may hold an output in less precision."""
    return bool(held.shape == own.shape and (held == own.astype(held.dtype)).all())


@bookkeeping
def _check_same(outputs: list[Array], held: Sequence[Array]) -> None:
    for now, before in zip(filter(is_inexact, outputs), held, strict=True):
        xp = namespace(now)
        scale = xp.max(xp.abs(xp.where(xp.isfinite(now), now, 0))) if now.size else 0
        tolerance = np.finfo(before.dtype).eps ** (1 / 3) * float(scale)
        if now.shape != before.shape or bool(xp.any(xp.abs(now - before) > tolerance)):
            raise UnsupportedError(
                "cannot differentiate: this derivative runs the function again, and it gives "
                "another value for the same arguments.\nPass it its random numbers as an argument."
            )


def _as_example(leaf: Any) -> Any:
    return np.zeros(leaf.shape, leaf.dtype) if hasattr(leaf, "dtype") else leaf


def _made_up(spec: Spec, unknown_length: int) -> Array:
    """Positive and increasing, or positive definite, to suit as many functions as can be."""
    shape = tuple([unknown_length if length is None else length for length in spec.shape])
    if np.dtype(spec.dtype).kind not in "fc":
        return np.ones(shape, spec.dtype)
    if len(shape) > 1 and shape[-1] == shape[-2]:
        return (np.full(shape, 0.25) + 0.5 * np.eye(shape[-1])).astype(spec.dtype)
    return np.linspace(0.5, 0.9, int(np.prod(shape))).reshape(shape).astype(spec.dtype)
