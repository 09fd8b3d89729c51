"""`vmap`: a loop over axes of the arguments, by the quickest way that gives the same."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from s2sad.api import gradients, loops
from s2sad.api.derived import Derived
from s2sad.api.gradients import Gradient
from s2sad.api.loops import Loop
from s2sad.batching import runs
from s2sad.batching.forms import first_item
from s2sad.batching.sandbox import Sandbox
from s2sad.batching.values import Batched, Unbatchable, read_only
from s2sad.driver.entry import Entry
from s2sad.driver.pipeline import Options
from s2sad.driver.whole_entry import WholeEntry
from s2sad_rules.arrays.namespaces import (
    Array,
    field_of,
    is_array,
    is_cupy_array,
    is_inexact,
    namespace,
)
from s2sad_rules.runtime.boundary import results, reverse
from s2sad_rules.runtime.memory import trees
from s2sad_rules.solvers.nesting import is_followed
from s2sad_rules.table.forms import Function, bookkeeping


@bookkeeping
def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0, *, jit: bool = False) -> Function:
    """A function that gives what a loop over axes of the arguments of `f` and a `stack` would.

    `in_axes` is an axis, or a tuple with one for each positional argument. None passes an argument
    whole, as keyword arguments are. For a nested argument the entry may be nested too, and so may
    `out_axes`. `f` may branch, loop and write. Code with no side effects, whose items all take the
    same branches, runs once on the whole batch. With `jit=True` any other loop is compiled.
    """
    return _Mapped(f, in_axes, out_axes, jit)


class _Mapped(Derived):
    _maker = "vmap"

    def __init__(self, function: Function, in_axes: Any, out_axes: Any, jit: bool) -> None:
        super().__init__(function, in_axes, out_axes, jit)
        self._blocks = runs.Blocks()
        self._repeatable: Gradient | None = None  # if a kernel has run on the arguments as given

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _, in_axes, out_axes, _ = self._recipe
        gradient = None if kwargs or is_followed() else self._repeatable
        if gradient and (found := self._entry.whole.again(args)):
            return _with_axes(_to_axis, gradient._result(*found), out_axes, "out_axes")
        items = _Items(args, in_axes)
        result = None
        if items.are_on_host and not loops.is_inside_derivative():
            result = self._all_at_once(items, kwargs)
        if result is None:
            result = self._looped(items, kwargs)
        return _with_axes(_to_axis, result, out_axes, "out_axes")

    def _all_at_once(self, items: _Items, kwargs: Any) -> Any:
        function, _, _, jit = self._recipe
        if not jit or kwargs:
            return self._batched(items, kwargs)
        if not isinstance(function, Gradient):
            return None if self._has_loops else self._batched(items, kwargs)
        found = self._compiled_gradients(function, items)
        return self._batched(items, kwargs) if found is None else found

    def _compiled_gradients(self, gradient: Gradient, items: _Items) -> Any:
        _, has_aux, _, _, device = gradient._settings
        if has_aux or device or not items.are_numbers:
            return None
        first, stacks = items.picked(_first), items.picked(lambda stack: stack)
        # Large items of code with no loops are better off as one batch of arrays.
        found = self._entry.gradients_for_each(first, stacks, items.count, self._has_loops)
        self._repeatable = gradient if found and not any(trees.leaves(self._recipe[1])) else None
        return found and gradient._result(*found)

    @functools.cached_property
    def _entry(self) -> WholeEntry:
        gradient: Any = self._recipe[0]
        callee, chosen = gradient.definition()
        return WholeEntry(callee, chosen, gradients.of_loss(jit=True, has_aux=False))

    def _batched(self, items: _Items, kwargs: Any) -> Any:
        function, outlines = self._recipe[0], []

        def work(block: slice) -> list[Any]:
            try:
                return attempt(block, repeats_arrays=False)
            except (Unbatchable, TypeError, ValueError):
                # Perhaps it writes to the copy of a shared array.
                return attempt(block, repeats_arrays=True)

        def attempt(block: slice, repeats_arrays: bool) -> list[Any]:
            sandbox = Sandbox(_stand_in, repeats_arrays=repeats_arrays)
            args = items.picked(
                lambda array: Batched(read_only(np.ascontiguousarray(array[block])))
            )
            result = sandbox.enter(function)(*sandbox.enter(args), **sandbox.enter(kwargs))
            sandbox.check_unchanged()
            outlines.append(result := sandbox.leave(result))
            return _numbers_in(result)

        stacks = self._blocks.run(work, items.count, items.shapes, batches_new_arrays=True)
        if stacks is None or len({_nesting(outline) for outline in outlines}) > 1:
            return None
        return _filled(outlines[0], stacks)

    def _looped(self, items: _Items, kwargs: Any) -> Any:
        """The first result shows how the others can be gathered."""
        function, _, _, jit = self._recipe
        if kwargs:
            function = _with_keywords(function, kwargs)
        if items.are_on_device and not loops.is_inside_derivative():
            function = _with_numpys_meaning(function)
        first = function(*items.picked(_first))
        rest, width = items.loop(function, start=1), _width(first)
        if width is None or not rest.count:
            return _stacked([first, *rest.listed()])
        stacks = None
        if jit and items.are_on_host and not loops.is_inside_derivative():
            stacks = _unbound(rest).compiled(width)
        stacks = _unbound(rest).stacked(width) if stacks is None else stacks
        if not width:
            return _joined(first, stacks)
        return tuple([_joined(part, stack) for part, stack in zip(first, stacks, strict=True)])


class _Items:
    """The arguments, with each mapped array's axis moved to the front."""

    def __init__(self, args: tuple[Any, ...], in_axes: Any) -> None:
        self._args = args
        self._axes = _axis_for_each(args, in_axes)
        self._arrays: list[Array] = []
        _with_axes(self._note, args, self._axes, "in_axes")
        self.count = _common_length(self._arrays)
        self.are_on_host = {type(array) for array in self._arrays} == {np.ndarray}
        self.are_on_device = any(map(is_cupy_array, trees.leaves(args)))

    def _note(self, leaf: Any, axis: Any) -> None:
        self._arrays.append(_to_front(leaf, axis))

    @property
    def are_numbers(self) -> bool:
        return all(map(field_of, self._arrays))

    @property
    def shapes(self) -> Any:
        return tuple([getattr(leaf, "shape", ())[1:] for leaf in self._arrays])

    def picked(self, pick: Callable[[Array], Any]) -> tuple[Any, ...]:
        """The arguments, with `pick(array)` for each mapped one."""
        arrays = iter(self._arrays)
        return _with_axes(lambda *_: pick(next(arrays)), self._args, self._axes, "in_axes")  # type: ignore[no-any-return]

    def loop(self, function: Function, start: int) -> Loop:
        args, count = list(self.picked(lambda array: array[start:, ...])), self.count - start
        is_mapped = [axis is not None for axis in self._axes]
        nested = [k for k, arg in enumerate(args) if is_mapped[k] and not _has_axes(arg)]
        rows = [self.picked(_picker(i)) for i in range(start, self.count)] if nested else []
        for position in nested:
            args[position] = [row[position] for row in rows]
        return Loop(function, args, tuple(is_mapped), count)


def _picker(position: int) -> Callable[[Array], Any]:
    return lambda array: array[position]


_first = _picker(0)


@bookkeeping
def _has_axes(value: Any) -> bool:
    return (is_array(value) or isinstance(value, np.ndarray)) and value.ndim > 0


@bookkeeping
def _axis_for_each(args: tuple[Any, ...], in_axes: Any) -> tuple[Any, ...]:
    if not isinstance(in_axes, tuple | list):
        return (in_axes,) * len(args)
    if len(in_axes) != len(args):
        counts = f"{len(in_axes)} entries, but the call has {len(args)} positional arguments"
        raise ValueError(f"in_axes has {counts}")
    return tuple(in_axes)


@bookkeeping
def _common_length(arrays: list[Array]) -> int:
    lengths = [array.shape[0] for array in arrays]
    if len(set(lengths)) != 1 or not lengths[0]:
        found = f"their lengths are {lengths}" if lengths else "in_axes maps no array"
        raise ValueError(f"vmap needs mapped axes of one length, above zero, but {found}")
    return int(lengths[0])


def _with_axes(change: Callable[[Any, int], Any], tree: Any, axes: Any, name: str) -> Any:
    """`change(leaf, axis)` for each leaf that has an axis. `axes` may be less deeply nested."""
    if axes is None or tree is None:
        if name == "out_axes" and tree is not None:
            raise TypeError("out_axes needs an axis for every result")
        return tree
    if (below := trees.children(tree)) is None:
        return change(tree, _checked_axis(axes, name))
    given = _axes_by_key(below, axes, name)
    return trees.rebuilt(tree, [(k, _with_axes(change, v, given[k], name)) for k, v in below])


@bookkeeping
def _checked_axis(axis: Any, name: str) -> int:
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
        raise TypeError(f"{name} has {axis!r} for one array, where it needs an integer")
    return int(axis)


@bookkeeping
def _axes_by_key(items: trees.Items, axes: Any, name: str) -> dict[Any, Any]:
    nested = trees.children(axes)
    given = dict.fromkeys(dict(items), axes) if nested is None else dict(nested)
    if given.keys() != dict(items).keys():
        raise ValueError(f"{name} has the entries {list(given)}, not {list(dict(items))}")
    return given


def _to_front(leaf: Any, axis: int) -> Array:
    if not _has_axes(leaf):
        raise TypeError(
            f"vmap cannot take items from a {type(leaf).__name__} with no axes: "
            "pass an array, or None for it in in_axes"
        )
    return namespace(leaf).moveaxis(leaf, axis, 0) if axis else leaf


def _to_axis(stack: Array, axis: int) -> Array:
    return namespace(stack).moveaxis(stack, 0, axis) if axis else stack


def _with_keywords(function: Function, kwargs: dict[str, Any]) -> Function:
    return lambda *args: function(*args, **kwargs)


def _with_numpys_meaning(function: Function) -> Function:
    """On a device only transformed code keeps it, so each item runs as such."""
    if isinstance(function, Gradient | Derived):
        return function
    entry = Entry(function, (), Options(is_single_use=True, is_entry=True))
    return lambda *args: reverse.value_of(entry.prepare(args, {}))


@bookkeeping
def _unbound(loop: Loop) -> Loop:
    """The compiler sees into a plain function, so a method's object becomes an argument."""
    entry = Entry(loop.function, (), Options())
    if not entry.receiver or isinstance(loop.function, Gradient | Derived):
        return loop
    return Loop(entry.function, [*entry.receiver, *loop.args], (False, *loop.is_mapped), loop.count)


# Results.


@bookkeeping
def _width(result: Any) -> int | None:
    """0 for one number or array on the host, the length for a tuple of them, otherwise None."""
    parts = result if type(result) is tuple else [result]
    if not parts or not all(field_of(part) and namespace(part) is np for part in parts):
        return None
    return len(parts) if parts is result else 0


def _joined(first: Any, others: Array) -> Array:
    if others.shape[1:] != np.shape(first) or not field_of(others):
        raise ValueError("vmap needs results of one shape, but the first differs from the others")
    return np.concatenate([np.asarray(first)[None], others])


def _stacked(found: list[Any]) -> Any:
    if len({_nesting(result) for result in found}) > 1:
        raise ValueError("vmap needs results that are nested alike, but they differ")
    stacks = []
    for column in zip(*[_numbers_in(result) for result in found], strict=True):
        xp = namespace(column)
        is_masked = any(map(np.ma.isMaskedArray, column))
        stacks.append(
            np.ma.stack(column) if is_masked else xp.stack([xp.asarray(part) for part in column])
        )
    return _filled(found[0], stacks)


@bookkeeping
def _numbers_in(result: Any) -> list[Any]:
    leaves = [leaf for leaf in trees.leaves(result, deep=True) if leaf is not None]
    for leaf in leaves:
        if field_of(leaf) is None and not isinstance(leaf, np.ndarray):
            raise TypeError(f"vmap stacks numbers and arrays, not a {type(leaf).__name__}")
    return leaves


@bookkeeping
def _nesting(node: Any) -> Any:
    if trees.is_table(node):
        raise TypeError(f"vmap stacks numbers and arrays, not a {type(node).__name__}")
    below = trees.children(node)
    return node is None if below is None else tuple([(key, _nesting(item)) for key, item in below])


@bookkeeping
def _filled(outline: Any, stacks: list[Array]) -> Any:
    waiting = iter(stacks)
    return trees.mapped(lambda leaf: None if leaf is None else next(waiting), outline, deep=True)


# A gradient for each item.


def _stand_in(sandbox: Sandbox, callee: Any) -> Function | None:
    """In a sandbox, `grad` and its results run emitted code on the batch."""
    if callee is gradients.grad or callee is gradients.value_and_grad:
        return lambda *args, **kwargs: sandbox.enter(callee(*sandbox.leave(args), **kwargs))
    if not isinstance(callee, Gradient):
        return None
    argnums, has_aux, _, _, device = callee._settings
    entry = Entry(callee.definition()[0], argnums, gradients.of_loss(False, has_aux))

    def seeds_for(value: Any) -> list[tuple[Any, Any]]:
        loss = results.checked_loss(value, has_aux)
        return [(loss, results.one_like(first_item(loss)))]

    def gradient(*args: Any) -> Any:
        args = sandbox.leave(args)
        call = entry.prepare(trees.mapped(first_item, args), {})
        if device or entry.stand_in or not _takes_plain_positions(entry.function):
            raise Unbatchable
        for position, arg in enumerate(args, len(entry.receiver)):
            if position in call.slots and field_of(arg) and not is_inexact(arg):
                raise Unbatchable
            call.args[position] = arg
        value, found = runs.pulled(sandbox, call, seeds_for)
        return sandbox.enter(callee._result(sandbox.leave(value), found))

    return gradient


def _takes_plain_positions(function: Any) -> bool:
    return (
        isinstance(function, FunctionType) and not function.__code__.co_flags & inspect.CO_VARARGS
    )
