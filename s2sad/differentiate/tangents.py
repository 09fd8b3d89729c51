"""Forward mode: write each statement's tangent right after it.

Tangents live where adjoints would: in a variable, in a buffer of their own, or in memory.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.storage import is_local, loaded_by, may_vary, seeded_targets
from s2sad.differentiate import pushforwards
from s2sad.differentiate.derivative import Derivative
from s2sad.differentiate.primal import Forward, is_mark
from s2sad.differentiate.pushforwards import Operands
from s2sad.differentiate.symbols import Symbol
from s2sad.differentiate.values import Values

_MEMORY = ir.Helper("memory")
_PURE = (How.PLAIN, How.COPY, How.ELEMENTWISE, How.PRIMITIVE, How.GATHER, How.READ)


def forward_mode(
    derivative: Derivative, is_entry: bool, link: Callable[[Facts], Derivative]
) -> None:
    """Fill in a derivative that takes and returns tangents after the values."""
    facts = derivative.facts
    writer = Tangents(facts, link)
    parameters = facts.function.parameters
    for position in facts.summary.returns:
        derivative.seeds.append(writer.name_for(parameters[position]))
        writer.bind(parameters[position], derivative.seeds[-1], is_finite=is_entry)
    loads = [statement for parameter in parameters for statement in writer.load(parameter)]
    derivative.forward = [*loads, *writer.block(facts.function.body)]


def as_slope(derivative: Derivative) -> None:
    """Make forward code in one scalar return just the derivative, from the arguments alone."""
    *body, end = derivative.forward
    assert isinstance(end, ir.Return) and isinstance(end.value, ir.Op)
    tangents = [*end.value.operands[1:], ir.Literal(0.0)]
    ones = [ir.Assign(seed, ir.Literal(1.0), is_removable=True) for seed in derivative.seeds]
    derivative.forward, derivative.seeds = [*ones, *body, ir.Return(tangents[0], end.span)], []


class Tangents(Forward):
    """A tangent `is_finite` if it is so wherever its value is. Then it needs fewer masks."""

    def __init__(self, facts: Facts, link: Callable[[Facts], Derivative]) -> None:
        super().__init__(facts, lambda call: link(facts.actions[call].callee or facts))
        self.values = Values(facts, recomputes=False)
        self.known: dict[ir.Expr, Symbol] = {}
        self.buffers = facts.buffers | facts.only_viewed
        self.views: set[ir.Expr] = set()  # their tangents are views of buffers
        self.parts_kept: ir.Block = []

    def has_variable(self, leaf: ir.Expr) -> bool:
        return is_local(self.facts, leaf) or leaf in self.facts.only_viewed

    def name_for(self, value: ir.Expr) -> ir.Var:
        primal = value if isinstance(value, ir.Var) else ir.Var("value")
        is_shared = value in self.facts.only_viewed
        return ir.Var(f"d_{primal.hint}", primal.is_temp, adjoint_of=primal, is_shared=is_shared)

    def bind(self, var: ir.Expr, expr: ir.Expr, *, is_finite: bool = False) -> None:
        self.known[var] = self.symbol(var, expr, is_finite)

    def symbol(self, value: ir.Expr, expr: ir.Expr, is_finite: bool = False) -> Symbol:
        kind = self.values.kind(value)
        shapes, is_python = self.values.shapes(value), not kind.is_array
        return Symbol(expr, shapes, kind.may_be_complex, is_python, is_finite=is_finite)

    def of(self, leaf: ir.Expr, action: Action) -> Symbol | None:
        """None is zero. That of a written array is the live buffer."""
        if not action.varies(leaf):
            return None
        if self.has_variable(leaf):
            return self.known.get(leaf)
        return self.symbol(leaf, ir.Op("index", (_MEMORY, leaf)))

    def is_live(self, leaf: ir.Expr, action: Action) -> bool:
        is_stored = leaf in self.buffers or leaf in self.views or not self.has_variable(leaf)
        return action.varies(leaf) and is_stored and self.values.kind(leaf).may_be_array

    def operands(self, action: Action) -> Operands:
        return Operands(
            self.values, action, lambda e: self.of(e, action), lambda e: self.or_zero(e, action)
        )

    def or_zero(self, expr: ir.Expr, action: Action) -> ir.Expr:
        """The tangent of an operand or of a display of them. What is not a number stays."""
        if isinstance(expr, ir.Op):
            return replace(expr, operands=tuple(self.or_zero(e, action) for e in expr.operands))
        kind = action.seen.get(expr)
        if not isinstance(kind, kinds.Numeric):
            return ir.Literal(None) if expr == ir.UNBOUND else expr
        if (found := self.of(expr, action)) is not None:
            return found.expr
        is_shaped = kind.may_be_array or kinds.has_device(kind)
        return ir.call("rules.zeros_like", expr) if is_shaped else ir.Literal(0.0)

    def kept(self, leaf: ir.Expr, action: Action) -> ir.Expr:
        """The tangent of an operand, in a form that stays as it is."""
        expr = self.or_zero(leaf, action)
        return ir.call("rules.detached", expr) if self.is_live(leaf, action) else expr

    def load(self, var: ir.Var) -> ir.Block:
        if var not in self.loaded or not self.has_variable(var) or not may_vary(self.facts, var):
            return []
        return self.define(var, Symbol(ir.Op("index", (_MEMORY, var))))

    def define(self, value: ir.Expr, tangent: Symbol | None, is_live: bool = False) -> ir.Block:
        """Give a new value its tangent. One that `is_live` may share data with a buffer."""
        if not self.has_variable(value):
            return (
                []
                if tangent is None
                else [ir.Assign(None, ir.call("memory.set", value, tangent.expr))]
            )
        expr = None if tangent is None else tangent.expr
        if value in self.buffers:
            expr = (
                ir.call("rules.as_buffer", expr, value)
                if expr
                else ir.call("rules.zeros_like", value)
            )
        elif expr is None:
            return []
        elif is_live and self.values.kind(value).may_be_array and not _is_new(expr):
            expr = ir.call("rules.detached", expr)
        is_finite = tangent is not None and tangent.is_finite and value not in self.buffers
        if isinstance(expr, ir.Var) and expr.adjoint_of is value:  # a callee has named it
            self.bind(value, expr, is_finite=is_finite)
            return []
        name = self.name_for(value)
        self.bind(value, name, is_finite=is_finite)
        return [ir.Assign(name, expr, is_removable=True)]

    def block(self, block: ir.Block) -> ir.Block:
        """A source line's tangents wait until its values are done, so each reads as one line."""
        result: ir.Block = []
        waiting: ir.Block = []
        for statement in (statement for statement in block if statement not in self.merged):
            action = self.facts.actions[statement]
            stored = [(var, self.or_zero(var, action)) for var in self.crossing(action)]
            written: ir.Block = [ir.Assign(None, ir.call("memory.set", *pair)) for pair in stored]
            written += self.with_tangent(statement, action)
            for new in ir.walk(written):
                new.span = new.span or statement.span
            is_pure = self.may_wait(statement, action)
            if not is_pure or (waiting and _line(waiting[0]) != _line(statement)):
                result += waiting
                waiting = []
            result += [new for new in written[: 1 if is_pure else None] if not is_mark(new)]
            waiting += written[1:] if is_pure else []
        return result + waiting

    def may_wait(self, statement: ir.Statement, action: Action) -> bool:
        return isinstance(statement, ir.Assign) and action.how in _PURE and not action.escapes

    def with_tangent(self, statement: ir.Statement, action: Action) -> ir.Block:
        match statement:
            case ir.Assign() if action.callee:
                return self.call(statement, action)
            case ir.Assign():
                return self.assignment(statement, action)
            case ir.Store() if action.how is How.WRITE:
                return self.write(statement, action)
            case ir.Move(pairs):
                return self.move(pairs, action)
            case ir.Loop():
                return self.loop(statement, action)
            case ir.Return(value):
                tangents = [self.kept(part, action) for part in action.args]
                return [ir.Return(ir.Op("tuple", (value, *tangents)))]
        return self._statement(statement)

    def loads(self, statement: ir.Statement) -> ir.Block:
        return [new for var in loaded_by(self.facts, statement) for new in self.load(var)]

    def assignment(self, statement: ir.Assign, action: Action) -> ir.Block:
        primal, target = self._statement(statement), statement.target
        if action.name == "s2sad_rules.tangent_of" and action.how is How.PLAIN:
            return [ir.Assign(target, self.kept(action.args[0], action), is_removable=True)]
        is_live = any(self.is_live(leaf, action) for leaf in action.seen)
        if action.how in (How.LOAD, How.STEP):
            return [*primal, *self.loads(statement)]
        made = [v for v in ir.defines(statement) if self.has_variable(v) or not action.is_view]
        if isinstance(target, ir.Op):
            for position, item in enumerate(target.operands):
                if item in made and action.how is How.READ:
                    tangent = self.operands(action).item(action.args[0], ir.Literal(position))
                    primal += self.define(item, tangent, is_live)
            return primal
        if not made or not isinstance(primal[0], ir.Assign):
            return primal
        tangent = self.operation(action, made[0], primal[0].value)
        if made[0] in self.facts.only_viewed and action.is_view and tangent is not None:
            self.bind(made[0], name := self.name_for(made[0]))
            return [*primal, ir.Assign(name, tangent.expr)]
        if is_live and action.is_view:  # nothing writes to it while it is in use
            self.views.add(made[0])
        defined = self.define(made[0], tangent, is_live and not action.is_view)
        return [*primal, *self.finished(action, defined)]

    def keep(self, value: Symbol) -> Symbol:
        self.parts_kept.append(ir.Assign(var := ir.Var("partial"), value.expr, is_removable=True))
        return replace(value, expr=var, divides=None, negates=None, scales=None)

    def finished(self, action: Action, definitions: ir.Block) -> ir.Block:
        """The statements that give the latest operation's tangent."""
        block, self.parts_kept = [*self.parts_kept, *definitions], []
        return pushforwards.quietened(action, block)

    def operation(self, action: Action, var: ir.Var, spelled: ir.Expr) -> Symbol | None:
        operands = self.operands(action)
        match action.how:
            case How.COPY:
                return self.of(action.args[0], action)
            case How.ELEMENTWISE:
                return pushforwards.elementwise(operands, var, self.values.symbol(var))
            case How.PRIMITIVE | How.GATHER:
                return pushforwards.primitive(operands, var, spelled, self.keep)
            case How.READ:
                return operands.item(*action.args)
        return None

    def call(self, statement: ir.Assign, action: Action) -> ir.Block:
        assert action.callee and statement.target is not None
        summary = action.callee.summary
        given = [self.kept(action.args[position], action) for position in summary.returns]
        results = seeded_targets(statement, summary)
        names = [self.name_for(result) for result in results]
        link = ir.Op("link", (*action.args, *given), self.link(statement))
        written: ir.Block = [ir.Assign(ir.Op("tuple", (statement.target, *names)), link)]
        for result, name in zip(results, names, strict=True):
            written += self.define(result, Symbol(name))
        return [*written, *self.loads(statement)]

    def logged(self, array: ir.Expr) -> ir.Block:
        sites = self.values.kind(array).sites
        may_be_input = kinds.is_outside(sites) or not self.facts.shared.isdisjoint(sites)
        return [ir.Assign(None, ir.call("memory.save", array))] * may_be_input

    def write(self, store: ir.Store, action: Action) -> ir.Block:
        array, *index, value = action.args
        primal = [*self.logged(array), written := self.as_written(store)]
        if not action.varies(array):
            return primal
        buffer: ir.Expr = ir.Op("index", (_MEMORY, array))
        if self.has_variable(array):
            buffer = self.known[array].expr
        elif action.varies(value):
            primal.append(ir.Assign(None, ir.call("memory.track", array)))
        operands = self.operands(action)
        if written.operator in (None, "add", "sub"):
            summed = (
                self.facts.actions[self.increments[store].total]
                if store in self.increments
                else action
            )
            tangent = self.of(written.value, summed)
            if tangent is None and written.operator:
                return primal
            place = ir.Op("index", (buffer, index[0] if index else ir.Literal(...)))
            is_whole = not index and isinstance(buffer, ir.Var) and buffer.is_shared
            new = ir.Literal(0) if tangent is None else operands.in_field_of(array, tangent).expr
            return [
                *primal,
                ir.Store(buffer if is_whole else place, new, operator=written.operator),
            ]
        # The other updates need the array's old contents, so their tangent comes first.
        out = self.values.combined(store.operator or "", array, value)
        tangent = pushforwards.elementwise(operands, array, out)
        name = ir.Var("d_updated", is_temp=False)
        first: ir.Block = [ir.Assign(name, ir.Literal(0) if tangent is None else tangent.expr)]
        last = ir.Store(ir.Op("index", (buffer, ir.Literal(...))), name)
        return [*pushforwards.quietened(action, first), *primal, last]

    def move(self, pairs: list[tuple[ir.Var, ir.Expr]], action: Action) -> ir.Block:
        tangents = []
        for target, source in pairs:
            if self.has_variable(target) and may_vary(self.facts, target):
                is_shared = target in self.facts.only_viewed
                moved = self.known[source].expr if is_shared else self.kept(source, action)
                if target not in self.known:
                    self.bind(target, self.name_for(target))
                name = self.known[target].expr
                assert isinstance(name, ir.Var)
                tangents.append((name, moved))
        return [ir.Move([*pairs, *tangents])]

    def loop(self, loop: ir.Loop, action: Action) -> ir.Block:
        new = ir.Loop(loop.target, loop.source, self.loads(loop), loop.stop)
        if loop.target is not None:
            new.source, new.target = self._header(loop, loop.source, loop.target)
        for source in self.facts.sources[loop]:
            if source.how is How.READ and self.has_variable(source.item):
                tangent = self.operands(action).item(source.iterable, self.counters[source.item])
                new.body += self.define(source.item, tangent, self.is_live(source.iterable, action))
        new.body += self.block(loop.body)
        return [new]


def _is_new(expr: ir.Expr) -> bool:
    """Is it sure to share no data with its operands?"""
    if not isinstance(expr, ir.Op):
        return False
    return expr.kind == "operator" or expr.operands[0] == ir.Helper("rules.scaled")


def _line(statement: ir.Statement) -> int | None:
    return statement.span.statement if statement.span else None
