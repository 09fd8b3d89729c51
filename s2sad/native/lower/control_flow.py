"""Lower an `if` or a loop of the IR: written out, left to Python, or as scalar code of its own."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any

from s2sad import ir
from s2sad.native.lower import (
    joins,
)
from s2sad.native.lower.loop_items import loop_items
from s2sad.native.lower.operators import truth
from s2sad.native.lower.paths import MOST_WRITTEN_OUT
from s2sad.native.lower.shelves import is_put_off, may_be_put_off
from s2sad.native.lower.values import (
    UNBOUND,
    Parted,
)
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import LARGEST, TRUE, known, whole
from s2sad.native.scalar.plan import Retry
from s2sad.native.scalar.terms import Term, in_order

if TYPE_CHECKING:
    from s2sad.native.lower.interpreter import Frame

CHECK_BOUND = ir.Helper("rules.check_bound")
IS_LONG = "is long"  # a note here in the plan writes loops out only where they must be


class Unsupported(Declined):
    """The statement that cannot be lowered comes last in `trail`, after those around it."""

    def __init__(self, reason: str, trail: tuple[ir.Statement, ...]) -> None:
        super().__init__(reason)
        self.trail = trail


def branch(frame: Frame, branch: ir.If) -> None:
    test = truth(frame.b, frame.used(branch.test))
    arms = ir.blocks(branch)
    raises = [_always_raises(frame, arm) for arm in arms]
    site = frame.b.site()
    raises = [
        ends or bool(frame.b.plan.get((site, i))) or is_put_off(frame.b, (site, i))
        for i, ends in enumerate(raises)
    ]
    if test.op == "constant":
        frame.block(arms[not test.value])
    elif any(raises):
        reason = frame.b.plan.get((site, raises.index(True)), "it raises an exception")
        frame.b.check(test if raises[1] else ~test, reason)
        frame.block(arms[raises[0]])
    else:
        joined = list(dict.fromkeys(var for arm in arms for var in _moved(arm)))

        def lower_arm(position: int) -> tuple[Any, ...]:
            try:
                with may_be_put_off(frame.b, (site, position)):
                    frame.block(arms[position])
            except Unsupported as obstacle:
                if not frame.b.plan.has_changed and _may_be_rare(frame.b, test):
                    frame.b.plan.note((site, position), f"a branch runs as Python: {obstacle}")
                raise
            return tuple(frame.values[var] for var in joined)

        results = joins.branch(frame.b, test, *(functools.partial(lower_arm, i) for i in (0, 1)))
        frame.values.update(zip(joined, results, strict=True))


def _always_raises(frame: Frame, arm: ir.Block) -> bool:
    """It also does if it reads what has no value yet, as at first in a loop."""
    values = (statement.value for statement in arm if isinstance(statement, ir.Assign))
    operands = (value.operands for value in values if isinstance(value, ir.Op))
    checked = (parts[1] for parts in operands if parts[:1] == (CHECK_BOUND,))
    is_unbound = any(frame.values.get(var) is UNBOUND for var in checked)
    return is_unbound or (bool(arm) and isinstance(arm[-1], ir.Raise))


def _may_be_rare(b: Builder, test: Term) -> bool:
    """Is it a flag or a test on data? Then a loop is worth compiling without one arm."""
    if test in b.sort_tests or all(one.block.is_arm for one in b.open[1:]):
        return test in b.sort_tests
    while b.depth_of(test) and test in b.guards:
        test = b.guards[test]
    return not b.depth_of(test) or any(term.dtype.kind == "f" for term in in_order([test]))


def loop(frame: Frame, loop: ir.Loop) -> None:
    items = None if loop.target is None else loop_items(frame.b, loop.source, frame.used)
    site, length = (frame.trail, "written out"), known(items.length) if items else None
    is_short = length is not None and length <= MOST_WRITTEN_OUT and loop.stop is None
    is_written_out = is_short and (frame.is_rule or frame.b.plan.get(site))
    may_roll = loop.stop is not None or (is_short and frame.b.plan.get(IS_LONG))
    if items and (is_written_out or (items.is_written_out and not may_roll)):
        frame.b.could_be_shorter |= is_short and not is_written_out and length != 1
        for position in range(items.length.value):
            with frame.b.copy(position):
                frame.bind(loop.target, items.at(whole(position)))
                frame.block(loop.body)
                items.check_length()
        return
    frame.root.has_loop = True
    if items and is_put_off(frame.b, site):
        return
    # `items += more` assigns a variable the list that it holds already.
    lists_held = (var for var in _moved(loop.body) if isinstance(frame.values[var], Parted))
    kept = {var: frame.values[var] for var in lists_held if not frame.b.plan.get((site, var))}
    carried = [var for var in _moved(loop.body) if var not in kept]

    def one_pass(counter: Term, given: tuple[Any, ...]) -> tuple[tuple[Any, ...], Term]:
        frame.values.update(zip(carried, given, strict=True))
        if is_short:
            frame.b.short_loops[counter] = site
        elif items and loop.stop is None:
            frame.b.lengths[counter] = items.length
        going = TRUE if items else truth(frame.b, frame.used(loop.source))
        if loop.stop is not None:
            going = going & ~truth(frame.b, frame.used(loop.stop))
        if items:
            frame.bind(loop.target, items.at(counter))
        frame.block(loop.body)
        frame.locate()
        if changed := [var for var, held in kept.items() if frame.values[var] is not held]:
            for var in changed:
                frame.b.plan.note((site, var))
            raise Retry
        if items:
            items.check_length()
        return tuple(frame.values[var] for var in carried), going

    starts = tuple(frame.values[var] for var in carried)
    with may_be_put_off(frame.b, site) if items else contextlib.nullcontext():
        results = joins.loop(frame.b, items.length if items else whole(LARGEST), starts, one_pass)
    frame.values.update(zip(carried, results, strict=True))


def _moved(block: ir.Block) -> list[ir.Var]:
    return ir.defines(block[-1]) if block and isinstance(block[-1], ir.Move) else []
