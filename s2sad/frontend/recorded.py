"""The recorded form: the function's own statements, with each operation made through `memory`.

Nothing is mirrored, so any control flow works. `y = a * f(b)` becomes
`y = memory.call(operator.mul, a, memory.call(f, b))`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import gast

from s2sad.frontend import syntax
from s2sad.frontend.patterns import as_if_chain, is_capture
from s2sad.frontend.source import Definition
from s2sad.frontend.syntax import Node, constant, load
from s2sad_rules.table.errors import Refusal


def record(
    definition: Definition, names: Mapping[str, str], fresh: Callable[[str], str]
) -> list[Node]:
    """The recorded body. `names` spells `memory`, `rules` and `operator`; `fresh` makes others."""
    if isinstance(definition.node, gast.AsyncFunctionDef):
        remedy = "Move the computation into a plain function."
        raise Refusal(f"`{definition.name}` is a coroutine", remedy, definition.place())
    recorder = _Recorder(names, fresh, set(definition.survey.locals))
    body = recorder.statements(syntax.copied(definition.node.body))
    return [gast.fix_missing_locations(statement) for statement in body]


class _Recorder(gast.NodeTransformer):  # type: ignore[misc]
    def __init__(
        self, names: Mapping[str, str], fresh: Callable[[str], str], own: set[str]
    ) -> None:
        self.names, self.fresh, self.locals = names, fresh, own
        self.is_guarded = False  # an exception raised here may be caught in this function
        self.made: list[str] = []

    def statements(self, nodes: list[Node]) -> list[Node]:
        results = (self.visit(node) for node in nodes)
        return [
            node
            for result in results
            for node in (result if isinstance(result, list) else [result])
        ]

    def guarded(self, nodes: list[Node]) -> list[Node]:
        outer, self.is_guarded = self.is_guarded, True
        body = self.statements(nodes)
        self.is_guarded = outer
        return body

    def name(self, path: str) -> Node:
        root, dot, rest = path.partition(".")
        return syntax.dotted(self.names[root] + dot + rest)

    def temporary(self, hint: str) -> str:
        self.made.append(self.fresh(hint))
        return self.made[-1]

    def call(self, callee: Node | str, *args: Node, keywords: Any = ()) -> Node:
        callee = self.name(callee) if isinstance(callee, str) else callee
        entry = self.name("memory.attempt" if self.is_guarded else "memory.call")
        return gast.Call(entry, [callee, *args], list(keywords))

    def helper(self, name: str, *args: Node) -> Node:
        return gast.Call(self.name(f"rules.{name}"), [self.name("memory"), *args], [])

    def visit(self, node: Node) -> Any:
        new = super().visit(node)
        if hasattr(node, "lineno"):
            for part in new if isinstance(new, list) else [new]:
                if not hasattr(part, "lineno"):
                    gast.copy_location(part, node)
        return new

    def visit_BinOp(self, node: Node) -> Node:
        name = syntax.OPERATORS[type(node.op)]
        return self.call(f"operator.{name}", self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: Node) -> Node:
        if isinstance(node.op, gast.Not):
            return gast.UnaryOp(node.op, self.test(node.operand))
        if isinstance(node.operand, gast.Constant):
            return node
        return self.call(f"operator.{syntax.OPERATORS[type(node.op)]}", self.visit(node.operand))

    def visit_Compare(self, node: Node) -> Node:
        names = [syntax.OPERATORS[type(op)] for op in node.ops]
        operands = [self.visit(part) for part in [node.left, *node.comparators]]
        if names in (["in"], ["not in"]):
            found = self.helper("contains", *operands)
            return found if names == ["in"] else gast.UnaryOp(gast.Not(), found)
        if not {"is_", "is_not", "in", "not in"} & set(names):
            if len(names) == 1:
                return self.call(f"operator.{names[0]}", *operands)
            operands = [
                part if isinstance(part, gast.Constant) else self.helper("compared", part)
                for part in operands
            ]
        return gast.Compare(operands[0], node.ops, operands[1:])

    def test(self, node: Node) -> Node:
        """An expression of which only the truth is asked."""
        if isinstance(node, gast.BoolOp):
            return gast.BoolOp(node.op, [self.test(part) for part in node.values])
        return self.helper("truth", self.visit(node)) if syntax.is_fetch(node) else self.visit(node)

    def visit_If(self, node: Node) -> Node:
        test, node.test = self.test(node.test), None
        self.generic_visit(node).test = test
        return node

    visit_While = visit_IfExp = visit_Assert = visit_If

    def visit_Call(self, node: Node) -> Node:
        name = getattr(node.func, "id", None)
        if (path := syntax.dotted_path(node.func) or ())[-2:-1] == ("builtins",):
            name = path[-1]  # as in recorded code, which a higher derivative records again
        if (
            name in ("locals", "vars", "globals", "super")
            and name not in self.locals
            and not node.args
        ):
            return self.frame(node) if name in ("locals", "vars") else node
        self.generic_visit(node)
        if name in ("eval", "exec") and name not in self.locals and len(node.args) == 1:
            node.args += [gast.Call(self.name("rules.builtins.globals"), [], []), self.frame(None)]
        for keyword in node.keywords:
            if keyword.arg is None:
                keyword.value = self.call("rules.builtins.dict", keyword.value)
        return self.call(node.func, *node.args, keywords=node.keywords)

    def frame(self, node: Node | None) -> Node:
        """The user's local variables, without ours."""
        found = node or gast.Call(self.name("rules.builtins.locals"), [], [])
        ours = [constant(name) for name in [*self.names.values(), *self.made]]
        return gast.Call(self.name("rules.without"), [found, *ours], [])

    def visit_Attribute(self, node: Node) -> Node:
        owner = self.visit(node.value)
        if isinstance(node.ctx, gast.Load):
            return self.call("rules.builtins.getattr", owner, constant(node.attr))
        return gast.Subscript(self.helper("Attributes", owner), constant(node.attr), node.ctx)

    def visit_Subscript(self, node: Node) -> Node:
        container = self.visit(node.value)
        if isinstance(node.ctx, gast.Load):
            return self.call("operator.getitem", container, self.index(node.slice))
        return gast.Subscript(self.helper("Items", container), self.visit(node.slice), node.ctx)

    def index(self, node: Node) -> Node:
        has_slice = any(isinstance(part, gast.Slice) for part in [node, *getattr(node, "elts", [])])
        index = self.visit(node)
        return gast.Subscript(self.name("rules.at"), index, gast.Load()) if has_slice else index

    def visit_Starred(self, node: Node) -> Node:
        value = self.visit(node.value)
        is_read = isinstance(node.ctx, gast.Load)
        return gast.Starred(self.helper("iterate", value) if is_read else value, node.ctx)

    def visit_List(self, node: Node) -> Node:
        if is_capture(node):
            node.elts[0].value = self.visit(node.elts[0].value)
            return node
        return self.generic_visit(node)

    def visit_Set(self, node: Node) -> Node:
        return self.call(
            "rules.builtins.set", gast.List(self.generic_visit(node).elts, gast.Load())
        )

    def visit_SetComp(self, node: Node) -> Node:
        self.generic_visit(node)
        return self.call("rules.builtins.set", gast.ListComp(node.elt, node.generators))

    def visit_Dict(self, node: Node) -> Node:
        node.values = [
            self.visit(value) if key else self.call("rules.builtins.dict", self.visit(value))
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        node.keys = [key and self.key(self.visit(key)) for key in node.keys]
        return node

    def visit_DictComp(self, node: Node) -> Node:
        self.generic_visit(node)
        node.key = self.key(node.key)
        return node

    def key(self, node: Node) -> Node:
        return node if isinstance(node, gast.Constant) else self.helper("checked_key", node)

    def visit_JoinedStr(self, node: Node) -> Node:
        """Joined from calls, since older Pythons limit what a replacement field may hold."""
        parts = [self.field(p) if isinstance(p, gast.FormattedValue) else p for p in node.values]
        join = gast.Attribute(constant(""), "join", gast.Load())
        return gast.Call(join, [gast.List(parts, gast.Load())], [])

    def field(self, node: Node) -> Node:
        value = self.visit(node.value)
        if node.conversion != -1:
            converter = {"s": "str", "r": "repr", "a": "ascii"}[chr(node.conversion)]
            value = self.call(f"rules.builtins.{converter}", value)
        specification = [self.visit(node.format_spec)] if node.format_spec else []
        return self.call("rules.builtins.format", value, *specification)

    def visit_YieldFrom(self, node: Node) -> Node:
        return gast.YieldFrom(self.helper("iterate", self.visit(node.value)))

    def visit_For(self, node: Node) -> Node:
        pattern = _pattern(node.target)
        self.generic_visit(node)
        extra = [] if pattern is None else [constant(pattern)]
        node.iter = self.helper("unpack_each" if extra else "iterate", node.iter, *extra)
        return node

    def visit_comprehension(self, node: Node) -> Node:
        tests, node.ifs = [self.test(test) for test in node.ifs], []
        self.visit_For(node).ifs = tests
        return node

    def visit_Assign(self, node: Node) -> Node | list[Node]:
        if len(node.targets) > 1 and any(map(_pattern, node.targets)):
            name = self.temporary("value")
            each = [
                gast.copy_location(gast.Assign([t], load(name), None), node) for t in node.targets
            ]
            return self.statements([syntax.assign(name, node.value, node), *each])
        pattern = _pattern(node.targets[0])
        self.generic_visit(node)
        if pattern is not None:
            node.value = self.helper("unpack", node.value, constant(pattern))
        return node

    def visit_AnnAssign(self, node: Node) -> Node:
        if not isinstance(node.target, gast.Name):
            return (
                self.visit(gast.Assign([node.target], node.value, None))
                if node.value
                else gast.Pass()
            )
        node.value = node.value and self.visit(node.value)
        return node

    def visit_AugAssign(self, node: Node) -> list[Node]:
        target, before = node.target, []
        for field in ("value", "slice"):
            if part := getattr(target, field, None):
                name = self.temporary("owner" if field == "value" else "index")
                value = self.visit(part) if field == "value" else self.index(part)
                before.append(syntax.assign(name, value, node))
                setattr(target, field, load(name))
        current = syntax.copied(target)
        current.ctx = gast.Load()
        operator = f"operator.{syntax.in_place_name(node.op)}"
        value = self.call(operator, self.visit(current), self.visit(node.value))
        return [*before, gast.Assign([self.visit(target)], value, None)]

    def visit_Match(self, node: Node) -> list[Node]:
        return self.statements(as_if_chain(node, self.temporary("subject"), self.names["rules"]))

    def visit_With(self, node: Node) -> Node:
        for item in node.items:
            pattern = constant(_pattern(item.optional_vars))
            self.generic_visit(item)
            item.context_expr = self.helper("Context", item.context_expr, pattern)
        node.body = self.guarded(node.body)
        return node

    def visit_Try(self, node: Node) -> Node:
        node.body = self.guarded(node.body)
        lower = self.guarded if node.finalbody else self.statements
        for handler in node.handlers:
            handler.body = lower(handler.body)
            if handler.type is None or "BaseException" in gast.dump(handler.type):
                reraise = gast.Expr(self.helper("pass_on_refusal"))
                handler.body.insert(0, gast.copy_location(reraise, handler))
        node.orelse = lower(node.orelse)
        node.finalbody = self.statements(node.finalbody)
        return node

    visit_TryStar = visit_Try

    def visit_FunctionDef(self, node: Node) -> Node:
        """Its body is left alone: it is transformed when, and if, it is called."""
        node.args.defaults = [self.visit(default) for default in node.args.defaults]
        node.args.kw_defaults = [d and self.visit(d) for d in node.args.kw_defaults]
        if not isinstance(node, gast.Lambda):
            node.decorator_list = self.decorators(node)
        return node

    visit_Lambda = visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: Node) -> Node:
        node.decorator_list = [*self.decorators(node), self.helper("class_checker")]
        node.bases = [self.visit(base) for base in node.bases]
        for keyword in node.keywords:
            keyword.value = self.helper("class_option", self.visit(keyword.value))
        node.body = self.statements(node.body)
        return node

    def decorators(self, node: Node) -> list[Node]:
        return [self.helper("decorator", self.visit(part)) for part in node.decorator_list]


def _pattern(target: Node) -> Any:
    """The shape of an assignment's target, as `rules.unpack` takes it."""
    if isinstance(target, gast.Starred):
        return "*"
    is_sequence = isinstance(target, gast.Tuple | gast.List)
    return tuple(map(_pattern, target.elts)) if is_sequence else None
