"""Lower expressions to one operation a statement, in Python's order of evaluation."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

import gast

from s2sad import ir
from s2sad.frontend import syntax
from s2sad.frontend.builder import Builder, NeedsRecording
from s2sad.frontend.exits import RULES
from s2sad.frontend.patterns import is_capture
from s2sad.frontend.scope import MISSING, Scope
from s2sad.frontend.source import Definition
from s2sad.frontend.syntax import Node
from s2sad_rules.runtime.unseen import rebinding

_RESULT_NAMES = {
    "add": "summed", "sub": "difference", "mul": "product", "truediv": "ratio", "pow": "power",
    "matmul": "product", "neg": "negated", "mod": "remainder", "floordiv": "quotient",
    "abs": "magnitude", "sum": "total", "exp": "exponential", "sqrt": "root", "eye": "identity",
}  # fmt: skip
# At the left margin it runs on import, before any call.
_GLOBALS_WRITE = re.compile(r"^(\s|def ).*globals\(\)(\[.*\]\s*[-+*/]?=[^=]|\.update\()")
_FRAME_READERS = (eval, exec, locals, vars, globals, dir)


class Expressions(Builder):
    def __init__(self, definition: Definition, scope: Scope) -> None:
        super().__init__(definition)
        self.scope = scope
        function = definition.node
        self.locals = syntax.local_names(function)
        inner = [n for n in syntax.own_nodes(function.body) if isinstance(n, syntax.FUNCTIONS)]
        # Closures read these by name, so each assignment also stores to a real variable.
        self.captured = self.locals & set().union(*map(syntax.free_names, inner))
        # And these they may change, so reads go to the real variable too.
        self.shared = self.captured & definition.rebindable
        self.renamed: dict[str, str] = {}  # comprehension variables in scope
        self.assumed: set[ir.Global] = set()  # the globals whose identity shaped the IR
        self.numbers = itertools.count()

    def fresh(self, hint: str) -> str:
        return f"<{hint} e{next(self.numbers)}>"

    def operand(self, node: Node) -> ir.Expr:
        """Lower an expression to a variable, literal or global, or a display or slice of such."""
        lower = getattr(self, f"lower_{type(node).__name__}", None)
        if lower is None:
            raise NeedsRecording(f"it has a {type(node).__name__} expression")
        outer = self.span
        self.span = outer._replace(line=getattr(node, "lineno", outer.line))
        value: ir.Expr = lower(node)
        self.span = outer
        return value

    def atom(self, node: Node) -> ir.Expr:
        """Like `operand`, for a value that may be used twice and so needs an identity."""
        return self.as_atom(self.operand(node))

    def as_atom(self, value: ir.Expr) -> ir.Expr:
        return self.emit(value, "items", is_removable=True) if isinstance(value, ir.Op) else value

    def assign_to(self, target: Node, value: ir.Expr) -> None:
        raise NotImplementedError

    def lower_Constant(self, node: Node) -> ir.Expr:
        return ir.Literal(node.value)

    def lower_Name(self, node: Node) -> ir.Expr:
        name = self.renamed.get(node.id, node.id)
        if name == RULES:
            return ir.Helper("rules")
        if name.startswith("<") or (name in self.locals and name not in self.shared):
            return self.lookup(name)
        if name in self.locals or name in self.definition.rebindable:
            return self.emit(ir.Op("variable", (), name), name)
        if self.scope.value((name,)) is MISSING or self.is_open(name):
            return self.emit(ir.Op("variable", (), name), name)
        return ir.Global((name,))

    def is_open(self, name: str) -> bool:
        """May this global be rebound during the call, though no `global` statement names it?"""
        scope = self.scope.function.__globals__
        if self.scope.cell(name) is not None or not rebinding.is_data(scope, name):
            return False
        return id(scope) in rebinding.opened or self.writes_to_globals

    @functools.cached_property
    def writes_to_globals(self) -> bool:
        lines = (line for line in self.definition.lines if "globals()" in line)
        return any(map(_GLOBALS_WRITE.search, lines))

    def lower_Attribute(self, node: Node) -> ir.Expr:
        return self.attribute(self.atom(node.value), node.attr)

    def attribute(self, owner: ir.Expr, name: str) -> ir.Expr:
        return self.module_attribute(owner, name) or self.emit(
            ir.Op("attribute", (owner,), name), name.strip("_") or "attribute"
        )

    def module_attribute(self, owner: ir.Expr, name: str) -> ir.Expr | None:
        if isinstance(owner, ir.Helper):
            return ir.Helper(f"{owner.name}.{name}".removeprefix("rules.builtins."))
        if not isinstance(owner, ir.Global):
            return None
        module = self.scope.value(owner.path)
        if isinstance(module, ModuleType) and _keeps(module, name):
            return ir.Global((*owner.path, name))
        return None

    def known(self, node: Node) -> Any:
        """The object that a global name or module attribute stands for, else `MISSING`."""
        name, *path = syntax.dotted_path(node) or ("<",)
        is_local = name.startswith("<") or name in self.locals or name in self.renamed
        if is_local or name in self.definition.rebindable:
            return MISSING
        value = self.scope.value((name, *path))
        if value is not MISSING and callable(value):
            self.assumed.add(ir.Global((name, *path)))
        return value

    def lower_Subscript(self, node: Node) -> ir.Expr:
        container = self.atom(node.value)
        return self.item(container, self.operand(node.slice))

    def item(self, container: ir.Expr, index: ir.Expr) -> ir.Var:
        if isinstance(index, ir.Literal) and str(index.value).isidentifier():
            hint = str(index.value) if isinstance(index.value, str) else "part"
        else:
            is_slice = any(ir.is_op(part, "slice") for part in [index, *_parts(index)])
            hint = _hint(container, "{}_part" if is_slice else "{}_item", "item")
        return self.emit(ir.Op("index", (container, index)), hint)

    def lower_Slice(self, node: Node) -> ir.Expr:
        parts = [node.lower, node.upper, node.step]
        return ir.Op("slice", tuple(self.atom(p) if p else ir.Literal(None) for p in parts))

    def lower_Starred(self, node: Node) -> ir.Expr:
        """The items are taken now, as later operands may change their source."""
        items = self.emit(ir.call("tuple", self.atom(node.value)), "items")
        return ir.Op("star", (items,))

    def lower_Tuple(self, node: Node) -> ir.Expr:
        return self.display("tuple", node.elts)

    def lower_List(self, node: Node) -> ir.Expr:
        if is_capture(node):
            self.operand(node.elts[0])
            return ir.Literal(True)
        return self.display("list", node.elts)

    def display(self, kind: str, nodes: list[Node]) -> ir.Expr:
        value = ir.Op(kind, tuple(map(self.operand, nodes)))
        return self.as_atom(value) if any(ir.is_op(p, "star") for p in value.operands) else value

    def lower_Set(self, node: Node) -> ir.Expr:
        if all(isinstance(item, gast.Constant) for item in node.elts):
            return self.emit(ir.Op("set", tuple(map(self.operand, node.elts))), "members")
        return self.emit(ir.call("set", self.display("list", node.elts)), "members")

    def lower_Dict(self, node: Node) -> ir.Expr:
        entries = list(zip(node.keys, node.values, strict=True))
        leading = list(itertools.takewhile(lambda e: isinstance(e[0], gast.Constant), entries))
        operands = tuple(self.atom(part) for entry in leading for part in entry)
        table = self.emit(ir.Op("dict", operands), "table")
        for key, value in entries[len(leading) :]:
            if key is None:
                self.emit(ir.method(table, "update", self.atom(value)), "_")
            else:
                place = ir.Op("index", (table, self.atom(key)))
                self.block.append(ir.Store(place, self.operand(value), self.span))
        return table

    def lower_BinOp(self, node: Node) -> ir.Expr:
        chain = [node]  # a long sum nests to the left, too deep to recurse into
        while isinstance(chain[-1].left, gast.BinOp):
            chain.append(chain[-1].left)
        value = self.operand(chain[-1].left)
        for link in reversed(chain):
            value = self.operate(syntax.OPERATORS[type(link.op)], value, self.operand(link.right))
        return value

    def operate(self, name: str, *operands: ir.Expr) -> ir.Var:
        hint = _RESULT_NAMES.get(name) or _RESULT_NAMES.get(name[1:], "condition")
        return self.emit(ir.operator(name, *operands), hint)

    def lower_UnaryOp(self, node: Node) -> ir.Expr:
        value = self.operand(node.operand)
        is_number = isinstance(value, ir.Literal) and type(value.value) in (int, float)
        if isinstance(node.op, gast.USub) and isinstance(value, ir.Literal) and is_number:
            return ir.Literal(-value.value)
        return self.operate(syntax.OPERATORS[type(node.op)], value)

    def lower_Compare(self, node: Node) -> ir.Expr:
        def compare(left: ir.Expr, position: int) -> ir.Expr:
            is_last = position == len(node.ops) - 1
            right = (self.operand if is_last else self.atom)(node.comparators[position])
            holds = self.operate(syntax.OPERATORS[type(node.ops[position])], left, right)
            if is_last:
                return holds
            return self.choose(holds, lambda: compare(right, position + 1), lambda: holds)

        return compare(self.operand(node.left), 0)

    def lower_BoolOp(self, node: Node) -> ir.Expr:
        value = self.atom(node.values[0])
        if len(node.values) == 1:
            return value
        rest = gast.BoolOp(node.op, node.values[1:])
        arms = [lambda: self.operand(rest), lambda: value]
        return self.choose(value, *(arms if isinstance(node.op, gast.And) else arms[::-1]))

    def lower_IfExp(self, node: Node) -> ir.Expr:
        test = self.atom(node.test)
        return self.choose(test, lambda: self.operand(node.body), lambda: self.operand(node.orelse))

    def choose(self, test: ir.Expr, *arms: Callable[[], ir.Expr]) -> ir.Expr:
        name = self.fresh("value")

        def build(arm: Callable[[], ir.Expr]) -> None:
            value = self.as_atom(arm())
            self.values[name] = value

        self.branch(test, *(functools.partial(build, arm) for arm in arms))
        return self.values.pop(name)

    def lower_NamedExpr(self, node: Node) -> ir.Expr:
        value = self.atom(node.value)
        self.assign_to(node.target, value)
        return value

    def lower_JoinedStr(self, node: Node) -> ir.Expr:
        fields = tuple(self.atom(field.value) for field in format_fields(node))
        return self.emit(ir.Op("format", fields, node), "text")

    def lower_Lambda(self, node: Node) -> ir.Expr:
        if syntax.free_names(node) & self.renamed.keys():
            raise NeedsRecording("a lambda captures a comprehension's variable")
        return self.function(node, "function")

    def function(self, node: Node, hint: str) -> ir.Var:
        defaults = tuple(map(self.atom, syntax.defaults(node)))
        return self.emit(ir.Op("function", defaults, node), hint)

    def lower_Call(self, node: Node) -> ir.Expr:
        if _names_variables(node) or any(self.known(node.func) is f for f in _FRAME_READERS):
            raise NeedsRecording("it looks at its own variables by name")
        name = getattr(node.func, "id", None)
        extras: dict[str, ir.Expr] = {}
        callee: ir.Expr
        if name in self.definition.lifted and name not in self.locals:
            lifted, captured = self.definition.lifted[name]
            callee = ir.Literal(lifted)
        elif isinstance(node.func, gast.Attribute):
            owner, name = self.atom(node.func.value), node.func.attr
            callee = self.module_attribute(owner, name) or ir.Op("attribute", (owner,), name)
        else:
            callee = self.atom(node.func)
        args = [self.operand(arg) for arg in node.args]
        keywords = [(k.arg, self.keyword(k)) for k in node.keywords]
        if isinstance(callee, ir.Literal) and isinstance(callee.value, Definition):
            extras = {extra: self.values.get(extra, ir.UNBOUND) for extra in captured}
        keywords += extras.items()
        op = ir.Op(
            "call", (callee, *args, *(v for _, v in keywords)), tuple(k for k, _ in keywords)
        )
        stem = (name or "").strip("_") or "result"
        alone = _RESULT_NAMES.get(stem, f"{stem}_value")
        return self.emit(op, _hint(args[0], stem + "_{}", alone) if len(args) == 1 else alone)

    def keyword(self, keyword: Node) -> ir.Expr:
        value = self.operand(keyword.value)
        return value if keyword.arg else self.emit(ir.call("dict", value), "options")


def format_fields(node: Node) -> list[Node]:
    """The replacement fields of an f-string, those in format specifications too."""
    fields = []
    for part in node.values:
        if isinstance(part, gast.FormattedValue):
            fields += [part, *(format_fields(part.format_spec) if part.format_spec else [])]
    return fields


def _names_variables(call: Node) -> bool:
    """As `table.query("age > @limit")` does."""
    if getattr(call.func, "attr", None) not in ("query", "eval") or not call.args:
        return False
    texts = [part.value for part in gast.walk(call.args[0]) if isinstance(part, gast.Constant)]
    return any(isinstance(text, str) and "@" in text for text in texts)


def _keeps(module: ModuleType, name: str) -> bool:
    """Data in a module may be rebound by that module's code, whose source is not at hand here."""
    value = getattr(module, name, MISSING)
    is_library = module.__name__.partition(".")[0] in ("numpy", "math", "cmath", "scipy", "cupy")
    if rebinding.is_open(vars(module), name):
        return False
    return value is not MISSING and (is_library or callable(value) or isinstance(value, ModuleType))


def _parts(expr: ir.Expr) -> tuple[ir.Expr, ...]:
    return expr.operands if isinstance(expr, ir.Op) else ()


def _hint(source: ir.Expr, pattern: str, otherwise: str) -> str:
    if isinstance(source, ir.Global):
        return pattern.format(source.path[-1])
    is_named = isinstance(source, ir.Var) and not source.is_temp
    return pattern.format(source.hint) if isinstance(source, ir.Var) and is_named else otherwise
