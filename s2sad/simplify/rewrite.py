"""What an expansion works with: one statement, its kinds so far, and what is to replace it.

Expansions happen while kinds are still being found, so that each sees through the one before. What
they rely on may yet turn out false. They `ask` for it, which leaves an `assume` statement behind.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.kinds import Box, Kind, Known, Tuple
from s2sad.analysis.resolver import Resolver

T = TypeVar("T")


@dataclass
class Lessons:
    """What earlier attempts at one function have shown."""

    refused: set[ir.Site] = field(default_factory=set)  # lines that must stay as written
    # Lines at which a value is not always of the sort that it first seems.
    mixed: dict[ir.Site, tuple[str, Any]] = field(default_factory=dict)
    may_pull: bool = True  # iterators may be inlined where they are asked for one item


class MustPull(Exception):
    """This lazy iterator is asked for its items one by one, so it must be made in another form."""


class StartAgain(Exception):
    """The attempt has taught a lesson, and what it has built is of no use."""


@dataclass(frozen=True)
class Assumption:
    question: Callable[[Kind], Any]
    answer: Any
    first_kind: Kind


class Rewrite:
    def __init__(self, r: Resolver, lessons: Lessons, block: ir.Block, position: int) -> None:
        self.r, self.lessons = r, lessons
        self.block, self.position = block, position
        self.statement = block[position]
        assert self.statement.span
        self.span: ir.Span = self.statement.span
        self.new: ir.Block = []
        self.start, self.end = position, position + 1  # of what is replaced

    def kind(self, expr: ir.Expr) -> Kind:
        return self.r.kind(expr)

    def ask(self, expr: ir.Expr, question: Callable[[Kind], T]) -> T:
        kind = self.kind(expr)
        answer = question(kind)
        if isinstance(expr, ir.Var) or (isinstance(expr, ir.Global) and isinstance(kind, Box)):
            self.assume(expr, Assumption(question, answer, kind))
        return answer

    def assume(self, expr: ir.Expr, assumption: Assumption) -> None:
        self.new.append(ir.Assign(None, ir.Op("assume", (expr,), assumption), self.span))

    def maker_of(self, expr: ir.Expr) -> ir.Op | None:
        """The operation that made a value that is still to be inlined."""
        kind = self.kind(expr)
        if not isinstance(kind, kinds.Made):
            return None
        maker = kind.maker
        assert isinstance(maker, ir.Assign) and isinstance(maker.value, ir.Op)
        assert maker.target
        if maker.target is not expr:  # it has been through an object, which must yet be undone
            self.new.append(ir.Assign(None, ir.Op("assume", (expr, maker.target)), self.span))
        return maker.value

    def emit(self, value: ir.Expr, hint: str, *, is_removable: bool = True) -> ir.Var:
        var = ir.Var(hint)
        self.new.append(ir.Assign(var, value, self.span, is_removable))
        return var

    def atom(self, value: ir.Expr, hint: str) -> ir.Expr:
        return self.emit(value, hint) if isinstance(value, ir.Op) else value

    def items(self, source: ir.Expr) -> list[ir.Expr] | None:
        """Those of a tuple or a display."""
        if isinstance(source, ir.Op):
            return list(source.operands) if isinstance(self.kind(source), Tuple) else None
        if (count := self.ask(source, length)) is None:
            return None
        return [self.emit(ir.item(source, position), "item") for position in range(count)]

    def give(self, value: ir.Expr, *, is_removable: bool = False) -> bool:
        """End with the statement's own target."""
        target = getattr(self.statement, "target", None)
        target = target if isinstance(self.statement, ir.Assign) else ir.Var("_")
        is_pure = is_removable or not isinstance(value, ir.Op)
        self.new.append(ir.Assign(target or ir.Var("_"), value, self.span, is_pure))
        return True

    def take_entry_move(self) -> list[tuple[ir.Var, ir.Expr]]:
        """For a loop, its variables' first values, whose `Move` is then replaced too."""
        before = self.block[self.position - 1] if self.position else None
        if not isinstance(before, ir.Move):
            return []
        self.start = self.position - 1
        return before.pairs


def class_of(kind: Kind) -> type | None:
    return kind.cls if isinstance(kind, Box | Tuple) else None


def length(kind: Kind) -> int | None:
    return len(kind.items) if isinstance(kind, Tuple) else None


def identity(kind: Kind) -> Known | None:
    return kind if isinstance(kind, Known) else None


def call_with(callee: ir.Expr, op: ir.Op, *leading: ir.Expr) -> ir.Op:
    """The call `op`, but to this callee and with these arguments first."""
    return ir.Op("call", (callee, *leading, *op.operands[1:]), op.detail)
