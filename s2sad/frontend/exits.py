"""Remove `return`, `break`, `continue`, `match` and loop `else`, so that every block runs through.

What follows an early exit moves into the branch that does not exit, or where there is no single
such branch, under a flag. A loop then has one way out, its `stop` flag, tested after a pass. A
`while` test is evaluated before the loop and at the end of each pass, so each pass can be mirrored.
Made-up variables are named `<hint N>`.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import gast

from s2sad.frontend.patterns import as_if_chain
from s2sad.frontend.syntax import Node, assign, call, constant, load

RESULT, RETURNED, RULES = "<result>", "<returned>", "<rules>"
_EXITS = (gast.Return, gast.Break, gast.Continue)
_MAX_NESTING = 12


@dataclass
class _Flags:
    skip: str  # the rest of this pass, or of the function, is not to run
    stop: str | None = None


def without_exits(function: Node) -> list[Node]:
    """The function's body, leaving its value in the variable `RESULT`."""
    end = gast.Return(None, lineno=function.body[-1].end_lineno or function.lineno)
    body = _Normaliser().block([*function.body, end], _Flags(RETURNED), 0)
    return [_set(RETURNED, False, function), *body]


def _set(flag: str, value: bool, at: Node) -> Node:
    return assign(flag, constant(value), at)


def _branch(test: Node, body: list[Node], orelse: list[Node], at: Node) -> Node:
    return gast.copy_location(gast.If(test, body, orelse), at)


def may_exit(statements: list[Node], kinds: tuple[type, ...] = _EXITS) -> bool:
    """Might these statements leave the block that they are in?"""
    for node in statements:
        if isinstance(node, gast.For | gast.While):
            returns = gast.Return in kinds and may_exit(node.body, (gast.Return,))
            found = returns or may_exit(node.orelse, kinds)
        elif isinstance(node, gast.Match):
            found = any(may_exit(case.body, kinds) for case in node.cases)
        elif isinstance(node, gast.If | gast.With | gast.Try):
            found = may_exit([inner for block in _blocks(node) for inner in block], kinds)
        else:
            found = isinstance(node, kinds)
        if found:
            return True
    return False


def _blocks(node: Node) -> list[list[Node]]:
    own = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    return [*own, *(handler.body for handler in getattr(node, "handlers", ()))]


def always_exits(statements: list[Node]) -> bool:
    last = statements[-1] if statements else None
    if isinstance(last, gast.If):
        return always_exits(last.body) and always_exits(last.orelse)
    if isinstance(last, gast.With):
        return always_exits(last.body)
    if isinstance(last, gast.Try):
        paths = [last.body + last.orelse, *(handler.body for handler in last.handlers)]
        return all(map(always_exits, paths))
    return isinstance(last, (*_EXITS, gast.Raise))


class _Normaliser:
    def __init__(self) -> None:
        self.numbers = itertools.count()

    def fresh(self, hint: str) -> str:
        return f"<{hint} {next(self.numbers)}>"

    def block(self, statements: list[Node], flags: _Flags, depth: int) -> list[Node]:
        done: list[Node] = []
        current, waiting = done, statements[::-1]
        while waiting:
            node = waiting.pop()
            if isinstance(node, gast.Match):
                waiting += as_if_chain(node, self.fresh("subject"), RULES)[::-1]
            elif isinstance(node, gast.For | gast.While):
                loop, sequel = self.loop(node, depth)
                current += loop
                waiting += sequel[::-1]
            elif isinstance(node, _EXITS):
                current += self.exit(node, flags)
                break
            elif not isinstance(node, gast.If | gast.With | gast.Try):
                current.append(node)
                if isinstance(node, gast.Raise):
                    break
            else:
                if depth < _MAX_NESTING and (joined := _absorb(node, waiting[::-1])):
                    node, waiting = joined, []
                current.append(self.compound(node, flags, depth))
                if always_exits([node]):
                    break
                if waiting and may_exit([node]):
                    current = []
                    done.append(_branch(load(flags.skip), [], current, node))
        return done

    def compound(self, node: Node, flags: _Flags, depth: int) -> Node:
        body = self.block(node.body, flags, depth + 1)
        if isinstance(node, gast.With):
            return gast.copy_location(gast.With(node.items, body, None), node)
        orelse = self.block(node.orelse, flags, depth + 1)
        if isinstance(node, gast.If):
            return _branch(node.test, body, orelse, node)
        if orelse and may_exit(node.body):
            orelse = [_branch(load(flags.skip), [], orelse, node)]
        handlers = [
            gast.ExceptHandler(one.type, one.name, self.block(one.body, flags, depth + 1))
            for one in node.handlers
        ]
        final = self.block(node.finalbody, flags, depth + 1)
        new = gast.copy_location(gast.Try(body, handlers, orelse, final), node)
        new.has_exit_in_finally = may_exit(node.finalbody)
        return new

    def exit(self, node: Node, flags: _Flags) -> list[Node]:
        raised = {flags.skip: None}
        if flags.stop and not isinstance(node, gast.Continue):
            raised[flags.stop] = None
        if not isinstance(node, gast.Return):
            return [_set(flag, True, node) for flag in raised]
        value = [assign(RESULT, node.value or constant(None), node)]
        is_passed_on = getattr(node.value, "id", None) == RESULT
        return ([] if is_passed_on else value) + [_set(f, True, node) for f in [*raised, RETURNED]]

    def loop(self, node: Node, depth: int) -> tuple[list[Node], list[Node]]:
        """The loop, and statements to follow it, which may have exits of their own."""
        can_stop = may_exit(node.body, (gast.Return, gast.Break))
        flags = _Flags(self.fresh("skip"), self.fresh("stop") if can_stop else None)
        before = [_set(flags.stop, False, node)] if flags.stop else []
        body = [_set(flags.skip, False, node), *self.block(node.body, flags, depth + 1)]
        if isinstance(node, gast.For):
            loop = gast.For(node.target, node.iter, body, [], None)
        elif isinstance(node.test, gast.Constant):
            loop = gast.While(node.test, body, [])
        else:
            going = self.fresh("going")
            is_object = isinstance(node.test, gast.Name | gast.Attribute)
            truth = call(f"{RULES}.builtins.bool", node.test) if is_object else node.test
            test = assign(going, gast.fix_missing_locations(gast.copy_location(truth, node)), node)
            before.append(test)
            body.append(_branch(load(flags.stop), [], [test], node) if flags.stop else test)
            loop = gast.While(load(going), body, [])
        loop.stop = flags.stop
        sequel = list(node.orelse)
        if sequel and flags.stop:
            sequel = [_branch(load(flags.stop), [], sequel, node)]
        if may_exit(node.body, (gast.Return,)):
            leave = gast.copy_location(gast.Return(load(RESULT)), node)
            is_only_exit = getattr(getattr(node, "test", None), "value", None) and not may_exit(
                node.body, (gast.Break,)
            )
            sequel.insert(0, leave if is_only_exit else _branch(load(RETURNED), [leave], [], node))
        return [*before, gast.copy_location(loop, node)], sequel


def _absorb(node: Node, rest: list[Node]) -> Node | None:
    """The `if` or `try`, with what follows it moved into the one branch that gets there."""
    if isinstance(node, gast.With) or not rest or not may_exit([node]):
        return None
    if isinstance(node, gast.Try):
        if node.finalbody or not all(always_exits(handler.body) for handler in node.handlers):
            return None
        return gast.copy_location(gast.Try(node.body, node.handlers, node.orelse + rest, []), node)
    if always_exits(node.body):
        return _branch(node.test, node.body, node.orelse + rest, node)
    if always_exits(node.orelse):
        return _branch(node.test, node.body + rest, node.orelse, node)
    return None
