"""Where a caller meets code that was emitted in forward mode."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from s2sad_rules import device
from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import field_of, is_inexact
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
from s2sad_rules.table.forms import bookkeeping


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
    if needs_no_memory(call):
        return _tangent_without_memory(call, directions, own)
    kind = WatchedTangentMemory if is_watching() else TangentMemory
    memory = kind(for_devices(dispatch.route), call.compiler, place)

    def start(chosen: list[Any]) -> None:
        copies = trees.floats(chosen, deep=True)
        for private, direction in zip(copies, directions, strict=True):
            memory.set(private, direction.cotangent)
            memory.keep_writes_to(private, direction.value)

    def tangent(leaf: Any) -> Any:
        return own.like(leaf, memory.read(leaf)) if results.varies(leaf) else None

    value = run_with(memory, call, start)
    return value, trees.mapped(tangent, results.outline(value), deep=True)


@bookkeeping
def needs_no_memory(call: Call) -> bool:
    if not call.emitted or call.emitted[1].takes_memory:
        return False
    return call.emitted[1].nests_tangents or len(call.emitted[1].returns) == len(call.slots)


def tangent_arguments(call: Call, floats: Sequence[Any]) -> list[Any]:
    """What code with no memory takes after the arguments, given a tangent for each float."""
    assert call.emitted
    waiting = list(floats)[::-1]

    def tangent(leaf: Any) -> Any:
        return waiting.pop() if is_inexact(leaf) else zeros_like(leaf) if field_of(leaf) else leaf

    by_slot = dict(zip(call.slots, trees.mapped(tangent, call.chosen(), deep=True), strict=True))
    return [by_slot[slot] for slot in call.emitted[1].returns]


def paired_with_tangents(convention: Convention, value: Any, found: Sequence[Any]) -> list[Any]:
    """Each leaf of the value that such code gave, and its tangent. None stands for zero."""
    by_part = dict(zip(convention.seeds, found, strict=True))
    is_whole = None in by_part or not by_part
    tangent = by_part.get(None) if is_whole else [by_part.get(i) for i in range(len(value))]
    return [pair[1:] for pair in results.paired(value, tangent, "tangent", deep=True)]


def _tangent_without_memory(
    call: Call, directions: list[Seed], own: results.Gradients
) -> tuple[Any, Any]:
    assert call.emitted
    function, convention = call.emitted
    knife_edges.note_arguments(call)
    given = tangent_arguments(call, [seed.cotangent for seed in directions])
    value, *found = function(*call.args, *given)
    waiting = paired_with_tangents(convention, value, found)[::-1]

    def tangent(leaf: Any) -> Any:
        moved = waiting.pop()[1]
        if not results.varies(leaf):
            return None
        return own.like(leaf, zeros_like(leaf) if moved is None else moved)

    return value, trees.mapped(tangent, value, deep=True)
