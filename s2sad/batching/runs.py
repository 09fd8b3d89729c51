"""Run plain or emitted code on a batch, in blocks of items that bound the memory it takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.batching import library
from s2sad.batching.memory import BatchAdjoints, BatchTangents
from s2sad.batching.sandbox import Sandbox
from s2sad.batching.values import Batch, Batched, Unbatchable, current, items_of
from s2sad_rules.arrays.namespaces import Array, field_of, is_inexact, is_number
from s2sad_rules.arrays.tangents import detached
from s2sad_rules.runtime.boundary import forward
from s2sad_rules.runtime.boundary.calls import Call
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Convention, seeded_parts
from s2sad_rules.table.errors import Refusal

_FIRST_BLOCK = 8  # items, while nothing is known of their size
_MOST_IN_ONE_ARRAY = 1 << 21  # entries
_MOST_KEPT = 1 << 25  # entries, in a run that keeps what it makes


class Blocks:
    """Remembers how many items fit into one run, for each set of shapes."""

    def __init__(self, most_in_one_array: int | None = None) -> None:
        self._sizes: dict[Any, int] = {}
        self._most_in_one_array = most_in_one_array or _MOST_IN_ONE_ARRAY

    def size_for(self, shapes: Any) -> int:
        return self._sizes.get(shapes, _FIRST_BLOCK)

    def run(
        self,
        work: Callable[[slice], Sequence[Any]],
        count: int,
        shapes: Any,
        *,
        batches_new_arrays: bool = False,
    ) -> list[Array] | None:
        """The values that `work` gives for each block, stacked; None if it cannot be batched."""
        found, start = [], 0
        while start < count:
            size = min(count - start, self.size_for(shapes))
            batch = Batch(size, library.member(np), batches_new_arrays)
            token = current.set(batch)
            try:
                found.append([items_of(value) for value in work(slice(start, start + size))])
            except (Exception, Refusal):  # the loop will meet it too, or get past it
                return None
            finally:
                current.reset(token)
            if [a.shape[1:] for a in found[-1]] != [a.shape[1:] for a in found[0]]:
                return None
            kept = batch.total if batch.keeps_values else 0
            load = max(batch.largest / self._most_in_one_array, kept / _MOST_KEPT, 1e-9)
            self._sizes = {shapes: max(1, math.floor(size / load))}
            start += size
        return (
            _own(found[0]) if len(found) == 1 else [*map(np.concatenate, zip(*found, strict=True))]
        )


def _own(arrays: list[Array]) -> list[Array]:
    """Only what a run has made can be written to."""
    seen: set[int] = set()
    for position, array in enumerate(arrays):
        if array.base is not None or not array.flags.writeable or id(array) in seen:
            arrays[position] = array.copy()
        seen.add(id(array))
    return arrays


def pushed(
    sandbox: Sandbox, call: Call, tangents: Sequence[Any]
) -> tuple[Any, Callable[[Any], Any]]:
    """Run forward mode, with a tangent for each float of the chosen arguments.

    Gives the value, and what finds the tangent of any of its floats.
    """
    function, convention, args, chosen = _prepared(sandbox, call)
    if forward.needs_no_memory(call):
        value, *found = function(*args, *forward.tangent_arguments(call, tangents))
        sandbox.check_unchanged()
        pairs = forward.paired_with_tangents(convention, value, found)
        moved = {id(leaf): tangent for leaf, tangent in pairs if tangent is not None}
        return value, lambda leaf: moved.get(id(leaf), np.zeros(np.shape(leaf)))
    memory = BatchTangents()
    current.get().keeps_values |= convention.takes_memory
    for leaf, tangent in zip(filter(is_inexact, trees.leaves(chosen)), tangents, strict=True):
        memory.set(leaf, tangent)
    args += [detached(memory[args[position]]) for position in convention.returns]
    value, *found = function(memory, *args) if convention.takes_memory else function(*args)
    for output, tangent in zip(seeded_parts(value, convention), found, strict=True):
        memory.set(output, tangent)
    sandbox.check_unchanged()
    return value, memory.__getitem__


def pulled(
    sandbox: Sandbox, call: Call, seeds_for: Callable[[Any], list[tuple[Any, Any]]]
) -> tuple[Any, list[Any]]:
    """Run reverse mode. `seeds_for(value)` pairs floats of the value with their cotangents.

    Gives the value, and the gradient of each chosen argument.
    """
    return pulled_from(sandbox, *_prepared(sandbox, call), seeds_for)


def pulled_from(
    sandbox: Sandbox,
    function: Any,
    convention: Convention,
    args: list[Any],
    chosen: list[Any],
    seeds_for: Callable[[Any], list[tuple[Any, Any]]],
) -> tuple[Any, list[Any]]:
    """The same, for an emitted function and values that are in the sandbox already."""
    memory = BatchAdjoints()
    current.get().keeps_values = True
    memory.track(*trees.leaves(chosen))
    value, pullback = function(memory, *args) if convention.takes_memory else function(*args)
    sandbox.check_unchanged()
    current.get().in_doubt.clear()  # the pullback only undoes writes that were allowed
    outputs, result = seeded_parts(value, convention), trees.mapped(detached, value)
    memory.track(*outputs)
    with np.errstate(all="ignore"):
        for output, cotangent in seeds_for(value):
            memory.add(output, cotangent)
        found = pullback(*map(memory.take, outputs))
        for position, cotangent in zip(convention.returns, found, strict=True):
            memory.add(args[position], cotangent)

    def gradient(leaf: Any) -> Batched | None:
        if not is_inexact(leaf):
            return None
        return Batched(items_of(memory.take(leaf)).astype(np.result_type(leaf), copy=False))

    return result, trees.mapped(gradient, chosen)


def _prepared(sandbox: Sandbox, call: Call) -> tuple[Any, Any, list[Any], list[Any]]:
    """The emitted function, its convention and arguments, and the chosen ones' private copies."""
    if not call.emitted or call.emitted[1].is_recorded:
        raise Unbatchable

    def private(leaf: Any) -> Any:
        if not is_inexact(leaf):
            if field_of(leaf) is None and not isinstance(leaf, str | None):
                raise Unbatchable
            return leaf
        if is_number(leaf):
            return -(-leaf)  # noqa: B002 - a new object with the same bits
        if not isinstance(leaf, np.ndarray | Batched):
            raise Unbatchable
        copy = leaf.copy() if isinstance(leaf, Batched) else leaf.copy("K")
        (copy.items if isinstance(copy, Batched) else copy).flags.writeable = False
        return sandbox.pair(copy, copy)

    chosen = trees.mapped(private, call.chosen())
    given = dict(enumerate(call.args)) | dict(zip(call.slots, chosen, strict=True))
    args = [sandbox.enter(arg) for arg in given.values()]
    return sandbox.enter(call.emitted[0]), call.emitted[1], args, chosen
