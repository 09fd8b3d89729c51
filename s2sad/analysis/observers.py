"""Resolve operations that only look at a value: tests, lengths and printing.

Kinds often settle their answer. An object's special methods may make them run code of its own.
"""

from __future__ import annotations

import abc
import collections
import enum
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from types import FunctionType, UnionType
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.heap import entry, keys_of
from s2sad.analysis.kinds import UNKNOWN, Box, Inert, Kind, Known, Numeric, Tuple
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import is_users_class, literal_kind, nothing_is_active
from s2sad.analysis.sparse import AnyFormat
from s2sad.frontend import resuming
from s2sad_rules.arrays import namespaces
from s2sad_rules.runtime.follow import hooks, syntax

_SEARCHING = ("__contains__", "__eq__", "__iter__", "__next__", "__getitem__")
BY_FUNCTION: dict[Any, tuple[Kind, Sequence[str]]] = {
    len: (kinds.INT, ("__len__",)),
    bool: (kinds.BOOL, hooks.TESTING),
    operator.contains: (kinds.BOOL, _SEARCHING),
}
# Each gives the answers that it could have for a number, or for a container.
QUERIES: dict[Any, Callable[[Any], list[bool]]] = {
    namespaces.is_array: lambda k: [form == "array" for form in getattr(k, "forms", "-")],
    namespaces.is_number: lambda k: [f in ("python", "scalar") for f in getattr(k, "forms", "-")],
    np.isscalar: lambda k: [f in ("python", "scalar") for f in getattr(k, "forms", "-")],
    namespaces.is_inexact: lambda k: [field in "fc" for field in getattr(k, "fields", "-")],
    namespaces.is_complex: lambda k: [field == "c" for field in getattr(k, "fields", "-")],
    namespaces.is_device_array: lambda k: [False],
    namespaces.is_cupy_array: lambda k: [False],
}
_PYTHON: dict[str, list[type]] = {"b": [bool], "i": [int], "f": [float], "c": [complex]}
_NUMPY: dict[str, list[type]] = {
    "b": [np.bool_],
    "i": [np.int64, np.uint8],
    "f": [np.float64, np.float32],
    "c": [np.complex128, np.complex64],
}


_TABLES = (dict, collections.defaultdict)


def may_run(r: Resolver, names: Sequence[str], *exprs: ir.Expr) -> bool:
    """An unknown object counts only once differentiated values can have got into it."""
    is_exposed = r.heap.is_volatile or r.session.is_active is not nothing_is_active
    is_shallow = names[0] in hooks.TESTING
    for expr in exprs:
        kind = r.kind(expr)
        for part in kinds.options(kind) if is_shallow else kinds.parts(kind):
            cls = getattr(part, "cls", None)
            if isinstance(part, kinds.Made):
                return not is_shallow
            if is_exposed if part is UNKNOWN else cls and any(hooks.hook(cls, n) for n in names):
                return True
    return False


def observe(r: Resolver, result: Kind, names: Sequence[str], *exprs: ir.Expr) -> Action:
    """An operation that looks at its operands and keeps nothing."""
    if may_run(r, names, *exprs):
        return replace(r.opaque(*exprs), result=result)
    return Action(How.PLAIN, result)


def search(r: Resolver, item: ir.Expr, container: ir.Expr) -> Action:
    """A dict is searched through its keys alone."""
    kind = r.kind(container)
    if may_match_varying_key(r, item, container):
        return replace(r.opaque(item, container), result=kinds.BOOL)
    if isinstance(kind, Box) and kind.cls in _TABLES and kinds.is_plain(r.kind(item)):
        return Action(How.PLAIN, kinds.BOOL)
    return observe(r, kinds.BOOL, _SEARCHING, item, container)


def may_match_varying_key(r: Resolver, key: ir.Expr, container: ir.Expr) -> bool:
    """Then the run time checks that the two are the same value, and not merely equal."""
    kind = r.kind(container)
    if isinstance(kind, Box) and kind.cls in _TABLES:
        kind = entry(kind, kinds.KEYS)
    elif kind is not UNKNOWN:
        return False
    return kinds.Activity.CONSTANT not in map(kinds.activity_of, (kind, r.kind(key)))


def settled(answer: Any) -> Action | None:
    """The action for an operation whose answer the kinds give, unless that is None."""
    return None if answer is None else Action(How.PLAIN, literal_kind(answer), is_settled=True)


def truth(kind: Kind) -> bool | None:
    if isinstance(kind, Numeric):
        return bool(kind.value) if isinstance(kind.value, int) else None
    if isinstance(kind, Tuple) and kind.cls in (tuple, list):
        return bool(kind.items)
    if (keys := keys_of(kind)) is not None:
        return bool(keys)
    if isinstance(kind, Known) and (kind.value is None or isinstance(kind.value, str)):
        return bool(kind.value)
    return None


def answer_of_operator(name: str, given: list[Kind]) -> bool | None:
    """The outcome of `not x`, `x is None`, `name == "a"` and the like, where kinds decide it."""
    if name == "not_":
        return None if (is_true := truth(given[0])) is None else not is_true
    if len(given) != 2:
        return None
    left, right = given
    if name in ("in", "not in"):
        found = _is_in(left, right)
    elif name in ("is_", "is_not"):
        found = _is_same(left, right)
    elif name in ("eq", "ne") and _is_symbol(left) and _is_symbol(right):
        found = left == right
    elif name in ("eq", "ne", "lt", "le", "gt", "ge") and all(map(_is_whole, given)):
        return bool(getattr(operator, name)(*(getattr(kind, "value", 0) for kind in given)))
    else:
        return None
    return None if found is None else found == (name in ("in", "is_", "eq"))


def union_of_classes(given: list[Kind]) -> Any:
    """What `list | tuple` gives."""
    classes: list[Any] = [kind.value for kind in given if isinstance(kind, Known)]
    are_classes = len(classes) == 2 and all(
        type(c) in (type, UnionType) or c is None for c in classes
    )
    return _union(*classes) if are_classes and any(classes) else None


_union = functools.cache(operator.or_)  # one object, as kinds go by identity


def _is_whole(kind: Kind) -> bool:
    return isinstance(kind, Numeric) and isinstance(kind.value, int)


def _is_symbol(kind: Kind) -> bool:
    """Is it a value that equals no other known one?"""
    if not isinstance(kind, Known):
        return False
    is_member = isinstance(kind.value, enum.Enum) and type(kind.value).__eq__ is object.__eq__
    return is_member or kind.value is None or type(kind.value) is str


def _is_same(left: Kind, right: Kind) -> bool | None:
    singletons = [k for k in (left, right) if isinstance(k, Known) and not kinds.is_text(k)]
    if not singletons or UNKNOWN in (left, right):
        return None
    if len(singletons) == 2:
        return left == right
    others = kinds.options(right if singletons[0] is left else left)
    value = singletons[0].value
    is_unlike = value is None or value is NotImplemented or isinstance(value, type | enum.Enum)
    return False if is_unlike and singletons[0] not in others else None


def _is_in(item: Kind, container: Kind) -> bool | None:
    if not _is_symbol(item):
        return None
    if (keys := keys_of(container)) is not None:
        return any(item == Known(key) for key in keys)
    if isinstance(container, Tuple) and container.cls in (tuple, list):
        return item in container.items if all(map(_is_symbol, container.items)) else None
    return None


def answer_of_function(r: Resolver, function: Any, given: list[Kind]) -> Any:
    """That of `len`, `type`, `isinstance` and their kin."""
    first, *rest = given
    if function is bool and not rest:
        return truth(first)
    if function is len and not rest:
        if isinstance(first, Tuple) and getattr(first.cls, "__len__", None) in _LENGTHS:
            return len(first.items)
        return None if (keys := keys_of(first)) is None else len(keys)
    if function in QUERIES:
        is_known = isinstance(first, Numeric | Box | Tuple) and not r.facts.may_meet_device
        return _agreed(QUERIES[function](first)) if is_known else None
    if (classes := _classes(r, first)) is None:
        return None
    if function is type and not rest:
        return classes[0] if isinstance(first, Box | Tuple) else None
    if function is callable:
        return _agreed(["__call__" in dir(cls) for cls in classes])
    if function is isinstance and len(rest) == 1:
        wanted = [getattr(part, "value", None) for part in kinds.children(rest[0]) or rest]
        wanted = [cls for one in wanted for cls in getattr(one, "__args__", [one])]
        is_ordinary = all(type(cls) in (type, abc.ABCMeta, enum.EnumType) for cls in wanted)
        if is_ordinary and (_Foreign not in classes or all(map(is_users_class, wanted))):
            return _agreed([issubclass(cls, tuple(wanted)) for cls in classes])  # type: ignore[arg-type]
    if function is syntax.is_sequence and all(map(_is_whole, rest)):
        if isinstance(first, Tuple):
            return syntax.is_sequence(first.items, *(getattr(k, "value", 0) for k in rest))
        return None if any(issubclass(cls, Sequence) for cls in classes) else False
    return None


_LENGTHS = (tuple.__len__, list.__len__)


def _agreed(answers: list[bool]) -> bool | None:
    return answers[0] if len(set(answers)) == 1 else None


def is_resumer(kind: Kind) -> bool:
    """Is it a closure that stands for a generator?"""
    made = ir.op_of(getattr(kind, "maker", None), "closure")
    return made is not None and resuming.is_resumer(made.detail.definition)


def _classes(r: Resolver, kind: Kind) -> list[type] | None:
    """Classes that stand for all that a value of this kind can have."""
    if isinstance(kind, Box | Tuple):
        return None if kind.cls is AnyFormat else [kind.cls]
    if isinstance(kind, Known):
        return [type(kind.value)]
    if isinstance(kind, kinds.Made):
        is_closure = ir.op_of(kind.maker, "closure")
        return [FunctionType] if is_closure and not is_resumer(kind) else None
    if isinstance(kind, Inert):
        return [kind.cls] if kind.cls in (str, range, slice) else None
    if not isinstance(kind, Numeric):
        return None
    found: list[type] = [np.ndarray] * kind.may_be_array
    found += [_Foreign] * r.facts.may_meet_device
    for field in kind.fields:
        found += _PYTHON[field] if "python" in kind.forms else []
        found += _NUMPY[field] if "scalar" in kind.forms else []
    return found


class _Foreign:
    """Stands for the array class of another library."""
