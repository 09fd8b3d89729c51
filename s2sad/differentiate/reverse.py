"""Write a function's pullback as the mirror image of its blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.finiteness import visible_statements
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.storage import is_local, may_vary, seeded_targets
from s2sad.differentiate import operations
from s2sad.differentiate.accumulate import Cotangents
from s2sad.differentiate.derivative import Derivative
from s2sad.differentiate.primal import Forward
from s2sad.differentiate.symbols import Symbol
from s2sad.differentiate.values import Values

_UNWIND = ir.Helper("memory.unwind")


Link = Callable[[Facts, bool], Derivative]


def reverse(derivative: Derivative, result_is_visible: bool, link: Link) -> None:
    """Fill in a derivative. `link` gives a callee's, told whether its result is visible."""
    _Reverse(derivative, visible_statements(derivative.facts, result_is_visible), link).run()


class _Reverse:
    def __init__(self, derivative: Derivative, visible: set[ir.Statement], link: Link) -> None:
        self.derivative = derivative
        self.facts = facts = derivative.facts
        self.visible = visible
        self.link = link
        self.forward = Forward(facts, self.callee)
        variables = {*facts.function.parameters, *_defined(facts.function.body)}
        moves = [s for s in ir.walk(facts.function.body) if isinstance(s, ir.Move)]
        self.starts = dict(pair for move in reversed(moves) for pair in move.pairs)
        self.c = Cotangents(Values(facts), variables)

    def callee(self, call: ir.Statement) -> Derivative:
        facts = self.facts.actions[call].callee
        assert facts
        is_steep = not self.c.values.steep.isdisjoint(ir.defines(call))
        return self.link(facts, call in self.visible and not is_steep)

    def run(self) -> None:
        function, c = self.facts.function, self.c
        self.derivative.forward = self.forward.block(function.body)
        self.block(function.body)
        for parameter in function.parameters:
            self.hand_back(parameter)
        c.flush()
        c.span = None
        returned = [function.parameters[position] for position in self.facts.summary.returns]
        cotangents = [c.full(parameter, c.pop(parameter)).expr for parameter in returned]
        c.emit(ir.Return(ir.Op("tuple", tuple(cotangents))))
        self.derivative.backward = c.frame.block

    def block(self, block: ir.Block) -> None:
        for statement in reversed(block):
            self.move_to(statement.span)
            action = self.facts.actions[statement]
            match statement:
                case ir.Assign():
                    self.assignment(statement, action)
                case ir.Store():
                    self.store(statement, action)
                case ir.Move(pairs):
                    self.move(action, pairs, self.c.peek)
                case ir.If():
                    self.branch(statement)
                case ir.Loop():
                    self.loop(statement, action)
                case ir.With(body=body):
                    self.block(body)
                case ir.Return():
                    self.seed(action)
            self.take_back(action)

    def move_to(self, span: ir.Span | None) -> None:
        if span and self.c.span and span.statement != self.c.span.statement:
            self.c.flush()
        self.c.span = span

    def take_back(self, action: Action) -> None:
        for var in self.forward.crossing(action):
            self.c.add(var, self.taken(var))

    def taken(self, value: ir.Expr) -> Symbol:
        # A scalar is found by identity, so it must be the object itself and not one read again.
        key = value if is_local(self.facts, value) else self.c.values.address(value)
        taken = self.c.assign(value, ir.call("memory.take", key), is_pure=False)
        return self.c.as_cotangent(value, taken) if self.is_numeric(value) else Symbol(taken)

    def is_numeric(self, value: ir.Expr) -> bool:
        """A call's result may have been unknown in an earlier pass, and its variable stays so."""
        return not isinstance(value, ir.Op) and isinstance(self.facts.kinds[value], Numeric)

    def hand_back(self, var: ir.Var) -> None:
        """A value that came from memory gives its cotangent back to memory."""
        if var in self.forward.loaded and (cotangent := self.c.pop(var)) is not None:
            self.c.effect(ir.call("memory.add", var, cotangent.expr))

    def seed(self, action: Action) -> None:
        for value in action.args:
            self.derivative.seeds.append(self.c.name_for(value))
            self.c.add(value, self.c.as_cotangent(value, self.derivative.seeds[-1]))

    def unwind(self) -> None:
        self.c.flush()
        last = self.c.frame.block[-1] if self.c.frame.block else None
        if isinstance(last, ir.Assign) and last.span == self.c.span and _is_unwind(last.value):
            assert isinstance(last.value, ir.Op)
            marks = [getattr(operand, "value", 0) for operand in last.value.operands[1:]]
            last.value = ir.call(_UNWIND, ir.Literal(sum(marks or [1]) + 1))
        else:
            self.c.effect(ir.call(_UNWIND))

    def assignment(self, statement: ir.Assign, action: Action) -> None:
        c, target = self.c, statement.target
        for var in ir.defines(statement):
            self.hand_back(var)
        entering = self.forward.entering(statement)

        def cotangent_of(value: ir.Expr) -> Symbol | None:
            if isinstance(value, ir.Op) or value in entering:
                return self.taken(value)
            return c.pop(value) if isinstance(value, ir.Var) else None

        if action.how is How.STEP:
            self.unwind()
        elif action.callee:
            results = seeded_targets(statement, action.callee.summary)
            self.call(statement, action, results, [cotangent_of(result) for result in results])
        elif isinstance(target, ir.Op) and action.how is How.READ:
            for position, item in enumerate(target.operands):
                if (cotangent := cotangent_of(item)) is not None:
                    operations.read(c, action, action.args[0], ir.Literal(position), cotangent)
        elif isinstance(target, ir.Op) and action.how is How.PRIMITIVE:
            operations.several(c, action, target, [cotangent_of(item) for item in target.operands])
        elif isinstance(target, ir.Var) and (cotangent := cotangent_of(target)) is not None:
            self.operation(statement, action, target, cotangent)

    def operation(
        self, statement: ir.Assign, action: Action, var: ir.Var, cotangent: Symbol
    ) -> None:
        match action.how:
            case How.COPY if action.varies(action.args[0]):
                self.c.add(action.args[0], _reshaped(self.c, cotangent, action.args[0]))
            case How.ELEMENTWISE:
                operations.elementwise(self.c, action, var, cotangent, statement in self.visible)
            case How.PRIMITIVE:
                operations.primitive(self.c, action, var, cotangent)
            case How.GATHER:
                operations.gather(self.c, action, var, cotangent)
            case How.COLLECT:
                operations.collect(self.c, action, var, cotangent)
            case How.READ:
                operations.read(self.c, action, action.args[0], action.args[1], cotangent)

    def call(
        self,
        statement: ir.Assign,
        action: Action,
        results: list[ir.Expr],
        found: list[Symbol | None],
    ) -> None:
        c = self.c
        assert action.callee
        takes_memory = self.callee(statement).takes_memory
        if all(cotangent is None for cotangent in found) and not takes_memory:
            return
        seeds = [
            cotangent
            if cotangent is not None and not self.is_numeric(result)
            else c.full(result, cotangent)
            for result, cotangent in zip(results, found, strict=True)
        ]
        c.flush()
        operands = [action.args[position] for position in action.callee.summary.returns]
        parts = [c.name_for(operand) for operand in operands]
        call = ir.call(self.forward.pullbacks[statement], *(seed.expr for seed in seeds))
        target = ir.Op("tuple", tuple(parts)) if parts else None
        c.emit(ir.Assign(target, call, is_removable=not takes_memory))
        for operand, part in zip(operands, parts, strict=True):
            c.add(operand, c.as_cotangent(operand, part))

    def store(self, store: ir.Store, action: Action) -> None:
        if action.how is How.STEP:
            self.unwind()
        elif action.how is How.WRITE:
            self.c.flush()
            self.c.effect(ir.call("memory.undo"))
            self.derivative.logs.append(
                (self.forward.saves[store], self.c.frame.block[-1], action.writes)
            )
            if increment := self.forward.increments.get(store):
                operations.increment(self.c, action, increment)
            elif action.varies(action.args[0]) and store.operator:
                operations.update(self.c, action, store.operator)
            elif action.varies(action.args[0]):
                operations.write(self.c, action)

    def move(
        self,
        action: Action,
        pairs: list[tuple[ir.Var, ir.Expr]],
        cotangent_of: Callable[[ir.Var], Symbol | None],
    ) -> None:
        for target, source in pairs:
            if action.varies(source) and (cotangent := cotangent_of(target)) is not None:
                self.c.add(source, _reshaped(self.c, cotangent, source))

    def branch(self, branch: ir.If) -> None:
        arms = []
        for arm in ir.blocks(branch):
            with self.c.nested(set(_defined(arm))) as frame:
                if not ir.raises(arm):
                    self.block(arm)
                if arm is branch.orelse and branch in self.forward.abandoned:
                    self.c.flush()
                    self.c.effect(ir.call("memory.undo_many", self.forward.abandoned[branch]))
            arms.append(frame.block)
        self.c.emit(ir.If(self.forward.tests[branch], arms[0], arms[1], is_removable=True))

    def loop(self, loop: ir.Loop, action: Action) -> None:
        c, facts = self.c, self.facts
        advance = ir.final_move(loop.body)
        carried = [
            (var, source)
            for var, source in (advance.pairs if advance else [])
            if is_local(facts, var) and may_vary(facts, var)
        ]
        incoming = {var: c.name_for(var) for var, _ in carried}
        c.emit(ir.Move([(incoming[var], c.full(var, c.pop(var)).expr) for var in incoming]))
        with c.nested({*_defined(loop.body), *ir.defines(loop), *ir.joined(loop.body)}) as frame:
            if self.forward.has_steps(loop):
                self.unwind()
            if advance:
                self.move(facts.actions[advance], carried, lambda v: c.as_cotangent(v, incoming[v]))
                self.take_back(facts.actions[advance])
            self.block(loop.body[:-1] if advance else loop.body)
            self.move_to(loop.span)
            self.items(loop, action)
            outgoing = {var: c.full(var, c.pop(var)).expr for var in incoming}
            c.emit(ir.Move([(incoming[var], outgoing[var]) for var in incoming]))
            for var, cotangent in outgoing.items():
                self.spare_first_pass(var, cotangent, frame.block)
        mirror = ir.Loop(None, ir.Literal(None), frame.block, is_removable=True)
        self.derivative.mirrors[self.forward.loops[loop]] = mirror
        c.emit(mirror)
        if self.forward.has_steps(loop):
            self.unwind()
        for var, cotangent in incoming.items():
            c.add(var, c.as_cotangent(var, cotangent))

    def spare_first_pass(self, var: ir.Var, cotangent: ir.Expr, block: ir.Block) -> None:
        """Leave out a matrix product that only finds the cotangent of a loop's constant input."""
        start = self.starts[var]
        makers = [s for s in block if isinstance(s, ir.Assign) and s.target is cotangent]
        uses = sum(read is cotangent for s in ir.walk(block) for read in ir.reads(s))
        if len(makers) != 1 or uses != 1 or not isinstance(start, ir.Var):
            return
        is_product = getattr(makers[0].value, "detail", None) == "matmul"
        if is_product and is_local(self.facts, start) and not may_vary(self.facts, start):
            is_first = ir.operator("is_", var, start)
            makers[0].value = ir.Op("choice", (is_first, self.c.zero(var), makers[0].value))

    def items(self, loop: ir.Loop, action: Action) -> None:
        for source in self.facts.sources[loop]:
            self.hand_back(source.item)
            if source.how is How.READ and (cotangent := self.c.pop(source.item)) is not None:
                position = self.forward.counters[source.item]
                operations.read(self.c, action, source.iterable, position, cotangent)


def _reshaped(c: Cotangents, cotangent: Symbol, value: ir.Expr) -> Symbol:
    """The cotangent of a copy of `value`, described in terms of that value's shape."""
    shapes = c.values.shapes(value) if cotangent.shapes else frozenset()
    is_complex = cotangent.is_complex and c.values.kind(value).may_be_complex
    return Symbol(cotangent.expr, shapes, is_complex)


def _is_unwind(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Op) and expr.operands[:1] == (_UNWIND,)


def _defined(block: ir.Block) -> Iterator[ir.Var]:
    """The variables that belong to a block. Those that its last `Move` assigns do not."""
    for statement in block:
        if isinstance(statement, ir.Assign):
            yield from ir.defines(statement)
        elif isinstance(statement, ir.With):
            yield from _defined(statement.body)
        elif isinstance(statement, ir.Move) and statement is not block[-1]:
            yield from ir.defines(statement)
        for inner in ir.blocks(statement):
            yield from ir.joined(inner)
