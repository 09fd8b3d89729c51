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
from s2sad.native.scalar.terms import Term


def _agree(first: Value, second: Value) -> bool:
    return first is second or (first.term is second.term and first.term.dtype.kind != "f")


def branch(b: Builder, test: Term, *arms: Callable[[], tuple[Any, ...]]) -> tuple[Any, ...]:
    """Lower both arms of an `if`, each of which gives the values that it leaves."""
    blocks, results = (Block(is_arm=True), Block(is_arm=True)), []
    for block, arm in zip(blocks, arms, strict=True):
        with b.inside(block):
            results.append(arm())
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
    joins, parts = [], []
    for first, second in zip(*sources, strict=True):
        if _agree(first, second) and first.depth <= b.depth:
            parts.append(first)
        else:
            joins.append(code.Join(b.leaf(first.term.dtype), (first, second)))
            parts.append(joins[-1].result)
            if second.term in (test, FALSE):
                b.guards[parts[-1].term] = test
    b.emit(code.Branch(test, blocks, joins))
    return tuple(kept.get(i, x) for i, x in enumerate(rebuilt(b, layout, iter(parts))))


Pass = Callable[[Term, tuple[Any, ...]], tuple[tuple[Any, ...], Term]]


def loop(b: Builder, count: Term, starts: tuple[Any, ...], body: Pass) -> tuple[Any, ...]:
    """Lower a loop whose `body` gives the next carried values, and whether this pass is to run."""
    site = b.site()
    if not b.plan.get((site, "peel")):
        try:
            return _uniform_loop(b, (site, 0), count, starts, body)
        except Unalike:
            b.plan.note((site, "peel"))
            raise Retry from None
    # The first pass may change a variable's rank or dtype, as it does to a sum that starts at 0.
    b.check(count > 0, "a loop that changes the type of a variable does not run")
    with b.copy("first pass"):
        starts, going = body(ZERO, starts)
    b.check(going, "a loop that changes the type of a variable does not run")
    return _uniform_loop(
        b, (site, 1), minus(count, ONE), starts, lambda i, x: body(plus(i, ONE), x)
    )


def _uniform_loop(
    b: Builder, site: Site, count: Term, starts: tuple[Any, ...], body: Pass
) -> tuple[Any, ...]:
    layout = layout_of(starts)
    if guess := b.plan.get((site, "layout")):
        layout = widened(b, layout, guess.layout)
    first = parts_of(b, layout, starts)
    varying = {i for i, role in enumerate(roles_of(b, layout)) if role is Role.NUMBER}
    varying |= {i for i in b.plan.get((site, layout), ()) if i < len(first)}
    order = sorted(varying)

    def with_parts(changing: Sequence[Value]) -> list[Value]:
        parts = list(first)
        for position, part in zip(order, changing, strict=True):
            parts[position] = part
        return parts

    def one_pass(counter: Term, insides: list[Value]) -> tuple[list[Value], Term]:
        inside = with_parts(insides)
        ends, going = body(counter, rebuilt(b, layout, iter(inside)))
        if (wider := widened(b, layout, layout_of(ends))) != layout:
            b.plan.note((site, "layout"), Guess(wider))
            if not has_same_parts(wider, layout):
                raise Retry
        last = parts_of(b, layout, ends)
        changed = {i for i, pair in enumerate(zip(inside, last, strict=True)) if not _agree(*pair)}
        if not changed <= varying:
            b.plan.note((site, wider), changed | varying)
        return [last[position] for position in order], going

    results = b.serial(
        count, [first[position] for position in order], one_pass, is_written_by_user=True
    )
    return rebuilt(b, layout, iter(with_parts(results)))  # type: ignore[no-any-return]


def when(b: Builder, test: Term, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """A conditional expression."""
    if test.op == "constant":
        return then() if test.value else otherwise()
    return branch(b, test, lambda: (then(),), lambda: (otherwise(),))[0]
