"""Read expressions as the operands, options and indices of graph nodes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action, Facts
from s2sad.analysis.kinds import Activity, Known, Numeric
from s2sad.native.arrays import graph
from s2sad.native.scalar.chain import Input, Literal, Operand, Result


class Unfusable(Exception):
    pass


@dataclass(frozen=True)
class Option:
    """A value that is written out and is no number: None, a string, a tuple or a slice."""

    value: Any


@dataclass
class Frame:
    facts: Facts
    depth: int = 0
    values: dict[ir.Expr, Operand | Option] = field(default_factory=dict)


class OperandReader:
    _action: Action  # of the statement that is being read

    def __init__(self, facts: Facts) -> None:
        self.nodes: list[graph.Node] = []
        self.inputs: dict[ir.Expr, Input] = {}
        self.literals: dict[ir.Expr, ir.Expr] = {}  # the variables that the graph has by value
        self._root, self._frame = facts, Frame(facts)

    def _add(self, node: graph.Node) -> Result:
        self.nodes.append(node)
        return Result(len(self.nodes) - 1)

    def _value(self, expr: ir.Expr) -> Operand | Option:
        frame, kind = self._frame, self._action.seen.get(expr)
        if isinstance(expr, ir.Op):
            if expr.kind not in ("tuple", "slice"):
                raise Unfusable
            items = tuple(map(self._option, expr.operands))
            return Option(items if expr.kind == "tuple" else slice(*items))
        if isinstance(kind, Numeric) and kind.activity is Activity.UNCERTAIN:
            raise Unfusable
        if expr in frame.values:
            return frame.values[expr]
        value = expr.value if isinstance(expr, ir.Literal) else getattr(kind, "value", None)
        is_number = isinstance(kind, Numeric) or type(value) in (bool, int, float, complex)
        is_option = isinstance(kind, Known) or isinstance(expr, ir.Literal)
        if is_number and value is not None:
            found: Operand | Option = Literal(value)
        elif is_option and (value is None or value is ... or isinstance(value, str)):
            found = Option(value)
        elif is_number and (not frame.depth or self._is_shared_global(expr)):
            return self.inputs.setdefault(expr, Input(len(self.inputs)))
        else:
            raise Unfusable
        if not frame.depth and isinstance(expr, ir.Var):
            self.literals[expr] = ir.Literal(value)
        return found

    def _is_shared_global(self, expr: ir.Expr) -> bool:
        """Is it a helper's constant that the outermost function can read by the same name?"""
        if not isinstance(expr, ir.Global) or self._kind(expr).activity:
            return False
        helper, root = self._frame.facts.scope.function, self._root.scope.function
        codes = [helper.__code__, root.__code__]
        hidden = {name for c in codes for name in (*c.co_varnames, *c.co_cellvars, *c.co_freevars)}
        return helper.__globals__ is root.__globals__ and expr.path[0] not in hidden

    def _kind(self, expr: ir.Expr) -> Numeric:
        if not isinstance(kind := self._action.seen.get(expr), Numeric):
            raise Unfusable
        return kind

    def _operand(self, expr: ir.Expr) -> Operand:
        if isinstance(found := self._value(expr), Option):
            raise Unfusable
        return found

    def _array(self, expr: ir.Expr) -> Input | Result:
        if isinstance(found := self._operand(expr), Literal) or "python" in self._kind(expr).forms:
            raise Unfusable
        return found

    def _option(self, expr: ir.Expr) -> Any:
        if isinstance(found := self._value(expr), Input | Result):
            raise Unfusable
        return found.value

    def _lookup(self, expr: ir.Expr) -> Input | Result:
        kind = self._kind(expr)
        if kind.fields != {"i"} or not kind.is_array or not kind.rank:
            raise Unfusable
        return self._array(expr)

    def _parts(self, index: ir.Expr) -> tuple[graph.Part, ...]:
        parts: list[graph.Part] = []
        for expr in (
            index.operands if isinstance(index, ir.Op) and index.kind == "tuple" else [index]
        ):
            if getattr(self._action.seen.get(expr), "may_be_array", False):
                parts.append(self._lookup(expr))
                continue
            part = self._option(expr)
            bounds = (part.start, part.stop, part.step) if isinstance(part, slice) else (part,)
            integers(tuple(x for x in bounds if x is not None and x is not ...))
            parts.append(part)
        return tuple(parts)


def integers(values: Any) -> tuple[int, ...]:
    if not isinstance(values, tuple) or any(type(value) is not int for value in values):
        raise Unfusable
    return values


def integers_or_none(values: Any) -> tuple[int, ...] | None:
    return None if values is None else integers(values)
