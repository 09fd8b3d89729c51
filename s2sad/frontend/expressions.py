"""Lower expressions to one operation a statement, in Python's order of evaluation."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from types import CellType, ModuleType
from typing import Any

import gast

import s2sad_rules
from s2sad import ir
from s2sad.frontend import syntax
from s2sad.frontend.apart import is_apart
from s2sad.frontend.builder import Builder, NeedsRecording, hint_for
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
_FRAME_READERS = (eval, exec, locals, globals)


CELL = ir.Op("new", (ir.Literal(CellType),))
CONTENTS = "cell_contents"


@dataclass(frozen=True)
class Setting:
    """How a function is lowered: on its own, or to take the place of a call."""

    caller: ir.Span | None = None
    # The cell of each variable that it takes from the function around it; None if kept by name.
    outer: Mapping[str, ir.Expr | None] = field(default_factory=dict)
    refused: Collection[ir.Site] = ()  # lines that could not be simplified, and stay as written
    may_pull: bool = False  # an iterator that is asked for one item can be inlined there
    may_lift: bool = False  # it may use functions that no module has, which is not for shipping


@dataclass(frozen=True)
class Closure:
    """A nested function that no object has been made for yet."""

    definition: Definition
    scope: Scope
    cells: tuple[str, ...]  # the variables whose cells follow its defaults
    by_name: tuple[str, ...]

    @functools.cached_property
    def assigned(self) -> set[str]:
        """The names that it, or a function inside it, may assign."""
        inner = (n for n in gast.walk(self.definition.node) if isinstance(n, syntax.FUNCTIONS))
        return {name for node in inner for name in syntax.bindings(syntax.body_of(node))}


class Expressions(Builder):
    """A variable that closures read gets a cell, or for those that stay objects a real variable."""

    def __init__(
        self, definition: Definition, survey: syntax.Survey, scope: Scope, setting: Setting
    ) -> None:
        super().__init__(definition, setting.caller)
        self.scope, self.setting = scope, setting
        self.locals = set(survey.locals)
        self.renamed: dict[str, str] = {}  # comprehension variables in scope
        self.assumed: set[ir.Global] = set()  # the globals whose identity shaped the IR
        self.numbers = itertools.count()
        self.cells = {name: cell for name, cell in setting.outer.items() if name not in self.locals}

        inner = self.functions_in(survey.nodes)
        kept = [function for function in inner if self.stays_object(function)]
        self.by_name = self.locals & set().union(*map(syntax.free_names, kept))
        inlined = [function for function in inner if function not in kept]
        in_cells = self.locals & set().union(*map(syntax.free_names, inlined))
        self.captured = self.by_name | in_cells
        # Closures may change these, so the function's own reads go to the cell too.
        self.shared = self.captured & definition.rebindable
        self.cells.update(dict.fromkeys(self.by_name))
        for name in sorted(in_cells - (self.shared & self.by_name)):
            self.cells[name] = self.emit(CELL, f"{name}_cell", is_removable=True)

    def functions_in(self, nodes: list[Node]) -> list[Node]:
        eager = {id(n.args[0]) for n in nodes if isinstance(n, gast.Call) and self.is_eager(n)}
        found = [node for node in nodes if isinstance(node, syntax.FUNCTIONS)]
        lazy = [n for n in nodes if isinstance(n, gast.GeneratorExp) and id(n) not in eager]
        return [*found, *map(syntax.as_generator_function, lazy)]

    def is_eager(self, call: Node) -> bool:
        """Does this call take a generator expression's items at once?"""
        raise NotImplementedError

    def is_refused(self, node: Node) -> bool:
        return (self.caller, node.lineno) in self.setting.refused

    def stays_object(self, function: Node) -> bool:
        is_kept = self.is_refused(function) or is_apart(function)
        if is_kept and self.caller:
            raise NeedsRecording("it makes a function that outlives it")
        return is_kept

    def place_of(self, name: str) -> ir.Op:
        cell = self.cells.get(name)
        return ir.Op("variable", (), name) if cell is None else ir.attribute(cell, CONTENTS)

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
        is_outer = name in self.setting.outer and name not in self.locals
        if is_outer or name in self.shared:
            return self.emit(self.place_of(name), hint_for(name))
        if name.startswith("<") or name in self.locals:
            return self.lookup(name)
        is_rebindable = name in self.definition.rebindable
        if is_rebindable or self.scope.value((name,)) is MISSING or self.is_open(name):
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
            ir.attribute(owner, name), name.strip("_") or "attribute"
        )

    def module_attribute(self, owner: ir.Expr, name: str) -> ir.Expr | None:
        if isinstance(owner, ir.Helper) and owner not in (ir.HALF_DONE, ir.UNBOUND):
            return ir.Helper(f"{owner.name}.{name}".removeprefix("rules.builtins."))
        if not isinstance(owner, ir.Global):
            return None
        module = self.scope.value(owner.path)
        if module is s2sad_rules and name in ("UNBOUND", "check_bound"):  # in emitted code
            return ir.Helper(f"rules.{name}")
        if isinstance(module, ModuleType) and _keeps(module, name):
            return ir.Global((*owner.path, name))
        return None

    def known(self, node: Node) -> Any:
        """The object that a global name or module attribute stands for, else `MISSING`."""
        name, *path = syntax.dotted_path(node) or ("<",)
        is_local = name.startswith("<") or name in self.locals or name in self.renamed
        is_local |= name in self.setting.outer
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
        return self.as_atom(value) if ir.has_star(value.operands) else value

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
        fields = tuple(self.atom(part.value) for part in format_fields(node))
        return self.emit(ir.Op("format", fields, node), "text")

    def lower_Lambda(self, node: Node) -> ir.Expr:
        return self.function(node, "function")

    def function(self, node: Node, hint: str) -> ir.Var:
        defaults = tuple(map(self.atom, syntax.defaults(node)))
        free = sorted(syntax.free_names(node))
        if self.stays_object(node):
            if self.renamed.keys() & free:
                raise NeedsRecording("a function captures a comprehension's variable")
            return self.emit(ir.Op("function", defaults, node), hint)
        cells = {n: self.cells[key] for n in free if (key := self.renamed.get(n, n)) in self.cells}
        held = {name: cell for name, cell in cells.items() if cell is not None}
        by_name = tuple(name for name in cells if name not in held)
        closure = Closure(_nested(self.definition, node), self.scope, tuple(held), by_name)
        made = ir.Op("closure", (*defaults, *held.values()), closure)
        return self.emit(made, hint, is_removable=True)

    def lower_Call(self, node: Node) -> ir.Expr:
        has_object = node.args and not isinstance(node.args[0], gast.Starred)
        readers = _FRAME_READERS if has_object else (*_FRAME_READERS, vars, dir)
        if _names_variables(node) or any(self.known(node.func) is f for f in readers):
            raise NeedsRecording("it looks at its own variables by name")
        name = getattr(node.func, "id", None)
        callee: ir.Expr
        if isinstance(node.func, gast.Attribute):
            owner, name = self.atom(node.func.value), node.func.attr
            callee = self.module_attribute(owner, name) or ir.attribute(owner, name)
        else:
            callee = self.atom(node.func)
        args = [(self.if_assigned if is_apart(node) else self.operand)(arg) for arg in node.args]
        keywords = [(k.arg, self.keyword(k)) for k in node.keywords]
        op = ir.Op(
            "call", (callee, *args, *(v for _, v in keywords)), tuple(k for k, _ in keywords)
        )
        stem = (name or "").strip("_") or "result"
        alone = _RESULT_NAMES.get(stem, f"{stem}_value")
        return self.emit(op, _hint(args[0], stem + "_{}", alone) if len(args) == 1 else alone)

    def if_assigned(self, name: Node) -> ir.Expr:
        value = self.values.get(name.id, ir.UNBOUND)
        if name.id in self.shared or value not in self.maybe_unbound:
            return self.operand(name)
        return self.emit(ir.Op("maybe", (value,)), name.id, is_removable=True)

    def keyword(self, keyword: Node) -> ir.Expr:
        value = self.operand(keyword.value)
        return value if keyword.arg else self.emit(ir.call("dict", value), "options")


def _nested(outer: Definition, node: Node) -> Definition:
    """The same object each time, as lowering may start again and must find the same sites."""
    key = (node.lineno, node.col_offset, getattr(node, "name", None))
    if key not in outer.nested:
        function = syntax.as_def(node, "anonymous") if isinstance(node, gast.Lambda) else node
        outer.nested[key] = replace(outer, node=function, nested={})
    return outer.nested[key]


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
