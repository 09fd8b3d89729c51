"""Differentiated values as the keys of a dict.

Equal keys are merged, whatever their derivatives are. That is harmless as long as equal keys are
the same value, and the dict ends with the call: in a later one, its entries would be constants.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.restating import handles
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.fingerprints import fingerprint_of
from s2sad_rules.runtime.unseen.foreign import has_tracked_data, plainly
from s2sad_rules.runtime.unseen.reach import walk
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_REMEDY = "Keep the values in a list, or key them by position."


@bookkeeping
def checked_key(memory: Memory, key: Any, table: Any = None) -> Any:
    """A key that is about to be stored, in `table` or in a new dict."""
    check_match(memory, key)
    if _is_equal_by_value(key) and (varying := _varying_parts(memory, key)):
        _check_is_short_lived(memory, table)
        memory.leaks.keys[key] = varying
    return key


@bookkeeping
def check_match(memory: Memory, key: Any) -> None:
    """For a key whose presence decides what happens next."""
    known = memory.leaks.keys
    is_known = known and _is_equal_by_value(key) and key in known
    if is_known and known[key] != _varying_parts(memory, key):
        cause = "this dict key equals another, but may not have the same derivative"
        raise Refusal(cause, _REMEDY)


def _varying_parts(memory: Memory, key: Any) -> list[int]:
    return [id(part) for part in walk(key, into_code=False) if memory.is_tracked(part)]


def _check_is_short_lived(memory: Memory, table: Any) -> None:
    checked = memory.caches.setdefault(checked_key, {})
    if table is not None and id(table) not in checked:
        if any(value is table for value in walk(memory.roots)):
            cause = "a differentiated value is used as a key of a dict that outlives the call"
            raise Refusal(cause, "Make the dict inside the function, or key it by position.")
        checked[id(table)] = table


def _is_equal_by_value(key: Any) -> bool:
    if type(key) is str or type(key) is int:
        return False
    if isinstance(key, tuple | frozenset):
        return any(map(_is_equal_by_value, key))
    if python_method(key, "__hash__") and python_method(key, "__eq__"):
        return hash(key) not in (hash(id(key)), object.__hash__(key))
    return is_inexact(key)


@handles(hash)
def _hash(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """That of a differentiated number is a fingerprint: good as a key, and for nothing else."""
    (value,) = args
    if not has_tracked_data(memory, value):
        return plainly(hash, args, kwargs)
    method = python_method(value, "__hash__")
    if method and method.__code__.co_filename != "<string>":  # a dataclass's has no source
        found = memory.call(method, value)
        return hash(found) if isinstance(found, int) else found
    return _fingerprint(memory, value)


@bookkeeping
def _fingerprint(memory: Memory, value: Any) -> Any:
    if hash(value) == object.__hash__(value):
        return hash(value)
    return fingerprint_of(memory, str(hash(value)).encode(), _varying_parts(memory, value))
