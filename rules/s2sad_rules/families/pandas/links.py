"""Give numbers that pandas has made the derivatives of other numbers, which they equal."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import real_like
from s2sad_rules.arrays.indexing import add_at
from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.families.pandas import cells
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.forms import bookkeeping, followed

Move = tuple[Any, Array, Any]  # `where, source, index`, for `target[where] = source[index]`
Link = tuple[Array, list[Move]]  # a target, whose other entries are constants


def link(memory: Memory, links: list[Link]) -> None:
    """All at once, since a target may also be a source."""
    links = _differentiated(memory, links)

    def pullback() -> None:
        arrived = [memory.take_if_any(target) for target, _ in links]
        for (_, moves), cotangent in zip(links, arrived, strict=True):
            if cotangent is None:
                continue
            for where, source, index in moves:
                part = cotangent if where is ... else cotangent[where]
                if index is ...:
                    memory.add(source, part)
                else:
                    add_at(memory[source], index, real_like(part, source))

    def pushforward() -> None:
        tangents = [_zeros(target) for target, _ in links]
        for (target, moves), tangent in zip(links, tangents, strict=True):
            for where, source, index in moves:
                part = memory[source] if index is ... else memory[source][index]
                tangent[where] = real_like(part, target)
        for (target, _), tangent in zip(links, tangents, strict=True):
            memory.set(target, tangent[()])

    if links:
        memory.track(*[target for target, _ in links])
        memory.record(pullback, pushforward)


@bookkeeping
def _zeros(target: Array) -> Array:
    return np.zeros(np.shape(target), np.result_type(target))


@bookkeeping
def _differentiated(memory: Memory, links: list[Link]) -> list[Link]:
    """A target that was differentiated stays, even with no move: it has been overwritten."""
    kept = [(target, [m for m in moves if memory.is_tracked(m[1])]) for target, moves in links]
    return [(target, moves) for target, moves in kept if moves or memory.is_tracked(target)]


def link_at_every_order(links: list[Link]) -> None:
    """For targets that no derivative call has seen being made. Each passes this on to the next."""


@followed("s2sad_rules.families.pandas.links.link_at_every_order")
def _link_and_pass_on(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> None:
    link(memory, *args)
    link_at_every_order(*args)


def varying_at_any_order(leaves: list[Any]) -> list[Any]:
    """Those leaves that this derivative call, or one around it, differentiates."""
    return []


@followed("s2sad_rules.families.pandas.links.varying_at_any_order")
def _varying(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> list[Any]:
    return [leaf for leaf in args[0] if memory.is_tracked(leaf)] + varying_at_any_order(*args)


@bookkeeping
def links_to_array(result: Any, values: Array) -> list[Link]:
    """`values` is the same computation on plain arrays."""
    if np.shape(values) != np.shape(result):
        raise cells.CannotFollow
    links: list[Link] = []
    for leaf, index in cells.located_leaves(result):
        if is_inexact(leaf):
            check_agreement(leaf, values if index is ... else values[index])
            links.append((leaf, [(..., values, index)]))
        elif getattr(getattr(leaf, "dtype", None), "kind", "") in ("f", "c"):
            raise cells.CannotFollow  # an extension array
    return links


@bookkeeping
def links_to_table(result: Any, other: Any) -> list[Link]:
    """`other` is the same table, made in a way that was followed."""
    pairs = [(a, b) for a, b in cells.paired_leaves(result, other) if a is not b and is_inexact(a)]
    for leaf, source in pairs:
        check_agreement(leaf, source)
    return [(leaf, [(..., source, ...)]) for leaf, source in pairs]


def check_agreement(found: Array, expected: Array) -> None:
    """pandas sums in its own order, and in windows by updates. A missing entry has no slope."""
    sizes = np.where(np.isfinite(found), np.abs(found), 0)
    tolerance = np.finfo(np.result_type(found)).eps ** 0.4 * max(sizes.max(initial=0), 1e-3)
    with np.errstate(invalid="ignore"):
        if not np.all((np.abs(found - expected) <= tolerance) | ~np.isfinite(found)):
            raise cells.CannotFollow
