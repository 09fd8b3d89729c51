"""Lower branches and loops, where the values that meet are given one layout of scalars."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from s2sad.native.lower.layouts import (
    Guess,
    has_same_parts,
    layout_of,
    parts_of,
    rebuilt,
    roles_of,
    widened,
)
from s2sad.native.lower.values import Parted, Role, Unalike
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.code import Block, Value
from s2sad.native.scalar.integers import FALSE, ONE, ZERO, minus, plus
from s2sad.native.scalar.plan import Retry, Site
from s2sad.native.scalar.terms import BOOL, Term, select


class ResultUnknown(Exception):
    """A recursive call has been met before any path that shows what it gives."""

    def __init__(self, site: Site, skips_loops: bool) -> None:
        self.site = site  # of the routine
        self.skips_loops = skips_loops  # the path out is a loop with no passes, not another arm


def _agree(first: Value, second: Value) -> bool:
    return first is second or (first.term is second.term and first.term.dtype.kind != "f")


def branch(b: Builder, test: Term, *arms: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
    """Lower both arms of an `if`, each of which gives the values that it leaves."""
    blocks, results = (Block(is_arm=True), Block(is_arm=True)), []
    for block, arm, way_in in zip(blocks, arms, (test, ~test), strict=True):
        try:
            with b.inside(block, test=way_in):
                results.append(arm())
        except ResultUnknown:
            if block is blocks[1] and not results:
                raise
    results *= 2 // len(results)  # with one arm unknown, this attempt is thrown away
    kept = {
        i: x
        for i, x in enumerate(results[0])
        if x is results[1][i] and (isinstance(x, Parted) or hasattr(x, "site"))
    }
    results = [tuple(None if i in kept else x for i, x in enumerate(one)) for one in results]
    layout = widened(b, *map(layout_of, results))
    sources = []
    for block, result in zip(blocks, results, strict=True):
        with b.inside(block):
            sources.append(parts_of(b, layout, result))
    parts = _joined(b, test, blocks, list(zip(*sources, strict=True)))
    return tuple(kept.get(i, x) for i, x in enumerate(rebuilt(b, layout, iter(parts))))


def _joined(
    b: Builder, test: Term, blocks: tuple[Block, ...], pairs: list[tuple[Value, Value]]
) -> list[Value]:
    """Plain logic, as in `n < 4 or m < 4`, stays a term, which the sizes of a call can decide."""
    unequal = [(x, y) for x, y in pairs if not (_agree(x, y) and x.depth <= b.depth)]
    is_logic = not any(block.statements for block in blocks) and all(
        x.term.dtype == BOOL for x, _ in unequal
    )
    joins, parts = [], []
    for first, second in pairs:
        if (first, second) not in unequal:
            parts.append(first)
            continue
        if is_logic:
            parts.append(b.plain(select(test, first.term, second.term)))
        else:
            parts.append(b.leaf(first.term.dtype))
            joins.append(code.Join(parts[-1], (first, second)))
        if second.term in (test, FALSE) and parts[-1].term is not test:
            b.guards[parts[-1].term] = test
    if not is_logic:
        b.emit(code.Branch(test, blocks, joins))
    return parts


Pass = Callable[[Term, tuple[Any, ...]], tuple[tuple[Any, ...], Term]]


def loop(b: Builder, count: Term, starts: tuple[Any, ...], body: Pass) -> tuple[Any, ...]:
    """Lower a loop whose `body` gives the next carried values, and whether this pass is to run."""
    site = b.site()
    if not b.plan.get((site, "peel")):
        try:
            slots = Slots(b, (site, 0), starts, may_differ=False)
            return _uniform_loop(b, slots, count, starts, body)
        except Unalike:
            b.plan.note((site, "peel"))
            raise Retry from None
    # The first pass may change a variable's rank or dtype, as it does to a sum that starts at 0.
    b.check(count > 0, "a loop that changes the type of a variable does not run")
    with b.copy("first pass"):
        starts, going = body(ZERO, starts)
    b.check(going, "a loop that changes the type of a variable does not run")
    slots = Slots(b, (site, 1), starts)
    return _uniform_loop(b, slots, minus(count, ONE), starts, lambda i, x: body(plus(i, ONE), x))


def _uniform_loop(
    b: Builder, slots: Slots, count: Term, starts: tuple[Any, ...], body: Pass
) -> tuple[Any, ...]:
    def one_pass(counter: Term, insides: list[Value]) -> tuple[list[Value], Term]:
        b.tags.update(slots.tags(insides))
        ends, going = body(counter, slots.values(insides))
        return slots.following(insides, ends), going

    try:
        return slots.values(b.serial(count, slots.starts, one_pass, is_written_by_user=True))
    except ResultUnknown as unknown:
        if not unknown.skips_loops:
            raise
        return starts


class Slots:
    """The scalars that change, of values that a loop or a recursive call hands on."""

    def __init__(
        self, b: Builder, site: Site, starts: tuple[Any, ...], may_differ: bool = True
    ) -> None:
        self.b, self.site, self.layout = b, site, layout_of(starts)
        self._may_differ = may_differ
        if guess := b.plan.get((site, "layout")):
            self.layout = widened(b, self.layout, guess.layout)
        self._first = parts_of(b, self.layout, starts)
        varying = {i for i, role in enumerate(roles_of(b, self.layout)) if role is Role.NUMBER}
        self._tags = {number + step for number in varying for step in (1, 2)}
        varying |= {i for i in b.plan.get((site, self.layout), ()) if i < len(self._first)}
        self._order = sorted(varying)
        self.starts = [self._first[position] for position in self._order]

    def _parts(self, changing: Sequence[Value]) -> list[Value]:
        parts = list(self._first)
        for position, part in zip(self._order, changing, strict=True):
            parts[position] = part
        return parts

    def tags(self, changing: Sequence[Value]) -> list[Term]:
        """Those that say what type a number has."""
        return [x.term for at, x in zip(self._order, changing, strict=True) if at in self._tags]

    def values(self, changing: Sequence[Value]) -> tuple[Any, ...]:
        return rebuilt(self.b, self.layout, iter(self._parts(changing)))  # type: ignore[no-any-return]

    def following(self, current: Sequence[Value], ends: tuple[Any, ...]) -> list[Value]:
        """The scalars of the next values. The plan learns of whatever else has changed."""
        b, site, layout = self.b, self.site, self.layout
        known = getattr(b.plan.get((site, "layout")), "layout", layout)
        wider = widened(b, widened(b, layout, known), layout_of(ends), self._may_differ)
        if wider != layout:
            b.plan.note((site, "layout"), Guess(wider))
            if not has_same_parts(wider, layout):
                raise Retry
        last = parts_of(b, layout, ends)
        pairs = enumerate(zip(self._parts(current), last, strict=True))
        changed = {position for position, pair in pairs if not _agree(*pair)}
        if not changed <= set(self._order):
            b.plan.note((site, wider), {*changed, *self._order, *b.plan.get((site, wider), ())})
        return [last[position] for position in self._order]


def when(b: Builder, test: Term, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """A conditional expression."""
    if test.op == "constant":
        return then() if test.value else otherwise()
    return branch(b, test, lambda: (then(),), lambda: (otherwise(),))[0]
