"""Append scalar code to the open blocks, sharing equal work and hoisting it out of array loops."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block, Value, Write
from s2sad.native.scalar.integers import FALSE, INT, ONE, TRUE, times
from s2sad.native.scalar.plan import Plan, Retry, Site
from s2sad.native.scalar.terms import DType, Term, in_order, load, unknown_parts

T = TypeVar("T")

_PASSES = 16  # what a loop is assumed to run


@dataclass
class Open:
    """A block that is being built."""

    block: Block
    is_parallel: bool = False
    test: Term = TRUE  # that leads into an arm
    known: dict[Hashable, Any] = field(default_factory=dict)  # what it has computed already


# Elements that the host gets through in the time of a launch from Python, and of a few transfers.
_SMALL_STEP, _SMALL_PREPARATION = 1 << 14, 1 << 21


class Builder:
    def __init__(self, plan: Plan, has_device: bool = False) -> None:
        self.plan = plan
        self._has_device = has_device  # it is better at large steps
        self._elements = ONE  # of the array loops that are open
        self.single_steps: list[Term] = []  # the elements of each one that no loop repeats
        self.guesses: list[tuple[Term, Site]] = []  # with their remedies
        self.likely_sizes: dict[Term, Term] = {}  # of what call-outs give
        self.open = [Open(Block())]
        self.location = ""  # in the user's source, for the reasons that checks give
        self.length = 0  # in statements
        self.could_be_shorter = False  # it has written out a loop that it need not have
        self.writes = 0  # how many of the user's writes have been lowered
        self.loads: list[tuple[Term, Term]] = []  # each buffer and offset that was asked for
        self.roots: set[Term] = set()  # buffers that are certainly not each other
        self.doubtful_copies: list[tuple[Term, Term]] = []  # (source, copy): NumPy may give a view
        self.guards: dict[Term, Term] = {}  # for a condition, one without which it is false
        self.tags: set[Term] = set()  # that a loop carries beside a number, to say its type
        self.sort_tests: set[Term] = set()  # for what a value might be, and often never is
        self.gain = 0  # about how many of Python's statements it saves, less what call-outs cost
        self.call_outs: list[Any] = []
        self.is_incomplete = False  # code is left out until more is known
        self.inputs: Any = None  # what the region reads from outside
        self.short_loops: dict[Term, Site] = {}  # by counter; a note there writes the loop out
        self.lengths: dict[Term, Term] = {}  # of the other `for` loops, by counter
        self.place: Hashable = None  # the statement at hand, and the calls that led to it
        self.restating: list[Site] = []  # `calling_out` for each restated call that is open
        self._made = 0
        self.copies: Hashable = None
        self._epoch = 0  # two loads of one element are equal until something may write
        self._depths: dict[Term, int] = {}
        self._leaves = 0
        self._singles: dict[Hashable, Any] = {}
        self._plain: dict[Term, Value] = {}

    @property
    def depth(self) -> int:
        return len(self.open) - 1

    def enter(self, place: Hashable, location: str) -> None:
        self.place, self._made, self.location = place, 0, location

    def count_gain(self, statements: int) -> None:
        self.gain += statements * _PASSES ** sum(not one.block.is_arm for one in self.open)

    def site(self) -> Site:
        self._made += 1
        return (self.place, self._made, self.copies)

    @property
    def calling_out(self) -> Site:
        """A note here leaves the operation at hand to Python."""
        return ("call out", self.place)

    @contextlib.contextmanager
    def restatement(self) -> Iterator[None]:
        self.restating.append(self.calling_out)
        try:
            yield
        finally:
            self.restating.pop()

    @contextlib.contextmanager
    def copy(self, key: Hashable) -> Iterator[None]:
        """Lower statements once more, with guesses of their own."""
        outer, self.copies = self.copies, (self.copies, key)
        try:
            yield
        finally:
            self.copies = outer

    def leaf(self, dtype: DType, depth: int | None = None) -> Value:
        self._leaves += 1
        term = load(self._leaves, 0, dtype)
        self._depths[term] = self.depth if depth is None else depth
        return Value(term, self._depths[term])

    def depth_of(self, term: Term) -> int:
        for part in unknown_parts(term, self._depths.__contains__):
            self._depths[part] = max((self._depths[arg] for arg in part.args), default=0)
        return self._depths[term]

    def plain(self, term: Term) -> Value:
        """A value without a derivative."""
        if term not in self._plain:
            self._plain[term] = Value(term, self.depth_of(term))
        return self._plain[term]

    def has_plain(self, term: Term) -> bool:
        """Is the term used anywhere without its derivative?"""
        return term in self._plain

    def is_plain(self, value: Value) -> bool:
        return self._plain.get(value.term) is value

    def emit(self, statement: code.Statement, depth: int = -1) -> None:
        self.open[depth].block.statements.append(statement)
        self.length += 1
        is_procedure = isinstance(statement, code.Call) and statement.target is None
        self._epoch += is_procedure or isinstance(statement, code.Product | code.Transform)

    def outermost(self, *depths: int) -> int:
        """Where something that needs these blocks can go: array loops are all it may leave."""
        floor = self.depth
        while self.open[floor].is_parallel:
            floor -= 1
        return max(floor, *depths)

    def _recall(self, key: Hashable) -> Any:
        return next((one.known[key] for one in reversed(self.open) if key in one.known), None)

    def let(
        self,
        name: Hashable,
        term: Term,
        operands: dict[int, Value],
        partial: Callable[[int], Term],
        selects: bool = False,
        is_steep: bool = False,
    ) -> Value:
        operands = {i: x for i, x in operands.items() if not self.is_plain(x)}
        if term.dtype.kind != "f" or not operands:
            return self.plain(term)
        key = (name, term, *operands.items())
        if (value := self._recall(key)) is None:
            depth = self.outermost(self.depth_of(term), *(x.depth for x in operands.values()))
            value = self.open[depth].known[key] = Value(term, depth)
            self.emit(code.Let(value, operands, partial, selects, is_steep), depth)
        return value  # type: ignore[no-any-return]

    def check(self, condition: Term, reason: str, remedy: Site = None) -> None:
        if condition is FALSE and remedy is not None and not self.plan.get(remedy):
            self.plan.note(remedy)
            raise Retry
        if condition is not TRUE and not self._recall(condition):
            depth = self.outermost(self.depth_of(condition))
            self.open[depth].known[condition] = True
            self.emit(code.Check(condition, f"{self.location}: {reason}", remedy), depth)
            if remedy is not None:
                self.guess(condition, remedy)

    def guess(self, condition: Term, remedy: Site) -> None:
        """The first call's sizes may refute it, unless they also show that it is not reached."""
        for test in (one.test for one in self.open if not self.depth_of(one.test)):
            condition |= FALSE if any(x.dtype.kind == "f" for x in in_order([test])) else ~test
        self.guesses.append((condition, remedy))

    def note_step(self, elements: Term) -> None:
        repeats = any(not (one.is_parallel or one.block.is_arm) for one in self.open[1:])
        self.single_steps += [] if repeats else [elements]
        if self._has_device:
            most = _SMALL_STEP if repeats else _SMALL_PREPARATION
            self.check(elements <= most, "its steps are large enough for the device")

    def load(self, buffer: Term, offset: Term, dtype: DType) -> Value:
        self.loads.append((buffer, offset))
        key = (buffer, offset, self._epoch)
        if (value := self._recall(key)) is None:
            depth = self.outermost(self.depth_of(offset))
            value = self.open[depth].known[key] = self.leaf(dtype, depth)
            self.emit(code.Load(value, buffer, offset), depth)
        return value  # type: ignore[no-any-return]

    def store(self, value: Value, buffer: Term, offset: Term, how: Write) -> None:
        self._epoch += how is not Write.FILL
        self.emit(code.Store(value, buffer, offset, how))

    def allocate(self, size: Term, is_zeroed: bool = False, depth: int = -1) -> Term:
        buffer = self.leaf(INT, None if depth < 0 else depth).term
        self.roots.add(buffer)
        self.emit(code.Allocate(buffer, size, is_zeroed), depth)
        return buffer

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What the whole region has one of."""
        if key not in self._singles:
            self._singles[key] = make()
        found: T = self._singles[key]
        return found

    @contextlib.contextmanager
    def at_the_start(self) -> Iterator[None]:
        """Add code before the loops and branches that are open."""
        inner, self.open = self.open, self.open[:1]
        try:
            yield
        finally:
            self.open = inner

    def scratch(self) -> contextlib.AbstractContextManager[None]:
        """A block whose code is thrown away."""
        return self.inside(Block(is_arm=True))

    def pin(self, buffer: Term, reason: str, remedy: Site = None) -> None:
        self.emit(code.Pin(buffer, f"{self.location}: {reason}", remedy))

    @contextlib.contextmanager
    def inside(self, block: Block, is_parallel: bool = False, test: Term = TRUE) -> Iterator[None]:
        self._epoch += not (is_parallel or block.is_arm)  # a later pass may have stored
        self.open.append(Open(block, is_parallel, test))
        try:
            yield
        finally:
            self.open.pop()

    def parallel(
        self, count: Term, body: Callable[[Term], Value | None], combine: str = "sum"
    ) -> Value | None:
        """A loop over independent elements. What `body` gives is folded into the result."""
        loop = code.Loop(self.leaf(INT, self.depth + 1).term, count, Block(), is_parallel=True)
        outer, self._elements = self._elements, times(self._elements, count)
        self.note_step(self._elements)
        try:
            with self.inside(loop.body, is_parallel=True):
                item = body(loop.counter)
        finally:
            self._elements = outer
        inner = loop.body.statements
        loop.is_flat = not any(code.blocks(s) or isinstance(s, code.Product) for s in inner)
        self.emit(loop)
        if item is None:
            return None
        loop.folds.append(code.Fold(combine, item, self.leaf(item.term.dtype)))
        return loop.folds[0].result

    def serial(
        self,
        count: Term,
        starts: Sequence[Value],
        body: Callable[[Term, list[Value]], tuple[Sequence[Value], Term]],
        is_written_by_user: bool = False,
    ) -> list[Value]:
        """A loop whose `body` gives the next carried values, and whether this pass is to run."""
        block = Block()
        with self.inside(block):
            counter = self.leaf(INT).term
            insides = [self.leaf(start.term.dtype) for start in starts]
            followings, going = body(counter, insides)
        results = [self.leaf(start.term.dtype) for start in starts]
        carried = list(map(code.Carried, insides, starts, followings, results))
        loop = code.Loop(
            counter, count, block, carried=carried, is_written_by_user=is_written_by_user
        )
        if going is not TRUE:
            loop.going, loop.trips = going, self.leaf(INT).term
        self.emit(loop)
        return results

    def call_routine(self, call: code.Enter) -> None:
        self._epoch += 1
        self.writes += 1
        self.emit(call)

    def repeat(self, count: Term, body: Callable[[Term], None]) -> None:
        """A loop whose passes must run in order."""

        def one_pass(counter: Term, _: list[Value]) -> tuple[list[Value], Term]:
            body(counter)
            return [], TRUE

        self.serial(count, [], one_pass)
