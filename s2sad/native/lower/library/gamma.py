"""The gamma function and its logarithm, which likelihoods of counts are full of."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.library.python import to_float
from s2sad.native.lower.library.table import implements
from s2sad.native.lower.sequences import as_numeric
from s2sad.native.lower.values import PYTHON, Number, Numeric
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.terms import FLOAT64, Term, call, constant

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730}
_AWKWARD = "the gamma function is given an awkward number"
_SHIFT = 12  # from here on the asymptotic series is exact to rounding


def _digamma(x: Term) -> Term:
    """For positive x, by recurrence and the asymptotic series (DLMF 5.5.2 and 5.11.2)."""
    far, series, steps = x + _SHIFT, constant(0, FLOAT64), constant(0, FLOAT64)
    inverse_square = 1 / (far * far)
    for order, number in reversed(_BERNOULLI.items()):
        series = (series + number / order) * inverse_square
    for step in reversed(range(_SHIFT)):
        steps = steps + 1 / (x + step)
    return call("log", far) - 0.5 / far - series - steps


def _trigamma(x: Term) -> Term:
    """The derivative of that, term by term."""
    far, series, steps = x + _SHIFT, constant(0, FLOAT64), constant(0, FLOAT64)
    inverse_square = 1 / (far * far)
    for number in reversed(_BERNOULLI.values()):
        series = (series + number) * inverse_square
    for step in reversed(range(_SHIFT)):
        steps = steps + 1 / ((x + step) * (x + step))
    return (1 + series) / far + 0.5 * inverse_square + steps


def _log_gamma(b: Builder, value: Value, order: int = 0) -> Value:
    x = arithmetic.convert(b, value, FLOAT64)
    b.check((x.term > 0) & (x.term < 1e300), _AWKWARD)
    formulas: list[Callable[[Term], Term]] = [
        functools.partial(call, "lgamma"),
        _digamma,
        _trigamma,
    ]
    return b.let(
        ("lgamma", order), formulas[order](x.term), {0: x}, lambda _: formulas[order + 1](x.term)
    )


@implements("math.lgamma")
def lgamma(b: Builder, x: Any, /) -> Number:
    return Number(_log_gamma(b, to_float(b, x).value), PYTHON)


@implements("math.gamma")
def gamma(b: Builder, x: Any, /) -> Number:
    given = to_float(b, x).value
    b.check((given.term > 1e-300) & (given.term < 171), _AWKWARD, b.calling_out)
    value = call("tgamma", given.term)
    return Number(b.let("gamma", value, {0: given}, lambda _: value * _digamma(given.term)), PYTHON)


def _of_array(order: int, b: Builder, x: Any, /) -> Numeric:
    given = as_numeric(b, x)
    if given.dtype.itemsize < FLOAT64.itemsize:
        raise Declined("the gamma function has a loop kernel only in double precision")
    return arrays.mapped(b, lambda value: _log_gamma(b, value, order), [given], FLOAT64)


for _order, _name in enumerate(["gammaln", "digamma"]):
    implements(f"scipy.special.{_name}")(functools.partial(_of_array, _order))
