"""Calls to functions that a kernel computes itself: elementwise rules, and those of `library`."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from s2sad.native.lower import (
    arithmetic,
    arrays,
    dicts,
    library,
    memory_order,
    operators,
    sequences,
    special,
)
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.mixed_numbers import require_a_float
from s2sad.native.lower.outside import Handle, Outer
from s2sad.native.lower.values import Complex, Computed, Display, Kept, Number, Numeric, View
from s2sad.native.scalar import foreign
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.plan import Site
from s2sad.native.scalar.real_formulas import FLOATING
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Elementwise, Followed

_OURS = ("s2sad_rules.", "s2sad.native.")
_KEEP_NUMBERS = frozenset(["ndarray.item", "numpy.float64", "numpy.float32", "numpy.clip"])


@dataclass(frozen=True)
class Method:
    """What is called by `receiver.name(...)`. The receiver is the first argument."""

    owner: type
    name: str


@dataclass(frozen=True, eq=False)
class Frozen:
    """A distribution of `scipy.stats` or one of its methods, with the parameters."""

    function: Any
    args: list[Any]
    kwargs: dict[str, Any]
    site: Site  # as for an iterator, this keeps it from being joined or stored

    def method(self, name: str) -> Frozen:
        return replace(self, function=getattr(self.function, name))


def is_distribution(value: Any) -> bool:
    """Is it one whose methods have rules of their own?"""
    return type(value).__module__.startswith("scipy.stats.") and bool(registry.name_of(value))


def method_of(receiver: Any, name: str) -> Method | None:
    if isinstance(receiver, Numeric | Complex):
        return Method(np.ndarray, name)
    if isinstance(receiver, Display | GrowingList):
        return Method(getattr(receiver, "cls", list), name)
    if dicts.is_dict(receiver):
        return Method(dict, name)
    if isinstance(receiver, Outer) and receiver.kind.cls is list:
        if name != "append" or not receiver.inputs.is_whole:
            raise Declined("it changes a list that was made outside the kernel")
        return Method(list, name)
    if isinstance(receiver, Handle | Kept):
        return Method(receiver.cls, name)
    return Method(str, name) if isinstance(receiver, str) else None


def name_of(callee: Any) -> str:
    if isinstance(callee, Method):
        home = "numpy.random." * callee.owner.__module__.startswith("numpy.random")
        return f"{home}{callee.owner.__name__}.{callee.name}"
    owner, name = getattr(callee, "__self__", None), getattr(callee, "__name__", "")
    if isinstance(owner, np.ufunc):
        return f"{name_of(owner)}.{name}"
    module = str(getattr(callee, "__module__", None))
    is_own = getattr(sys.modules.get(module), "__dict__", {}).get(name) is callee
    return registry.name_of(callee) or (f"{module}.{name}" if is_own else name or "a callee")


def implementation_of(callee: Any) -> library.Implementation | None:
    name = name_of(callee)
    if any(type(rule) is Followed for rule in registry.rules_named(name)):
        raise Declined(f"`{name}` has a rule that runs in Python")
    return own_code(callee)


def own_code(callee: Any) -> library.Implementation | None:
    """A helper of the rules may have a public name, and is also known by where it is defined."""
    is_helper = isinstance(callee, FunctionType) and str(callee.__module__).startswith(_OURS)
    found = is_helper and library.IMPLEMENTATIONS.get(f"{callee.__module__}.{callee.__name__}")
    return found or library.IMPLEMENTATIONS.get(name_of(callee))


def call(b: Builder, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    name = name_of(callee)
    if implementation := implementation_of(callee):
        try:
            inspect.signature(implementation).bind(b, *args, **kwargs)
        except TypeError as error:
            raise Declined(f"`{name}` has no loop kernel for these arguments") from error
        if name.startswith(("numpy.", "ndarray.")) and name not in _KEEP_NUMBERS:
            require_a_float(b, [*args, *kwargs.values()])
        return memory_order.following(name, args, implementation(b, *args, **kwargs), False)
    out = kwargs.get("out")
    rule = registry.rule_for(name, args, {k: v for k, v in kwargs.items() if k != "out"})
    if name.startswith(foreign.PREFIX) and not kwargs and getattr(rule, "name", "") not in FLOATING:
        return memory_order.following(name, args, special.call(b, rule, name, args), True)
    if not isinstance(rule, Elementwise) or rule.may_alias:
        raise Declined(f"`{name}` has no loop kernel")
    library_name, _, function = name.partition(".")
    if library_name == "operator":
        return operators.operate(b, function, args)
    if library_name == "math" and all(isinstance(x, Number) for x in args):
        return arithmetic.from_math(b, rule, args)
    if library_name in ("math", "cmath", "builtins"):
        raise Declined(f"`{name}` has no loop kernel for these arguments")
    return _array_function(b, rule, args, out)


def _array_function(b: Builder, rule: Elementwise, args: Sequence[Any], out: Any) -> Any:
    result = arrays.elementwise(b, rule, [sequences.as_numeric(b, x) for x in args])
    if out is None:
        return memory_order.following(rule.name, args, result, is_elementwise=True)
    if not isinstance(out, View | Computed):
        raise Declined("`out=` is not an array")
    operators.write_result(b, out, result)
    return out
