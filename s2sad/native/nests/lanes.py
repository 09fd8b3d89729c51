"""Print an innermost loop over arrays a vector at a time, where its body allows that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from s2sad.native.nests import code
from s2sad.native.nests.code import Write, unknown_parts
from s2sad.native.nests.integers import INT, ONE, ZERO, minus, plus, times
from s2sad.native.nests.spelling import Scalars, braced, type_name
from s2sad.native.statements import Printer
from s2sad.native.terms import BOOL, FLOAT64, DType, Term
from s2sad.native.toolchain import Toolchain

_DTYPES = (BOOL, INT, FLOAT64, np.dtype(np.float32))
_TILE = 128  # elements


class Irregular(Exception):
    """The loop must run one element at a time."""


class Lanes(Printer):
    """Names the terms that vary from pass to pass. `definitions` gains the functions they call."""

    def __init__(
        self, c: Scalars, loop: code.Loop, toolchain: Toolchain, definitions: dict[str, None]
    ) -> None:
        super().__init__(())
        self.c, self.loop, self.toolchain, self.definitions = c, loop, toolchain, definitions
        self.lines: list[str] = []
        self.names: dict[Term, str] = {}
        loaded = [s.target.term for s in loop.body.statements if isinstance(s, code.Load)]
        self._varies = dict.fromkeys([loop.counter, *loaded], True)
        self._read: set[Term] = set()
        self._added: set[Term] = set()
        self._later: list[tuple[str, str]] = []

    def varies(self, term: Term) -> bool:
        for part in unknown_parts(term, self._varies.__contains__):
            self._varies[part] = any(self._varies[arg] for arg in part.args)
        return self._varies[term]

    def stride(self, offset: Term) -> Term:
        """How far an offset moves from one pass to the next."""
        if offset is self.loop.counter or not self.varies(offset):
            return ONE if offset is self.loop.counter else ZERO
        if offset in self._read:
            raise Irregular
        if offset.op in ("+", "-"):
            return (plus if offset.op == "+" else minus)(*map(self.stride, offset.args))
        if offset.op == "negate":
            return -self.stride(offset.args[0])
        if offset.op == "*" and not all(map(self.varies, offset.args)):
            fixed, moving = sorted(offset.args, key=self.varies)
            return times(self.stride(moving), fixed)
        raise Irregular

    def define(self, term: Term, expression: str) -> None:
        self._varies[term], self.names[term] = True, self.c.fresh()
        self.lines.append(f"const {self.type_name(term.dtype)} {self.names[term]} = {expression};")

    def name(self, term: Term) -> str:
        if not self.varies(term):
            scalar = self.c.name(term)
            return (
                f"SPLAT(i64, -{scalar})" if term.dtype == BOOL else self._splat(term.dtype, scalar)
            )
        for part in unknown_parts(term, lambda t: t in self.names or not self.varies(t)):
            self.define(part, self._expression(part))
        return self.names[term]

    def _splat(self, dtype: DType, scalar: str) -> str:
        return f"SPLAT({self.type_name(dtype)[1:]}, {scalar})"

    def read(self, term: Term, address: str, stride: Term) -> None:
        self._read.add(term)
        if term.dtype == BOOL:
            self.define(term, f"GATHER(i64, {address}, {self.c.name(stride)}) != 0")
        elif stride is ONE:
            self.define(term, f"*({self.type_name(term.dtype)} *)({address})")
        else:
            self.define(term, f"GATHER({type_name(term.dtype)}, {address}, {self.c.name(stride)})")

    def write(self, term: Term, address: str, stride: Term, sign: str = "=") -> None:
        value = self.name(term)
        if stride is ONE and term.dtype != BOOL:
            self.lines.append(f"*({self.type_name(term.dtype)} *)({address}) {sign} {value};")
        else:
            value = f"-{value}" if term.dtype == BOOL else value
            self.lines.append(f"SCATTER({address}, {self.c.name(stride)}, {sign}, {value})")

    def statement(self, statement: code.Statement, counter: str) -> None:
        match statement:
            case code.Load(target, _, offset):
                stride = self.stride(offset)
                self.read(target.term, self.c.address(statement, target.term.dtype), stride)
            case code.Store(value, buffer, offset, how):
                stride = self.stride(offset)
                if how is Write.ADD and stride is ONE and buffer in self._added:
                    self._postpone(statement, counter)
                    return
                self._added.update([buffer] * (how is Write.ADD))
                address = self.c.address(statement, value.term.dtype)
                self.write(value.term, address, stride, "+=" if how is Write.ADD else "=")
            case code.Let(target):
                self.name(target.term)
            case _:
                raise Irregular

    def _postpone(self, store: code.Store, counter: str) -> None:
        """A load that overlaps a recent store stalls, so each further sum has its own loop."""
        term, tile = store.value.term, self.c.fresh("tile")
        slot = f"*({self.type_name(term.dtype)} *)({tile} + {counter} - first)"
        self.lines.append(f"{slot} = {self.name(term)};")
        start = self.c.address(
            replace(store, offset=_at_zero(store.offset, self.loop.counter)), term.dtype
        )
        addition = f"*({self.type_name(term.dtype)} *)({start} + {counter}) += {slot};"
        self._later.append((f"{type_name(term.dtype)} {tile}[{_TILE}];", addition))

    def text(self, counter: str, count: str, scalar_lines: list[str]) -> list[str]:
        """The loop, which leaves the counter at the first element that it has not done."""
        body = [*scalar_lines, *self.lines]
        if not self._later:
            return braced(f"for (; {counter} <= {count} - LANES; {counter} += LANES)", body)
        head = f"for ({counter} = first; {counter} <= last; {counter} += LANES)"
        tile = [
            f"const i64 first = {counter}, last = min_of(first + {_TILE}, {count}) - LANES;",
            *(declaration for declaration, _ in self._later),
            *braced(head, body),
            *(f"{head} {addition}" for _, addition in self._later),
        ]
        return braced(f"while ({counter} <= {count} - LANES)", tile)

    def type_name(self, dtype: DType) -> str:
        if dtype not in _DTYPES:
            raise Irregular
        return "vi64" if dtype == BOOL else f"v{type_name(dtype)}"

    def constant(self, term: Term) -> str:
        return self.name(term)

    def load(self, term: Term) -> str:
        return f"COUNTING({self.c.name(term)})"  # the counter is the one leaf without a name

    def comparison(self, text: str) -> str:
        return f"CONVERT({text}, vi64)"

    def invert(self, text: str, dtype: DType) -> str:
        return f"~{text}"

    def cast(self, text: str, dtype: DType) -> str:
        return f"CONVERT({text}, {self.type_name(dtype)})"

    def select(self, args: list[str], dtype: DType) -> str:
        return f"SELECT({self.type_name(dtype)}, vi{8 * dtype.itemsize}, {', '.join(args)})"

    def function(self, name: str, dtype: DType) -> str:
        if dtype.kind != "f":
            raise Irregular
        if name != "fabs":
            self.definitions[_definition(name, dtype, self.toolchain)] = None
        return f"{name}_{self.type_name(dtype)}"


def lane_count(toolchain: Toolchain) -> int:
    return toolchain.register_bytes // 8


def _definition(function: str, dtype: DType, toolchain: Toolchain) -> str:
    vector, lanes, is_single = f"v{type_name(dtype)}", lane_count(toolchain), dtype.itemsize == 4
    if function == "sqrt" and toolchain.has_avx(lanes * dtype.itemsize):
        return f'SQUARE_ROOT({vector}, "vsqrtp{"s" if is_single else "d"}")'
    arity = 2 if function in ("pow", "atan2", "hypot", "copysign", "fmod") else 1
    name, scalar = f"{function}_{vector}", function + "f" * is_single
    if symbol := toolchain.vector_function(scalar, arity, lanes, dtype.itemsize):
        parameters = ", ".join([vector] * arity)
        return f'{vector} {name}({parameters}) __asm__("{symbol}") __attribute__((const));'
    return f"LANEWISE_{arity}({vector}, {name}, __builtin_{scalar})"


def _at_zero(offset: Term, counter: Term) -> Term:
    """An offset that has a stride, at the first pass."""
    combine: dict[str, Callable[..., Term]] = {
        "+": plus,
        "-": minus,
        "*": times,
        "negate": Term.__neg__,
    }
    if offset is counter or offset.op not in combine:
        return ZERO if offset is counter else offset
    parts = tuple(_at_zero(arg, counter) for arg in offset.args)
    return offset if parts == offset.args else combine[offset.op](*parts)
