"""Build single-assignment IR while following which value each of the user's names holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from s2sad import ir
from s2sad.frontend.source import Definition
from s2sad.frontend.syntax import Node

_MAX_DEPTH = 90  # of Python's 100 levels. An `elif` whose test takes statements needs one too


class NeedsRecording(Exception):
    """This function's control flow cannot be mirrored. The text says why."""


class Builder:
    def __init__(self, definition: Definition, caller: ir.Span | None) -> None:
        self.definition, self.caller = definition, caller
        self.block: ir.Block = []
        self.depth = 0
        self.values: dict[str, ir.Expr] = {}
        self.maybe_unbound: set[ir.Expr] = {ir.UNBOUND}
        line = definition.node.lineno
        self.span = ir.Span(line, line, "", caller and definition, caller)

    def enter(self, statement: Node) -> None:
        line = statement.lineno
        self.span = self.span._replace(line=line, statement=line, text=self._text(statement))

    def _text(self, statement: Node) -> str:
        """The statement's first line, as far as it is the statement's own."""
        line = self.definition.lines[statement.lineno - 1].encode()
        is_one_line = getattr(statement, "end_lineno", None) == statement.lineno
        start = getattr(statement, "col_offset", 0)
        end = statement.end_col_offset if is_one_line else None
        if statement.__class__.__name__ in ("If", "For", "While"):
            start, end = 0, None
        text = line[start:end].decode(errors="replace").strip()
        is_compound = isinstance(getattr(statement, "body", None), list)
        return text if is_one_line or is_compound else f"{text} ..."

    def emit(self, value: ir.Expr, hint: str, *, is_removable: bool = False) -> ir.Var:
        var = ir.Var(hint)
        self.block.append(ir.Assign(var, value, self.span, is_removable))
        return var

    def bind(self, name: str, value: ir.Expr) -> None:
        if not isinstance(value, ir.Var):
            value = self.emit(value, "", is_removable=True)
        if value.is_temp:
            value.hint, value.is_temp = hint_for(name), False
        self.values[name] = value

    def lookup(self, name: str) -> ir.Expr:
        value = self.values.get(name, ir.UNBOUND)
        if value in self.maybe_unbound and not name.startswith("<"):
            check = ir.call("rules.check_bound", value, ir.Literal(name))
            self.block.append(ir.Assign(None, check, self.span))
        return value

    def nested(self, build: Callable[[], object]) -> ir.Block:
        outer, self.block = self.block, []
        span, self.depth = self.span, self.depth + 1
        if self.depth > _MAX_DEPTH:
            raise NeedsRecording("its branches nest deeper than Python can indent their mirror")
        build()
        self.depth -= 1
        inner, self.block, self.span = self.block, outer, span
        return inner

    def branch(self, test: ir.Expr, *arms: Callable[[], object], make: type[ir.If] = ir.If) -> None:
        """Build an `if` from its two arms, and join the names that they leave different."""
        before, built = self.values, []
        for arm in arms:
            self.values = dict(before)
            built.append((self.nested(arm), self.values))
        finishing = [(block, values) for block, values in built if not ir.raises(block)] or built
        self.values = dict(before)
        moves: list[list[tuple[ir.Var, ir.Expr]]] = [[] for _ in finishing]
        for name in dict.fromkeys([*before, *(name for _, values in finishing for name in values)]):
            sources = [values.get(name, ir.UNBOUND) for _, values in finishing]
            if any(source is not before.get(name, ir.UNBOUND) for source in sources):
                joined = self._join(name, sources)
                for pairs, source in zip(moves, sources, strict=True):
                    pairs.append((joined, source))
        for (block, _), pairs in zip(finishing, moves, strict=True):
            block.append(ir.Move(pairs, self.span))
        self.block.append(make(test, built[0][0], built[1][0], self.span))

    def loop(self, assigned: Iterable[str], build: Callable[[], ir.Loop]) -> None:
        """Build a loop whose body, made by `build` through `nested`, may assign these names."""
        starts = {name: self.values.get(name, ir.UNBOUND) for name in assigned}
        carried = {name: self._join(name, [start]) for name, start in starts.items()}
        self.block.append(ir.Move([(carried[name], starts[name]) for name in carried], self.span))
        before = dict(self.values)
        loop = build()
        ends = [(var, self.values.get(name, ir.UNBOUND)) for name, var in carried.items()]
        if any(end in self.maybe_unbound and var not in self.maybe_unbound for var, end in ends):
            raise NeedsRecording("it deletes a variable inside a loop")
        loop.body.append(ir.Move(ends, loop.span))
        self.block.append(loop)
        self.values = before

    def _join(self, name: str, sources: list[ir.Expr]) -> ir.Var:
        var = self.values[name] = ir.Var(hint_for(name), is_temp=name.startswith("<value"))
        if any(source in self.maybe_unbound for source in sources):
            self.maybe_unbound.add(var)
        return var


def hint_for(name: str) -> str:
    """The user's name, or the word in a made-up `<word N>`."""
    return name.strip("<>").split()[0]
