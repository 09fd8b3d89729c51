"""The quick way to a whole function's gradient, in a call that is just like the one before it.

It serves numbers and arrays, also in small tuples, lists and dicts. If those have the same types,
shapes and strides as before, then so has every input, and only addresses and floats are new.
A call takes microseconds, so it has loops where a comprehension would cost a frame.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from s2sad.analysis.signatures import is_named_tuple
from s2sad.frontend.scope import Scope
from s2sad.native.host.addresses import address_of
from s2sad.native.host.batches import run_for_each
from s2sad.native.host.compiled import Compiled
from s2sad.native.host.variants import Variant
from s2sad.native.lower.mixed_numbers import number_of
from s2sad.native.lower.outputs import NumberOutput
from s2sad.native.lower.paths import LENGTH, Global, Path, fetch, followed
from s2sad.native.scalar.chain import Declined
from s2sad_rules.runtime.memory import trees

Found = tuple[Any, tuple[Any, ...]]  # a value, and a gradient for each chosen argument
_FLOATS = frozenset([float, np.float64, np.float32])
_FIXED = frozenset([int, bool, str, type(None), ModuleType, np.ufunc])  # an integer may be a size
_MOST_ITEMS = 32


def _outline(node: Any, leaves: list[Any], outline: list[Any]) -> list[Any]:
    """Adds to both lists, and gives the second."""
    for item in node.values() if type(node) is dict else node:
        cls = type(item)
        if cls is np.ndarray:
            leaves.append(item)
            outline += (item.dtype, item.shape, item.strides)
        elif cls in _FLOATS or cls in _FIXED:
            leaves.append(item)
            outline += (cls, None if cls in _FLOATS else item)
        elif (cls in (tuple, list, dict) or is_named_tuple(cls)) and len(item) <= _MOST_ITEMS:
            outline += (cls, [(type(key), key) for key in item] if cls is dict else len(item))
            _outline(item, leaves, outline)
        else:
            raise Declined("an argument is more than numbers and arrays")
    return outline


def _root(path: Path) -> Path:
    """A parameter, a global, or the attribute of a module or a class."""
    return path[:1] if type(path[0]) in (int, Global) else path[:2]


def _filled(node: Any, leaves: Iterator[Any]) -> Any:
    if type(node) is dict:
        return {key: _filled(item, leaves) for key, item in node.items()}
    if type(node) is list:
        return [_filled(item, leaves) for item in node]
    if isinstance(node, tuple):
        return tuple.__new__(type(node), [_filled(item, leaves) for item in node])
    return next(leaves)


class Repeat:
    """Making it raises `Declined` if the call has no quick way. `given` is what the kernel got."""

    def __init__(
        self,
        variant: Variant,
        loss: NumberOutput,
        compiled: Compiled,
        given: list[Any],
        args: Sequence[Any],
        scope: Scope,
        chosen: Sequence[int],
    ) -> None:
        self._compiled, self._given, self._loss = compiled, given, loss
        (result,) = variant.lowered.results
        self._numbers = result if type(result) is tuple else (result,)
        gives_numbers = set(map(type, self._numbers)) == {NumberOutput}
        if not gives_numbers or variant.written or variant.call_outs:
            raise Declined("it does more than read its inputs")
        self._seeds = [float(seed is loss) for seed in compiled.program.seeds]
        self._globals = [*{_root(path): None for path in variant.types if type(path[0]) is not int}]
        whole = self._with_globals(args, scope)
        leaves: list[Any] = []
        self._outline = _outline(whole, leaves, [])
        roots = [*((position,) for position in range(len(args))), *self._globals]
        places = dict(zip(roots, _filled(whole, itertools.count()), strict=True))

        self._inputs: list[tuple[int, int, int, bool]] = []
        self._copied: list[int] = []
        for position, one in enumerate(variant.lowered.inputs.given):
            if one.path[-1] == LENGTH:
                continue
            steps = one.path[len(root := _root(one.path)) :]
            if any(how != "item" for how, _ in steps):
                raise Declined("an input is gathered from several")
            place = followed(places[root], steps)
            is_array = type(leaf := leaves[place]) is np.ndarray
            if is_array and not (leaf.ndim and leaf.flags.c_contiguous):
                if not leaf.ndim or position in compiled.program.shadowed:
                    raise Declined("an input and its gradient must be copied")
                self._copied.append(place)
            self._inputs.append((position, one.slot, place, is_array))
        by_position = {position: place for position, _, place, _ in self._inputs}
        self._shadowed = [by_position[position] for position in compiled.program.shadowed]
        self._wanted = [by_position[position] for position in compiled.program.wanted]
        self._nesting = tuple([places[i,] for i in chosen])
        self._chosen: list[int] = trees.leaves(self._nesting)
        self._is_flat = self._chosen == list(self._nesting)
        if any(np.result_type(leaves[place]).kind != "f" for place in self._wanted):
            raise Declined("an integer stands for a float")
        if len(set(by_position.values())) < len(by_position):
            raise Declined("an input is read in two ways")

    def _with_globals(self, args: Sequence[Any], scope: Scope) -> list[Any]:
        return [*args, *[fetch(root, args, scope) for root in self._globals]]

    def __call__(self, args: Sequence[Any], scope: Scope) -> Found | None:
        leaves: list[Any] = []
        try:
            whole = self._with_globals(args, scope) if self._globals else args
            if _outline(whole, leaves, []) != self._outline:
                return None
            dense = leaves.copy() if self._copied else leaves
            for i in self._copied:
                dense[i] = np.ascontiguousarray(leaves[i])
            values, gradients = self._run(dense)
        except Declined:  # the general way meets it again, and knows what to do
            return None
        found = []
        for i in self._chosen:
            found.append(gradients[i] if i in gradients else _zero(leaves[i]))
        value = tuple(values) if len(values) > 1 else values[0]
        return value, tuple(found) if self._is_flat else _filled(self._nesting, iter(found))

    def _run(self, leaves: list[Any]) -> tuple[Any, dict[int, Any]]:
        compiled, given = self._compiled, self._given.copy()
        for _, slot, place, is_array in self._inputs:
            given[slot] = address_of(leaves[place]) if is_array else leaves[place]
        workspace, found = compiled.forward(given, None)
        gradients, seeds, values = {}, self._seeds.copy(), []
        for i in self._shadowed:
            gradients[i] = shadow = np.zeros(leaves[i].shape, leaves[i].dtype)
            seeds.append(address_of(shadow))
        if slopes := compiled.reverse(workspace, seeds):
            for i, slope in zip(self._wanted, slopes, strict=True):
                gradients[i] = type(leaves[i])(slope)
        for x in self._numbers:
            values.append(number_of(found[x.slot], found[x.slot + 1], x.dtype))
        return values, gradients


def _zero(leaf: Any) -> Any:
    if type(leaf) is np.ndarray:
        return np.zeros(leaf.shape, leaf.dtype) if leaf.dtype.kind in "fc" else None
    return type(leaf)(0) if type(leaf) in _FLOATS else None


class BatchRepeat(Repeat):
    """For `count` calls. The inputs that are `moving`, by position, have a leading axis."""

    def __init__(self, count: int, moving: Mapping[int, Any], *call: Any) -> None:
        super().__init__(*call)
        self._count = count
        self._moving = {
            position: place for position, _, place, _ in self._inputs if position in moving
        }
        if not set(self._chosen) <= {*self._shadowed, *self._wanted}:
            raise Declined("a gradient that stays zero may lack the leading axis")

    def _run(self, leaves: list[Any]) -> tuple[Any, dict[int, Any]]:
        compiled, given, count, loss = self._compiled, self._given.copy(), self._count, self._loss
        for position, slot, place, is_array in self._inputs:
            if position not in self._moving:
                given[slot] = address_of(leaves[place]) if is_array else leaves[place]
        stacks = {position: leaves[place] for position, place in self._moving.items()}
        shadows = {
            position: np.empty(
                (count,) * (position not in stacks) + leaves[i].shape, leaves[i].dtype
            )
            for position, i in zip(compiled.program.shadowed, self._shadowed, strict=True)
        }
        values, slopes = run_for_each(
            compiled, given, stacks, self._numbers, loss, shadows, count, None
        )
        gradients = dict(zip(self._shadowed, shadows.values(), strict=True))
        for i, slope in zip(self._wanted, slopes.values(), strict=True):
            gradients[i] = slope.astype(np.result_type(leaves[i]))
        return values, gradients
