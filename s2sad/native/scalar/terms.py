"""The scalar body of a kernel: a graph of real, integer and boolean operations.

Equal terms are the same object, so the forward and reverse code share their subexpressions.
Every simplification here is exact, signs of zero included, because they decide branch cuts.
"""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

DType = np.dtype[Any]
BOOL = np.dtype(bool)
FLOAT64 = np.dtype(np.float64)

OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
}  # fmt: skip
COMPARISONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}

_WORDS = {"constant", "load", "cast", "negate", "invert", "select", "checked"}
INSTRUCTIONS = {"fabs", "copysign", "sqrt", "floor", "ceil", "trunc", "rint"}
_ZERO_AT_ZERO = {"sin", "expm1", "log1p"}
_ONE_AT_ZERO = {"cos", "exp"}


@dataclass(frozen=True, eq=False)
class Term:
    """`op` is an operator, a function of C's math library, or one of `_WORDS`."""

    op: str
    dtype: DType
    args: tuple[Term, ...]
    value: Any  # a constant's number, or a load's operand and part
    vanishes: bool  # always a zero of either sign, or NaN

    def __add__(self, other: Operand) -> Term:
        return binary("+", self, other)

    def __radd__(self, other: float) -> Term:
        return binary("+", other, self)

    def __sub__(self, other: Operand) -> Term:
        return binary("-", self, other)

    def __rsub__(self, other: float) -> Term:
        return binary("-", other, self)

    def __mul__(self, other: Operand) -> Term:
        return binary("*", self, other)

    def __rmul__(self, other: float) -> Term:
        return binary("*", other, self)

    def __truediv__(self, other: Operand) -> Term:
        return binary("/", self, other)

    def __rtruediv__(self, other: float) -> Term:
        return binary("/", other, self)

    def __and__(self, other: Term) -> Term:
        return binary("&", self, other)

    def __or__(self, other: Term) -> Term:
        return binary("|", self, other)

    def __xor__(self, other: Term) -> Term:
        return binary("^", self, other)

    def __lt__(self, other: Operand) -> Term:
        return binary("<", self, other)

    def __le__(self, other: Operand) -> Term:
        return binary("<=", self, other)

    def __gt__(self, other: Operand) -> Term:
        return binary("<", other, self)

    def __ge__(self, other: Operand) -> Term:
        return binary("<=", other, self)

    def equals(self, other: Operand) -> Term:
        return binary("==", self, other)

    def differs(self, other: Operand) -> Term:
        return binary("!=", self, other)

    def __neg__(self) -> Term:
        if self.op == "constant":
            return constant(np.negative(self.dtype.type(self.value)), self.dtype)
        if self.op == "negate":
            return self.args[0]
        return _make("negate", self.dtype, (self,), vanishes=self.vanishes)

    def __invert__(self) -> Term:
        if self.op == "constant":
            return constant(~self.dtype.type(self.value), self.dtype)
        return self.args[0] if self.op == "invert" else _make("invert", self.dtype, (self,))

    def __abs__(self) -> Term:
        return call("fabs", self) if self.dtype.kind == "f" else select(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise TypeError("a term has no value until its kernel runs")

    @property
    def is_call(self) -> bool:
        return self.op.isalnum() and self.op not in _WORDS

    @property
    def unchecked(self) -> Term:
        return self.args[0].unchecked if self.op == "checked" else self

    def is_constant(self, value: float) -> bool:
        return self.op == "constant" and self.value == value


Operand = Term | float

_interned: weakref.WeakValueDictionary[Any, Term] = weakref.WeakValueDictionary()


def _make(
    op: str, dtype: DType, args: tuple[Term, ...], value: Any = None, vanishes: bool = False
) -> Term:
    key = (op, dtype, args, repr(value))
    return _interned.setdefault(key, Term(op, dtype, args, value, vanishes))


def constant(value: Any, dtype: DType) -> Term:
    with np.errstate(all="ignore"):
        rounded = np.array(value, dtype).item()
    return _make("constant", dtype, (), rounded, vanishes=rounded == 0)


def load(operand: int, part: int, dtype: DType) -> Term:
    """The current element of an operand. `part` is 1 for its imaginary part, else 0."""
    return _make("load", dtype, (), (operand, part))


def cast(term: Term, dtype: DType) -> Term:
    if term.dtype == dtype:
        return term
    if dtype == BOOL:
        return term.differs(0)
    if term.op == "constant":
        return constant(term.value, dtype)
    if term.dtype == BOOL:
        return select(term, constant(1, dtype), 0)
    return _make("cast", dtype, (term,), vanishes=term.vanishes)


def _alike(*operands: Operand) -> tuple[Term, ...]:
    (dtype,) = {x.dtype for x in operands if isinstance(x, Term)}
    return tuple(x if isinstance(x, Term) else constant(x, dtype) for x in operands)


def binary(op: str, left: Operand, right: Operand) -> Term:
    x, y = _alike(left, right)
    dtype = BOOL if op in COMPARISONS else x.dtype
    if x.op == y.op == "constant":
        with np.errstate(all="ignore"):
            function = (OPERATORS | COMPARISONS)[op]
            return constant(function(x.dtype.type(x.value), y.dtype.type(y.value)), dtype)
    if op in ("+", "*", "&", "|", "==", "!=") and x.op == "constant":
        x, y = y, x
    if op in ("*", "/") and (y.is_constant(1) or y.is_constant(-1)):
        return x if y.is_constant(1) else -x
    if op in ("&", "|") and dtype == BOOL and y.op == "constant":
        return x if y.value == (op == "&") else y
    if op in COMPARISONS and x.dtype == BOOL:
        return {"<": ~x & y, "<=": ~x | y, "==": ~(x ^ y), "!=": x ^ y}[op]
    vanishes = {
        "+": x.vanishes and y.vanishes,
        "-": x.vanishes and y.vanishes,
        "*": x.vanishes or y.vanishes,
        "/": x.vanishes,
    }
    return _make(op, dtype, (x, y), vanishes=vanishes.get(op, False))


def select(condition: Term, chosen: Operand, otherwise: Operand) -> Term:
    x, y = _alike(chosen, otherwise)
    if condition.op == "constant":
        return x if condition.value else y
    if x is y:
        return x
    if x.dtype == BOOL:
        return (condition & x) | (~condition & y)
    return _make("select", x.dtype, (condition, x, y), vanishes=x.vanishes and y.vanishes)


def call(function: str, *operands: Operand) -> Term:
    """A function of C's math library, by its name for doubles."""
    args = _alike(*operands)
    x = args[0]
    if x.vanishes and function in _ONE_AT_ZERO:
        return x + 1  # which keeps a NaN
    if x.vanishes and function in _ZERO_AT_ZERO:
        return x
    if function == "fabs" and x.op == "constant":
        return constant(math.fabs(x.value), x.dtype)
    vanishes = x.vanishes and function in ("fabs", "copysign")
    return _make(function, x.dtype, args, vanishes=vanishes)


def mixed_call(function: str, operands: Iterable[Term]) -> Term:
    """A function that gives a double, whatever it takes."""
    return _make(function, FLOAT64, tuple(operands))


def is_library_call(term: Term) -> bool:
    return term.is_call and term.op not in INSTRUCTIONS


def checked(term: Term, condition: Term) -> Term:
    """`term`, which is NumPy's answer only where `condition` holds. Elsewhere the kernel stops."""
    if condition.is_constant(True):
        return term
    return _make("checked", term.dtype, (term, condition), vanishes=term.vanishes)


def in_order(roots: Iterable[Term], with_checks: bool = True) -> list[Term]:
    """Every term that `roots` need, each after its arguments."""
    done: dict[Term, None] = {}
    stack = list(roots)[::-1]
    while stack:
        term = stack[-1]
        needed = term.args if with_checks or term.op != "checked" else term.args[:1]
        if waiting := [arg for arg in needed if arg not in done]:
            stack += reversed(waiting)
        else:
            done[stack.pop()] = None
    return list(done)


def unknown_parts(root: Term, is_known: Callable[[Term], bool]) -> list[Term]:
    """The terms from `root` down to the known ones, each after its arguments."""
    found: dict[Term, None] = {}
    stack = [root]
    while stack:
        term = stack[-1]
        if term in found or is_known(term):
            stack.pop()
        elif waiting := [arg for arg in term.args if arg not in found and not is_known(arg)]:
            stack += reversed(waiting)
        else:
            found[stack.pop()] = None
    return list(found)


def without_checks(root: Term, leaves: set[Term]) -> Term:
    """The term with its `checked` parts unwrapped, down to `leaves`, which have none."""
    if root in leaves or not root.args:
        return root
    found: dict[Term, Term] = {}
    for term in unknown_parts(root, lambda part: part in leaves or not part.args):
        args = tuple(found.get(arg, arg) for arg in term.args)
        is_wrapper = term.op == "checked"
        found[term] = (
            args[0] if is_wrapper else _make(term.op, term.dtype, args, None, term.vanishes)
        )
    return found[root]


def leaves_of(term: Term) -> list[Term]:
    return [part for part in in_order([term]) if part.op == "load"]
