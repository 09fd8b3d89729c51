"""Libraries as code in a sandbox sees them: their pure functions, ready for batched arguments."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

import s2sad_rules as rules
from s2sad.batching import forms
from s2sad.batching.values import (
    Batched,
    Unbatchable,
    aligned,
    apply,
    current,
    holds_batched,
    item_by_item,
    items_of,
    with_rank,
)
from s2sad_rules.arrays.indexing import may_repeat
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, is_complex
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite, Constant, Elementwise, Function, Primitive

PACKAGES = frozenset(["numpy", "scipy", "math", "cmath", "operator", "s2sad_rules"])
_CREATORS = (np.zeros, np.ones, np.empty, np.full, np.array, np.zeros_like, np.empty_like)
_SCIPY_REDUCTIONS = [f"scipy.special.{name}" for name in ("logsumexp", "softmax", "log_softmax")]
_MATH = frozenset(
    "acos acosh asin asinh atan atanh cbrt cos cosh exp expm1 fabs log log10 log1p log2 sin sinh "  # noqa: SIM905
    "sqrt tan tanh".split()
)


class Forbidden:
    """Stands for what a sandbox cannot hold. Only the code that uses it is stopped."""

    def stop(self, *args: Any, **kwargs: Any) -> Any:
        raise Unbatchable

    __getattr__ = __call__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __array__ = stop


class Library:
    """A module, of which `convert` gives each member."""

    def __init__(self, module: Any, convert: Function) -> None:
        self.__source = module, convert

    def __getattr__(self, name: str) -> Any:
        module, convert = self.__source
        return vars(self).setdefault(name, convert(getattr(module, name)))


def member(value: Any) -> Any:
    """The stand-in for a library's module, function or constant."""
    if isinstance(value, ModuleType):
        is_pure = value.__name__.partition(".")[0] in PACKAGES and "random" not in value.__name__
        return Library(value, member) if is_pure else Forbidden()
    if type(value) in PYTHON_NUMBERS or value is None or value is np.s_ or value is rules.UNBOUND:
        return value
    if isinstance(value, type):
        return value if issubclass(value, np.generic) or value is np.errstate else Forbidden()
    is_hashable = callable(value) and type(value).__hash__ is not None
    return _function(value) if is_hashable else Forbidden()


class _Ufunc(functools.partial[Any]):
    """NumPy hands batched arguments to `Batched` itself."""

    def __getattr__(self, name: str) -> Any:
        if name == "at" and self.func is np.add:
            return forms.add_into
        return member(getattr(self.func, name))


@functools.lru_cache(maxsize=1024)
def _function(function: Any) -> Any:
    if function in _HELPERS:
        return _HELPERS[function]
    if isinstance(function, np.ufunc):
        return _Ufunc(function)
    if _is_helper(function):
        return _for_any_arguments(function, functools.partial(_by_helper, function))
    name = registry.name_of(function) or ""
    if not _is_pure(name):
        return Forbidden()
    if name.startswith("math.") and function.__name__ in _MATH:
        return _for_any_arguments(function, functools.partial(_by_ufunc, function.__name__))
    if name.startswith("operator."):
        return function
    if name in _SCIPY_REDUCTIONS:
        forms.form(function)(forms.reduction)
    return _for_any_arguments(function, functools.partial(apply, function))


def _is_pure(name: str) -> bool:
    found = registry.rules_named(name)
    are_pure = all(
        isinstance(rule, Elementwise | Primitive | Constant | Composite)
        and not getattr(rule, "writes", False)
        for rule in found
    )
    return bool(found) and are_pure and "random" not in name and not name.endswith("_memory")


def _for_any_arguments(plain: Function, batched: Function) -> Function:
    is_creator = plain in _CREATORS

    def call(*args: Any, **kwargs: Any) -> Any:
        if holds_batched(args) or (kwargs and holds_batched(kwargs.values())):
            return batched(*args, **kwargs)
        result = plain(*args, **kwargs)
        if is_creator and current.get().batches_new_arrays and result.dtype.kind in "fc":
            return forms.as_array(items_of(result).copy())
        return result

    vars(call)["plain"] = plain
    return call


def _by_ufunc(name: str, x: Any, /, *others: Any) -> Any:
    """`math` raises where NumPy gives what is not finite."""
    if others or x.ndim or x.dtype != np.float64:
        return apply(getattr(math, name), x, *others)
    with np.errstate(all="ignore"):
        result = getattr(np, name)(x.items)
    if not np.isfinite(result).all():
        raise Unbatchable
    return Batched(result)


# What emitted code calls.


def _is_helper(function: Any) -> bool:
    """The rules' own functions, which serve any array library and change nothing."""
    if type(function) is not FunctionType:
        return False
    is_public = vars(rules).get(function.__name__) is function
    is_arithmetic = is_public and function.__module__.startswith("s2sad_rules.arrays.")
    return is_arithmetic or function is registry.function_named(function.__name__)


def _by_helper(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (Unbatchable, TypeError, AttributeError, ValueError):
        return item_by_item(function, args, kwargs, may_copy=True)


def _broadcasting(helper: Function) -> Function:
    def call(x: Any, y: Any) -> Any:
        if isinstance(x, Batched) or isinstance(y, Batched):
            return Batched(helper(*aligned(x, y)))
        return helper(x, y)

    return call


def _scaled(tangent: Any, partial: Any) -> Any:
    if not (isinstance(tangent, Batched) or isinstance(partial, Batched)):
        return rules.scaled(tangent, partial)
    x, y = aligned(tangent, partial)
    is_harmless = isinstance(y, float) and 0 < abs(y) <= 1e100  # it needs no mask, and is quiet
    return Batched(x * y if is_harmless else rules.scaled(x, y))


def zeros_like(value: Any) -> Any:
    return forms.zeros_for(value) if getattr(value, "ndim", 0) else 0.0


def _as_buffer(tangent: Any, like: Any) -> Any:
    if not isinstance(like, np.ndarray | Batched) or (type(like) is Batched and not like.ndim):
        return tangent
    buffer = forms.zeros_for(like)
    buffer[...] = tangent if like.dtype.kind == "c" else tangent.real
    return buffer


def _spread(direction: Any, like: Any) -> Any:
    shape = getattr(like, "shape", ())
    if getattr(direction, "shape", ()) == shape:
        return direction
    if not isinstance(direction, Batched):
        return rules.spread(direction, forms.first_item(like))
    return Batched(
        np.broadcast_to(with_rank(direction, len(shape)), (len(direction.items), *shape))
    )


def _take_at(buffer: Any, index: Any) -> Any:
    if not isinstance(buffer, Batched) or (may_repeat(index) and holds_batched([index])):
        raise Unbatchable
    taken: Any = buffer[index].copy()
    if may_repeat(index):  # only the last write to a position counts
        taken = np.where(rules.take_at(np.ones(buffer.shape, bool), index), taken, 0)
    buffer[index] = 0
    return taken


def _pushforward(name: str, tangents: Any, /, *args: Any, **kwargs: Any) -> Any:
    return item_by_item(rules.pushforward, (name, tangents, *args), kwargs, may_copy=True)


_LIKE_UFUNCS = (rules.times, rules.divide, rules.over, rules.over_norm, rules.select)
_HELPERS: dict[Any, Any] = {
    **{f: _broadcasting(f) for f in _LIKE_UFUNCS},
    rules.scaled: _scaled,
    rules.zeros_like: zeros_like,
    rules.as_buffer: _as_buffer,
    rules.spread: _spread,
    rules.add_at: forms.add_into,
    rules.take_at: _take_at,
    rules.pushforward: _pushforward,
    rules.detached: lambda t: t.copy() if isinstance(t, np.ndarray | Batched) else t,
    rules.power: rules.power,
    rules.check_bound: rules.check_bound,
    rules.namespace: lambda *values: current.get().numpy,
    operator.index: operator.index,
}


# Python's own.


def _extreme(builtin: Function, wins: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != 2 or not holds_batched(args):
            return builtin(*args, **kwargs)
        first, second = args
        if any(np.ndim(arg) or np.result_type(arg) != np.float64 for arg in args):
            return builtin(first, second)
        return Batched(np.where(*aligned(wins(second, first), second, first)))

    return call


class _Float:
    """Callable like `float`, and still a dtype to NumPy."""

    dtype = np.dtype(float)

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, Batched):
            return float(value)
        if value.dtype.kind == "f" and value.dtype != float:
            raise Unbatchable  # Python's float is a double alone, and a single beside singles
        if value.ndim or is_complex(value):
            return apply(float, value)
        return Batched(value.items.astype(float))


_PURE_BUILTINS = (
    "abs all any bool complex dict enumerate int len list map pow range reversed slice sorted sum "
    "tuple zip Ellipsis"
)
BUILTINS = {
    **{name: getattr(builtins, name) for name in _PURE_BUILTINS.split()},
    "max": _extreme(max, operator.gt),
    "min": _extreme(min, operator.lt),
    "float": _Float(),
}
