"""Lower a function's statements and comprehensions to IR."""

from __future__ import annotations

import contextlib
import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import gast

from s2sad import ir
from s2sad.frontend import syntax
from s2sad.frontend.apart import is_apart, set_apart
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.exits import RESULT, without_exits
from s2sad.frontend.expressions import CELL, Setting
from s2sad.frontend.handlers import Handlers, Unmirrored
from s2sad.frontend.lifting import with_recursion_lifted
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import Definition, definition_of
from s2sad.frontend.syntax import Node
from s2sad_rules.table.errors import Refusal

# Each takes all of a generator's items at once, so a list of them serves as well.
_CONSUMERS = (list, tuple, set, dict, sorted, min, max, math.fsum, math.prod)
_UNMIRRORED = {
    gast.ClassDef: "it defines a class",
    gast.AsyncFunctionDef: "it defines a coroutine",
}
STOPPED = "<stopped>"  # an outer variable of a generator whose loop may be left early
_AS_WRITTEN = Setting()


def lower(
    definition: Definition, scope: Scope, setting: Setting = _AS_WRITTEN
) -> tuple[ir.Function, set[ir.Global]]:
    """The function in IR, and the globals whose identity the IR depends on."""
    node = definition.node
    for part in [node, *definition.survey.nodes]:
        if type(part) in _UNMIRRORED:
            raise NeedsRecording(_UNMIRRORED[type(part)])
        if _sets_shape(part, definition):
            raise NeedsRecording("it may change the shape of an array in place")
    if definition.survey.is_generator:
        if setting.caller is None:
            raise NeedsRecording("it is a generator")
        node = _with_plain_yields(node, STOPPED in setting.outer)
    elif setting.may_lift and not setting.outer:
        node = with_recursion_lifted(definition, scope)
    apart: dict[int, str] = {}
    while True:
        function = set_apart(node, apart, definition.rebindable)
        try:
            return _lower(definition, function, scope, setting)
        except Unmirrored as statement:
            if statement.line in apart:
                raise NeedsRecording(statement.reason) from None
            apart[statement.line] = statement.reason


def _sets_shape(node: Node, definition: Definition) -> bool:
    """A method that assigns `self.shape` mostly stores an attribute of its own."""
    if not (isinstance(node, gast.Attribute) and isinstance(node.ctx, gast.Store)):
        return False
    is_variable = node.attr == "shape" and isinstance(node.value, gast.Name)
    return is_variable and node.value.id not in definition.parameters[:1]


def _lower(
    definition: Definition, node: Node, scope: Scope, setting: Setting
) -> tuple[ir.Function, set[ir.Global]]:
    survey = definition.survey if node is definition.node else syntax.Survey(node)
    lowering = _Lowering(definition, survey, scope, setting)
    parameters = [ir.Var(name, is_temp=False) for name in definition.parameters]
    for parameter in parameters:
        lowering.assign_to(syntax.store(parameter.hint), parameter)
    lowering.statements(without_exits(node))
    lowering.finish()
    declared = {name: how for name, how in survey.declared.items() if name not in setting.outer}
    cells = frozenset(lowering.by_name)
    function = ir.Function(definition.name, parameters, lowering.block, declared, cells)
    return function, lowering.assumed


def _with_plain_yields(generator: Node, may_be_stopped: bool) -> Node:
    """Without `yield from`, and if its loop can be left, returning after a `yield` once it is."""
    for node in syntax.own_nodes(generator.body):
        if isinstance(node, gast.Try | gast.With) and syntax.is_generator(_around(node)):
            raise NeedsRecording("it yields where it may have to clean up")

    class Rewrite(gast.NodeTransformer):  # type: ignore[misc]
        def visit_Expr(self, node: Node) -> Any:
            new = [node]
            if isinstance(node.value, gast.YieldFrom):
                each = gast.copy_location(gast.Expr(gast.Yield(syntax.load("<item>"))), node)
                body = self.visit_Expr(each)
                new = [gast.For(syntax.store("<item>"), node.value.value, body, [], None)]
            elif isinstance(node.value, gast.Yield) and may_be_stopped:
                new.append(gast.If(syntax.load(STOPPED), [gast.Return(None)], []))
            return [gast.fix_missing_locations(gast.copy_location(one, node)) for one in new]

        def visit_FunctionDef(self, node: Node) -> Node:
            return node

    return Rewrite().generic_visit(copy.deepcopy(generator))


def _around(statement: Node) -> Node:
    return syntax.define("_", [], [statement])


class _Lowering(Handlers):
    def statements(self, nodes: list[Node]) -> None:
        for node in nodes:
            lower = getattr(self, f"lower_{type(node).__name__}", None)
            if lower is None:
                raise NeedsRecording(f"it has a {type(node).__name__} statement")
            self.enter(node)
            lower(node)

    def finish(self) -> None:
        value = self.values.get(RESULT, ir.Literal(None))
        made = [s for s in self.block if isinstance(s, ir.Assign) and s.target is value]
        if made and ir.is_op(made[0].value, "tuple") and getattr(value, "hint", "") == "result":
            value = made[0].value  # a tuple, whose items can then have cotangents of their own
        self.block.append(ir.Return(value, self.span))

    def assign_to(self, target: Node, value: ir.Expr) -> None:
        if isinstance(target, gast.Name):
            self.assign_name(self.renamed.get(target.id, target.id), value)
        elif isinstance(target, gast.Tuple | gast.List):
            self.unpack(target.elts, value)
        else:
            self.store(self.place(target), value)

    def store(self, place: ir.Op, value: ir.Expr) -> None:
        if place.kind == "attribute":
            value = self.as_atom(value)  # so that a later load can be given the same object
        if isinstance(value, ir.Var) and value.is_temp:
            value.hint = place.detail.strip("_") if place.kind == "attribute" else "stored"
        self.block.append(ir.Store(place, value, self.span))

    def assign_name(self, name: str, value: ir.Expr) -> None:
        is_own = name.startswith("<") or name in self.locals
        if is_own:
            self.bind(name, value)
            value = self.values[name]
        if self.cells.get(name) is not None:
            value = self.as_atom(value)
            self.block.append(ir.Store(self.place_of(name), value, self.span))
        if name in self.by_name or not (is_own or self.cells.get(name)):
            self.block.append(ir.Store(ir.Op("variable", (), name), value, self.span))

    def place(self, target: Node) -> ir.Op:
        owner = self.atom(target.value)
        if isinstance(target, gast.Attribute):
            return ir.Op("attribute", (owner,), target.attr)
        return ir.Op("index", (owner, self.operand(target.slice)))

    def unpack(self, targets: list[Node], value: ir.Expr) -> None:
        stars = [i for i, target in enumerate(targets) if isinstance(target, gast.Starred)]
        is_display = isinstance(value, ir.Op) and value.kind in ir.DISPLAYS
        if (
            isinstance(value, ir.Op)
            and is_display
            and not stars
            and len(value.operands) == len(targets)
        ):
            items = list(value.operands)
        else:
            items = [ir.Var("item") for _ in targets]
            pattern = [ir.Op("star", (v,)) if i in stars else v for i, v in enumerate(items)]
            source = self.as_atom(value)
            self.block.append(ir.Assign(ir.Op("tuple", tuple(pattern)), source, self.span))
        for target, item in zip(targets, items, strict=True):
            self.assign_to(target.value if isinstance(target, gast.Starred) else target, item)

    def lower_Assign(self, node: Node) -> None:
        value = (self.atom if len(node.targets) > 1 else self.operand)(node.value)
        if is_apart(node.value):
            names = [part.id for part in node.targets[0].elts]
            unsure = [n for n in names if self.values.get(n, ir.UNBOUND) in self.maybe_unbound]
        for target in node.targets:
            self.assign_to(target, value)
        if is_apart(node.value):
            self.maybe_unbound.update(self.values[name] for name in unsure)

    def lower_AnnAssign(self, node: Node) -> None:
        if node.value:
            self.assign_to(node.target, self.operand(node.value))

    def lower_AugAssign(self, node: Node) -> None:
        name = syntax.in_place_name(node.op)
        if isinstance(node.target, gast.Name):
            old = self.operand(syntax.load(node.target.id))
            self.assign_to(node.target, self.operate(name, old, self.operand(node.value)))
            return
        place = self.place(node.target)
        old = (
            self.item(*place.operands) if place.kind == "index" else self.emit(place, place.detail)
        )
        self.store(place, self.operate(name, old, self.operand(node.value)))

    def lower_Expr(self, node: Node) -> None:
        if isinstance(node.value, gast.Yield):
            value = self.operand(node.value.value) if node.value.value else ir.Literal(None)
            self.block.append(ir.Assign(None, ir.Op("yield", (value,)), self.span))
        elif not isinstance(node.value, gast.Constant):
            self.operand(node.value)

    def lower_Pass(self, node: Node) -> None:
        pass

    lower_Global = lower_Nonlocal = lower_Pass

    def lower_Delete(self, node: Node) -> None:
        for target in node.targets:
            if isinstance(target, gast.Subscript):
                self.emit(ir.call("operator.delitem", *self.place(target).operands), "_")
            elif isinstance(target, gast.Name) and target.id in self.locals - self.captured:
                self.lookup(target.id)
                self.values.pop(target.id, None)
            else:
                raise Unmirrored(node, "it deletes an attribute or a shared variable")

    def lower_Raise(self, node: Node) -> None:
        operands = tuple(self.atom(part) for part in (node.exc, node.cause) if part)
        self.block.append(ir.Raise(operands, self.span))

    def lower_Assert(self, node: Node) -> None:
        def fail() -> None:
            message = [self.atom(node.msg)] if node.msg else []
            error = self.emit(ir.call("AssertionError", *message), "error")
            self.block.append(ir.Raise((error,), self.span))

        if __debug__:
            self.branch(self.atom(node.test), lambda: None, fail)

    def lower_Import(self, node: Node) -> None:
        for alias in node.names:
            single = gast.Import([alias])
            if isinstance(node, gast.ImportFrom):
                single = gast.ImportFrom(node.module, [alias], node.level)
            (name,) = syntax.bindings([single])
            self.assign_name(name, self.emit(ir.Op("import", (), single), name))

    lower_ImportFrom = lower_Import

    def lower_FunctionDef(self, node: Node) -> None:
        decorators = [self.atom(decorator) for decorator in node.decorator_list]
        value = self.function(node, node.name)
        for decorator in reversed(decorators):
            value = self.emit(ir.call(decorator, value), node.name)
        self.assign_name(node.name, value)

    def lower_If(self, node: Node) -> None:
        test = self.atom(node.test)
        self.branch(test, lambda: self.statements(node.body), lambda: self.statements(node.orelse))

    def lower_While(self, node: Node) -> None:
        def build() -> ir.Loop:
            test, stop = self.operand(node.test), self.values.get(node.stop)
            return ir.Loop(
                None, test, self.nested(lambda: self.statements(node.body)), stop, self.span
            )

        self.loop(self.assigned(node.body), build)

    def lower_For(self, node: Node) -> None:
        if node.stop and self.cleans_up(getattr(node.iter, "func", None)):
            raise NeedsRecording("it leaves a generator early, which must then clean up at once")
        self.iterate(
            self.header(node.iter, node.target),
            self.assigned([node.target, *node.body]),
            lambda: self.statements(node.body),
            node.stop,
        )

    def cleans_up(self, callee: Node) -> bool:
        """Is this a generator function with a `with` or `try`? A pullback would keep it open."""
        name = getattr(callee, "id", None)
        found = [
            node
            for node in syntax.own_nodes(self.definition.node.body)
            if isinstance(node, gast.FunctionDef) and node.name == name
        ]
        if inspect.isgeneratorfunction(function := self.known(callee)):
            with contextlib.suppress(Refusal):
                found.append(definition_of(function).node)
        kinds = {type(node) for inner in found for node in syntax.own_nodes(inner.body)}
        return bool(kinds & {gast.Yield, gast.YieldFrom} and kinds & {gast.With, gast.Try})

    def assigned(self, nodes: list[Node]) -> list[str]:
        names = dict.fromkeys(syntax.bindings(nodes))
        return [name for name in names if name in self.locals or name.startswith("<")]

    def iterate(
        self,
        header: _Header,
        assigned: list[str],
        build_body: Callable[[], None],
        stop: str | None = None,
    ) -> None:
        source, pattern, items = header

        def body() -> None:
            for target, item in items:
                self.assign_to(target, item)
            build_body()

        def build() -> ir.Loop:
            flag = self.values.get(stop or "")
            return ir.Loop(pattern, source, self.nested(body), flag, self.span)

        self.loop(assigned, build)

    def header(self, iterable: Node, target: Node) -> _Header:
        """Keep `zip`, `enumerate` and `reversed` in the header, where each item has a source."""
        parts = self._header_parts(iterable, target)
        if parts is None:
            item = ir.Var("item")
            return self.atom(iterable), item, [(target, item)]
        callee = self.atom(iterable.func)
        headers = [self.header(*part) for part in parts]
        extras = [self.atom(arg) for arg in iterable.args[len(parts) :]]
        keywords = {keyword.arg: self.atom(keyword.value) for keyword in iterable.keywords}
        source = ir.call(callee, *(header[0] for header in headers), *extras, **keywords)
        patterns = [header[1] for header in headers]
        items = [item for header in headers for item in header[2]]
        if self.known(iterable.func) is reversed:
            return source, patterns[0], items
        if self.known(iterable.func) is enumerate:
            patterns.insert(0, ir.Var("count"))
            items.insert(0, (target.elts[0], patterns[0]))
        return source, ir.Op("tuple", tuple(patterns)), items

    def _header_parts(self, iterable: Node, target: Node) -> list[tuple[Node, Node]] | None:
        if not isinstance(iterable, gast.Call) or not all(k.arg for k in iterable.keywords):
            return None
        args, targets = iterable.args, getattr(target, "elts", [])
        if not args or any(isinstance(part, gast.Starred) for part in [*args, *targets]):
            return None
        function = self.known(iterable.func)
        if function is zip and len(targets) == len(args):
            return list(zip(args, targets, strict=True))
        if function is enumerate and len(targets) == 2:
            return [(args[0], targets[1])]
        if function is reversed and len(args) == 1 and self._header_parts(args[0], target) is None:
            return [(args[0], target)]
        return None

    def comprehend(
        self, node: Node, each: Callable[[], None], carried: list[str], stop: str | None = None
    ) -> None:
        """Loop over a comprehension's clauses, and build `each` in the innermost."""
        outer = self.renamed
        targets = [generator.target for generator in node.generators]
        inner = {**outer, **{name: self.fresh(name) for name in syntax.bindings(targets)}}
        assigned = [*carried, *self.assigned([node])]
        captured = set().union(
            *map(syntax.free_names, self.functions_in([*syntax.own_nodes([node])]))
        )
        for name in sorted(captured.intersection(syntax.bindings(targets))):
            self.cells[inner[name]] = self.emit(CELL, f"{name}_cell", is_removable=True)

        def clauses(rest: list[Node]) -> None:
            if not rest:
                each()
            elif isinstance(rest[0], gast.comprehension):
                header = self.header(rest[0].iter, rest[0].target)
                self.renamed = inner
                self.iterate(header, assigned, lambda: clauses(rest[1:]), stop)
            else:
                self.branch(self.atom(rest[0]), lambda: clauses(rest[1:]), lambda: None)

        clauses([clause for generator in node.generators for clause in [generator, *generator.ifs]])
        self.renamed = outer

    def lower_ListComp(self, node: Node) -> ir.Expr:
        items = self.emit(ir.Op("list"), "items", is_removable=True)

        def append() -> None:
            self.emit(ir.method(items, "append", self.operand(node.elt)), "_")

        self.comprehend(node, append, [])
        return items

    def lower_SetComp(self, node: Node) -> ir.Expr:
        return self.emit(ir.call("set", self.lower_ListComp(node)), "members")

    def lower_DictComp(self, node: Node) -> ir.Expr:
        table = self.emit(ir.Op("dict"), "table")

        def insert() -> None:
            place = ir.Op("index", (table, self.atom(node.key)))
            self.block.append(ir.Store(place, self.operand(node.value), self.span))

        self.comprehend(node, insert, [])
        return table

    def lower_GeneratorExp(self, node: Node) -> ir.Expr:
        if any(isinstance(part, gast.NamedExpr) for part in gast.walk(node)):
            raise NeedsRecording("it has a generator expression that assigns a variable")
        function = self.function(syntax.as_generator_function(node), "generator")
        return self.emit(ir.call(function, self.atom(node.generators[0].iter)), "items")

    def is_eager(self, call: Node) -> bool:
        if not call.args or not isinstance(call.args[0], gast.GeneratorExp):
            return False
        function, is_bare = self.known(call.func), not call.keywords
        if function is sum or function is any or function is all:
            return is_bare and len(call.args) <= 1 + (function is sum)
        return getattr(call.func, "attr", None) == "join" or any(function is f for f in _CONSUMERS)

    def lower_Call(self, node: Node) -> ir.Expr:
        if not self.is_eager(node):
            return super().lower_Call(node)
        function, (first, *rest) = self.known(node.func), node.args
        if function is sum:
            return self.total(first, self.atom(rest[0]) if rest else ir.Literal(0))
        if function is any or function is all:
            return self.search(first, function is any)
        items = gast.copy_location(gast.ListComp(first.elt, first.generators), first)
        node = gast.copy_location(gast.Call(node.func, [items, *rest], node.keywords), node)
        return super().lower_Call(node)

    def total(self, generator: Node, start: ir.Expr) -> ir.Expr:
        name = self.fresh("total")
        self.bind(name, start)

        def add() -> None:
            self.bind(name, self.operate("add", self.values[name], self.operand(generator.elt)))

        self.comprehend(generator, add, [name])
        return self.values.pop(name)

    def search(self, generator: Node, wanted: bool) -> ir.Expr:
        """`any` looks for a true item and `all` for a false one."""
        name = self.fresh("found")
        self.bind(name, ir.Literal(False))

        def look() -> None:
            item = self.atom(generator.elt)
            self.bind(
                name, self.emit(ir.call("bool", item) if wanted else ir.operator("not_", item), "")
            )

        self.comprehend(generator, look, [name], stop=name)
        found = self.values.pop(name)
        return found if wanted else self.operate("not_", found)


# The loop's source, its pattern of variables, and the user's target for each of those.
_Header = tuple[ir.Expr, ir.Expr, list[tuple[Node, ir.Expr]]]
