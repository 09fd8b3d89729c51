"""Run a rule's partial derivative on symbols, which gives the expression to splice."""

from __future__ import annotations

import cmath
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action

_REAL_VALUED = frozenset(["abs", "absolute", "real", "imag", "angle", "isnan", "isinf", "isfinite"])
_NEVER_RAISING = ("sin", "cos", "tanh")  # where the function whose slope they give did not
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


def _binary(name: str, is_reflected: bool = False) -> Callable[[Symbol, Any], Any]:
    def apply(self: Symbol, other: Any) -> Any:
        return combine(name, *((other, self) if is_reflected else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Symbol:
    expr: ir.Expr
    shapes: frozenset[ir.Expr] = frozenset()  # its shape is the broadcast of these values' shapes
    is_complex: bool = False  # it may be
    is_python: bool = False  # it may be a Python number, whose arithmetic can raise
    is_boolean: bool = False
    is_finite: bool = False
    divides: tuple[Any, Any] | None = None  # numerator and divisor, if it is a quotient
    negates: Symbol | None = None
    conjugates: Symbol | None = None
    zero_of: Symbol | None = None  # it is a test that holds only where this is zero
    scales: tuple[Any, Symbol] | None = None  # a finite number or a scalar, and its multiplicand

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("truediv"), _binary("truediv", True)
    __floordiv__, __mod__ = _binary("floordiv"), _binary("mod")
    __pow__, __rpow__ = _binary("pow"), _binary("pow", True)
    __and__, __rand__ = _binary("and_"), _binary("and_", True)
    __or__, __ror__ = _binary("or_"), _binary("or_", True)
    __lt__, __le__, __gt__, __ge__ = map(_binary, _COMPARISONS[:4])
    __eq__, __ne__ = map(_binary, _COMPARISONS[4:])
    __array_ufunc__ = None

    def __bool__(self) -> bool:
        raise TypeError("a partial derivative must not branch on its operands")

    def __neg__(self) -> Symbol:
        if self.negates is not None:
            return self.negates
        return replace(_derived(ir.operator("neg", self.expr), self), negates=self)

    def __abs__(self) -> Symbol:
        return apply("xp.abs", self)

    def __invert__(self) -> Symbol:
        if not self.shapes and self.is_python:
            return replace(_derived(ir.operator("not_", self.expr), self), is_boolean=True)
        if self.is_python:  # `~True` is -2
            return replace(apply("xp.logical_not", self), is_boolean=True)
        return replace(_derived(ir.operator("invert", self.expr), self), is_boolean=self.is_boolean)


def expr_of(value: Any) -> ir.Expr:
    if isinstance(value, Symbol):
        return value.expr
    return ir.Literal(value.item() if hasattr(value, "item") else value)


def is_literal(value: Any, *numbers: complex) -> bool:
    return not isinstance(value, Symbol) and value in numbers


def _derived(expr: ir.Expr, *operands: Any) -> Symbol:
    symbols = [operand for operand in operands if isinstance(operand, Symbol)]
    return Symbol(
        expr,
        frozenset().union(*(symbol.shapes for symbol in symbols)),
        any(o.is_complex if isinstance(o, Symbol) else isinstance(o, complex) for o in operands),
        all(symbol.is_python for symbol in symbols),
    )


def combine(name: str, left: Any, right: Any) -> Any:
    if name in ("mul", "truediv", "pow") and is_literal(right, 1):
        return left
    if name == "sub" and type(right) is int and not right:
        return left
    if name == "mul" and is_literal(left, 1):
        return right
    if name == "pow" and is_literal(right, 0):
        return 1
    if name in ("eq", "ne") and is_literal(right, 0) and left.is_boolean:
        return left if name == "ne" else ~left
    result = _derived(ir.operator(name, expr_of(left), expr_of(right)), left, right)
    if name == "mul" and not isinstance(left, Symbol) and cmath.isfinite(left):
        return replace(result, scales=(left, right))
    if name in _COMPARISONS:
        zero_of = left if name == "eq" and is_literal(right, 0) else None
        return replace(result, is_complex=False, is_boolean=True, zero_of=zero_of)
    if name == "and_":
        return replace(result, zero_of=getattr(left, "zero_of", None))
    is_natural = isinstance(right, int | float) and right >= 0
    if name == "pow" and result.is_python and not is_natural:
        return replace(result, expr=ir.call("rules.power", expr_of(left), expr_of(right)))
    if name != "truediv":
        return result
    if result.is_python and isinstance(right, Symbol):
        result = replace(result, expr=ir.call("rules.divide", expr_of(left), right.expr))
    return replace(result, divides=(left, right))


def added(first: Symbol, second: Symbol) -> Symbol:
    total: Symbol = first + second if second.negates is None else first - second.negates
    return total


def apply(function: str, *operands: Any, **options: Any) -> Symbol:
    keywords = {name: expr_of(value) for name, value in options.items()}
    result = _derived(ir.call(function, *map(expr_of, operands), **keywords), *operands)
    is_real = function.removeprefix("xp.") in _REAL_VALUED
    is_python = result.is_python and not function.startswith("xp.")
    return replace(result, is_complex=result.is_complex and not is_real, is_python=is_python)


def conjugate(value: Any) -> Any:
    if not isinstance(value, Symbol):
        return value.conjugate()
    if not value.is_complex:
        return value
    if value.negates is not None:
        return -conjugate(value.negates)
    if value.conjugates is not None:
        return value.conjugates
    if value.scales is not None:
        return conjugate(value.scales[0]) * conjugate(value.scales[1])
    return replace(apply("rules.conj", value), conjugates=value)


def math_module(action: Action) -> ir.Global | None:
    """The user's `math`, if the call went through it: then its operands suit `math` too."""
    if not action.name.startswith("math."):
        return None
    paths = [leaf.path for leaf in action.seen if isinstance(leaf, ir.Global)]
    callees = [path for path in paths if path[1:] == (action.name.removeprefix("math."),)]
    return ir.Global(callees[0][:1]) if callees else None


class SymbolicNamespace:
    """Stands in for `xp`. Given the `math` module, it takes from there what cannot raise."""

    def __init__(self, math: ir.Global | None = None, *, is_host: bool = False) -> None:
        self._math, self._is_host = math, is_host

    def where(self, test: Any, chosen: Any, other: Any) -> Any:
        """On a scalar, `np.where` takes as long as thirty sums."""
        is_scalar = self._is_host and isinstance(test, Symbol) and not test.shapes
        if is_scalar and test.zero_of is other and is_literal(chosen, 1):
            return other + test
        return apply("xp.where", test, chosen, other)

    def zeros_like(self, value: Symbol) -> Any:
        is_plain = self._is_host and not (value.shapes or value.is_complex)
        return 0 if is_plain else apply("xp.zeros_like", value)

    def conj(self, value: Any) -> Any:
        return conjugate(value)

    conjugate = conj

    def __getattr__(self, name: str) -> Callable[..., Symbol]:
        if self._math and name in _NEVER_RAISING:
            callee = ir.Global((*self._math.path, name))
            return lambda x: Symbol(ir.call(callee, expr_of(x)), is_python=True)
        return lambda *operands, **options: apply(f"xp.{name}", *operands, **options)


def _multiple(factor: complex, value: Symbol) -> Symbol:
    if value.scales is not None and isinstance(scalar := value.scales[0], Symbol):
        return _scalar_times(_multiple(factor, scalar), value.scales[1])
    if value.scales is not None and cmath.isfinite(merged := factor * value.scales[0]) and merged:
        factor, value = merged, value.scales[1]
    return factor * value  # type: ignore[no-any-return]


def _scalar_times(scalar: Symbol, array: Symbol) -> Symbol:
    product: Symbol = scalar * array
    return replace(product, scales=(scalar, array))


def chain(cotangent: Symbol, partial: Any, is_masked: bool) -> Symbol:
    """`cotangent * conj(partial)`, as a person would write it.

    A cotangent is never a Python number where there is no mask, so dividing it cannot raise.
    """
    if not isinstance(partial, Symbol):
        factor = conjugate(partial)
        if factor in (1, -1):
            return cotangent if factor == 1 else -cotangent
        if cmath.isfinite(factor) and cotangent.negates is not None:
            return -chain(cotangent.negates, partial, is_masked)
        if cmath.isfinite(factor):
            return _multiple(factor, cotangent)
        return apply("rules.times", cotangent, factor)
    if partial.negates is not None:
        return -chain(cotangent, partial.negates, is_masked)
    if cotangent.negates is not None:
        return -chain(cotangent.negates, partial, is_masked)
    if partial.scales is not None and partial.shapes and (cotangent.scales or not cotangent.shapes):
        # `2 * d_total * x` passes over the array once, and `d_total * (2 * x)` twice.
        factor, rest = partial.scales
        return chain(_multiple(conjugate(factor), cotangent), rest, is_masked)
    if partial.divides is not None:
        numerator, divisor = partial.divides
        if getattr(numerator, "negates", None) is not None:
            return -chain(cotangent, numerator.negates / divisor, is_masked)
        scaled, divisor = chain(cotangent, numerator, is_masked), conjugate(divisor)
        if is_masked and isinstance(divisor, Symbol):
            return apply("rules.over", scaled, divisor)
        return _derived(ir.operator("truediv", scaled.expr, expr_of(divisor)), scaled, divisor)
    if is_masked and not partial.is_finite:
        return apply("rules.times", cotangent, conjugate(partial))
    if partial.shapes and not cotangent.shapes:
        return _scalar_times(cotangent, conjugate(partial))
    return cotangent * conjugate(partial)  # type: ignore[no-any-return]
