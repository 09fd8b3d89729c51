"""Small stand-ins for the pieces of Python's syntax that emitted code cannot spell directly."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import is_cupy_array
from s2sad_rules.runtime.follow import hooks
from s2sad_rules.runtime.follow.items import iterate, unpack
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.runtime.unseen.reach import is_installed
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


class _Unbound:
    def __repr__(self) -> str:
        return "<unbound>"


UNBOUND = _Unbound()  # what a variable holds where the user's code has not assigned it


@bookkeeping
def check_bound(value: Any, name: str) -> None:
    if value is UNBOUND:
        raise UnboundLocalError(
            f"cannot access local variable {name!r} where it is not associated with a value"
        )


@bookkeeping
def check_real(power: Any) -> None:
    if type(power) is complex:
        cause = (
            "a negative float to a fractional power is complex, in code that shows no such number"
        )
        raise Refusal(cause, "If that is meant, write `complex(x) ** p`.")


@bookkeeping
def check_keywords(table: Mapping[Any, Any], allowed: Any, required: Any) -> None:
    """Raise as `f(**table)` would, for a function that takes these keywords."""
    for key in table:
        if key not in allowed:
            raise TypeError(f"the call got an unexpected keyword argument {key!r}")
    for key in required:
        if key not in table:
            raise TypeError(f"the call is missing the required argument {key!r}")


@bookkeeping
def traceback_of(error: BaseException) -> Any:
    return error.__traceback__


def element(item: Any) -> Any:
    """An array's element is a copy in NumPy, but a view on a device."""
    return item.copy() if is_cupy_array(item) and not item.ndim else item


QUESTIONS = (isinstance, hasattr, np.isscalar)  # about the class of their first argument


@bookkeeping
def ask(question: Any, value: Any, /, *others: Any) -> Any:
    """A device's array answers as NumPy's value would, and also owns to what is CuPy's alone."""
    if not is_cupy_array(value):
        return question(value, *others)
    sample = np.zeros((0,) * value.ndim, value.dtype)
    is_cupys_own = question(value, *others) and not question(sample, *others)
    return is_cupys_own or question(sample[()], *others)


is_instance = functools.partial(ask, isinstance)  # stored modules call it


def power(base: Any, exponent: Any) -> Any:
    """`base ** exponent`, with an infinity where Python's numbers would raise."""
    try:
        return base**exponent
    except (ZeroDivisionError, OverflowError):
        return np.power(base * 1.0, exponent)


@bookkeeping
def is_sequence(subject: Any, length: int, or_longer: bool = False) -> bool:
    """Does a sequence pattern of this length match?"""
    if not isinstance(subject, Sequence) or isinstance(subject, str | bytes | bytearray):
        return False
    return len(subject) >= length if or_longer else len(subject) == length


@bookkeeping
def has_keys(subject: Any, *keys: Any) -> bool:
    return isinstance(subject, Mapping) and all(key in subject for key in keys)


@bookkeeping
def without(entries: dict[Any, Any], *keys: Any) -> dict[Any, Any]:
    return {key: value for key, value in entries.items() if key not in keys}


def matched_argument(subject: Any, cls: type, position: int) -> Any:
    """What a positional part of a class pattern is matched against."""
    names = getattr(cls, "__match_args__", None)
    return subject if names is None else getattr(subject, names[position])


def truth(memory: Memory, value: Any) -> Any:
    """The subject of an `if`, with its `__bool__` or `__len__` followed."""
    return value if type(value) in _OWN_TRUTH else memory.attempt(bool, value)


_OWN_TRUTH = {bool, np.bool_, type(None), int, str, list, tuple, dict}


def contains(memory: Memory, item: Any, container: Any) -> Any:
    return memory.attempt(operator.contains, container, item)


@bookkeeping
def compared(memory: Memory, value: Any) -> Any:
    """An operand in a chain of comparisons."""
    return hooks.stand_in(memory, value, hooks.COMPARING)


def unpack_each(memory: Memory, iterable: Any, pattern: Any) -> Iterator[Any]:
    return map(functools.partial(unpack, memory, pattern=pattern), iterate(memory, iterable))


@bookkeeping
def decorator(memory: Memory, function: Any) -> Any:
    return functools.partial(memory.call, function)


@bookkeeping
def class_option(memory: Memory, value: Any) -> Any:
    """A keyword of a `class` statement, which goes to code that runs unseen."""
    if not isinstance(value, type) and reaches_tracked(memory, value):
        raise _creation_is_unseen()
    return value


@bookkeeping
def class_checker(memory: Memory) -> Any:
    """A decorator that refuses if the user's hooks have just run near a differentiated value."""

    def check(cls: Any) -> Any:
        members = list(vars(cls).values()) if isinstance(cls, type) else []
        found = [hooks.python_method(member, "__set_name__") for member in members]
        found += [hooks.python_method(cls, "__init__")]
        found += [getattr(super(cls, cls).__init_subclass__, "__func__", None)] if members else []
        ran = [hook for hook in found if hook and not is_installed(hook.__globals__)]
        if ran and reaches_tracked(memory, ran, [m for m in members if not callable(m)]):
            raise _creation_is_unseen()
        return cls

    return check


def _creation_is_unseen() -> Refusal:
    cause = "a differentiated value reaches code that runs as this class is created"
    return Refusal(cause, "Define the class outside the function, and pass the value to it.")


@bookkeeping
def pass_on_refusal(memory: Memory | None) -> None:
    """The first statement of a handler that would catch everything."""
    if isinstance(error := sys.exception(), Refusal):
        raise error


class _Proxy:
    @bookkeeping
    def __init__(self, memory: Memory, target: Any, pattern: Any = None) -> None:
        self.memory, self.target, self.pattern = memory, target, pattern


class Items(_Proxy):
    """`Items(memory, a)[i] = v` is a recorded `a[i] = v`, usable as any assignment's target."""

    def __setitem__(self, index: Any, value: Any) -> None:
        self.memory.attempt(operator.setitem, self.target, index, value)

    def __delitem__(self, index: Any) -> None:
        self.memory.attempt(operator.delitem, self.target, index)


class Attributes(_Proxy):
    """`Attributes(memory, a)["b"] = v` is a recorded `a.b = v`."""

    def __setitem__(self, name: str, value: Any) -> None:
        self.memory.attempt(setattr, self.target, name, value)

    def __delitem__(self, name: str) -> None:
        self.memory.attempt(delattr, self.target, name)


class Context(_Proxy):
    """A context manager whose entry and exit are recorded."""

    def __enter__(self) -> Any:
        if not hasattr(type(self.target), "__exit__"):
            kind = type(self.target).__name__
            raise TypeError(f"{kind!r} object does not support the context manager protocol")
        return unpack(self.memory, self.memory.attempt(self.target.__enter__), self.pattern)

    def __exit__(self, cls: Any, error: Any, traceback: Any) -> Any:
        if isinstance(error, Refusal):
            self.target.__exit__(cls, error, traceback)
            return False
        return self.memory.attempt(self.target.__exit__, cls, error, traceback)
