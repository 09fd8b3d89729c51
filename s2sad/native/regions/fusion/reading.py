"""Read statements, and the helpers that they call, as the graph of an array expression."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How, Region
from s2sad.analysis.kinds import INEXACT, Numeric
from s2sad.native.arrays import graph
from s2sad.native.regions.fusion.functions import FunctionReader
from s2sad.native.regions.fusion.operands import Frame, Option, Unfusable
from s2sad.native.scalar.chain import Literal, Operand, Result
from s2sad_rules.table.forms import Elementwise, Update

COPY = "numpy.copy"
_FOLDED = {"math": math, "operator": operator}
_WRITTEN_OUT = (How.PLAIN, How.ELEMENTWISE, How.PRIMITIVE, How.READ)
_DEEPEST_HELPER = 8
_SCATTERS = (np.add, np.subtract, np.maximum, np.minimum)


@dataclass(frozen=True, eq=False)
class ArrayRegion(Region):
    is_update: bool = False  # its body copies the first parameter, updates that and returns it


class GraphReader(FunctionReader):
    def read(self, statement: ir.Statement) -> Operand | Option:
        """Add a statement's nodes, and give what it assigns or updates."""
        frame = self._frame
        action = frame.facts.actions.get(statement)
        if action is None or action.is_opaque:
            raise Unfusable
        self._action = action
        found: Operand | Option
        if target := updated_array(statement, action):
            # Only a region is known to update nothing but arrays that have no other name.
            if frame.depth and not isinstance(frame.facts.region, ArrayRegion):
                raise Unfusable
            found = self._update(statement, target)
        elif isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Var):
            target, found = statement.target, self._assignment(statement.value)
        else:
            raise Unfusable
        frame.values[target] = found
        return found

    def _assignment(self, value: ir.Expr) -> Operand | Option:
        action = self._action
        is_working_copy = isinstance(self._frame.facts.region, ArrayRegion) and action.name == COPY
        if action.how is How.COPY or is_working_copy:
            return self._value(action.args[0])
        if action.writes or not isinstance(action.result, Numeric):
            raise Unfusable
        if action.result.value is not None:
            return Literal(action.result.value)
        if action.callee:
            return self._helper(action.callee, value)
        if action.how not in _WRITTEN_OUT:
            raise Unfusable
        return self._folded() if "python" in action.result.forms else self._add(self._node(value))

    def _folded(self) -> Literal:
        """Arithmetic on literals, such as `math.sqrt(2)`, which must not keep a helper apart."""
        module, _, name = self._action.name.partition(".")
        if not self._frame.depth or module not in _FOLDED or self._action.kwargs:
            raise Unfusable
        try:
            value = getattr(_FOLDED[module], name)(*map(self._option, self._action.args))
        except (ArithmeticError, ValueError, TypeError) as error:
            raise Unfusable from error
        if type(value) not in (int, float, complex):
            raise Unfusable
        return Literal(value)

    def _update(self, statement: ir.Statement, array: ir.Var) -> Result:
        into, rule = self._array(array), self._action.rule
        if not self._kind(array).fields <= INEXACT or not self._kind(array).is_array:
            raise Unfusable
        match statement:
            case ir.Assign(value=ir.Op(operands=(callee, _, index, values))):
                owner = getattr(self._action.seen.get(next(ir.leaves(callee))), "value", None)
                ufunc: Any = getattr(owner, "__self__", owner)
                if ufunc in _SCATTERS:
                    operands = self._parts(index), self._operand(values)
                    return self._add(graph.Scatter(ufunc.__name__, into, *operands))
            case ir.Store(ir.Op(operands=(_, index)), values, operator=None):
                parts = self._parts(index)
                if None not in parts and all(keeps_nearly_all(part, steps=False) for part in parts):
                    return self._add(graph.Scatter(None, into, parts, self._operand(values)))
            case ir.Store(ir.Var()) if isinstance(rule, Elementwise):
                return self._add(graph.Fit("check", self._add(self._step(rule)), into))
        raise Unfusable

    def _helper(self, callee: Facts, call: ir.Expr) -> Operand | Option:
        outer, action = self._frame, self._action
        function = call.operands[0] if isinstance(call, ir.Op) and call.kind == "call" else None
        # A region's emitted Python is shared by all closures of the function.
        is_fixed = isinstance(function, ir.Literal) or (
            isinstance(function, ir.Global)
            and function.path[0] not in outer.facts.definition.free_names
        )
        if not is_fixed or outer.depth == _DEEPEST_HELPER or not callee.actions:
            raise Unfusable
        given = zip(callee.function.parameters, map(self._value, action.args), strict=True)
        self._frame = Frame(callee, outer.depth + 1, dict(given))
        *body, end = callee.function.body
        for statement in body:
            self.read(statement)
        assert isinstance(end, ir.Return)
        self._action = callee.actions[end]
        found = self._value(end.value)
        self._frame, self._action = outer, action
        return found


def updated_array(statement: ir.Statement, action: Action) -> ir.Var | None:
    """The array that an assignment to items, an augmented assignment or `ufunc.at` changes."""
    array = None
    if action.how is How.WRITE:
        array = action.args[0]
    elif isinstance(action.rule, Update) and isinstance(statement, ir.Assign):
        array = getattr(statement.value, "operands", (None, None))[1]
    return array if isinstance(array, ir.Var) else None


def keeps_nearly_all(part: graph.Part, steps: bool = True) -> bool:
    if not isinstance(part, slice):
        return part is None or part is ...
    is_open = (part.start or 0) >= 0 and (part.stop is None or part.stop < 0)
    return is_open and (steps or part.step is None)
