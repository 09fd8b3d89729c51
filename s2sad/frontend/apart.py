"""Set a statement that cannot be mirrored apart in a nested function, to be recorded alone.

try: y = solve(a)               def attempt(a, y):
except Failed: y = a     ->         try: y = solve(a)
                                    except Failed: y = a
                                    return 0, None, y
                                <exit>, <returned value>, y = attempt(a, y)
"""

from __future__ import annotations

import collections
import copy
from collections.abc import Collection

import gast

from s2sad.frontend import syntax
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.syntax import Node, constant, load, store

_EXIT, _VALUE = "<exit>", "<value returned>"
_CODES = {gast.Return: 1, gast.Break: 2, gast.Continue: 3}
_APART = (gast.Try, gast.TryStar, gast.With, gast.Delete)


def set_apart(function: Node, reasons: dict[int, str], rebindable: Collection[str]) -> Node:
    """The function, with the statements that start on these lines in functions of their own."""
    if not reasons:
        return function
    function = copy.deepcopy(function)

    def visit(statements: list[Node]) -> None:
        for node in list(statements):
            if isinstance(node, _APART) and node.lineno in reasons:
                if not _can_stand_apart(node, function, rebindable):
                    raise NeedsRecording(reasons[node.lineno])
                position = statements.index(node)
                statements[position : position + 1] = _called(node, function)
            elif not isinstance(node, syntax.FUNCTIONS):
                for part in [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
                    for name in ("body", "orelse", "finalbody"):
                        visit(getattr(part, name, []))

    visit(function.body)
    return function


def is_apart(node: Node) -> bool:
    """Is this such a function, or the call to one?"""
    return hasattr(node, "is_apart")


def _can_stand_apart(node: Node, function: Node, rebindable: Collection[str]) -> bool:
    idle = (gast.Return, gast.Global, gast.Nonlocal)
    if all(other is node or isinstance(other, idle) for other in function.body):
        return False  # nothing would be left to mirror
    inside = list(syntax.own_nodes([node]))
    names = {part.id for part in inside if isinstance(part, gast.Name)}
    if names & {"NameError", "UnboundLocalError"} or syntax.is_generator(function):
        return False
    if any(isinstance(getattr(part, "ctx", None), gast.Del) for part in inside if _is_name(part)):
        return False
    if any(getattr(part, "finalbody", None) for part in inside) and any(
        not isinstance(leaving, gast.Return) for leaving in _exits([node])
    ):
        return False  # what `finally` assigns would come too late to be returned
    # The new function has copies of the variables, which closures must not be able to tell.
    own = syntax.local_names(function)
    counts = collections.Counter([*syntax.parameters(function), *syntax.bindings(function.body)])
    captured = own & syntax.captured_names(function.body) & {*names, *syntax.bindings([node])}
    changing = {*syntax.bindings([node]), *rebindable}
    captured_inside = own & syntax.captured_names([node])
    return not (captured | captured_inside) & changing and all(
        counts[name] == 1 for name in captured_inside
    )


def _is_name(node: Node) -> bool:
    return isinstance(node, gast.Name)


def _exits(statements: list[Node], is_in_loop: bool = False) -> list[Node]:
    """The statements that leave these ones early."""
    found = []
    for node in statements:
        if isinstance(node, gast.Return) or (type(node) in _CODES and not is_in_loop):
            found.append(node)
        elif isinstance(node, gast.For | gast.While):
            found += _exits(node.body, True) + _exits(node.orelse, is_in_loop)
        elif not isinstance(node, (*syntax.FUNCTIONS, gast.ClassDef, gast.expr)):
            found += _exits(list(gast.iter_child_nodes(node)), is_in_loop)
    return found


def _called(node: Node, function: Node) -> list[Node]:
    own = syntax.local_names(function)
    assigned = [name for name in dict.fromkeys(syntax.bindings([node])) if name in own]
    caught = {h.name.id for h in gast.walk(node) if isinstance(h, gast.ExceptHandler) and h.name}
    assigned = [name for name in assigned if name not in caught]
    given = sorted({*assigned, *(own - caught) & {n.id for n in gast.walk(node) if _is_name(n)}})

    def outcome(code: int, value: Node | None) -> Node:
        parts = [constant(code), value or constant(None), *map(load, assigned)]
        return gast.Return(gast.Tuple(parts, gast.Load()))

    exits = _exits([node])
    kinds = [kind for kind in _CODES if any(isinstance(leaving, kind) for leaving in exits)]

    class Leave(gast.NodeTransformer):  # type: ignore[misc]
        def visit(self, part: Node) -> Node:
            if part not in exits:
                return self.generic_visit(part)
            new = outcome(_CODES[type(part)], getattr(part, "value", None))
            return gast.copy_location(new, part)

    declared = [
        (gast.Global if how == "global" else gast.Nonlocal)([name])
        for name, how in syntax.Survey(function).declared.items()
    ]
    name = syntax.unused_name("attempt", function)
    definition = syntax.define(name, given, [*declared, Leave().visit(node), outcome(0, None)])
    call = syntax.call(name, *map(load, given))
    definition.is_apart = call.is_apart = True
    results = gast.Tuple([store(n) for n in (_EXIT, _VALUE, *assigned)], gast.Store())
    statements = [definition, gast.Assign([results], call, None)]
    for kind in kinds:
        is_this = gast.Compare(load(_EXIT), [gast.Eq()], [constant(_CODES[kind])])
        leaving = gast.Return(load(_VALUE)) if kind is gast.Return else kind()
        statements.append(gast.If(is_this, [leaving], []))
    return [gast.fix_missing_locations(gast.copy_location(new, node)) for new in statements]
