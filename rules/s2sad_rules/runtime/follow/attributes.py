"""Attribute access and construction, where properties and hooks run Python code unseen."""

from __future__ import annotations

import dataclasses
import dis
import functools
import inspect
import operator
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import (
    field_of,
    is_array,
    is_cupy_array,
    is_host_class,
    namespace,
)
from s2sad_rules.runtime.follow import sparse_zeros
from s2sad_rules.runtime.follow.array_iterators import as_views, flat_iterators
from s2sad_rules.runtime.follow.device_attributes import LIKE_NUMPYS
from s2sad_rules.runtime.follow.hooks import class_member, own_attributes, python_method
from s2sad_rules.runtime.follow.items import set_item
from s2sad_rules.runtime.follow.reshaping import set_shape
from s2sad_rules.runtime.follow.rule_steps import apply_rule
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import (
    call_foreign,
    plainly,
    reaches_tracked,
    read_from_holder,
)
from s2sad_rules.runtime.unseen.rebinding import set_global
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

# What can be read from an array without a way to its values, or with one that is followed.
LAYOUT_ATTRIBUTES = frozenset(
    ["shape", "ndim", "size", "dtype", "itemsize", "nbytes", "strides", "flags", "device"]
)
_HARMLESS = LAYOUT_ATTRIBUTES | {"flat", "base", "__array_priority__", "__doc__", "__hash__"}
_EXPOSING = ("data", "ctypes", "__array_interface__", "__array_struct__")
_ABSENT = object()
_UNUSUAL = (_ABSENT, None)
BUILTIN_OWNERS = frozenset([list, tuple, dict, set, str])
_FETCHING = BUILTIN_OWNERS | {slice, type(None), *(type(np.dtype(code)) for code in "?lfdD")}
_NUMPYS = frozenset([np.ndarray, np.float64, np.complex128])
_OF_CLASSES = type.__getattribute__
_PLAIN_LOOKUPS = {cls.__getattribute__ for cls in (object, dict, list, tuple, SimpleNamespace)}
# Members of a class that run no code when they are read or assigned.
_PASSIVE = BUILTIN_OWNERS | {type(None), FunctionType, MemberDescriptorType, bool, int, float}
_PASSIVE |= {classmethod, staticmethod, type, np.ndarray}
_OF_ANY_OBJECT = frozenset(["__class__", "__dict__", "__name__", "shape", "ndim", "size", "dtype"])
_OF_ARRAYS = LAYOUT_ATTRIBUTES | {
    name for name, member in vars(np.ndarray).items() if callable(member) and name[0] != "_"
}


def call_getattr(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if kwargs or not 2 <= len(args) <= 3:
        return plainly(callee, args, kwargs)  # raises
    owner, name = args[0], args[1]
    found, getter = _without_search(memory, owner, name)
    if found is not _ABSENT:
        return found
    if len(args) == 2:
        return memory.call(getter, owner) if getter else _with_code(memory, owner, name)
    try:
        return args[2] if getter is False else memory.attempt(getattr, owner, name)
    except AttributeError:
        return args[2]


def _with_code(memory: Memory, owner: Any, name: str) -> Any:
    if field_of(owner) is not None:
        return _of_number(memory, owner, name)
    if isinstance(owner, ModuleType):
        return getattr(owner, name)
    if isinstance(owner, super):
        return _of_super(memory, owner, name)
    lookup = python_method(owner, "__getattribute__")
    fallback = python_method(owner, "__getattr__")
    if fallback is None:
        return memory.call(lookup, owner, name) if lookup else look_up(memory, owner, name, getattr)
    try:
        return memory.attempt(lookup or object.__getattribute__, owner, name)
    except AttributeError:
        return memory.call(fallback, owner, name)


@bookkeeping
def _without_search(memory: Memory, owner: Any, name: str) -> tuple[Any, Any]:
    """The usual cases. A reference that is only fetched comes first: a value, a method, a shape.

    Else the second is a plain property's function, False if nothing has the name, or None.
    """
    cls: Any = type(owner)
    if cls is ModuleType:
        return owner.__dict__.get(name, _ABSENT), None
    if cls in _FETCHING or (cls in _NUMPYS and name in _OF_ARRAYS):
        return getattr(owner, name, _ABSENT), False
    if name in sparse_zeros.STORAGE and class_member(cls.__mro__, "nnz"):
        return _UNUSUAL
    if issubclass(cls, complex):  # its parts look like slots, but each read makes a new float
        return _UNUSUAL
    member, lookup = class_member(cls.__mro__, name), cls.__getattribute__
    if lookup is _OF_CLASSES and member is None:
        member = class_member(owner.__mro__, name)
    elif lookup not in _PLAIN_LOOKUPS or id(owner) in memory.leaks.holders:
        return _UNUSUAL
    elif type(member) is property and not _has_fallback(cls):
        return _of_property(memory, owner, member.fget)
    is_layout = type(member) is GetSetDescriptorType and name in _OF_ANY_OBJECT
    if type(member) not in _PASSIVE and not is_layout:
        return _UNUSUAL
    try:
        return lookup(owner, name), None
    except AttributeError:
        return _UNUSUAL if _has_fallback(cls) else (_ABSENT, False)


def _of_property(memory: Memory, owner: Any, getter: Any) -> tuple[Any, Any]:
    """Most only hand out what is stored under another name, which spares a call."""
    if type(getter) is FunctionType and (name := _returned_attribute(getter.__code__)):
        is_stored = type(class_member(type(owner).__mro__, name)) is not property
        if is_stored and not registry.name_of(getter):
            return _without_search(memory, owner, name)[0], getter
    return _ABSENT, getter


@functools.lru_cache(maxsize=4096)
def _returned_attribute(code: CodeType) -> str | None:
    """The name, if all that a method does is `return self.name`."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("RESUME", "NOP")]
    outline = [step.opname.removesuffix("_BORROW") for step in steps]
    is_getter = outline == ["LOAD_FAST", "LOAD_ATTR", "RETURN_VALUE"] and code.co_nlocals == 1
    return steps[1].argval if is_getter and code.co_argcount == 1 else None


def _has_fallback(cls: type) -> bool:
    """May an attribute come from elsewhere? A device's array is given some of NumPy's."""
    return class_member(cls.__mro__, "__getattr__") is not None or not is_host_class(cls)


def look_up(memory: Memory, owner: Any, name: str, plain: Any = object.__getattribute__) -> Any:
    """The usual search for an attribute, with any descriptor's code differentiated."""
    if name in sparse_zeros.STORAGE:
        sparse_zeros.check_storage_is_plain(memory, owner)
    member = class_member(type(owner).__mro__, name)
    if _runs_code(member) and not _is_shadowed(owner, name, member):
        return _through(memory, member, owner, type(owner))
    if isinstance(owner, type):
        member = class_member(owner.__mro__, name)
        if getter := python_method(member, "__get__"):
            return memory.call(getter, member, None, owner)
        return getattr(owner, name)
    if isinstance(owner, np.ndarray) and name in _EXPOSING:
        return _exposed(memory, owner, name)
    if type(owner) is np.broadcast and name == "iters":
        return flat_iterators(memory, owner)
    if type(owner) is np.nditer:
        return as_views(memory, owner, plainly(plain, [owner, name], {}))
    if id(owner) in memory.leaks.holders and not callable(member):
        return read_from_holder(memory, owner, plain(owner, name))
    return plain(owner, name)


@bookkeeping
def _runs_code(member: Any) -> bool:
    return isinstance(member, property) or python_method(member, "__get__") is not None


@bookkeeping
def _is_shadowed(owner: Any, name: str, member: Any) -> bool:
    is_data_descriptor = hasattr(type(member), "__set__") or hasattr(type(member), "__delete__")
    return not is_data_descriptor and name in own_attributes(owner)


def _through(memory: Memory, member: Any, owner: Any, cls: type) -> Any:
    if getter := python_method(member, "__get__"):
        return memory.call(getter, member, owner, cls)
    return memory.call(member.fget, owner) if member.fget else member.__get__(owner, cls)


def _of_super(memory: Memory, proxy: Any, name: str) -> Any:
    order = proxy.__self_class__.__mro__
    member = class_member(order[order.index(proxy.__thisclass__) + 1 :], name)
    if _runs_code(member) and proxy.__self__ is not proxy.__self_class__:
        return _through(memory, member, proxy.__self__, proxy.__self_class__)
    return getattr(proxy, name)


def _of_number(memory: Memory, number: Any, name: str) -> Any:
    if name in LIKE_NUMPYS and is_cupy_array(number):
        return LIKE_NUMPYS[name](number)
    if name in _EXPOSING and (hasattr(number, name) or is_cupy_array(number)):
        return _exposed(memory, number, name)
    if name == "__array_namespace__" and is_cupy_array(number):
        return functools.partial(namespace, number)  # CuPy's arrays lack the method
    if (
        name in _HARMLESS
        or not hasattr(number, name)
        or callable(getattr(type(number), name, None))
    ):
        return getattr(number, name)
    if registry.rules_named(f"ndarray.{name}"):
        return apply_rule(memory, f"ndarray.{name}", operator.attrgetter(name), [number], {})
    if memory.is_tracked(number):
        raise _exposes(name)
    return getattr(number, name)


def _exposed(memory: Memory, array: Any, name: str) -> Any:
    """An address is a plain integer, so the array counts as within reach of all later C calls."""
    if memory.is_tracked(array):
        raise _exposes(name)
    memory.leaks.addressed[id(array)] = array
    return getattr(array, name)


@bookkeeping
def _exposes(name: str) -> Refusal:
    return Refusal(f"`.{name}` exposes a differentiated value to code that cannot be followed")


def set_attribute(memory: Memory, owner: Any, name: str, value: Any) -> None:
    if _only_stores(type(owner), name):
        setattr(owner, name, value)
    elif is_array(owner):
        if name == "shape":
            if value != owner.shape:
                set_shape(memory, owner, value)
            return
        if name not in ("real", "imag", "flat"):
            cause = f"assigning to `.{name}` changes what an array's memory means"
            raise Refusal(cause, "Use `reshape` or `astype`, which give a new array.")
        set_item(memory, getattr(owner, name), slice(None) if name == "flat" else ..., value)
    elif isinstance(owner, ModuleType):
        set_global(memory, owner, name, value)
    elif name in ("__defaults__", "__kwdefaults__") and reaches_tracked(memory, value):
        raise Refusal("a differentiated value becomes a default after its function was defined")
    elif method := python_method(owner, "__setattr__"):
        memory.call(method, owner, name, value)
    else:
        store(memory, owner, name, value, setattr)


@bookkeeping
def _only_stores(cls: Any, name: str) -> bool:
    is_plain = cls.__setattr__ is object.__setattr__
    return cls is CellType or (is_plain and type(class_member(cls.__mro__, name)) in _PASSIVE)


def store(
    memory: Memory, owner: Any, name: str, value: Any, plain: Any = object.__setattr__
) -> None:
    member = class_member(type(owner).__mro__, name)
    if setter := python_method(member, "__set__"):
        memory.call(setter, member, owner, value)
    elif isinstance(member, property) and member.fset:
        memory.call(member.fset, owner, value)
    elif name == "shape" and isinstance(owner, np.ndarray):
        plainly(plain, [owner, name, value], {})  # pullbacks keep plain views of a subclass
    elif _is_compiled_setter(member) and not name.startswith("__") and type(value) is not bool:
        call_foreign(memory, plain, (owner, name, value), {})
    else:
        plain(owner, name, value)


def delete_attribute(memory: Memory, owner: Any, name: str) -> None:
    if method := python_method(owner, "__delattr__"):
        memory.call(method, owner, name)
    else:
        remove(memory, owner, name, delattr)


def remove(memory: Memory, owner: Any, name: str, plain: Any = object.__delattr__) -> None:
    member = class_member(type(owner).__mro__, name)
    if deleter := python_method(member, "__delete__"):
        memory.call(deleter, member, owner)
    elif isinstance(member, property) and member.fdel:
        memory.call(member.fdel, owner)
    else:
        plainly(plain, [owner, name], {})


def bind(memory: Memory, member: Any, owner: Any, cls: Any = None) -> Any:
    """A compiled descriptor's `__get__`."""
    if isinstance(member, property) and member.fget and owner is not None:
        return memory.call(member.fget, owner)
    if isinstance(member, GetSetDescriptorType) and not isinstance(owner, type | None):
        return (
            memory.call(getattr, owner, member.__name__)
            if is_array(owner)
            else _got(memory, member, owner)
        )
    return plainly(member.__get__, [owner, cls], {})


def _got(memory: Memory, member: Any, owner: Any) -> Any:
    if isinstance(owner, np.ndarray) and member.__name__ not in _EXPOSING:
        return plainly(member.__get__, [owner], {})
    return call_foreign(memory, member.__get__, [owner], {})


@bookkeeping
def has_setter(owner: Any, names: list[str]) -> bool:
    """Would assigning to one of these attributes run code?"""
    members = (class_member(type(owner).__mro__, name) for name in names)
    return bool(python_method(owner, "__setattr__")) or any(
        hasattr(type(member), "__set__") and type(member) is not MemberDescriptorType
        for member in members
    )


@bookkeeping
def _is_compiled_setter(member: Any) -> bool:
    return hasattr(type(member), "__set__") and not isinstance(
        member, MemberDescriptorType | property
    )


def construct(memory: Memory, cls: Any, args: Args, kwargs: Kwargs) -> Any:
    """What `type.__call__` does."""
    new = cls.__new__
    instance = new(cls) if new is object.__new__ else memory.call(new, cls, *args, **kwargs)
    if isinstance(instance, cls):
        initialise = type(instance).__init__
        if initialise is not object.__init__:
            memory.call(initialise, instance, *args, **kwargs)
        elif new is object.__new__ and (args or kwargs):
            cls(*args, **kwargs)  # raises the usual TypeError
    return instance


@bookkeeping
def dataclass_of(initialiser: FunctionType, instance: Any) -> type | None:
    """The dataclass that generated this `__init__`, which has no source."""
    for cls in type(instance).__mro__:
        if cls.__dict__.get("__init__") is initialiser and "__dataclass_fields__" in cls.__dict__:
            return cls
    return None


def initialise_dataclass(memory: Memory, cls: Any, args: Args, kwargs: Kwargs) -> None:
    instance, given = args[0], _bind(cls.__init__, args, kwargs)
    stored = dataclasses.fields(cls)
    assign = object.__setattr__ if cls.__dataclass_params__.frozen else setattr
    for field in stored:
        if field.name in given:
            memory.call(assign, instance, field.name, given[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            memory.call(assign, instance, field.name, memory.call(field.default_factory))
        elif field.default is not dataclasses.MISSING:
            memory.call(assign, instance, field.name, field.default)
    if hasattr(cls, "__post_init__"):
        parameters = _parameters(cls.__init__)
        passed_on = [f for f in cls.__dataclass_fields__.values() if f.name in parameters]
        extras = [given.get(f.name, f.default) for f in passed_on if f not in stored]
        memory.call(instance.__post_init__, *extras)


@bookkeeping
def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


@bookkeeping
def _bind(function: Any, args: Args, kwargs: Kwargs) -> dict[str, Any]:
    return dict(inspect.signature(function).bind(*args, **kwargs).arguments)
