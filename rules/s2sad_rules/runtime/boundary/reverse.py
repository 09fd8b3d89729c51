"""Where a caller meets emitted pullbacks: the promises about results and gradients."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad_rules import device
from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.arrays.ties import ReverseTies, Ties
from s2sad_rules.runtime.boundary import knife_edges, results
from s2sad_rules.runtime.boundary.calls import Call, Guard, Slot, placement_of, run_with
from s2sad_rules.runtime.boundary.limits import limit
from s2sad_rules.runtime.boundary.results import Seed
from s2sad_rules.runtime.follow import dispatch, kinks
from s2sad_rules.runtime.follow.device_routes import for_devices
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Convention, Memory, seeded_parts
from s2sad_rules.runtime.memory.watching import WatchedMemory, is_watching
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.runtime.unseen.snapshot import Snapshot
from s2sad_rules.table.forms import Function, bookkeeping

Sweep = Callable[[list[Seed]], tuple[Any, ...]]


def value_and_gradients(call: Call, has_aux: bool, part: int = 0) -> tuple[Any, tuple[Any, ...]]:
    """With `has_aux` the value is a pair, and `part` says which of the two is the loss."""
    place = placement_of(call)
    with Guard(call, place):
        with ReverseTies() as ties:
            value, loss, gradients = _at_point(call, place, has_aux, part)
        if ties.were_met:
            gradients = at_ties(ties, call, (loss, gradients), has_aux, part)
        knife_edges.check_gradients(call, gradients)
        return value, gradients


def at_ties(
    ties: Ties, call: Call, found: tuple[Any, Any], has_aux: bool = False, part: int = 0
) -> Any:
    """The whole gradients, from a loss and gradients that were found at repeated eigenvalues."""
    place = placement_of(call)
    return limit(ties, call, lambda moved: _at_point(moved, place, has_aux, part)[1:], found)


def _at_point(
    call: Call, place: device.Placement | None, has_aux: bool, part: int
) -> tuple[Any, Array, tuple[Any, ...]]:
    value, sweep = _forward(call, place)
    loss = results.checked_loss(value, has_aux, part)
    return value, loss, sweep([Seed(part if has_aux else None, loss, results.one_like(loss))])


def value_of(call: Call) -> Any:
    """For the sake of the emitted code's kernels."""
    place = placement_of(call)
    with Guard(call, place):
        return _forward(call, place)[0]


def value_and_pullback(
    call: Call, outlives_caller: bool = True
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """A pullback that `outlives_caller` must undo what the user changes before it is called."""
    place = placement_of(call)
    with Guard(call, place):
        value, sweep = _forward(call, place)
        place = call.memory.place if call.memory else place  # it may show only as the call runs
        result = results.outline(value)
        roots = [call.callee, call.args, call.kwargs, value]
        snapshot = Snapshot(reachable(*roots) if outlives_caller else [])
    lock = threading.RLock()

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        """The cotangent of each chosen argument, given one that is shaped like the value."""
        with lock, Guard(call, place):
            seeds = results.seeds_for(result, cotangent)
            changed = snapshot.restore()
            try:
                with ReverseTies() as ties:
                    gradients = sweep(seeds)
                if ties.were_met:
                    run = functools.partial(_weighted_at_point, place, cotangent)
                    gradients = limit(ties, call, run, (_weighted(seeds), gradients))
                knife_edges.check_gradients(call, gradients)
                return results.zero_at_zero(gradients, seeds)
            finally:
                snapshot.release(changed)

    return value, pullback


def _weighted_at_point(
    place: device.Placement | None, cotangent: Any, call: Call
) -> tuple[Any, Any]:
    value, sweep = _forward(call, place)
    seeds = results.seeds_for(results.outline(value), cotangent)
    return _weighted(seeds), sweep(seeds)


@bookkeeping
def _weighted(seeds: list[Seed]) -> float:
    """The number whose gradient a sweep from these seeds gives."""
    return float(sum(np.vdot(to_host(seed.cotangent), to_host(seed.value)).real for seed in seeds))


def _forward(call: Call, place: device.Placement | None) -> tuple[Any, Sweep]:
    if call.emitted and not call.emitted[1].takes_memory:
        function, convention = call.emitted
        if len(convention.returns) == len(call.slots):
            return _forward_without_memory(call, function, convention)
    return _forward_with_memory(call, place)


def _forward_without_memory(
    call: Call, function: Function, convention: Convention
) -> tuple[Any, Sweep]:
    knife_edges.note_arguments(call)
    value, pullback = function(*call.args)
    outputs = seeded_parts(value, convention)

    def sweep(seeds: list[Seed]) -> tuple[Any, ...]:
        given = {seed.part: seed.cotangent for seed in seeds}
        pairs = zip(convention.seeds, outputs, strict=True)
        with np.errstate(all="ignore"):
            found = pullback(
                *[given[part] if part in given else zeros_like(out) for part, out in pairs]
            )
        gradients = results.Gradients(seeds)
        by_slot: dict[Slot, Array] = dict(zip(convention.returns, found, strict=True))
        return tuple([gradients.like(call.args[int(slot)], by_slot[slot]) for slot in call.slots])

    return value, sweep


def _forward_with_memory(call: Call, place: device.Placement | None) -> tuple[Any, Sweep]:
    route = kinks.route if call.compiler and call.compiler.picks_sides else dispatch.route
    memory = (WatchedMemory if is_watching() else Memory)(for_devices(route), call.compiler, place)
    outlines: list[Any] = []

    def start(chosen: list[Any]) -> None:
        outlines.extend(trees.outline(chosen, deep=True))
        memory.track(*trees.leaves(chosen, deep=True))
        memory.mark()

    value = run_with(memory, call, start)

    def sweep(seeds: list[Seed]) -> tuple[Any, ...]:
        gradients = results.Gradients(seeds)

        def gradient(leaf: Any) -> Any:
            return gradients.like(leaf, memory.take(leaf)) if is_inexact(leaf) else None

        try:
            with np.errstate(all="ignore"):
                for seed in seeds:
                    memory.add(seed.value, seed.cotangent)
                memory.unwind()
                return tuple([trees.mapped(gradient, tree, deep=True) for tree in outlines])
        finally:
            memory.rewind()

    return value, sweep
