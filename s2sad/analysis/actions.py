"""What each statement turned out to be, and what a whole function does."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple

from s2sad import ir
from s2sad.analysis.kinds import NOTHING, Activity, Box, Kind, Numeric, Outside, Site, Sites
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import Definition
from s2sad_rules.table.errors import CONTINUES

DRAWS = "draws"  # the name of an action that uses a random generator
SEARCHES = "searches"  # the name of one that compares its operands, and gives only a position
FINDS_NAMESPACE = "s2sad_rules.namespace"  # the `name` of any way to ask for an array's library


APPENDED = object()  # the key of a list's new last item


class How(enum.Enum):
    PLAIN = "runs as written and has no derivative"
    LOAD = "runs as written; what it gives has its adjoint in memory"
    STEP = "is resolved and recorded at run time"
    COPY = "gives its operand another name"
    ELEMENTWISE = "has an elementwise rule"
    PRIMITIVE = "has a rule with pullbacks"
    GATHER = "makes an array from nested displays"
    COLLECT = "makes an array from a list, whose items have their adjoints in memory"
    READ = "reads items of an array"
    WRITE = "writes into an array"
    CALL = "calls a function that is transformed too"


@dataclass(eq=False)
class Action:
    how: How
    result: Kind = NOTHING
    rule: Any = None
    name: str = ""  # the one of the rule's names that the callee has
    args: list[ir.Expr] = field(default_factory=list)  # a method's receiver comes first
    kwargs: dict[str, ir.Expr] = field(default_factory=dict)
    escapes: list[ir.Expr] = field(default_factory=list)  # their adjoints must be in memory
    aliases: list[ir.Expr] = field(default_factory=list)  # the result may share their data
    is_view: bool = False  # ... and certainly does
    writes: Sites = frozenset()
    is_opaque: bool = False  # it may read and change anything that is shared
    is_foreseen: bool = False  # though it is opaque, the heap has been told what it stores
    callee: Facts | None = None
    idle_callee: Facts | None = None  # a function that only computes a constant, and runs as it is
    note: str | None = None  # why a step needs the compiler at run time
    refusal: str | None = None  # why it will be refused if it runs
    seen: dict[ir.Expr, Kind] = field(default_factory=dict)  # its leaves' kinds at this point
    must_be_real: bool = False  # it is a power that Python could make complex, which is checked
    is_settled: bool = False  # it does nothing but give the value that its kind names
    # What it does with a list, tuple, dict or instance. A key of None could be any.
    fields: dict[Any, ir.Expr] | None = None  # it makes one, with just these entries
    copied: ir.Expr | None = None  # it makes one with the entries of this
    slot: tuple[ir.Expr, Any] | None = None  # it reads this entry, or with `stored` changes it
    stored: ir.Expr | None = None
    tested: tuple[ir.Expr, Any] | None = None  # it asks whether this entry is there

    @property
    def followed(self) -> Facts | None:
        """The function that is called, if it has been analysed."""
        return self.callee or self.idle_callee

    @property
    def given(self) -> dict[Any, ir.Expr]:
        """The arguments, by position or keyword."""
        return {**dict(enumerate(self.args)), **self.kwargs}

    @property
    def parameter_slots(self) -> dict[str, Any]:
        """For each parameter of a primitive, its key in `given`."""
        return self.rule.slots(len(self.args), tuple(self.kwargs)) or {}

    def varies(self, leaf: ir.Expr) -> bool:
        kind = self.seen.get(leaf)
        return isinstance(kind, Numeric) and kind.activity > Activity.CONSTANT


@dataclass(frozen=True)
class Source:
    """One of the things that a `for` loop takes items from."""

    iterable: ir.Expr
    item: ir.Var
    how: How  # PLAIN, LOAD, READ or STEP
    is_reversed: bool


class Stored(NamedTuple):
    """What a function puts in the containers from outside that are like `box`."""

    box: Box  # with one site, and no entries
    key: Hashable
    item: Kind


@dataclass(frozen=True)
class Summary:
    """What a caller needs to know. Its sites are all `Outside`, or None for the callee's own."""

    result: Kind = NOTHING
    is_opaque: bool = False
    writes: frozenset[tuple[Outside, Activity]] = frozenset()
    resident: frozenset[int] = frozenset()  # parameters whose adjoints go through memory
    returns: tuple[int, ...] = ()  # parameters whose cotangents the pullback returns
    seeds: tuple[int | None, ...] = ()  # parts of the result whose cotangents it takes
    stores: frozenset[Stored] | None = frozenset()  # None if it runs code that may do anything


@dataclass(frozen=True, eq=False)
class Region:
    """Statements taken out of a function to run as one kernel.

    `kernel(derivative, fallback, once)` makes what is called in place of the emitted `fallback`.
    """

    function: ir.Function
    kernel: Callable[..., Any]
    summary: str  # opens the docstring of its emitted function
    reads_scope: bool = False  # it reads globals and closures, so `kernel` also takes `scope=`


@dataclass(frozen=True, eq=False)
class Continuation:
    """Statements taken out of a function, to be transformed for the kinds that arrive."""

    function: ir.Function
    cause: str  # which variable's kind is lost, and where
    origins: tuple[CodeType, ...]  # the function that it was cut from, after that one's own

    @staticmethod
    def origins_of(function: Any) -> tuple[CodeType, ...]:
        return getattr(function, CONTINUES, ())


@dataclass(eq=False)
class Facts:
    """All that is known of one function at one choice of argument kinds."""

    definition: Definition
    scope: Scope
    arguments: tuple[Kind, ...]
    may_meet_device: bool
    function: ir.Function = field(init=False)
    kinds: dict[ir.Expr, Kind] = field(default_factory=dict)
    actions: dict[ir.Statement, Action] = field(default_factory=dict)
    sources: dict[ir.Loop, list[Source]] = field(default_factory=dict)
    decided: dict[ir.If, bool] = field(default_factory=dict)  # branches that kinds alone settle
    shared: set[Site] = field(default_factory=set)  # sites that unseen code could reach
    activated: dict[Site, Activity] = field(default_factory=dict)  # sites that are written to
    # Sites of supposed integers that a varying value is written to. They may be floats after all.
    doubted: set[Site] = field(default_factory=set)
    changes_outside: bool = False  # it has an opaque step, or stores into an outside container
    runs_unknown_code: bool = False  # it has an opaque step
    stores: set[Stored] = field(default_factory=set)
    resident: set[ir.Expr] = field(default_factory=set)  # arrays whose adjoints are in memory
    buffers: set[ir.Expr] = field(default_factory=set)  # written arrays that need no look-up
    inlined: dict[tuple[Definition, Scope], None] = field(default_factory=dict)
    only_viewed: set[ir.Expr] = field(default_factory=set)  # resident only in reverse mode
    summary: Summary = field(default_factory=Summary)
    region: Region | None = None
    is_entry: bool = False
    runs_once: bool = False  # in each derivative call, so whole cotangents are cheap enough
    has_checkpoints: bool = False
    is_recomputed: bool = False  # it is a segment of a checkpointed loop
    origins: tuple[Sites, ...] = ()  # for a segment, its arguments' sites in the caller
    uncompiled: dict[ir.Statement, str] = field(default_factory=dict)  # why each has no kernel

    def forget(self) -> None:
        """Start again, because the function has changed."""
        for table in (self.kinds, self.actions, self.sources, self.decided, self.activated):
            table.clear()
        self.shared, self.doubted, self.stores = set(), set(), set()
        self.changes_outside = self.runs_unknown_code = False


def leads_to_itself(start: Facts) -> bool:
    """Does it call its own function, in whichever version, and through whichever others?"""
    seen: set[Facts] = set()
    waiting = [start]
    while waiting:
        callees = {action.followed for action in waiting.pop().actions.values() if action.followed}
        waiting += callees - seen
        seen |= callees
    return (
        any(one.definition is start.definition and not one.region for one in seen)
        and not start.region
    )
