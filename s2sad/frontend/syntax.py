"""Questions about gast trees, and the rewrites that make a function stand outside its class."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

import gast

Node = Any

FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)
_YIELDS = (gast.Yield, gast.YieldFrom)
_DECLARATIONS = (gast.Global, gast.Nonlocal)

OPERATORS = {
    gast.Add: "add", gast.Sub: "sub", gast.Mult: "mul", gast.Div: "truediv",
    gast.FloorDiv: "floordiv", gast.Mod: "mod", gast.Pow: "pow", gast.MatMult: "matmul",
    gast.BitAnd: "and_", gast.BitOr: "or_", gast.BitXor: "xor",
    gast.LShift: "lshift", gast.RShift: "rshift",
    gast.USub: "neg", gast.UAdd: "pos", gast.Invert: "invert", gast.Not: "not_",
    gast.Lt: "lt", gast.LtE: "le", gast.Gt: "gt", gast.GtE: "ge", gast.Eq: "eq", gast.NotEq: "ne",
    gast.Is: "is_", gast.IsNot: "is_not", gast.In: "in", gast.NotIn: "not in",
}  # fmt: skip


def in_place_name(op: Node) -> str:
    return "i" + OPERATORS[type(op)].rstrip("_")


def load(name: str) -> Node:
    return gast.Name(name, gast.Load(), None, None)


def store(name: str) -> Node:
    return gast.Name(name, gast.Store(), None, None)


def constant(value: Any) -> Node:
    return gast.Constant(value, None)


def assign(name: str, value: Node, at: Node) -> Node:
    return gast.copy_location(gast.Assign([store(name)], value, None), at)


def dotted(path: str) -> Node:
    root, *attributes = path.split(".")
    node = load(root)
    for attribute in attributes:
        node = gast.Attribute(node, attribute, gast.Load())
    return node


def call(path: str, *args: Node) -> Node:
    return gast.Call(dotted(path), list(args), [])


def define(name: str, parameters: list[str], body: list[Node]) -> Node:
    given = [gast.Name(parameter, gast.Param(), None, None) for parameter in parameters]
    spec = gast.arguments(given, [], None, [], [], None, [])
    return gast.FunctionDef(name, spec, body, [], None, None, [])


def unused_name(hint: str, node: Node) -> str:
    taken = {getattr(part, "id", None) or getattr(part, "name", None) for part in gast.walk(node)}
    while hint in taken:
        hint += "_"
    return hint


def as_generator_function(expression: Node) -> Node:
    """A generator expression as a `def` that is passed its first iterable."""
    items = unused_name("items", expression)
    body = [gast.Expr(gast.Yield(expression.elt))]
    for position, clause in reversed(list(enumerate(expression.generators))):
        for test in reversed(clause.ifs):
            body = [gast.If(test, body, [])]
        body = [gast.For(clause.target, clause.iter if position else load(items), body, [], None)]
    function = gast.copy_location(define("generator", [items], body), expression)
    return gast.fix_missing_locations(function)


def is_generator(function: Node) -> bool:
    return any(isinstance(node, _YIELDS) for node in own_nodes(body_of(function)))


def captured_names(roots: Iterable[Node]) -> set[str]:
    """The names that functions and generator expressions in these nodes may take from outside."""
    found: set[str] = set()
    for node in own_nodes(roots):
        if isinstance(node, gast.GeneratorExp):
            found |= free_names(as_generator_function(node))
        elif isinstance(node, FUNCTIONS):
            found |= free_names(node)
    return found


def all_nodes(root: Node) -> list[Node]:
    """What `ast.walk` gives, in a third of the time."""
    nodes = [root]
    for node in nodes:
        for name in node._fields:
            child = getattr(node, name, None)
            if type(child) is list:
                nodes += [part for part in child if isinstance(part, ast.AST)]
            elif isinstance(child, ast.AST):
                nodes.append(child)
    return nodes


def copied(tree: Any) -> Any:
    """A deep copy of a node or a list of them, in which no node appears twice."""
    if type(tree) is list:
        return [copied(part) for part in tree]
    if not isinstance(tree, ast.AST):
        return tree
    twin = type(tree).__new__(type(tree))
    vars(twin).update({name: copied(part) for name, part in vars(tree).items()})
    return twin


def own_nodes(roots: Iterable[Node]) -> Iterator[Node]:
    """These nodes and all below them that run in the same function, nested definitions last."""
    waiting = list(roots)[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, _SCOPES):
            children = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
            children += defaults(node) if isinstance(node, FUNCTIONS) else []
            waiting += children[::-1]
            continue
        for name in node._fields[::-1]:  # `iter_child_nodes` takes twice as long
            child = getattr(node, name, None)
            if type(child) is list:
                waiting += [part for part in child[::-1] if isinstance(part, ast.AST)]
            elif isinstance(child, ast.AST):
                waiting.append(child)


_SCOPES = (*FUNCTIONS, gast.ClassDef)


def is_fetch(node: Node) -> bool:
    """Does this expression name or fetch an object, as opposed to computing with operators?"""
    return isinstance(
        node, gast.Name | gast.Attribute | gast.Subscript | gast.Call | gast.NamedExpr
    )


def defaults(function: Node) -> list[Node]:
    return [*function.args.defaults, *filter(None, function.args.kw_defaults)]


def body_of(function: Node) -> list[Node]:
    return [function.body] if isinstance(function, gast.Lambda) else list(function.body)


def bindings(roots: Iterable[Node]) -> list[str]:
    """The name that each binding in these nodes binds, comprehension variables aside."""
    return _bound_by(list(own_nodes(roots)))


def _bound_by(nodes: list[Node]) -> list[str]:
    targets = (node.target for node in nodes if isinstance(node, gast.comprehension))
    private = {id(part) for target in targets for part in gast.walk(target)}
    names = []
    for node in nodes:
        if isinstance(node, gast.Name):
            if not isinstance(node.ctx, gast.Load) and id(node) not in private:
                names.append(node.id)
        elif isinstance(node, gast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, gast.MatchMapping) and node.rest:
            names.append(node.rest)
        elif isinstance(node, _NAMED) and node.name:
            names.append(node.name)
    return names


_NAMED = (gast.FunctionDef, gast.AsyncFunctionDef, gast.ClassDef, gast.MatchAs, gast.MatchStar)


class Survey:
    """A function's own nodes, and its names as they show them."""

    def __init__(self, function: Node) -> None:
        self.nodes = list(own_nodes(body_of(function)))
        self.is_generator = any(isinstance(node, _YIELDS) for node in self.nodes)
        found = [node for node in self.nodes if isinstance(node, _DECLARATIONS)]
        # Each name is "global" or "nonlocal".
        self.declared = {name: type(node).__name__.lower() for node in found for name in node.names}
        self.locals = {*parameters(function), *_bound_by(self.nodes)} - self.declared.keys()


def parameters(function: Node) -> list[str]:
    args = function.args
    listed = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter.id for parameter in listed if parameter]


def local_names(function: Node) -> set[str]:
    return Survey(function).locals


def free_names(function: Node) -> set[str]:
    """The names that a function or anything in it may take from outside."""
    survey = Survey(function)
    names = set(survey.declared)
    for node in survey.nodes:
        if isinstance(node, gast.Name):
            names.add(node.id)
        elif isinstance(node, FUNCTIONS):
            names |= free_names(node)
        elif isinstance(node, gast.ClassDef):
            names |= {part.id for part in gast.walk(node) if isinstance(part, gast.Name)}
    return names - survey.locals


def identifiers(function: Node) -> set[str]:
    """Every variable name that appears anywhere in a function."""
    nodes = all_nodes(function)
    scopes = [node for node in nodes if isinstance(node, FUNCTIONS)]
    names = {node.id for node in nodes if isinstance(node, gast.Name)}
    return names.union(*(bindings(body_of(scope)) for scope in scopes))


def shows_complex(function: Node) -> bool:
    """Does it name a way to make a complex number real, or catch the error that one would cause?"""
    return any(
        isinstance(node, gast.Try)
        or isinstance(getattr(node, "value", None), complex)
        or getattr(node, "id", getattr(node, "attr", None)) in _FOR_COMPLEX
        for node in all_nodes(function)
    )


_FOR_COMPLEX = {"abs", "absolute", "norm", "real", "imag", "angle", "conj", "conjugate", "vdot"}
_FOR_COMPLEX |= {"complex", "complex128", "cmath", "phase", "polar", "isreal", "iscomplex"}


def make_explicit(function: Node, owner: str | None, has_class_cell: bool) -> Node:
    """Spell out what a function takes from the class around it, and make a lambda a `def`."""
    if isinstance(function, gast.Lambda):
        function = as_def(function, "anonymous")
    if has_class_cell and (names := parameters(function)):
        for node in own_nodes(function.body):
            if isinstance(node, gast.Call) and getattr(node.func, "id", "") == "super":
                node.args = node.args or [load("__class__"), load(names[0])]
    if prefix := (owner or "").lstrip("_"):
        _mangle(function, prefix)
    for node in all_nodes(function):
        if isinstance(node, gast.FunctionDef):
            node.returns = None  # annotations may name what exists only for type checkers
        elif isinstance(node, gast.Name):
            node.annotation = None
    return gast.fix_missing_locations(function)


def as_def(function: Node, name: str) -> Node:
    body = [gast.copy_location(gast.Return(function.body), function.body)]
    return gast.copy_location(
        gast.FunctionDef(name, function.args, body, [], None, None, []), function
    )


def _is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def _mangle(node: Node, prefix: str) -> None:
    field = {gast.Name: "id", gast.Attribute: "attr"}.get(type(node))
    if field and _is_private(name := getattr(node, field)):
        setattr(node, field, f"_{prefix}{name}")
    for child in gast.iter_child_nodes(node):
        if isinstance(child, gast.FunctionDef) and _is_private(child.name):
            child.name = f"_{prefix}{child.name}"
        if not isinstance(child, gast.ClassDef):
            _mangle(child, prefix)


def dotted_path(node: Node) -> tuple[str, ...] | None:
    """`("np", "linalg", "norm")` for `np.linalg.norm`."""
    path: list[str] = []
    while isinstance(node, gast.Attribute):
        path.insert(0, node.attr)
        node = node.value
    return (node.id, *path) if isinstance(node, gast.Name) else None
