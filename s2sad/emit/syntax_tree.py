"""Turn IR into Python's own syntax tree, once its variables have names."""

from __future__ import annotations

import ast
import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import gast

from s2sad import ir
from s2sad.emit.idioms import restore_while_test
from s2sad.frontend.expressions import format_fields
from s2sad.frontend.syntax import OPERATORS

_NODES = {name: getattr(ast, node.__name__) for node, name in OPERATORS.items()}


class Writer:
    """`spell` gives a helper's dotted name here, and `link` the call to an emitted function.

    `name_of` gives the name of an object, and `line_of` the number that a statement's place has.
    """

    def __init__(
        self,
        names: Mapping[ir.Var, str],
        spell: Callable[[str], str],
        link: Callable[[Any], tuple[str, bool]],
        name_of: Callable[[Any], str],
        line_of: Callable[[ir.Span], int],
    ) -> None:
        self.names, self.spell, self.link = names, spell, link
        self.name_of, self.line_of = name_of, line_of
        self.is_commented = False  # head each run of statements with the line that it mirrors
        self._commented: int | None = None

    def block(self, block: ir.Block) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in block:
            span = statement.span
            is_new = self.is_commented and span and span.statement != self._commented
            is_new = is_new and not isinstance(statement, ir.Move)
            if is_new and span:
                self._commented = span.statement
            nodes = self.statement(statement)
            for node in nodes:
                node.lineno = self.line_of(span) if span else 0
            if nodes and is_new and span:
                nodes[0].comment = span.text  # type: ignore[attr-defined]
            result += nodes
            restore_while_test(result)
        return result

    def body(self, block: ir.Block) -> list[ast.stmt]:
        return self.block(block) or [ast.Pass()]

    def statement(self, statement: ir.Statement) -> list[ast.stmt]:
        match statement:
            case ir.Assign(ir.Var() as var, ir.Op("import", _, node)):
                return self.imported(self.names[var], node)
            case ir.Assign(ir.Var() as var, ir.Op("function") as op) if hasattr(op.detail, "name"):
                function = self.function(op)
                function.name, function.decorator_list = self.names[var], []
                return [function]
            case ir.Assign(None, value):
                return [ast.Expr(self.expr(value))]
            case ir.Store(target, value, _, str(name)):
                return [ast.AugAssign(self.expr(target), _NODES[name](), self.expr(value))]  # type: ignore[arg-type]
            case ir.Assign(target, value) | ir.Store(target, value):
                assert target is not None
                return self.copies([(target, value)])
            case ir.Move(pairs):
                return self.copies(list(pairs))
            case ir.Try():
                return [self.handled(statement)]
            case ir.If():
                return self.branch(statement)
            case ir.Loop():
                return [self.loop(statement)]
            case ir.With(manager, body):
                return [ast.With([ast.withitem(self.expr(manager))], self.body(body))]
            case ir.Raise(operands):
                return [ast.Raise(*[*map(self.expr, operands), None, None][:2])]
            case ir.Return(value):
                return [ast.Return(self.expr(value))]

    def copies(self, pairs: list[tuple[ir.Expr, ir.Expr]]) -> list[ast.stmt]:
        """One after another where no copy spoils a later one's source, else all at once."""
        nodes = [(self.expr(target), self.expr(source)) for target, source in pairs]
        nodes = [(t, s) for t, s in nodes if getattr(t, "id", 0) != getattr(s, "id", 1)]
        written: set[str] = set()
        for target, source in nodes:
            if written and any(getattr(part, "id", None) in written for part in ast.walk(source)):
                targets, sources = (
                    ast.Tuple(list(side), ast.Load()) for side in zip(*nodes, strict=True)
                )
                return [ast.Assign([targets], sources)]
            written.add(getattr(target, "id", ""))
        if len(nodes) > 1 and all(getattr(source, "value", 0) is None for _, source in nodes):
            return [ast.Assign([target for target, _ in nodes], nodes[0][1])]
        return [ast.Assign([target], source) for target, source in nodes]

    def imported(self, name: str, node: Any) -> list[ast.stmt]:
        statement = gast.gast_to_ast(node)
        (alias,) = statement.names
        natural = alias.name.partition(".")[0]
        if "." in alias.name and not alias.asname:
            copy_ = ast.Assign([_name(name)], _name(natural))
            return [statement] if name == natural else [statement, copy_]
        alias.asname = None if name == alias.name else name
        return [statement]

    def branch(self, branch: ir.If) -> list[ast.stmt]:
        test = self.expr(branch.test)
        body, orelse = self.block(branch.body), self.block(branch.orelse)
        if not body and orelse:
            test, body, orelse = ast.UnaryOp(ast.Not(), test), orelse, []
        self._commented = None
        is_idle = not body and isinstance(test, ast.Name)
        return [] if is_idle else [ast.If(test, body or [ast.Pass()], orelse)]

    def handled(self, statement: ir.Try) -> ast.stmt:
        guarded, *rest = statement.body
        body, orelse = self.body(ir.blocks(guarded)[0]), self.block(rest)
        handler = ast.ExceptHandler(self.expr(statement.test), None, self.body(statement.orelse))
        return ast.Try(body, [handler], orelse, [])

    def loop(self, loop: ir.Loop) -> ast.stmt:
        body = self.block(loop.body)
        self._commented = None
        if loop.stop is not None:
            body.append(ast.If(self.expr(loop.stop), [ast.Break()], []))
        body = body or [ast.Pass()]
        if loop.target is None:
            return ast.While(self.expr(loop.source), body, [])
        return ast.For(self.expr(loop.target), self.expr(loop.source), body, [])

    def expr(self, expr: ir.Expr) -> ast.expr:
        match expr:
            case ir.Var():
                return _name(self.names[expr])
            case ir.Literal(value):
                return _name(self.name_of(value)) if ir.is_object(expr) else _literal(value)
            case ir.Global(path):
                return _name(".".join(path))
            case ir.Helper(name):
                return _name(self.spell(name))
        if _has_slice(expr):
            return ast.Subscript(_name(self.spell("rules.at")), self.index(expr), ast.Load())
        return self.operation(expr)

    def index(self, index: ir.Expr) -> ast.expr:
        if isinstance(index, ir.Op) and index.kind == "slice":
            given = [not isinstance(p, ir.Literal) or p.value is not None for p in index.operands]
            parts = [
                self.expr(p) if g else None for p, g in zip(index.operands, given, strict=True)
            ]
            return ast.Slice(*parts)
        if isinstance(index, ir.Op) and index.kind == "tuple":
            return ast.Tuple([self.index(part) for part in index.operands], ast.Load())
        return self.expr(index)

    def operation(self, op: ir.Op) -> ast.expr:
        if op.kind == "index":
            return ast.Subscript(self.expr(op.operands[0]), self.index(op.operands[1]), ast.Load())
        parts = [self.expr(operand) for operand in op.operands]
        match op.kind:
            case "operator":
                return self.operator(op.detail, parts)
            case "call":
                split = len(parts) - len(op.detail)
                keywords = [
                    ast.keyword(*pair) for pair in zip(op.detail, parts[split:], strict=True)
                ]
                return ast.Call(parts[0], parts[1:split], keywords)
            case "link":
                name, takes_memory = self.link(op.detail)
                callee = [_name(self.spell("rules.recomputed"))] * op.detail.facts.is_recomputed
                callee += [_name(name), *[_name(self.spell("memory"))] * takes_memory]
                return ast.Call(callee[0], callee[1:] + parts, [])
            case "attribute":
                return ast.Attribute(parts[0], op.detail, ast.Load())
            case "tuple" | "list":
                return (ast.Tuple if op.kind == "tuple" else ast.List)(parts, ast.Load())
            case "set":
                return ast.Set(parts)
            case "dict":
                return ast.Dict(list(parts[::2]), parts[1::2])
            case "star":
                return ast.Starred(parts[0], ast.Load())
            case "format":
                return _formatted(op.detail, parts)
            case "function":
                return self.function(op)  # type: ignore[no-any-return]
            case "variable":
                return _name(op.detail)
            case "new":
                return ast.Call(_name(self.spell("object.__new__")), parts, [])
            case "is_a":
                return self.expr(_test_of_sort(op.operands[0], *op.detail))
            case "choice":
                return ast.IfExp(*parts)
            case "and" | "or":
                return ast.BoolOp(ast.And() if op.kind == "and" else ast.Or(), parts)
        return parts[0]

    def operator(self, name: str, parts: list[ast.expr]) -> ast.expr:
        if name not in _NODES:
            return ast.Call(_name(self.spell(f"operator.{name}")), parts, [])
        symbol = _NODES[name]()
        if isinstance(symbol, ast.unaryop):
            return ast.UnaryOp(symbol, parts[0])
        if isinstance(symbol, ast.cmpop):
            return ast.Compare(parts[0], [symbol], parts[1:])
        return ast.BinOp(parts[0], symbol, parts[1])

    def function(self, op: ir.Op) -> Any:
        node = gast.gast_to_ast(op.detail)
        defaults = iter([self.expr(default) for default in op.operands])
        node.args.defaults = [next(defaults) for _ in node.args.defaults]
        node.args.kw_defaults = [default and next(defaults) for default in node.args.kw_defaults]
        return node


def _test_of_sort(value: ir.Expr, how: str, what: Any) -> ir.Expr:
    if how == "object":
        return ir.operator("is_", value, ir.Literal(what.value))
    if how == "code":
        code = ir.call("getattr", value, ir.Literal("__code__"), ir.Literal(None))
        return ir.operator("is_", code, ir.Literal(what.__code__))
    if how == "array":
        return ir.call("rules.is_array", value)
    has_class = ir.operator(
        "is_", ir.call("type", value), ir.Literal(what if how == "class" else tuple)
    )
    has_length = ir.operator("eq", ir.call("len", value), ir.Literal(what))
    return has_class if how == "class" else ir.Op("and", (has_class, has_length))


def _name(dotted: str) -> ast.expr:
    root, *attributes = dotted.split(".")
    node: ast.expr = ast.Name(root, ast.Load())
    for attribute in attributes:
        node = ast.Attribute(node, attribute, ast.Load())
    return node


def _literal(value: Any) -> ast.expr:
    """A sign is an operator, so that `(-1) ** x` keeps its brackets."""
    if isinstance(value, complex) and (value.real or value.imag < 0):
        imaginary = ast.Constant(complex(0, abs(value.imag)))
        if not value.real:
            return ast.UnaryOp(ast.USub(), imaginary)
        return ast.BinOp(
            _literal(value.real), ast.Sub() if value.imag < 0 else ast.Add(), imaginary
        )
    if isinstance(value, complex):
        return ast.Constant(complex(0, abs(value.imag)))
    if isinstance(value, int | float) and (
        value < 0 or (not value and math.copysign(1, value) < 0)
    ):
        return ast.UnaryOp(ast.USub(), ast.Constant(-value))
    return ast.Constant(value)


def _has_slice(op: ir.Op) -> bool:
    is_tuple = op.kind == "tuple"
    return op.kind == "slice" or (is_tuple and any(ir.is_op(p, "slice") for p in op.operands))


def _formatted(template: Any, values: list[ast.expr]) -> ast.expr:
    node = copy.deepcopy(template)
    for field, value in zip(format_fields(node), values, strict=True):
        field.value = gast.ast_to_gast(value)
    return gast.gast_to_ast(node)  # type: ignore[no-any-return]
