"""Which values are sure to have the same shape, though no size is known.

A shape is a set of values whose shapes broadcast to it. Equal sets need no unbroadcasting.
"""

from __future__ import annotations

import collections
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.storage import is_local
from s2sad_rules.table.forms import Elementwise

Shape = frozenset[ir.Expr]

_SUMS = ("numpy.add", "numpy.subtract", "numpy.negative")
_SAME_SHAPE = ["copy", "astype", "asarray", "roll", "flip", "softmax", "log_softmax"]
_SAME_SHAPE += ["zeros_like", "ones_like", "empty_like", "full_like"]
_NEW_AXIS = "new"


class Shapes:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._shapes: dict[ir.Expr, Shape] = {}
        self._earliest: dict[ir.Expr, ir.Expr] = {}
        self._thin: set[ir.Expr] = set()  # they probably have an axis of length one
        # Values that hand a cotangent on to their operands without unbroadcasting it first.
        self.left_broadcast: set[ir.Expr] = set()
        self._users = ir.users(facts.function.body)
        self._visit(facts.function.body, collections.ChainMap())

    def __call__(self, leaf: ir.Expr) -> Shape:
        if isinstance(leaf, ir.Literal) or getattr(self.facts.kinds[leaf], "rank", 0) == 0:
            return frozenset()
        return self._shapes.get(leaf) or frozenset([leaf])

    def earliest(self, leaf: ir.Expr) -> ir.Expr:
        """The first value with this one's shape, which spares keeping a temporary for it."""
        return self._earliest.get(leaf, leaf)

    def _visit(self, block: ir.Block, known: collections.ChainMap[Any, ir.Var]) -> None:
        """`known` has the first value of each shape, among those that this block can read."""
        members = set(block)
        for statement in block:
            for inner in ir.blocks(statement):
                self._visit(inner, known.new_child())
            if not isinstance(statement, ir.Assign) or not isinstance(statement.target, ir.Var):
                continue
            var, action = statement.target, self.facts.actions[statement]
            if getattr(self.facts.kinds.get(var), "may_be_array", False):
                # The sum in `x[i] += y` may merge into its store, so it stands for no later value.
                seen = known.new_child() if statement.was_in_place else known
                self._note(var, statement.value, action, seen)
                users = self._users[var]
                if (
                    len(users) == 1
                    and users[0] in members
                    and self._may_stay_broadcast(var, action, users[0])
                ):
                    self.left_broadcast.add(var)

    def _note(self, var: ir.Var, value: ir.Expr, action: Action, known: Any) -> None:
        is_number = [isinstance(action.seen.get(arg), Numeric) for arg in action.args]
        function = action.name.rpartition(".")[2]
        if isinstance(action.rule, Elementwise) and action.args and all(is_number):
            shape = frozenset().union(*map(self, action.args))
            rank = self._rank(var)
            if all(arg in self._thin or self._rank(arg) != rank for arg in action.args):
                self._thin.add(var)
        elif function in _SAME_SHAPE and is_number[:1] == [True] and _keeps_shape(action):
            shape = self(action.args[0])
            self._thin.update([var] * (action.args[0] in self._thin))
        elif isinstance(value, ir.Op) and (cuts := _cuts(value, action)) is not None:
            array = value.operands[0]
            self._thin.update([var] * (_NEW_AXIS in cuts or array in self._thin))
            shape = frozenset([known.setdefault((self(array), cuts), var)])
        else:
            is_indexed = ir.is_op(value, "index") and kinds.NONE in action.seen.values()
            self._thin.update([var] * (is_indexed or "keepdims" in action.kwargs))
            return
        self._shapes[var] = shape or frozenset([var])
        first = next(iter(shape)) if len(shape) == 1 else known.setdefault(shape, var)
        self._earliest[var] = first

    def _rank(self, leaf: ir.Expr) -> int | None:
        return getattr(self.facts.kinds.get(leaf), "rank", 0)

    def _may_stay_broadcast(self, var: ir.Var, action: Action, user: ir.Statement) -> bool:
        """Either way is right. Leaving it is quicker unless the value really was broadcast."""
        if action.how is not How.ELEMENTWISE or not is_local(self.facts, var):
            return False
        use = self.facts.actions[user]
        if use.how not in (How.ELEMENTWISE, How.WRITE):  # others do not say how far they broadcast
            return False
        is_full = use.how is How.WRITE or self._rank(var) == getattr(use.result, "rank", None)
        return (is_full and var not in self._thin) or (action.rule.name in _SUMS and var.is_temp)


def _keeps_shape(action: Action) -> bool:
    return "shape" not in action.kwargs and len(action.args) <= 3


def _cuts(read: ir.Op, action: Action) -> tuple[int | str, ...] | None:
    """How much each plain slice of an index takes off its axis: `1:` and `:-1` both take 1."""
    if read.kind != "index" or not getattr(action.seen.get(read.operands[0]), "is_array", False):
        return None
    index = read.operands[1]
    cuts: list[int | str] = []
    for part in ir.index_parts(index):
        if action.seen.get(part) == kinds.NONE:
            cuts.append(_NEW_AXIS)
            continue
        if not isinstance(part, ir.Op) or part.kind != "slice":
            return None
        bounds = [action.seen.get(bound) for bound in part.operands]
        start, stop = (getattr(bound, "value", None) for bound in bounds[:2])
        is_start_fixed = bounds[0] == kinds.NONE or (type(start) is int and start >= 0)
        is_stop_fixed = bounds[1] == kinds.NONE or (type(stop) is int and stop < 0)
        if not (is_start_fixed and is_stop_fixed and bounds[2] == kinds.NONE):
            return None
        cuts.append((start or 0) - (stop or 0))
    return tuple(cuts)
