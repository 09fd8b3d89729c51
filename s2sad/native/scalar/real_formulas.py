"""The value of each function of real operands, by rule name. No derivatives: rules give those.

Operands arrive in the dtype that NumPy would compute in.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from s2sad.native.scalar.terms import BOOL, Term, call, cast, checked, constant, select

T = TypeVar("T")

LONGEST_EXPANDED_POWER = 8  # each product adds a rounding error


def is_nan(x: Term) -> Term:
    return x.differs(x)


def is_finite(x: Term) -> Term:
    return abs(x) < math.inf


def is_infinite(x: Term) -> Term:
    return abs(x).equals(math.inf)


def unless_nan(x: Term) -> Term:
    return checked(x, ~is_nan(x))


def unchanged(x: T) -> T:
    return x


def _repeated_product(base: Term, count: int) -> Term:
    if count == 1:
        return base
    half = _repeated_product(base, count // 2)
    return half * half * base if count % 2 else half * half


def small_integer(x: Term, limit: int) -> int | None:
    known = x.op == "constant" and abs(x.value) <= limit and x.value == int(x.value)
    return int(x.value) if known else None


def power(x: Term, y: Term) -> Term:
    count = small_integer(y, LONGEST_EXPANDED_POWER)
    if count == 0:
        return constant(1, x.dtype)
    if count is not None:
        return _repeated_product(x if count > 0 else 1 / x, abs(count))
    if y.is_constant(0.5):
        return call("sqrt", x)
    if y.is_constant(-0.5):
        return select(x.equals(-math.inf), 0, 1 / call("sqrt", x + 0))  # adding drops a zero's sign
    return call("pow", x, y)


def integer_power(x: Term, y: Term) -> Term:
    if not small_integer(y, LONGEST_EXPANDED_POWER) or y.value < 0:
        raise TypeError("only small positive powers of integers are compiled")
    return power(x, y)


def sign(x: Term) -> Term:
    return select(x > 0, 1, select(x < 0, -1, abs(x)))


def maximum(x: Term, y: Term) -> Term:
    return select((x > y) | is_nan(x), x, y)


def minimum(x: Term, y: Term) -> Term:
    return select((x < y) | is_nan(x), x, y)


def clip(x: Term, low: Term, high: Term) -> Term:
    return minimum(maximum(x, low), high)


def heaviside(x: Term, at_zero: Term) -> Term:
    return select(x.equals(0), at_zero, select(x < 0, 0, sign(x)))


def _wraps(x: Term, y: Term) -> Term:
    """Does C's remainder have the other sign than Python's?"""
    rest = call("fmod", x, y)
    return rest.differs(0) & ((y < 0) ^ (rest < 0))


def remainder(x: Term, y: Term) -> Term:
    rest = call("fmod", x, y)
    return select(_wraps(x, y), rest + y, select(rest.equals(0), call("copysign", 0, y), rest))


def floor_divide(x: Term, y: Term) -> Term:
    """Consistent with `remainder`, which `floor(x / y)` is not."""
    exact = (x - call("fmod", x, y)) / y
    exact = select(_wraps(x, y), exact - 1, exact)
    whole = select(exact.equals(0), call("copysign", 0, x / y), call("rint", exact))
    return select(y.equals(0), x / y, whole)


def _log_add_exp(exp: str, log_of_base: float, x: Term, y: Term) -> Term:
    gap = select(x.equals(y), 0, -abs(x - y))  # equal infinities have no difference
    return maximum(x, y) + call("log1p", call(exp, gap)) * (1 / log_of_base)


def sinc(x: Term) -> Term:
    angle = x * math.pi
    return select(x.equals(0), 1, call("sin", angle) / angle)


def cis(x: Term) -> tuple[Term, Term]:
    return call("cos", x), call("sin", x) + 0


def cispi(x: Term) -> tuple[Term, Term]:
    """Whole turns come off before pi comes in, so half-integers are exact at any size."""
    angle = x - 2 * call("rint", x * 0.5)
    mirrored = select(abs(angle) > 0.5, call("copysign", 1, angle) - angle, angle)
    return call("sin", (0.5 - abs(angle)) * math.pi), call("sin", mirrored * math.pi) + 0


def expit(x: Term) -> Term:
    return 1 / (1 + call("exp", -x))


def log_expit(x: Term) -> Term:
    return select(x < 0, x, -0.0) - call("log1p", call("exp", -abs(x)))


def logit(x: Term) -> Term:
    twice_offset = 2 * (x - 0.5)
    central = call("log1p", twice_offset) - call("log1p", -twice_offset)
    return select((x < 0.3) | (x > 0.65), call("log", x / (1 - x)), central)


def _times_log(log: str, x: Term, y: Term) -> Term:
    return select(x.equals(0) & ~is_nan(y), 0, x * call(log, y))


Formula = Callable[..., Any]

ANY_REAL: dict[str, Formula] = {
    "numpy.less": operator.lt,
    "numpy.less_equal": operator.le,
    "numpy.greater": operator.gt,
    "numpy.greater_equal": operator.ge,
    "numpy.equal": Term.equals,
    "numpy.not_equal": Term.differs,
    "numpy.logical_and": lambda x, y: cast(x, BOOL) & cast(y, BOOL),
    "numpy.logical_or": lambda x, y: cast(x, BOOL) | cast(y, BOOL),
    "numpy.logical_xor": lambda x, y: cast(x, BOOL) ^ cast(y, BOOL),
    "numpy.logical_not": lambda x: ~cast(x, BOOL),
    "numpy.maximum": maximum,
    "numpy.minimum": minimum,
    "numpy.fmax": lambda x, y: select((x > y) | is_nan(y), x, y),
    "numpy.fmin": lambda x, y: select((x < y) | is_nan(y), x, y),
    "numpy.clip": clip,
    "numpy.isnan": is_nan,
    "numpy.real": unchanged,
    "numpy.imag": lambda x: constant(0, x.dtype),
    "numpy.conjugate": unchanged,
}

_BITWISE: dict[str, Formula] = {
    "numpy.bitwise_and": operator.and_,
    "numpy.bitwise_or": operator.or_,
    "numpy.bitwise_xor": operator.xor,
    "numpy.invert": operator.invert,
}

_RING: dict[str, Formula] = {
    "numpy.add": operator.add,
    "numpy.subtract": operator.sub,
    "numpy.multiply": operator.mul,
    "numpy.negative": operator.neg,
    "numpy.positive": unchanged,
    "numpy.absolute": abs,
    "numpy.sign": sign,
    "numpy.square": lambda x: x * x,
    "s2sad_rules.abs2": lambda x: x * x,
}

_SAME_NAME_IN_C = (
    "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
    " hypot copysign floor ceil trunc rint fmod"
)
_INVERSES = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]

BOOLEAN = ANY_REAL | _BITWISE | {"numpy.add": operator.or_, "numpy.multiply": operator.and_}
INTEGER: dict[str, Formula] = ANY_REAL | _BITWISE | _RING | {"numpy.power": integer_power}
FLOATING: dict[str, Formula] = {
    **ANY_REAL,
    **_RING,
    **{f"numpy.{name}": partial(call, name) for name in _SAME_NAME_IN_C.split()},
    **{f"numpy.arc{name}": partial(call, f"a{name}") for name in _INVERSES},
    "numpy.divide": operator.truediv,
    "numpy.reciprocal": lambda x: 1 / x,
    "numpy.power": power,
    "numpy.float_power": partial(call, "pow"),
    "numpy.remainder": remainder,
    "numpy.floor_divide": floor_divide,
    "numpy.heaviside": heaviside,
    "numpy.logaddexp": partial(_log_add_exp, "exp", 1.0),
    "numpy.logaddexp2": partial(_log_add_exp, "exp2", math.log(2)),
    "numpy.sinc": sinc,
    "numpy.angle": lambda x: call("atan2", 0, x),
    "numpy.deg2rad": lambda x: x * (math.pi / 180),
    "numpy.rad2deg": lambda x: x * (180 / math.pi),
    "numpy.isfinite": is_finite,
    "numpy.isinf": is_infinite,
    "numpy.signbit": lambda x: call("copysign", 1, x) < 0,
    "s2sad_rules.cis": cis,
    # Emitted code's own arithmetic differs from the ordinary kind only where that gives NaN.
    "s2sad_rules.times": lambda x, y: unless_nan(x * y),
    "s2sad_rules.select": lambda x, y: unless_nan(x * y),
    "s2sad_rules.over": lambda x, y: unless_nan(x / y),
    "s2sad_rules.conj": unchanged,
    "s2sad_rules.cispi": cispi,
    "math.erf": partial(call, "erf"),
    "math.erfc": partial(call, "erfc"),
    "scipy.special.ndtr": lambda x: 0.5 * call("erfc", x * -math.sqrt(0.5)),
    "scipy.special.expit": expit,
    "scipy.special.log_expit": log_expit,
    "scipy.special.softplus": lambda x: -log_expit(-x),
    "scipy.special.logit": logit,
    "scipy.special.xlogy": partial(_times_log, "log"),
    "scipy.special.xlog1py": partial(_times_log, "log1p"),
}
