"""Tangents of common functions of arrays, spelled out so that any later stage can take them.

Each formula is run on symbols. It gets the operand's tangent, the result, and the arguments of the
call. A call that fits none of them gets its tangent from its rule.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action
from s2sad.differentiate.symbols import Symbol, SymbolicNamespace, apply, conjugate

Formula = Callable[..., Symbol | None]
Keep = Callable[[Symbol], Symbol]  # gives a value a variable, so that it is computed once

xp = SymbolicNamespace()
_FORMULAS: dict[str, Formula] = {}
_LITERAL_OPTIONS = ("keepdims", "ord", "mode")


def by_formula(action: Action, tangent: ir.Expr, result: ir.Expr, keep: Keep) -> Symbol | None:
    """For a call in which the first argument varies, and no other."""
    formula, operand = _FORMULAS.get(action.rule.name), action.seen.get(action.args[0])
    if formula is None or not isinstance(operand, kinds.Numeric) or operand.rank == 0:
        return None
    try:
        bound = inspect.signature(formula).bind(
            keep, tangent, result, *action.args, **action.kwargs
        )
    except TypeError:
        return None
    given: dict[str, Any] = {}
    for name, expr in list(bound.arguments.items())[1:]:
        kind = None if isinstance(expr, ir.Op) else action.seen.get(expr)
        value = getattr(kind, "value", None)
        if name in _LITERAL_OPTIONS and value is None and kind != kinds.NONE:
            return None
        if isinstance(kind, kinds.Either):
            return None
        is_literal = name in _LITERAL_OPTIONS or kind == kinds.NONE
        given[name] = value if is_literal else Symbol(expr, is_complex=operand.may_be_complex)
    return formula(keep, **given)


def _formula(*names: str) -> Callable[[Formula], Formula]:
    def declare(function: Formula) -> Formula:
        _FORMULAS.update(dict.fromkeys(names, function))
        return function

    return declare


def _scaled(tangent: Symbol, partial: Symbol) -> Symbol:
    return apply("rules.scaled", tangent, partial)


def _along(tangent: Symbol, direction: Symbol) -> Symbol:
    """The real product, entry by entry."""
    product = _scaled(tangent, conjugate(direction))
    return xp.real(product) if direction.is_complex else product


def _reduced(name: str, array: Symbol, axis: Any, keepdims: bool) -> Symbol:
    options = {} if axis is None else {"axis": axis}
    return apply(f"xp.{name}", array, **options, **{"keepdims": True} if keepdims else {})


def _with_axes(result: Symbol, axis: Any, keepdims: bool) -> Symbol:
    """The result of a reduction, shaped to broadcast against its operand."""
    return result if axis is None or keepdims else xp.expand_dims(result, axis)


def _centred(a: Symbol, axis: Any) -> Any:
    return a - _reduced("mean", a, axis, axis is not None)


def _weighted_mean(tangent: Symbol, weights: Symbol, axis: Any, keepdims: bool) -> Any:
    total = _reduced("sum", _scaled(tangent, weights), axis, keepdims)
    return total / _reduced("sum", weights, axis, keepdims)


@_formula("numpy.max", "numpy.min")
def _extreme(
    keep: Keep, d_a: Any, result: Any, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    wins = keep((a == _with_axes(result, axis, keepdims)) | xp.isnan(a))
    return _weighted_mean(d_a, wins, axis, keepdims)


@_formula("numpy.var")
def _variance(
    keep: Keep, d_a: Any, result: Any, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    return 2 * _reduced("mean", _along(d_a, _centred(a, axis)), axis, keepdims)


@_formula("numpy.std")
def _deviation(
    keep: Keep, d_a: Any, result: Any, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    """Equal entries can miss their mean by a rounding error, which centring again removes."""
    centred = _centred(keep(_centred(a, axis)), axis)
    total = _reduced("mean", _along(d_a, centred), axis, keepdims)
    return total / xp.where(result == 0, 1, result)


@_formula("numpy.linalg.norm")
def _norm(
    keep: Keep,
    d_x: Any,
    result: Any,
    x: Any,
    ord: Any = None,
    axis: Any = None,
    keepdims: bool = False,
) -> Any:
    total = _reduced("sum", _along(d_x, x), axis, keepdims)
    return total / xp.where(result == 0, 1, result) if ord is None else None


@_formula("scipy.special.logsumexp")
def _logsumexp(
    keep: Keep, d_a: Any, result: Any, a: Any, axis: Any = None, *, keepdims: bool = False
) -> Any:
    """Normalising again cancels the rounding of a large result."""
    weights = keep(xp.exp(a - _with_axes(result, axis, keepdims)))
    return _weighted_mean(d_a, weights, axis, keepdims)


@_formula("numpy.logaddexp.reduce")
def _logaddexp(
    keep: Keep, d_a: Any, result: Any, a: Any, axis: Any = 0, *, keepdims: bool = False
) -> Any:
    return _logsumexp(keep, d_a, result, a, axis, keepdims=keepdims)


@_formula("scipy.special.log_softmax")
def _log_softmax(keep: Keep, d_x: Any, result: Any, x: Any, axis: Any = None) -> Any:
    return d_x - _reduced("sum", _scaled(d_x, xp.exp(result)), axis, keepdims=True)


@_formula("scipy.special.softmax")
def _softmax(keep: Keep, d_x: Any, result: Any, x: Any, axis: Any = None) -> Any:
    """The second centring recovers what the first loses when one probability is nearly one."""
    for _ in range(2):
        d_x = keep(d_x - _reduced("sum", _scaled(d_x, result), axis, keepdims=True))
    return _scaled(d_x, result)


@_formula("numpy.average")
def _average(
    keep: Keep, d_a: Any, result: Any, a: Any, axis: Any = None, weights: Any = None
) -> Any:
    return xp.average(d_a, axis, weights)


@_formula("numpy.pad")
def _pad(keep: Keep, d_a: Any, result: Any, a: Any, pad_width: Any, mode: str = "constant") -> Any:
    is_linear = mode in ("constant", "edge", "wrap", "reflect", "symmetric")
    return xp.pad(d_a, pad_width, mode=mode) if is_linear else None
