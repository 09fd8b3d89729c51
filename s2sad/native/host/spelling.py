"""Name terms in nested scopes of C, each computed once, outside the loops that leave it alone."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from s2sad.native.scalar import foreign
from s2sad.native.scalar.code import Load, Matrix, Store
from s2sad.native.scalar.integers import INT
from s2sad.native.scalar.statements import Printer
from s2sad.native.scalar.terms import BOOL, DType, Term, call, load, unknown_parts

_PART = load(0, 0, INT)  # what depends on it is computed by each thread for itself


@dataclass
class Scope:
    is_arm: bool = False
    lines: list[str] = field(default_factory=list)
    names: dict[Term, str] = field(default_factory=dict)
    shared: frozenset[Term] = frozenset()  # by its arms and what follows them
    mask: str = ""  # where passes run abreast, the lanes that it runs for


def type_name(dtype: DType) -> str:
    return "u8" if dtype == BOOL else f"{dtype.kind}{8 * dtype.itemsize}"


def number_text(value: float) -> str:
    if math.isnan(value):
        return '__builtin_nan("")'
    return repr(value).replace("inf", "__builtin_inf()")


def braced(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{".lstrip(), *(f"    {line}" for line in lines), "}"]


class Scalars(Printer):
    def __init__(self) -> None:
        super().__init__(())
        self.scopes = [Scope()]
        self.foreign: dict[str, foreign.Foreign] = {}  # the ones that it has called
        self._numbers = itertools.count()

    def fresh(self, stem: str = "t") -> str:
        return f"{stem}_{next(self._numbers)}"

    def word(self) -> str:
        """A name for an integer that is no term's, which an outlined function can be given."""
        name = self.scopes[-1].names[load(-next(self._numbers) - 1, 0, INT)] = self.fresh("word")
        return name

    def line(self, *lines: str) -> None:
        self.scopes[-1].lines += lines

    @contextlib.contextmanager
    def nested(self, is_arm: bool = False) -> Iterator[Scope]:
        self.scopes.append(Scope(is_arm, mask=self.scopes[-1].mask))
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()

    @contextlib.contextmanager
    def in_part(self) -> Iterator[Scope]:
        """The scope of a thread's share of a loop."""
        with self.nested() as scope:
            self.define(_PART, "0")
            yield scope

    def define(self, term: Term, expression: str, depth: int = -1) -> None:
        scope, name = self.scopes[depth], self.fresh()
        scope.lines.append(f"const {self.type_of(term)} {name} = {expression};")
        scope.names[term] = name

    def depth_of(self, term: Term) -> int | None:
        """The innermost scope that has a name for it."""
        if term.op == "constant":
            return 0
        depths = range(len(self.scopes) - 1, -1, -1)
        return next((depth for depth in depths if term in self.scopes[depth].names), None)

    def name(self, term: Term) -> str:
        if term.op == "constant":
            return self.constant(term)
        for part in unknown_parts(term, lambda one: self.depth_of(one) is not None):
            depth = max((self.depth_of(arg) or 0 for arg in part.args), default=0)
            while depth + 1 < len(self.scopes) and self.scopes[depth + 1].is_arm:
                if part in self.scopes[depth].shared:
                    break
                depth += 1
            self.define(part, self.spelled(part, self.scopes[depth]), depth)
        return self.scopes[self.depth_of(term) or 0].names[term]

    def name_for(self, target: Term, source: Term) -> str:
        """The source, in the form that the target is held in."""
        return self.name(source)

    def type_of(self, term: Term) -> str:
        return type_name(term.dtype)

    def spelled(self, term: Term, scope: Scope) -> str:
        return self._expression(term)

    def start(self, access: Load | Store | Matrix, dtype: DType) -> str:
        """The address of the buffer's data, or of its shadow."""
        return self.name(self._start(access.buffer, access.in_shadow, dtype))

    def start_of_any(self, buffer: str, in_shadow: bool, dtype: DType) -> str:
        """The same, for a buffer that is no term."""
        start = self._start(_PART, in_shadow, dtype)
        return f"{start.op}({', '.join([buffer, *map(self.name, start.args[1:])])})"

    def _start(self, buffer: Term, in_shadow: bool, dtype: DType) -> Term:
        if in_shadow and self.depth_of(_PART) is not None:
            return call("own_shadow", buffer, dtype.itemsize, _PART)
        return call("shadow" if in_shadow else "data", buffer)

    def address(self, access: Load | Store | Matrix, dtype: DType) -> str:
        return f"({type_name(dtype)} *){self.start(access, dtype)} + {self.name(access.offset)}"

    def type_name(self, dtype: DType) -> str:
        return type_name(dtype)

    def constant(self, term: Term) -> str:
        if term.dtype.kind != "f":
            return f"{int(term.value)}LL" if term.value >= 0 else f"(-{-term.value - 1}LL - 1)"
        return self.cast(f"({number_text(term.value)})", term.dtype)

    def load(self, term: Term) -> str:
        raise AssertionError("a leaf is read outside the block that defines it")

    def function(self, name: str, dtype: DType) -> str:
        if name in foreign.FOUND:
            self.foreign[name] = foreign.FOUND[name]
            return name
        return f"__builtin_{name}{'f' * (dtype.itemsize == 4)}" if dtype.kind == "f" else name
