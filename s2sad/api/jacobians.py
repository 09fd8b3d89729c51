"""`jacobian`, `hessian` and `hvp`."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator
from types import MethodType
from typing import Any, Literal

import numpy as np

from s2sad.api import pickling
from s2sad.api.curvature import Curvature, SidedGradient
from s2sad.api.gradients import FORWARD
from s2sad.api.repeating import Repeater, Unrepeatable, same_again
from s2sad.api.sparsity import Pattern
from s2sad.driver.entry import Argnums, Entry, Function, as_tuple
from s2sad.driver.pipeline import Options
from s2sad_rules.arrays.namespaces import Array, field_of, is_complex, namespace, shape_of
from s2sad_rules.arrays.residence import beside
from s2sad_rules.runtime.boundary import forward, reverse
from s2sad_rules.runtime.follow.kinks import watching_for_kinks
from s2sad_rules.runtime.unseen.state import State
from s2sad_rules.table.errors import Refusal, UnsupportedError, warn_of_gradient
from s2sad_rules.table.forms import bookkeeping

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
    return _HessianBlocks(f, tuple(argnums), jit)


@bookkeeping
def hvp(f: Function, *, jit: bool = False) -> Function:
    """`hvp(f)(x, v, *args)` is the Hessian of `f(x, *args)` in `x` times `v`, as SciPy's `hessp`.

    It is the derivative of the gradient along `v`, so `x` may be nested or complex.
    """
    return _HessianProduct(f, jit)


class _Derived:
    _maker: str

    def __init__(self, function: Function, *settings: Any) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
        self._recipe = (function, *settings)
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, name, getattr(function, name, getattr(type(function), name, None)))

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduced(type(self), *self._recipe)

    @bookkeeping
    def __get__(self, instance: Any, owner: type | None = None) -> _Derived:
        """As a method it differentiates the bound method, so positions skip `self`."""
        function, *settings = self._recipe
        return self if instance is None else type(self)(MethodType(function, instance), *settings)

    def __repr__(self) -> str:
        return f"<s2sad.{self._maker} of {self._recipe[0]!r}>"


class _HessianProduct(_Derived):
    _maker = "hvp"

    def __init__(self, function: Function, jit: bool) -> None:
        super().__init__(function, jit)
        self._curvature = Curvature(function, 0, jit)

    def __call__(self, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._curvature.along(v, (x, *args), kwargs)


class _Jacobian(_Derived):
    _maker = "jacobian"

    def __init__(
        self, function: Function, argnums: Argnums, mode: Mode, sparsity: Any, jit: bool
    ) -> None:
        super().__init__(function, argnums, mode, sparsity, jit)
        self._is_several, self._mode = isinstance(argnums, tuple | list), mode
        self._reverse = Entry(function, argnums, Options(jit, is_entry=True))
        self._forward = Entry(function, argnums, FORWARD)
        self._pattern = None if sparsity is None else Pattern(sparsity)
        self._tall: set[tuple[int, ...]] = set()  # sizes of input that gave a larger output

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._reverse.callee)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given, named, slots = self._reverse.locate(args, kwargs)
        inputs = [_checked_input(named[s] if isinstance(s, str) else given[s], s) for s in slots]
        blocks = self._blocks(inputs, args, kwargs)
        return tuple(blocks) if self._is_several else blocks[0]

    def _blocks(self, inputs: list[Array], args: Any, kwargs: Any) -> list[Array]:
        def in_reverse() -> tuple[Any, Function]:
            return reverse.value_and_pullback(self._reverse.prepare(args, kwargs))

        is_auto = self._mode == "auto"
        if self._mode == "reverse" or (is_auto and self._pattern and not self._pattern.is_tall):
            return self._by_rows(inputs, *in_reverse())
        repeater = Repeater(self._forward.callee, args, kwargs)
        if not is_auto:
            try:
                return self._by_columns(inputs, repeater, args, kwargs)
            except Unrepeatable:
                cause = "the function gives another value each time, or advances an iterator"
                refusal = Refusal(cause, 'Use mode="reverse", which runs it once.')
                raise refusal.as_error(self._forward.place()) from None
        sizes = tuple([_size(x) for x in inputs])
        if not (repeater.state.is_complete and (self._pattern or sizes in self._tall)):
            value, pullback = in_reverse()
            output = _as_array(value)
            is_wide = _size(output) * (1 + is_complex(output)) <= sum(sizes)
            if is_wide or self._pattern or repeater.state.spent():
                return self._by_rows(inputs, value, pullback)
            self._tall.add(sizes)
        try:
            return self._by_columns(inputs, repeater, args, kwargs)
        except (Unrepeatable, UnsupportedError):  # a rule may serve reverse mode only
            repeater.reset()
            return self._by_rows(inputs, *in_reverse())

    def _by_rows(self, inputs: list[Array], value: Any, pullback: Function) -> list[Array]:
        output = _as_array(value)
        if self._pattern:
            self._pattern.check(_size(output), _size(inputs[0]))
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

    def _by_columns(
        self, inputs: list[Array], repeater: Repeater, args: Any, kwargs: Any
    ) -> list[Array]:
        def along(tangents: list[Array | None]) -> tuple[Any, Any]:
            repeater.reset()
            return forward.value_and_tangent(self._forward.prepare(args, kwargs), tangents)

        blocks, output = [], None
        for i, x in enumerate(inputs):
            columns = []
            for seed in _seeds(x, self._pattern.column_colours if self._pattern else None):
                value, tangent = along([seed if j == i else None for j in range(len(inputs))])
                output = same_again(repeater.state, output, _as_array(value))
                columns.append(_as_array(_filled(tangent, value)))
            if output is None:
                output = _as_array(along([None] * len(inputs))[0])
            block = _in_precision_of(x, _stacked(columns, output, -1))
            if self._pattern:
                self._pattern.check(_size(output), _size(x))
                return [self._pattern.from_columns(block)]
            blocks.append(_shaped(block, output, x))
        return blocks

    def _columns_at_kink(
        self, inputs: list[Array], repeater: Repeater, args: Any, kwargs: Any
    ) -> list[Array] | None:
        try:
            return self._by_columns(inputs, repeater, args, kwargs)
        except Unrepeatable:
            cause = "this Hessian is taken at a kink, and the function cannot be run again"
            warn_of_gradient(cause, "Use `hvp`, which runs it once.", self._forward.place())
            return None


class _Hessian(_Jacobian):
    _maker = "hessian"

    def __init__(self, function: Function, argnum: int | str, jit: bool) -> None:
        super().__init__(SidedGradient(function, argnum, jit), argnum, "reverse", None, jit)
        self._recipe, self._curvature = (function, argnum, jit), Curvature(function, argnum, jit)

    def _blocks(self, inputs: list[Array], args: Any, kwargs: Any) -> list[Array]:
        (x,), call = inputs, self._curvature.explicit_call(args, kwargs)
        start, value, rows = State(self._recipe[0], args, kwargs), None, []
        if call is None or not start.is_complete or "print" in start.names:
            return self._from_one_run(inputs, args, kwargs)
        try:
            for seed in _seeds(x, None):
                start.restore()
                again, row = self._curvature.explicitly(call, seed)
                value = same_again(start, value, _as_array(again))
                rows.append(row)
        except Unrepeatable:
            start.restore()
            return self._from_one_run(inputs, args, kwargs)
        return [_shaped(_stacked(rows, x, 0), _as_array(x), x)]

    def _from_one_run(self, inputs: list[Array], args: Any, kwargs: Any) -> list[Array]:
        """Unless it hits a kink, whose side each column must pick for itself."""
        repeater = Repeater(self._forward.callee, args, kwargs)
        with watching_for_kinks() as met:
            gradient, pullback = reverse.value_and_pullback(self._reverse.prepare(args, kwargs))
        columns = self._columns_at_kink(inputs, repeater, args, kwargs) if met else None
        return columns or self._by_rows(inputs, gradient, pullback)


class _HessianBlocks(_Jacobian):
    _maker = "hessian"

    def __init__(self, function: Function, argnums: Argnums, jit: bool) -> None:
        super().__init__(SidedGradient(function, argnums, jit), argnums, "reverse", None, jit)
        self._recipe = (function, argnums, jit)

    def _blocks(self, inputs: list[Array], args: Any, kwargs: Any) -> list[Array]:
        repeater = Repeater(self._forward.callee, args, kwargs)
        with watching_for_kinks() as met:
            gradients, pullback = reverse.value_and_pullback(self._reverse.prepare(args, kwargs))

        def row(i: int) -> tuple[Array, ...]:
            def gradient(*args: Any, **kwargs: Any) -> Any:
                return self._reverse.callee(*args, **kwargs)[i]

            if met:
                slots = tuple(self._reverse.locate(args, kwargs)[2])
                part = _Jacobian(gradient, slots, "forward", None, jit=False)
                if columns := part._columns_at_kink(inputs, repeater, args, kwargs):
                    return tuple(columns)

            def of_one(seed: Array) -> Any:
                return pullback([seed if j == i else None for j in range(len(inputs))])

            return tuple(self._by_rows(inputs, gradients[i], of_one))

        return [row(i) for i in range(len(inputs))]


@bookkeeping
def _checked_input(x: Any, slot: int | str) -> Array:
    if field_of(x) in ("c", None):
        what = "complex" if is_complex(x) else f"a {type(x).__name__}"
        makers = "np.array or s2sad.flatten" if isinstance(x, list | tuple) else "s2sad.flatten"
        raise TypeError(
            f"argument {slot!r} is {what}, but a Jacobian or Hessian needs a real array: "
            f"{makers} turns it into one"
        )
    return x


def _as_array(value: Any) -> Array:
    """A list of numbers, as `solve_ivp` allows, counts as the array that it would make."""
    if isinstance(value, list | tuple) and _is_ragged(value):
        raise TypeError("a Jacobian needs one array, but the result has parts of several shapes")
    if isinstance(value, list | tuple) or field_of(value):
        return namespace(value).asarray(value)
    raise TypeError(f"a Jacobian needs a result that is an array, not a {type(value).__name__}")


@bookkeeping
def _is_ragged(parts: Any) -> bool:
    return len({shape_of(part) if field_of(part) else np.shape(part) for part in parts}) > 1


def _filled(tangent: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_filled(part, item) for part, item in zip(tangent, value, strict=True)]
    return 0.0 * value if tangent is None else tangent


def _nested_like(value: Any, array: Array) -> Any:
    if isinstance(value, list | tuple):
        xp, shape = namespace(array), array.shape[1:]
        rows = [xp.reshape(array[i : i + 1, ...], shape) for i in range(len(value))]
        return [_nested_like(item, row) for item, row in zip(value, rows, strict=True)]
    return array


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


def _in_precision_of(x: Array, block: Array) -> Array:
    """Tangents have the precision of the output, but reverse mode gives that of the input."""
    xp = namespace(block)
    dtype = getattr(x, "dtype", xp.float64)
    wanted = xp.result_type(dtype, xp.complex64) if is_complex(block) else dtype
    return block if block.dtype == wanted else xp.astype(block, wanted)


def _shaped(block: Array, output: Array, x: Array) -> Array:
    block = namespace(block).reshape(block, (*output.shape, *shape_of(x)))
    return block if block.ndim else block[()]
