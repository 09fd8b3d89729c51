"""Collect the contributions to each value's cotangent while a pullback is being written.

A contribution stays an expression until its source line is done, so that temporaries get no
adjoint names. One made in a nested block goes to a variable that the value's own block owns.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from s2sad import ir
from s2sad.analysis.storage import is_local
from s2sad.differentiate.symbols import Symbol, added, apply
from s2sad.differentiate.values import Values

_MAX_PENDING_SIZE = 5
ZERO = ir.Literal(0.0)


@dataclass
class Frame:
    """The reverse of one block."""

    variables: set[ir.Var]  # those that the block defines
    block: ir.Block = field(default_factory=list)
    cotangents: dict[ir.Var, Symbol] = field(default_factory=dict)
    unwritten: dict[ir.Var, None] = field(default_factory=dict)  # those that are still expressions
    accumulators: dict[ir.Var, ir.Var] = field(default_factory=dict)
    started: set[ir.Var] = field(default_factory=set)  # their accumulator holds the cotangent
    outer: dict[ir.Var, None] = field(default_factory=dict)  # outer variables that it adds to


class Cotangents:
    """A cotangent whose `shapes` are empty while its value's are not is the same at every entry."""

    def __init__(self, values: Values, variables: set[ir.Var]) -> None:
        self.values = values
        self.facts = values.facts
        self.frames = [Frame(variables)]
        self.span: ir.Span | None = None

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def emit(self, statement: ir.Statement) -> None:
        statement.span = self.span
        self.frame.block.append(statement)

    def effect(self, expr: ir.Expr) -> None:
        self.emit(ir.Assign(None, expr))

    def name_for(self, leaf: ir.Expr) -> ir.Var:
        primal = leaf if isinstance(leaf, ir.Var) else ir.Var("value")
        return ir.Var(f"d_{primal.hint}", is_temp=False, adjoint_of=primal)

    def assign(self, leaf: ir.Expr, expr: ir.Expr, *, is_pure: bool = True) -> ir.Var:
        var = self.name_for(leaf)
        self.emit(ir.Assign(var, expr, is_removable=is_pure))
        return var

    def as_cotangent(self, leaf: ir.Expr, expr: ir.Expr) -> Symbol:
        """An expression that is known to have the shape and field of `leaf`."""
        return Symbol(expr, self.values.shapes(leaf), self.values.kind(leaf).may_be_complex)

    def settled(self, leaf: ir.Expr, cotangent: Symbol) -> Symbol:
        """The cotangent as a variable, for use more than once."""
        if isinstance(cotangent.expr, ir.Var | ir.Literal):
            return cotangent
        if cotangent.negates is not None and isinstance(cotangent.negates.expr, ir.Var):
            return cotangent
        return Symbol(self.assign(leaf, cotangent.expr), cotangent.shapes, cotangent.is_complex)

    def flush(self) -> None:
        """Write out what is pending, before anything that it reads can change."""
        for var in self.frame.unwritten:
            if var in self.frame.cotangents:
                self.frame.cotangents[var] = self.settled(var, self.frame.cotangents[var])
        self.frame.unwritten.clear()

    @contextmanager
    def nested(self, variables: set[ir.Var]) -> Iterator[Frame]:
        self.flush()
        span, frame = self.span, Frame(variables)
        self.frames.append(frame)
        yield frame
        self.flush()
        self.frames.pop()
        self.span = span
        for var in frame.outer:
            self.accumulator(var)

    def add(self, leaf: ir.Expr, part: Symbol) -> None:
        """Add a contribution that has the value's shape, or is the same at every entry."""
        if not isinstance(leaf, ir.Var) or not is_local(self.facts, leaf):
            self.effect(ir.call("memory.add", self.values.address(leaf), part.expr))
            return
        frame = self.frame
        if leaf in frame.variables and leaf not in frame.started:
            known = frame.cotangents.get(leaf)
            total = part if known is None else added(known, part)
            is_long = ir.size(total.expr) > _MAX_PENDING_SIZE
            frame.cotangents[leaf] = self.settled(leaf, total) if is_long else total
            frame.unwritten[leaf] = None
        elif self.values.kind(leaf).may_be_array:
            self.update(self.accumulator(leaf), part)
        else:  # not in place: on a device a scalar is an array, and may be shared
            total = self.as_cotangent(leaf, self.accumulator(leaf))
            self.emit(ir.Assign(total.expr, added(total, part).expr, is_removable=True))

    def update(self, place: ir.Expr, part: Symbol) -> None:
        if part.negates is not None:
            self.emit(ir.Store(place, part.negates.expr, operator="sub"))
        else:
            self.emit(ir.Store(place, part.expr, operator="add"))

    def accumulator(self, var: ir.Var) -> ir.Var:
        """The variable that holds this value's cotangent and may be changed in place."""
        home = next(frame for frame in reversed(self.frames) if var in frame.variables)
        total = home.accumulators.setdefault(var, self.name_for(var))
        if home is not self.frame:
            self.frame.outer[var] = None
        elif var not in home.started:
            home.started.add(var)
            known = home.cotangents.pop(var, None)
            is_array = self.values.kind(var).may_be_array
            first = self.zero(var) if known is None else known.expr
            if known is not None and is_array:
                first = ir.call("rules.as_buffer", first, self.values.like(var))
            self.emit(ir.Assign(total, first, is_removable=True))
            home.cotangents[var] = self.as_cotangent(var, total)
        return total

    def buffer(self, array: ir.Expr) -> ir.Expr:
        """An array's adjoint, to be indexed and changed in place."""
        if isinstance(array, ir.Var) and is_local(self.facts, array):
            return self.accumulator(array)
        return ir.Op("index", (ir.Helper("memory"), self.values.address(array)))

    def zero(self, leaf: ir.Expr) -> ir.Expr:
        is_array = self.values.kind(leaf).may_be_array
        return ir.call("rules.zeros_like", self.values.like(leaf)) if is_array else ZERO

    def peek(self, var: ir.Var) -> Symbol | None:
        """The cotangent of a variable that an enclosing block defines."""
        home = next(frame for frame in reversed(self.frames) if var in frame.variables)
        return home.cotangents.get(var)

    def pop(self, var: ir.Var) -> Symbol | None:
        """The finished cotangent, at the point where the value is made. None is zero."""
        self.frame.started.discard(var)
        self.frame.accumulators.pop(var, None)
        return self.frame.cotangents.pop(var, None)

    def full(self, leaf: ir.Expr, cotangent: Symbol | None) -> Symbol:
        """The cotangent as a value with the shape of `leaf`."""
        if cotangent is None:
            return self.as_cotangent(leaf, self.zero(leaf))
        shapes = self.values.shapes(leaf)
        if cotangent.shapes >= shapes:
            return cotangent
        spread = apply("rules.spread", cotangent, Symbol(self.values.typed_like(leaf)))
        return replace(spread, shapes=shapes)

    def add_projected(
        self, leaf: ir.Expr, part: Symbol, *, is_broadcast: bool, keeps_field: bool = False
    ) -> None:
        """Add a contribution that may be complex, or have the shape that `leaf` was broadcast to.

        With `keeps_field`, it is known to be complex only if `leaf` is.
        """
        positive = part if part.negates is None else part.negates
        stays_broadcast = (
            leaf in self.values.shapes.left_broadcast and part.shapes >= self.values.shapes(leaf)
        )
        kind = self.values.kind(leaf)
        if positive.is_complex and not kind.may_be_complex:
            positive = apply("xp.real", positive)
        if positive.is_complex and kind.fields != {"c"} and not keeps_field:
            full = positive if is_broadcast else self.full(leaf, positive)
            projected = ir.call("rules.project", full.expr, self.values.like(leaf))
            positive = self.as_cotangent(leaf, projected)
        elif is_broadcast and not stays_broadcast:
            positive = self._unbroadcast(leaf, positive)
        self.add(leaf, positive if part.negates is None else -positive)

    def _unbroadcast(self, leaf: ir.Expr, part: Symbol) -> Symbol:
        shapes = self.values.shapes(leaf)
        reduced = ir.call("xp.sum", part.expr)
        match part.expr:
            case ir.Op("call", (ir.Helper("rules.times"), *factors)):
                reduced = ir.call("rules.sum_times", *factors)
        if shapes:
            reduced = ir.call("rules.unbroadcast", part.expr, self.values.shaped_like(leaf))
        return Symbol(reduced, shapes, part.is_complex)
