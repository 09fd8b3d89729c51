"""`jacobian`, `hessian` and `hvp`."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from s2sad import pickling
from s2sad.api import FORWARD, grad
from s2sad.colouring import column_colours
from s2sad.curvature import Curvature
from s2sad.entry import Argnums, Entry, Function, as_tuple
from s2sad.pipeline import Options
from s2sad.repeating import Repeater
from s2sad_rules.errors import Refusal
from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import Array, field_of, is_complex, is_device_array, namespace, shape_of
from s2sad_rules.residence import beside, to_host
from s2sad_rules.runtime import boundary
from s2sad_rules.runtime.foreign import has_same_bytes
from s2sad_rules.runtime.state import State

Mode = Literal["auto", "forward", "reverse"]


@bookkeeping
def jacobian(
    f: Function,
    argnums: Argnums = 0,
    *,
    mode: Mode = "auto",
    sparsity: Any = None,
    jit: bool = False,
) -> Function:
    """A function with the signature of `f` that returns its Jacobian, of shape output + input.

    Reverse mode runs `f` once and pulls back once per output; forward mode runs it once per input,
    each time from the same state. "auto" takes whichever needs fewer passes. With `sparsity`, a
    matrix that is nonzero wherever the Jacobian may be, the result is a SciPy sparse matrix, from
    one pass per group of columns or rows that share no entry.
    """
    if mode not in ("auto", "forward", "reverse"):
        raise ValueError(f'mode must be "auto", "forward" or "reverse", not {mode!r}')
    if sparsity is not None and len(as_tuple(argnums)) != 1:
        raise TypeError("a sparsity pattern is for one argument, so argnums must name one")
    return _Jacobian(f, argnums, mode, sparsity, jit)


@bookkeeping
def hessian(f: Function, argnums: Argnums = 0, *, jit: bool = False) -> Function:
    """A function with the signature of `f` that returns its Hessian, of shape input + input.

    For a tuple of `argnums` the result is a tuple of tuples, with a block for each pair.
    """
    if not isinstance(argnums, tuple | list):
        return _Hessian(f, argnums, jit)
    rows = [_Jacobian(grad(f, row, jit=jit), argnums, "reverse", None, jit) for row in argnums]
    return functools.partial(_blocks, rows)


def _blocks(rows: Sequence[Function], /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    repeater, found = Repeater(rows, args, kwargs), []
    for row in rows:
        repeater.reset()
        found.append(row(*args, **kwargs))
    return tuple(found)


@bookkeeping
def hvp(f: Function, *, jit: bool = False) -> Function:
    """`hvp(f)(x, v, *args)` is the Hessian of `f(x, *args)` in `x` times `v`, as SciPy's `hessp`.

    It is the derivative of the gradient along `v`, so `x` may be nested or complex.
    """
    return _HessianProduct(f, jit)


class _Derived:
    def __init__(self, function: Function, *settings: Any) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
        self._recipe = (function, *settings)
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, name, getattr(function, name, getattr(type(function), name, None)))

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduced(type(self), *self._recipe)


class _HessianProduct(_Derived):
    def __init__(self, function: Function, jit: bool) -> None:
        super().__init__(function, jit)
        self._curvature = Curvature(function, 0, jit)

    def __call__(self, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._curvature.along(v, (x, *args), kwargs)


class _Jacobian(_Derived):
    def __init__(
        self, function: Function, argnums: Argnums, mode: Mode, sparsity: Any, jit: bool
    ) -> None:
        super().__init__(function, argnums, mode, sparsity, jit)
        self._is_several, self._mode = isinstance(argnums, tuple | list), mode
        self._reverse = Entry(function, argnums, Options(jit, is_entry=True))
        self._forward = Entry(function, argnums, FORWARD)
        self._pattern = None if sparsity is None else _Pattern(sparsity)
        self._wider: set[tuple[int, ...]] = set()  # sizes of input that gave a larger output

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._reverse.callee)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given, named, slots = self._reverse.locate(args, kwargs)
        inputs = [_checked_input(named[s] if isinstance(s, str) else given[s], s) for s in slots]
        blocks = self._blocks(inputs, args, kwargs)
        return tuple(blocks) if self._is_several else blocks[0]

    def _blocks(self, inputs: list[Array], args: Any, kwargs: Any) -> list[Array]:
        sizes = tuple([_size(x) for x in inputs])
        is_auto = self._mode == "auto"
        is_narrow = self._pattern.suits_forward if self._pattern else sizes in self._wider
        repeater = None if self._mode == "reverse" else Repeater(self._forward.callee, args, kwargs)
        if self._mode != "forward" and not (is_auto and is_narrow):
            value, pullback = boundary.value_and_pullback(self._reverse.prepare(args, kwargs))
            passes = _size(_as_array(value)) * (1 + is_complex(_as_array(value)))
            if not is_auto or self._pattern or passes <= sum(sizes):
                return self._by_rows(inputs, value, pullback)
            self._wider.add(sizes)
        assert repeater

        def along(tangents: list[Array | None]) -> tuple[Any, Any]:
            repeater.reset()
            return boundary.value_and_tangent(self._forward.prepare(args, kwargs), tangents)

        try:
            return self._by_columns(inputs, along)
        except _Unrepeatable:
            if not is_auto:
                cause = "the function gives another value each time, and forward mode repeats it"
                raise Refusal(cause, 'Use mode="reverse".').as_error(
                    self._forward.place()
                ) from None
        repeater.reset()
        return self._by_rows(
            inputs, *boundary.value_and_pullback(self._reverse.prepare(args, kwargs))
        )

    def _by_rows(self, inputs: list[Array], value: Any, pullback: Function) -> list[Array]:
        output = _as_array(value)
        if self._pattern:
            self._pattern.check(output, inputs[0])
        rows = []
        for seed in _seeds(output, self._pattern.row_colours if self._pattern else None):
            row = pullback(_nested_like(value, seed))
            if is_complex(output):
                imaginary = pullback(_nested_like(value, 1j * seed))
                row = [a + 1j * b for a, b in zip(row, imaginary, strict=True)]
            rows.append(row)
        found = [_stacked([row[i] for row in rows], x, 0) for i, x in enumerate(inputs)]
        if self._pattern:
            return [self._pattern.from_rows(found[0])]
        return [_shaped(block, output, x) for block, x in zip(found, inputs, strict=True)]

    def _by_columns(self, inputs: list[Array], along: Callable[[list[Any]], Any]) -> list[Array]:
        blocks, output = [], None
        for i, x in enumerate(inputs):
            columns = []
            for seed in _seeds(x, self._pattern.column_colours if self._pattern else None):
                value, tangent = along([seed if j == i else None for j in range(len(inputs))])
                output = _same(output, _as_array(value))
                columns.append(_as_array(_filled(tangent, value)))
            if output is None:
                output = _as_array(along([None] * len(inputs))[0])
            block = _stacked(columns, output, -1)
            if self._pattern:
                self._pattern.check(output, x)
            blocks.append(
                self._pattern.from_columns(block) if self._pattern else _shaped(block, output, x)
            )
        return blocks


class _Hessian(_Jacobian):
    def __init__(self, function: Function, argnum: int | str, jit: bool) -> None:
        super().__init__(grad(function, argnum, jit=jit), argnum, "reverse", None, jit)
        self._recipe, self._curvature = (function, argnum, jit), Curvature(function, argnum, jit)

    def _blocks(self, inputs: list[Array], args: Any, kwargs: Any) -> list[Array]:
        (x,), call = inputs, self._curvature.explicit_call(args, kwargs)
        if call is None:
            return super()._blocks(inputs, args, kwargs)
        start, value, rows = State(call.callee, args, kwargs), None, []
        try:
            for seed in _seeds(x, None):
                start.restore()
                again, row = self._curvature.explicitly(call, seed)
                value = _same(value, _as_array(again))
                rows.append(row)
        except _Unrepeatable:
            start.restore()
            return super()._blocks(inputs, args, kwargs)
        return [_shaped(_stacked(rows, x, 0), _as_array(x), x)]


class _Unrepeatable(Exception):
    """Passes from the same state gave different values, as draws from `np.random.rand` do."""


class _Pattern:
    def __init__(self, sparsity: Any) -> None:
        from scipy import sparse

        self._sparse = sparse
        pattern = sparse.coo_matrix(sparse.csr_matrix(sparsity) != 0)
        self.shape, self._rows, self._columns = pattern.shape, pattern.row, pattern.col
        self.column_colours, self.row_colours = column_colours(pattern), column_colours(pattern.T)
        self.suits_forward = self.column_colours.max(initial=0) < self.row_colours.max(initial=0)

    def check(self, output: Array, x: Array) -> None:
        if self.shape != (wanted := (_size(output), _size(x))):
            raise ValueError(f"the sparsity has shape {self.shape}, but the Jacobian has {wanted}")

    def from_rows(self, sums: Array) -> Any:
        sums = to_host(sums).reshape(-1, self.shape[1])
        return self._matrix(sums[self.row_colours[self._rows], self._columns])

    def from_columns(self, sums: Array) -> Any:
        sums = to_host(sums).reshape(self.shape[0], -1)
        return self._matrix(sums[self._rows, self.column_colours[self._columns]])

    def _matrix(self, entries: Array) -> Any:
        return self._sparse.csr_matrix((entries, (self._rows, self._columns)), shape=self.shape)


@bookkeeping
def _checked_input(x: Any, slot: int | str) -> Array:
    if field_of(x) in ("c", None):
        what = "complex" if is_complex(x) else f"a {type(x).__name__}"
        raise TypeError(
            f"argument {slot!r} is {what}, but a Jacobian or Hessian needs a real array: "
            "s2sad.flatten turns it into one"
        )
    return x


def _as_array(value: Any) -> Array:
    """A list of numbers, as `solve_ivp` allows, counts as the array that it would make."""
    if isinstance(value, list | tuple) or field_of(value):
        return namespace(value).asarray(value)
    raise TypeError(f"a Jacobian needs a result that is an array, not a {type(value).__name__}")


def _filled(tangent: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_filled(part, item) for part, item in zip(tangent, value, strict=True)]
    return 0.0 * value if tangent is None else tangent


def _nested_like(value: Any, array: Array) -> Any:
    if isinstance(value, list | tuple):
        return [_nested_like(item, array[i]) for i, item in enumerate(value)]
    return array


@bookkeeping
def _same(first: Array | None, other: Array) -> Array:
    is_comparable = first is not None and not is_device_array(other)
    if is_comparable and (shape_of(first) != other.shape or not has_same_bytes(other, first)):
        raise _Unrepeatable
    return other


@bookkeeping
def _size(x: Array) -> int:
    return math.prod(shape_of(x))


def _seeds(like: Array, colours: Any) -> Iterator[Array]:
    """For each colour, ones at the entries that have it. By default each has its own."""
    colours = np.arange(_size(like)) if colours is None else colours
    for colour in range(colours.max(initial=-1) + 1):
        yield beside(like, (colours == colour).reshape(shape_of(like)))


def _stacked(parts: list[Array], like: Array, axis: int) -> Array:
    xp = namespace(like, parts)
    if not parts:
        return beside(like, np.zeros(0))
    return xp.stack([xp.asarray(part) for part in parts], axis=axis)


def _shaped(block: Array, output: Array, x: Array) -> Array:
    block = namespace(block).reshape(block, (*output.shape, *shape_of(x)))
    return block if block.ndim else block[()]
