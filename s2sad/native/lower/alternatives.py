"""Lower a statement once for each type that an operand may have, as real or complex."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from s2sad import ir
from s2sad.native.lower import joins
from s2sad.native.lower.values import Either, Maybe
from s2sad.native.scalar.integers import same, whole

if TYPE_CHECKING:
    from s2sad.native.lower.interpreter import Frame

_LOOK_AT_OPERANDS = ("operator", "index", "attribute", "call", "is_a", "format")


def undecided_operand(frame: Frame, statement: ir.Statement) -> ir.Var | None:
    """None if there is none, or if the statement only hands it on."""
    for var in ir.reads(statement) if isinstance(statement, ir.Assign | ir.Store) else ():
        if isinstance(_inner(frame.values.get(var)), Either) and _looks(frame, statement):
            return var
    return None


def _inner(value: Any) -> Any:
    return value.value if isinstance(value, Maybe) else value


def _looks(frame: Frame, statement: ir.Statement) -> bool:
    if not isinstance(statement, ir.Assign) or isinstance(statement.target, ir.Op):
        return True
    op = ir.op_of(statement, *_LOOK_AT_OPERANDS)
    is_appended = op and op.kind == "call" and getattr(op.operands[0], "detail", "") == "append"
    return bool(op and not is_appended and not frame.action.followed)


def for_each_type(frame: Frame, statement: ir.Statement, var: ir.Var) -> None:
    b, held, defined = frame.b, frame.values[var], ir.defines(statement)
    either: Either = _inner(held)

    def as_option(position: int) -> tuple[Any, ...]:
        option = either.options[position]
        frame.values[var] = replace(held, value=option) if isinstance(held, Maybe) else option
        with b.copy((var, position)):
            frame.locate()
            frame.statement(statement)
        return tuple(frame.values[one] for one in defined)

    def from_here(position: int) -> tuple[Any, ...]:
        if position + 1 == len(either.options):
            return as_option(position)
        is_it = same(either.tag, whole(position))
        found = joins.when(b, is_it, lambda: as_option(position), lambda: from_here(position + 1))
        return tuple(found)

    results = from_here(0)
    frame.values[var] = held
    frame.values.update(zip(defined, results, strict=True))
