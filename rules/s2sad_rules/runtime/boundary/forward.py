"""Where a caller meets code that was emitted in forward mode."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from s2sad_rules import device
from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.arrays.ties import Ties
from s2sad_rules.runtime.boundary import knife_edges, results
from s2sad_rules.runtime.boundary.calls import Call, Guard, placement_of, run_with
from s2sad_rules.runtime.boundary.limits import limit
from s2sad_rules.runtime.boundary.results import Seed
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.follow.device_routes import for_devices
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Convention
from s2sad_rules.runtime.memory.tangent_memory import TangentMemory
from s2sad_rules.runtime.memory.watching import WatchedTangentMemory, is_watching
from s2sad_rules.table.forms import Function


def value_and_tangent(call: Call, tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`tangents` has one for each chosen argument."""
    place = placement_of(call)
    with Guard(call, place):
        with Ties() as ties:
            value, tangent = _at_point(place, tangents, call)
        if ties.were_met:
            run = functools.partial(_at_point, place, tangents)
            moves = [seed.cotangent for seed in results.directions_for(call.chosen(), tangents)]
            tangent = limit(ties, call, run, (value, tangent), moves)
        knife_edges.check_tangents(call, tangents, tangent)
        return value, tangent


def _at_point(
    place: device.Placement | None, tangents: Sequence[Any], call: Call
) -> tuple[Any, Any]:
    directions = results.directions_for(call.chosen(), tangents)
    own = results.Gradients(directions)
    if call.emitted and not call.emitted[1].takes_memory:
        function, convention = call.emitted
        if len(convention.returns) == len(call.slots):
            return _tangent_without_memory(call, function, convention, directions, own)
    kind = WatchedTangentMemory if is_watching() else TangentMemory
    memory = kind(for_devices(dispatch.route), call.compiler, place)

    def start(chosen: list[Any]) -> None:
        copies = [leaf for leaf in trees.leaves(chosen, deep=True) if is_inexact(leaf)]
        for private, direction in zip(copies, directions, strict=True):
            memory.set(private, direction.cotangent)
            memory.keep_writes_to(private, direction.value)

    def tangent(leaf: Any) -> Any:
        return own.like(leaf, memory.read(leaf)) if results.varies(leaf) else None

    value = run_with(memory, call, start)
    return value, trees.mapped(tangent, results.outline(value), deep=True)


def _tangent_without_memory(
    call: Call,
    function: Function,
    convention: Convention,
    directions: list[Seed],
    own: results.Gradients,
) -> tuple[Any, Any]:
    knife_edges.note_arguments(call)
    by_slot = dict(zip(call.slots, directions, strict=True))
    value, *found = function(*call.args, *[by_slot[slot].cotangent for slot in convention.returns])
    by_part = dict(zip(convention.seeds, found, strict=True))

    def zero(leaf: Any) -> Any:
        return own.like(leaf, zeros_like(leaf)) if results.varies(leaf) else None

    def tangent(part: int | None, item: Any) -> Any:
        is_found = part in by_part and is_inexact(item)
        return own.like(item, by_part[part]) if is_found else trees.mapped(zero, item, deep=True)

    if None in by_part or not by_part:
        return value, tangent(None, value)
    return value, tuple([tangent(part, item) for part, item in enumerate(value)])
