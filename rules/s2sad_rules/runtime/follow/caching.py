"""Functions under `functools.lru_cache`, which would merge values that are equal but vary apart.

Their differentiated calls are remembered apart from the cache, for this derivative call only.
"""

from __future__ import annotations

import functools
from typing import Any

from s2sad_rules.arrays.namespaces import field_of
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.restating import restates
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import (
    call_foreign,
    distrust,
    has_tracked_data,
    plainly,
    reaches_tracked,
    refusal_for,
)
from s2sad_rules.runtime.unseen.reach import is_installed, reachable
from s2sad_rules.table.forms import bookkeeping

CACHED: Any = type(functools.cache(len))


def call_cached(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    key = _key(memory, (*args, _KEYWORDS, *kwargs.items())), _types_in_key(callee, args, kwargs)
    remembered = _remembered(memory, callee)
    if key in remembered:
        return remembered[key]
    if _is_librarys_own(memory, callee, args, kwargs):
        return _call_for_library(memory, callee, args, kwargs)
    if not _is_differentiated_miss(memory, callee, [*args, *kwargs.values()]):
        return call_foreign(memory, callee, args, kwargs, "its result may come from a cache")
    result = memory.call(callee.__wrapped__, *args, **kwargs)
    if callee.cache_parameters()["maxsize"] != 0:
        remembered[key] = result
    return result


_KEYWORDS = object()


@bookkeeping
def _types_in_key(cached: Any, args: Args, kwargs: Kwargs) -> Any:
    """Even a cache that is not typed keeps a lone integer apart from the float that equals it."""
    if cached.cache_parameters()["typed"]:
        return tuple(map(type, [*args, *kwargs.values()]))
    return len(args) == 1 and not kwargs and type(args[0]) is int


@bookkeeping
def _is_librarys_own(memory: Memory, cached: Any, args: Args, kwargs: Kwargs) -> bool:
    """Is it a cache of installed code, in use already, and asked about constants?"""
    scope = getattr(cached.__wrapped__, "__globals__", {})
    if not is_installed(scope) or not cached.cache_info().currsize:
        return False
    return not has_tracked_data(memory, args, kwargs)


def _call_for_library(memory: Memory, cached: Any, args: Args, kwargs: Kwargs) -> Any:
    """A hit runs no code, so only a miss needs the long scan of what that code could read."""
    misses = _misses(cached)
    result = plainly(cached, args, kwargs)
    if _misses(cached) > misses and reaches_tracked(memory, cached, args, kwargs):
        cause = "its result may come from a cache"
        distrust(memory, reachable(result, into_code=False), refusal_for(cause))
    return result


@bookkeeping
def _misses(cached: Any) -> int:
    return int(cached.cache_info().misses)


@restates(CACHED.cache_clear)
def _clear(memory: Memory, cached: Any) -> None:
    _remembered(memory, cached).clear()
    _clear_for_good(cached)


@bookkeeping
def _clear_for_good(cached: Any) -> None:
    CACHED.cache_clear(cached)


@restates(CACHED.cache_info)
@bookkeeping
def _info(memory: Memory, cached: Any) -> Any:
    return CACHED.cache_info(cached)


@bookkeeping
def _remembered(memory: Memory, cached: Any) -> dict[Any, Any]:
    return memory.caches.setdefault(cached, {})


@bookkeeping
def _key(memory: Memory, value: Any) -> Any:
    """Differentiated numbers are told apart by identity. The memory keeps them alive."""
    if isinstance(value, tuple):
        return tuple(_key(memory, item) for item in value)
    hash(value)  # raises what the cache would
    is_compared = field_of(value) is not None or python_method(value, "__eq__")
    return _Identity(value) if is_compared and has_tracked_data(memory, value) else value


class _Identity:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


@bookkeeping
def _is_differentiated_miss(memory: Memory, cached: Any, args: list[Any]) -> bool:
    if not cached.cache_info().currsize:
        return bool(_remembered(memory, cached)) or reaches_tracked(memory, args, cached)
    varying = [arg for arg in args if reaches_tracked(memory, arg)]
    kept = set(map(id, reachable(cached, into_code=False))) if varying else set()
    return any(id(arg) not in kept for arg in varying)
