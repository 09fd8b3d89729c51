"""Print an innermost loop over arrays a vector at a time, where its body allows that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from s2sad.native.host.spelling import Scalars, braced, type_name
from s2sad.native.host.toolchain import Toolchain
from s2sad.native.host.vector_text import VectorSpelling
from s2sad.native.scalar import code, foreign
from s2sad.native.scalar.code import Write
from s2sad.native.scalar.integers import INT, ONE, ZERO, minus, plus, substituted, times
from s2sad.native.scalar.terms import BOOL, FLOAT64, DType, Term, cast, unknown_parts

_TILE = 128  # elements
_TILE_BYTES = _TILE * FLOAT64.itemsize


class Irregular(Exception):
    """The loop must run one element at a time."""


class Lanes(VectorSpelling):
    """Names the terms that vary from pass to pass. `c` names the others, and the addresses."""

    def __init__(self, c: Scalars, loop: code.Loop, counter: str, toolchain: Toolchain) -> None:
        super().__init__((), FLOAT64.itemsize, toolchain)
        self.c, self.loop, self.counter = c, loop, counter
        self.lines: list[str] = []
        self.names: dict[Term, str] = {}
        loaded = [s.target.term for s in loop.body.statements if isinstance(s, code.Load)]
        self._varies = dict.fromkeys([loop.counter, *loaded], True)
        self._read: set[Term] = set()
        self._added: set[Term] = set()
        self._later: list[str] = []
        self._tiles = c.fresh("tiles")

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
            scalar, is_mask = self.c.name(term), term.dtype == BOOL
            return self.splat(f"-{scalar}", INT) if is_mask else self.splat(scalar, term.dtype)
        for part in unknown_parts(term, lambda t: t in self.names or not self.varies(t)):
            self.define(part, self._expression(part))
        return self.names[term]

    def read(self, term: Term, address: str, stride: Term) -> None:
        self._read.add(term)
        vector = self.type_name(term.dtype)
        if stride is ONE and term.dtype != BOOL:
            self.define(term, f"*({vector} *)({address})")
        elif _may_be_one(stride, term):
            self.define(term, f"READ({vector}, {address}, {self.c.name(stride)})")
        else:
            test = " != 0" * (term.dtype == BOOL)
            self.define(term, f"GATHER({vector}, {address}, {self.c.name(stride)}){test}")

    def write(self, term: Term, address: str, stride: Term, sign: str = "=") -> None:
        value = self.name(term)
        if stride is ONE and term.dtype != BOOL:
            self.lines.append(f"*({self.type_name(term.dtype)} *)({address}) {sign} {value};")
        elif _may_be_one(stride, term):
            vector, step = self.type_name(term.dtype), self.c.name(stride)
            self.lines.append(f"WRITE({vector}, {address}, {step}, {sign}, {value})")
        else:
            value = f"-{value}" if term.dtype == BOOL else value
            self.lines.append(f"SCATTER({address}, {self.c.name(stride)}, {sign}, {value})")

    def statement(self, statement: code.Statement) -> None:
        match statement:
            case code.Load(target, _, offset):
                stride = self.stride(offset)
                self.read(target.term, self.c.address(statement, target.term.dtype), stride)
            case code.Store(value, buffer, offset, how):
                stride = self.stride(offset)
                if how is Write.ADD and stride is ONE and buffer in self._added:
                    self._postpone(statement)
                    return
                self._added.update([buffer] * (how is Write.ADD))
                address = self.c.address(statement, value.term.dtype)
                self.write(value.term, address, stride, "+=" if how is Write.ADD else "=")
            case code.Let(target):
                self.name(target.term)
            case _:
                raise Irregular

    def _postpone(self, store: code.Store) -> None:
        """A load that overlaps a recent store stalls, so each further sum has its own loop."""
        term, counter = store.value.term, self.counter
        tile = f"({type_name(term.dtype)} *)({self._tiles} + {len(self._later) * _TILE_BYTES})"
        slot = f"*({self.type_name(term.dtype)} *)({tile} + {counter} - first)"
        self.lines.append(f"{slot} = {self.name(term)};")
        start = self.c.address(
            replace(store, offset=substituted(store.offset, self.loop.counter, ZERO)), term.dtype
        )
        self._later.append(f"*({self.type_name(term.dtype)} *)({start} + {counter}) += {slot};")

    def text(
        self,
        slots: list[str],
        folds: dict[code.Fold, str],
        is_reverse: bool,
        number_of: Callable[[code.Check], int],
    ) -> list[str]:
        """`slots` has the address on the tape of each term that the body saves."""
        taped = list(zip(self.loop.body.taped, slots, strict=True))
        with self.c.nested() as scope:
            scope.names[self.loop.counter] = self.counter
            for term, place in taped if is_reverse else ():
                self.read(term, place, ONE)
            self.lines += [f"{'BEHIND' if is_reverse else 'AHEAD'}({place});" for place in slots]
            for statement in self.loop.body.statements:
                if isinstance(statement, code.Check):
                    number, mask = number_of(statement), self.name(statement.condition)
                    self.lines.append(f"if (RARELY(BITS(~{mask}))) return {number};")
                else:
                    self.statement(statement)
            for term, place in () if is_reverse else taped:
                self.write(term, place, ONE)
            ends = [self.fold(fold, name) for fold, name in folds.items()]
        loop = self._loop([*scope.lines, *self.lines])
        return [*(start for start, _ in ends), *loop, *(end for _, end in ends)]

    def _loop(self, body: list[str]) -> list[str]:
        """It leaves the counter at the first element that it has not done."""
        counter, count = self.counter, self.c.name(self.loop.count)
        if not self._later:
            return braced(f"for (; {counter} <= {count} - LANES; {counter} += LANES)", body)
        head = f"for ({counter} = first; {counter} <= last; {counter} += LANES)"
        tile = [
            f"const i64 first = {counter}, last = min_of(first + {_TILE}, {count}) - LANES;",
            *braced(head, body),
            *(f"{head} {addition}" for addition in self._later),
        ]
        size = len(self._later) * _TILE_BYTES  # on the stack, each recursive call would keep it
        return [
            f"char *const {self._tiles} = take(w, {size});",
            *braced(f"while ({counter} <= {count} - LANES)", tile),
            f"put_back(w, {self._tiles}, {size});",
        ]

    def load(self, term: Term) -> str:
        """The counter is the one leaf that has no name."""
        return f"COUNTING({self.type_name(term.dtype)}, {self.c.name(term)})"

    def function(self, name: str, dtype: DType) -> str:
        if dtype.kind != "f" or name in foreign.FOUND:
            raise Irregular
        return super().function(name, dtype)

    def fold(self, fold: code.Fold, total: str) -> tuple[str, str]:
        """Fold the items as doubles. Gives the lines for before and after the loop."""
        if fold.item.term.dtype.kind != "f":
            raise Irregular
        item, lanes = self.name(cast(fold.item.term, FLOAT64)), f"{total}_lanes"
        if fold.combine == "sum":
            self.lines.append(f"{lanes} += {item};")
        else:
            self.lines.append(f"{lanes} = {self.function(fold.combine, FLOAT64)}({lanes}, {item});")
        start = f"{self.type_name(FLOAT64)} {lanes} = {self.splat(total, FLOAT64)};"
        return start, f"FOLD({fold.combine}, {total}, {lanes})"


def _may_be_one(stride: Term, element: Term) -> bool:
    return stride.op != "constant" and element.dtype != BOOL
