"""The methods that all distributions of `scipy.stats` share, frozen or not.

A call goes to the first of these that fits: the distribution's own rule, the density as the
slope of a probability, differences, the density's own formula, and SciPy's source.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import over, times
from s2sad_rules.arrays.differencing import cotangent_by_differences
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.stats import _positive, _standardised
from s2sad_rules.runtime.follow.array_likes import is_plain
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.follow.stand_ins import Setting, fixed, own_source, stand_in
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table import registry
from s2sad_rules.table.forms import bookkeeping, followed, pullback

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory

# SciPy takes another formula where a shape of these is zero, and the usual one cancels near there.
_SWITCH_AT_ZERO = {"genextreme", "genpareto", "kappa4", "ncx2", "pearson3", "skewnorm"}
_NEAR_ZERO = 2.0**-8
# These are special functions in their own right: compiled, or written through a kink.
_SPECIAL = {
    "genhyperbolic",
    "geninvgauss",
    "tukeylambda",
    "nchypergeom_fisher",
    "nchypergeom_wallenius",
}
_SPECIAL_PROBABILITIES = {"gennorm", "vonmises", "vonmises_line"}
_SIGNS = {"cdf": 1.0, "logcdf": 1.0, "ppf": 1.0, "sf": -1.0, "logsf": -1.0, "isf": -1.0}


class Method(Setting):
    """A method of one of SciPy's own distributions, with the arguments that are not operands."""

    @bookkeeping
    def __init__(self, distribution: Any, name: str, *leading: Any, **options: Any) -> None:
        self.distribution, self.name = distribution, name
        self.leading, self.options = leading, options


def differenced(method: Method, varied: tuple[bool, ...], *operands: Array) -> Array:
    """The method's result. `varied` says which operands need a derivative."""
    function = getattr(method.distribution, method.name)
    return function(*method.leading, *operands, **method.options)


@pullback(f"{__name__}.differenced", wrt="operands", broadcasts=True, varying=True)
def differenced_pullback(
    cotangent: Array, method: Method, varied: tuple[bool, ...], *operands: Array
) -> list[Array]:
    function = functools.partial(differenced, method, varied)
    what = f"`{method.distribution.name}.{method.name}`"
    return [
        cotangent_by_differences(cotangent, function, operands, i, what) if varied[i] else 0.0
        for i in range(len(operands))
    ]


def _by_differences(memory: Memory, method: Method, operands: list[Any]) -> Array:
    varied = tuple([memory.call(varies, operand) for operand in operands])
    return memory.call(differenced, method, varied, *operands)


def standard(method: Method, x: Array, *shapes: Array) -> Array:
    """A probability or a quantile, at location zero and scale one."""
    return getattr(method.distribution, method.name)(x, *shapes)


@pullback(f"{__name__}.standard", wrt="x", broadcasts=True, varying=True)
def standard_pullback(
    cotangent: Array, result: Array, method: Method, x: Array, *shapes: Array
) -> Array:
    distribution, signed = method.distribution, _SIGNS[method.name] * cotangent
    if method.name in ("ppf", "isf"):
        return over(signed, distribution.pdf(result, *shapes))
    if method.name in ("cdf", "sf"):
        return times(signed, distribution.pdf(x, *shapes))
    return times(signed, np.exp(distribution.logpdf(x, *shapes) - result))


def _probability(method: Method, x: Array, loc: Array, scale: Array, *shapes: Array) -> Array:
    return standard(method, _standardised(x, loc, scale), *shapes)


def _quantile(method: Method, q: Array, loc: Array, scale: Array, *shapes: Array) -> Array:
    return standard(method, np.asarray(q), *shapes) * _positive(scale) + np.asarray(loc)


@bookkeeping
def _is_inside(distribution: Any, x: Any, shapes: list[Any], place: list[Any]) -> bool:
    """Are the parameters valid, and all points within the support?"""
    if not is_plain([x, shapes, place]):
        return False
    low, high = distribution.support(*shapes, *place)
    return bool(np.size(x) and np.all((low < x) & (x < high)))


def _density(
    memory: Memory, distribution: Any, name: str, x: Any, shapes: list[Any], place: list[Any]
) -> Array:
    """By the method that a subclass defines, without the sorting of cases around it."""
    z = memory.call(_standardised, x, *place)
    shape = np.broadcast_shapes(*map(np.shape, [z, *shapes]))
    flat = [memory.call(_flattened, operand, shape) for operand in [z, *shapes]]
    found = memory.call(getattr(distribution, f"_{name}"), *flat)
    return memory.call(
        _scaled_density if name == "pdf" else _scaled_log_density, found, shape, place[1]
    )


def _flattened(operand: Array, shape: tuple[int, ...]) -> Array:
    return (np.asarray(operand) + np.zeros(shape, np.int8)).reshape(-1)


def _scaled_density(density: Array, shape: tuple[int, ...], scale: Array) -> Array:
    return _unflattened(density, shape) / np.asarray(scale)


def _scaled_log_density(density: Array, shape: tuple[int, ...], scale: Array) -> Array:
    return _unflattened(density, shape) - np.log(scale)


def _unflattened(found: Array, shape: tuple[int, ...]) -> Array:
    """A flat density may be given as one number."""
    return (found + np.zeros(shape).reshape(-1)).reshape(shape)


@bookkeeping
def _original(distribution: Any) -> Any:
    """The one in `scipy.stats`, of which freezing makes a copy. None for a user's own."""
    found = vars(scipy.stats).get(getattr(distribution, "name", None))
    if type(found) is not type(distribution):
        return None
    is_same = (found.a, found.b) == (distribution.a, distribution.b)
    return found if is_same and np.isnan(distribution.badvalue) else None


@bookkeeping
def _parameters(distribution: Any, args: Args, kwargs: Kwargs) -> tuple[list[Any], list[Any]]:
    """The shapes, and then the location and any scale. Both are empty for any other call."""
    if distribution is None:
        return [], []
    place = {"loc": 0, "scale": 1} if hasattr(distribution, "pdf") else {"loc": 0}
    shapes = (distribution.shapes or "").replace(",", " ").split()
    given = dict(zip([*shapes, *place], args, strict=False))
    found = {**place, **given, **kwargs}
    if len(given) < len(args) or given.keys() & kwargs.keys() or found.keys() != {*shapes, *place}:
        return [], []
    return [found[name] for name in shapes], [found[name] for name in place]


@bookkeeping
def _is_differenced(distribution: Any, name: str, shapes: list[Any]) -> bool:
    if distribution.name in _SWITCH_AT_ZERO:
        return any(np.any(np.abs(shape) < _NEAR_ZERO) for shape in shapes)
    is_special = distribution.name in _SPECIAL_PROBABILITIES and name in _SIGNS
    return is_special or distribution.name in _SPECIAL


@bookkeeping
def _has_rule(distribution: Any, name: str) -> bool:
    return bool(distribution and registry.rules_named(f"scipy.stats.{distribution.name}.{name}"))


@followed(
    *[f"scipy.stats.rv_continuous.{name}" for name in ("pdf", "logpdf", *_SIGNS)],
    *[f"scipy.stats.rv_discrete.{name}" for name in ("pmf", "logpmf", "cdf", "sf")],
)
def _follow_at_points(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    original: Any = _original(args[0]) if len(args) > 1 else None
    name = callee.__name__
    if _has_rule(original, name):
        return memory.call(getattr(original, name), *args[1:], **kwargs)
    shapes, place = _parameters(original, args[2:], kwargs)
    if not place or not memory.call(varies, args[1], *shapes, *place):
        return call_function(memory, callee, args, kwargs)
    x, is_continuous, shapes_vary = args[1], len(place) == 2, memory.call(varies, *shapes)
    if is_continuous and name in _SIGNS and not shapes_vary:
        formula = _quantile if name in ("ppf", "isf") else _probability
        return memory.call(formula, Method(original, name), x, *place, *shapes)
    if original.name in _SPECIAL or (shapes_vary and _is_differenced(original, name, shapes)):
        return _by_differences(memory, Method(original, name), [x, *shapes, *place])
    if name in ("pdf", "logpdf") and _is_inside(original, x, shapes, place):
        return _density(memory, original, name, x, shapes, place)
    return call_function(memory, callee, args, kwargs)


@followed(*[f"scipy.stats.rv_continuous.{name}" for name in ("stats", "moment", "entropy")])
def _follow_summary(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """`mean`, `var` and `std` call `stats`."""
    original, name, others = _original(args[0]), callee.__name__, dict(kwargs)
    wanted, rest = others.pop("moments", "mv"), list(args[1:])
    order = [others.pop("order") if "order" in others else rest.pop(0)] if name == "moment" else []
    shapes, place = _parameters(original, rest, others)
    if not (memory.call(varies, *shapes) and _is_differenced(original, name, shapes)):
        return call_function(memory, callee, args, kwargs)
    if name != "stats":
        return _by_differences(memory, Method(original, name, *order), [*shapes, *place])
    methods = [Method(original, name, moments=letter) for letter in "mvsk" if letter in wanted]
    found = [_by_differences(memory, method, [*shapes, *place]) for method in methods]
    return found[0] if len(found) == 1 else tuple(found)


@stand_in("scipy.stats.rv_continuous.rvs")
def variates(
    self: Any, *args: Any, size: Any = None, random_state: Any = None, **kwargs: Any
) -> Array:
    """A standard draw, moved to its location and scale."""
    if len(args) > self.numargs + 2:
        args, size = args[:-1], args[-1]
    is_discrete = kwargs.pop("discrete", False)
    shapes, loc, scale = self._parse_args(*args, **kwargs)
    fixed([shapes, loc] if is_discrete else shapes, "the shape of a draw")
    placement = np.zeros(np.broadcast_shapes(np.shape(loc), np.shape(scale)))
    if np.any(np.less(scale, 0)):
        raise ValueError("Domain error in arguments. The `scale` parameter must be positive.")
    draw: Any = own_source(scipy.stats.rv_continuous.rvs)  # `self` may vary too
    standard = draw(
        self, *shapes, loc=placement, size=size, random_state=random_state, discrete=is_discrete
    )
    return standard * np.asarray(scale) + np.asarray(loc)
