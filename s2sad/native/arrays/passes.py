"""A pass is one loop nest. Passes that read the same elements are merged, and all are ordered."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from s2sad.native.arrays.access import Access, Buffer, Shape
from s2sad.native.scalar.terms import Term, cast, in_order

_MOST_TERMS = 800  # beyond it, merged passes run out of registers and cache


@dataclass(frozen=True)
class Sink:
    """Where terms go. "store" writes them; "sum", "max" and "min" combine them."""

    target: Access
    parts: tuple[Term, ...]
    combine: str


@dataclass(eq=False)
class Pass:
    """`sources` says what each load reads, by its position. All passes of a kernel share it."""

    shape: Shape
    sinks: list[Sink]
    sources: Mapping[int, Access]

    @cached_property
    def terms(self) -> list[Term]:
        return in_order(part for sink in self.sinks for part in sink.parts)

    @cached_property
    def loads(self) -> list[Term]:
        return [term for term in self.terms if term.op == "load"]

    @cached_property
    def reads(self) -> set[Access]:
        return {self.sources[load.value[0]] for load in self.loads}

    @cached_property
    def operands(self) -> set[Access]:
        return self.reads | {sink.target for sink in self.sinks}

    @cached_property
    def needed(self) -> set[Buffer]:
        indices = {lookup.times.buffer for access in self.operands for lookup in access.lookups}
        return indices | {access.buffer for access in self.reads}

    @cached_property
    def written(self) -> set[Buffer]:
        return {sink.target.buffer for sink in self.sinks}


def scheduled(passes: list[Pass]) -> list[Pass]:
    """A buffer is read only after all passes that write it. Those may come in any order."""
    after = _followers(passes)
    merged: list[Pass] = []
    # Merging two small passes could keep two large ones apart, so the large ones choose first.
    for new in sorted(passes, key=lambda each: -_long_axes(each)):
        for place, old in enumerate(merged):
            if new not in after[old] and old not in after[new] and _gain_by_merging(old, new):
                merged[place] = both = Pass(old.shape, old.sinks + new.sinks, old.sources)
                after[both] = after.pop(old) | after.pop(new)
                for followers in after.values():
                    if old in followers or new in followers:
                        followers |= {both, *after[both]}
                break
        else:
            merged.append(new)
    order = graphlib.TopologicalSorter(_writers(merged)).static_order()
    writes = [buffer for each in merged for buffer in each.written]
    return [Pass(each.shape, _summed(each.sinks, writes), each.sources) for each in order]


def _writers(passes: list[Pass]) -> dict[Pass, list[Pass]]:
    return {each: [p for p in passes if not p.written.isdisjoint(each.needed)] for each in passes}


def _followers(passes: list[Pass]) -> dict[Pass, set[Pass]]:
    """For each pass, all that must come after it. The passes are given in a valid order."""
    after: dict[Pass, set[Pass]] = {each: set() for each in passes}
    for each, writers in reversed(_writers(passes).items()):
        for writer in writers:
            after[writer] |= {each, *after[each]}
    return after


def _gain_by_merging(first: Pass, second: Pass) -> bool:
    """Shared operands must span the loop: shapes that are equal only by chance do not count."""
    if first.shape != second.shape or len({*first.terms, *second.terms}) > _MOST_TERMS:
        return False
    shared = first.operands & second.operands
    return len({axis for access in shared for axis in access.spanned}) == _long_axes(first)


def _long_axes(each: Pass) -> int:
    return sum(extent > 1 for extent in each.shape)


def _summed(sinks: Iterable[Sink], writes: list[Buffer]) -> list[Sink]:
    """One sink for each target. It stores, if nothing else reaches any element of its buffer."""
    totals: dict[Access, Sink] = {}
    apart = []
    for sink in sinks:
        if sink.combine == "sum" and (earlier := totals.get(sink.target)):
            pairs = zip(earlier.parts, sink.parts, strict=True)
            totals[sink.target] = Sink(sink.target, tuple(_add(x, y) for x, y in pairs), "sum")
        elif sink.combine == "sum":
            totals[sink.target] = sink
        else:
            apart.append(sink)
    buffers = [target.buffer for target in totals]
    for target, sink in totals.items():
        is_alone = writes.count(target.buffer) == buffers.count(target.buffer) == 1
        apart.append(
            Sink(target, sink.parts, "store") if is_alone and target.is_one_to_one else sink
        )
    return apart


def _add(x: Term, y: Term) -> Term:
    wider = max(x.dtype, y.dtype, key=lambda dtype: dtype.itemsize)
    return cast(x, wider) + cast(y, wider)
