"""Resolve the making of instances, and the reading and setting of attributes and variables."""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import inspect
from dataclasses import replace
from types import (
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import containers, kinds, numerics, sparse
from s2sad.analysis.actions import Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import (
    INT,
    KEYS,
    NOTHING,
    UNKNOWN,
    Box,
    Inert,
    Kind,
    Known,
    Numeric,
    Outside,
    Tuple,
)
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import is_named_tuple, is_plain_class, is_users_class
from s2sad.frontend.expressions import CONTENTS
from s2sad_rules.table import registry

CALLABLES = (FunctionType, MethodType, functools.partial)
_BUILT_IN = (*CALLABLES, CellType)  # their kinds list just the attributes that hold something
_COPYING = ("__copy__", "__reduce_ex__", "__reduce__", "__getstate__", "__setstate__")


def is_instance(kind: Kind) -> bool:
    """Is it an object whose class may have methods written in Python?"""
    return isinstance(kind, Box | Tuple) and kind.cls not in (*containers.CLASSES, *_BUILT_IN)


def new(r: Resolver, cls: type, fields: Kwargs | None = None) -> Action:
    box = Box(cls, (), r.here, is_shelved=True)
    for name, value in (fields or {}).items():
        r.heap.store(box, name, r.stored_kind(value))
    escapes = r.keep(*(fields or {}).values())
    return Action(How.PLAIN, box, escapes=escapes, fields=dict(fields or {}))


def construct(r: Resolver, cls: type, args: Args, kwargs: Kwargs) -> Action | None:
    """A call to a class that only stores its arguments."""
    if cls is functools.partial and args:
        return _partial(r, args, kwargs)
    if cls is SimpleNamespace:
        return None if args else new(r, cls, kwargs)
    names = record_fields(r, cls)
    given = {**dict(zip(names or (), args, strict=False)), **kwargs}
    if names is None or len(args) + len(kwargs) != len(names) or given.keys() != set(names):
        return None
    if not issubclass(cls, tuple):
        return new(r, cls, given)
    items = [given[name] for name in names]
    result = Tuple(tuple(map(r.stored_kind, items)), cls)
    return Action(How.PLAIN, result, escapes=r.keep(*items), fields=dict(enumerate(items)))


def record_fields(r: Resolver, cls: Any) -> list[str] | None:
    """The fields of a named tuple, or of a dataclass that runs no code of the user's when made."""
    if issubclass(cls, tuple):
        is_generated = "_tuple_new" in getattr(cls.__new__, "__globals__", ())
        is_plain = is_named_tuple(cls) and is_generated and cls.__init__ is object.__init__
        return list(cls._fields) if is_plain else None
    if not has_generated_initialiser(r, cls) or hasattr(cls, "__post_init__"):
        return None
    names = [field.name for field in dataclasses.fields(cls)]
    is_frozen = cls.__dataclass_params__.frozen
    is_stored = all(_is_plain_store(r, cls, name, is_frozen) for name in names)
    return names if is_stored and set(inspect.signature(cls).parameters) == set(names) else None


def has_generated_initialiser(r: Resolver, cls: type) -> bool:
    if not (is_plain_class(cls) and dataclasses.is_dataclass(cls)):
        return False
    initialiser, _ = r.session.member(cls, "__init__")
    owner = next(base for base in cls.__mro__ if "__dataclass_fields__" in vars(base))
    is_own = isinstance(initialiser, FunctionType) and vars(owner).get("__init__") is initialiser
    return is_own and initialiser.__code__.co_filename == "<string>"


def _partial(r: Resolver, args: Args, kwargs: Kwargs) -> Action | None:
    function = r.kind(args[0])
    # `partial` would flatten another of its kind.
    if not isinstance(function, Known | kinds.Made | Box) or (
        isinstance(function, Box) and function.cls is functools.partial
    ):
        return None
    action = new(r, functools.partial, {"func": args[0], "args": ir.Op("tuple", tuple(args[1:]))})
    assert isinstance(action.result, Box) and action.fields
    keywords = action.fields["keywords"] = ir.table(kwargs)
    table = replace(containers.table(r, keywords), sites=frozenset([(r.site, "keywords")]))
    r.heap.store(action.result, "keywords", table)
    action.escapes += r.keep(keywords)
    return action


def shallow_copy(r: Resolver, source: ir.Expr) -> Action | None:
    box = r.kind(source)
    if isinstance(box, Box) and box.cls in (list, dict):
        return containers.copy_of(r, source, box)
    if not (isinstance(box, Box) and is_plain_class(box.cls)) or hasattr(box.cls, "__getattr__"):
        return None
    copying = (r.session.member(box.cls, name)[0] for name in (*_COPYING, "__setattr__"))
    is_frozen = getattr(getattr(box.cls, "__dataclass_params__", None), "frozen", False)
    written = [method for method in copying if isinstance(method, FunctionType)]
    if len(written) > is_frozen or box.cls in copy.dispatch_table:  # type: ignore[attr-defined]
        return None
    action = new(r, box.cls)
    assert isinstance(action.result, Box)
    for name, item in box.entries:
        r.heap.store(action.result, name, item)
    return replace(action, fields=None, copied=source)


def get_attribute(r: Resolver, owner: ir.Expr, name: str) -> Action:
    kind = r.kind(owner)
    if isinstance(kind, Numeric):
        return _of_number(r, owner, kind, name)
    if isinstance(kind, Tuple) and name in (fields := getattr(kind.cls, "_fields", ())):
        return containers.get_item(r, owner, ir.Literal(fields.index(name)))
    if isinstance(kind, Known):
        return _of_known(r, kind.value, name) or r.opaque(owner)
    if isinstance(kind, Box) and kind.cls in _BUILT_IN:
        own = entry(kind, name)
        if own is not NOTHING or kind.cls is CellType:
            return Action(How.LOAD, own, slot=(owner, name))
    if sparse.is_sparse(kind):
        return sparse.attribute(r, owner, name) or r.opaque(owner)
    if is_instance(kind) and isinstance(kind, Box | Tuple):
        return _of_instance(r, owner, kind, name) or r.opaque(owner)
    if isinstance(kind, Inert) and kind.cls in (range, slice) and name in ("start", "stop", "step"):
        return Action(How.LOAD, INT if kind.cls is range else UNKNOWN)
    return r.opaque(owner)


def _of_instance(r: Resolver, owner: ir.Expr, kind: Box | Tuple, name: str) -> Action | None:
    if name == "__class__":
        return Action(How.PLAIN, Known(kind.cls), is_settled=True)
    member, of_class = r.session.member(kind.cls, name)
    if isinstance(member, property) and isinstance(of_class, Known):
        return r.session.call_function(r, of_class.value, [owner], {})
    own = entry(kind, name) if isinstance(kind, Box) else NOTHING
    if hasattr(kind.cls, "__getattr__") and (own is NOTHING or not isinstance(kind, Box)):
        return None
    if isinstance(member, FunctionType) and own is NOTHING:
        return new(r, MethodType, {"__func__": ir.Literal(member), "__self__": owner})
    if isinstance(member, MemberDescriptorType):
        member = None
    elif hasattr(member, "__get__") or hasattr(kind.cls, "__getattr__"):
        return None
    if own is NOTHING and not (hasattr(kind.cls, name) or getattr(kind, "is_shelved", False)):
        return None
    if hasattr(kind.cls, name) and not isinstance(getattr(kind.cls, name), MemberDescriptorType):
        own = kinds.join(own, r.trusted(of_class))
    return Action(How.LOAD, own, slot=(owner, name))


def _of_known(r: Resolver, value: Any, name: str) -> Action | None:
    if isinstance(value, ModuleType):
        return Action(How.LOAD, r.session.module_attribute(r, value, name))
    if isinstance(value, np.ufunc):
        return Action(How.PLAIN, UNKNOWN)
    if value is None and not hasattr(value, name):
        return Action(How.PLAIN)  # it raises
    if name in ("__name__", "__qualname__") and isinstance(value, FunctionType | type):
        return Action(How.PLAIN, kinds.TEXT)
    if isinstance(value, type) and is_users_class(value):
        member, kind = r.session.member(value, name)
        if isinstance(member, FunctionType | staticmethod | enum.Enum):
            return Action(How.PLAIN, kind, is_settled=isinstance(kind, Known))
        is_data = member is not None and not hasattr(member, "__get__")
        return Action(How.LOAD, r.trusted(kind)) if is_data else None
    is_default = isinstance(value, FunctionType) and name in ("__defaults__", "__kwdefaults__")
    is_member = isinstance(value, enum.Enum) and name in ("name", "value")
    if is_default or is_member or (isinstance(value, CellType) and name == CONTENTS):
        kind = r.session.attribute_of(value, name)
        return Action(
            How.LOAD, r.trusted(kind) if isinstance(value, CellType) else r.heap.now(kind)
        )
    return None


def _of_number(r: Resolver, owner: ir.Expr, kind: Numeric, name: str) -> Action:
    if name == "shape":
        shape = kinds.sequence(tuple, INT) if kind.rank is None else Tuple((INT,) * kind.rank)
        return Action(How.PLAIN, shape)
    if name == "ndim" and kind.rank is not None and "python" not in kind.forms:
        return Action(How.PLAIN, kinds.python_number("i", kind.rank), is_settled=True)
    if name in ("ndim", "size", "itemsize", "nbytes"):
        return Action(How.PLAIN, INT)
    if name == "dtype":
        return Action(How.PLAIN, Inert(np.dtype, kind.fields))
    if name == "device":
        return Action(How.PLAIN, Inert(object))
    if registry.rules_named(f"ndarray.{name}") and not callable(getattr(np.ndarray, name, None)):
        return numerics.apply_rule(r, f"ndarray.{name}", None, [owner], {})
    return r.opaque(owner)


def set_attribute(
    r: Resolver, owner: ir.Expr, name: str, value: ir.Expr, is_direct: bool = False
) -> Action:
    """One that `is_direct` goes through `object.__setattr__`, whatever the class has."""
    kind = r.kind(owner)
    r.session.note_rebinding(kind)
    if isinstance(kind, Box):
        is_cell = kind.cls is CellType and name == CONTENTS
        if is_cell or (is_instance(kind) and _is_plain_store(r, kind.cls, name, is_direct)):
            return containers.put(r, owner, name, value)
    return r.opaque(owner, value)


def _is_plain_store(r: Resolver, cls: type, name: str, is_direct: bool) -> bool:
    member, _ = r.session.member(cls, name)
    setter, _ = r.session.member(cls, "__setattr__")
    is_simple = not hasattr(member, "__set__") or isinstance(member, MemberDescriptorType)
    return is_simple and (is_direct or not hasattr(setter, "__code__"))


def has_attribute(r: Resolver, owner: ir.Expr, name: str) -> Action | None:
    """`hasattr`, where asking runs no code."""
    kind = r.kind(owner)
    if isinstance(kind, kinds.Numeric):
        return Action(How.PLAIN, kinds.BOOL)
    if not (is_instance(kind) and isinstance(kind, Box | Tuple)):
        return None
    member, _ = r.session.member(kind.cls, name)
    is_slot = isinstance(member, MemberDescriptorType)
    is_computed = hasattr(member, "__get__") and not (is_slot or isinstance(member, FunctionType))
    if hasattr(kind.cls, "__getattr__") or (is_computed and name not in _fields(kind)):
        return None
    if hasattr(kind.cls, name) and not is_slot:
        return Action(How.PLAIN, kinds.python_number("b", True), is_settled=True)
    return Action(How.PLAIN, kinds.BOOL, tested=(owner, name))


def _fields(kind: Box | Tuple) -> tuple[str, ...]:
    return getattr(kind.cls, "_fields", ()) if isinstance(kind, Tuple) else ()


def variable(r: Resolver, name: str) -> Box:
    """The cell of a variable that is kept by name, and that other functions may rebind."""
    if name in r.facts.function.cells:
        return Box(CellType, (), frozenset([("variable", name)]))
    initial = r.session.variable_kind(r.facts.scope, name)
    return Box(CellType, ((CONTENTS, initial), (KEYS, NOTHING)), frozenset([Outside(None)]), name)


def get_variable(r: Resolver, name: str) -> Action:
    cell = r.heap.now(variable(r, name))
    return Action(How.LOAD, entry(cell, CONTENTS) if isinstance(cell, Box) else UNKNOWN)


def set_variable(r: Resolver, name: str, value: ir.Expr) -> Action:
    r.heap.store(variable(r, name), CONTENTS, r.stored_kind(value))
    return Action(How.PLAIN, escapes=r.keep(value))
