"""Compiled builtins that only move references, and which of their arguments they iterate or call.

Iterating over an array makes new scalars, and a callback computes, so both must be recorded. An
entry here that left one out would drop a gradient without a sign.
"""

from __future__ import annotations

import bisect
import collections
import contextvars
import dataclasses
import functools
import heapq
import inspect
import itertools
import operator
import sys
import time
import types
import typing
import warnings
import weakref
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad_rules.runtime.follow import hooks
from s2sad_rules.runtime.follow.items import iterate, unpack
from s2sad_rules.runtime.follow.keys import check_match, checked_key
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.forms import bookkeeping

Slots = Container[int | str]


@dataclass(frozen=True)
class _Positions:
    first: int

    def __contains__(self, slot: object) -> bool:
        return isinstance(slot, int) and slot >= self.first


_EVERY, _AFTER_FIRST = _Positions(0), _Positions(1)


@dataclass(frozen=True)
class Mover:
    """The positions and keywords of the arguments that need care."""

    iterates: Slots = ()
    calls: Slots = ()
    orders_by: Slots = ()  # a key function, which is the identity if it is not given
    compares: Slots = ()  # first a list of items, then an item
    hashes: Slots = ()  # a key that is stored in the first argument
    looks_up: Slots = ()
    hashes_items: Slots = ()
    takes_pairs: Slots = ()  # a mapping, or an iterable of keys and values

    def __call__(self, memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
        if self is MOVES or (not kwargs and self._needs_no_care(memory, args)):
            return callee(*args, **kwargs)
        for position, arg in enumerate(args):
            if position in self.hashes:
                checked_key(memory, arg, args[0])
            elif position in self.looks_up:
                check_match(memory, arg)
        args = [self._prepare(memory, position, arg) for position, arg in enumerate(args)]
        kwargs = {name: self._prepare(memory, name, arg) for name, arg in kwargs.items()}
        if "key" in self.orders_by and kwargs.get("key") is None:
            kwargs["key"] = _ordering(memory, None)
        compared = [arg for position, arg in enumerate(args) if position in self.compares]
        if (
            compared
            and type(args[0]) in hooks.SEQUENCES
            and hooks.has_hooks(compared, hooks.COMPARING)
        ):
            return self._with_stand_ins(memory, callee, args, kwargs)
        return callee(*args, **kwargs)

    @bookkeeping
    def _needs_no_care(self, memory: Memory, args: Args) -> bool:
        """The usual calls: a loop over a builtin container, and a search for a name."""
        if self is _FIRST or self is _SECOND:
            return _OWN_ITEMS.issuperset(map(type, args))
        if self is _LOOK_UP:
            return not memory.leaks.keys
        return self is _SEARCH and len(args) == 2 and hooks.is_plain_search(*args)

    def _prepare(self, memory: Memory, slot: int | str, arg: Any) -> Any:
        if slot in self.iterates:
            return arg if type(arg) in (list, tuple) else iterate(memory, arg)
        if slot in self.calls and arg is not None:
            return functools.partial(memory.call, arg)
        if slot in self.orders_by and arg is not None:
            return _ordering(memory, arg)
        if slot in self.hashes_items:
            return [checked_key(memory, key) for key in iterate(memory, arg)]
        if slot in self.takes_pairs and type(arg) is not dict:
            return _pairs(memory, arg)
        return arg

    def _with_stand_ins(self, memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
        given = [
            hooks.stand_in(memory, arg, hooks.COMPARING) if position in self.compares else arg
            for position, arg in enumerate(args)
        ]
        try:
            return hooks.original(callee(*given, **kwargs))
        finally:
            if isinstance(args[0], list):
                args[0][:] = [hooks.original(item) for item in given[0]]


def _ordering(memory: Memory, key: Any) -> Any:
    return lambda item: hooks.stand_in(
        memory, item if key is None else memory.call(key, item), hooks.COMPARING
    )


def _pairs(memory: Memory, source: Any) -> list[Any]:
    if hasattr(source, "keys"):
        keys = iterate(memory, memory.call(source.keys))
        return [(key, memory.call(operator.getitem, source, key)) for key in keys]
    pairs = [unpack(memory, pair, (None, None)) for pair in iterate(memory, source)]
    for pair in pairs:
        checked_key(memory, next(iter(pair), None))
    return pairs


def _named(module: Any, names: str) -> list[Any]:
    """Those that this version of Python has."""
    return [getattr(module, name) for name in names.split() if hasattr(module, name)]


_OWN_ITEMS = frozenset([list, tuple, dict, set, frozenset, str, range, type({}.keys())])
MOVES = Mover()
_FIRST = Mover(iterates=(0, "iterable"))
_SECOND = Mover(iterates=(1,))
_FILTER = Mover(iterates=(1,), calls=(0,))
_LOOK_UP = Mover(looks_up=(1,))
_SEARCH = Mover(compares=(0, 1))
_HEAP_STEPS = "heapify heappush heappop heapreplace heappushpop"
_HEAP_STEPS += "".join(f" {name}_max _{name}_max" for name in _HEAP_STEPS.split())

MOVERS: dict[Any, Mover] = {
    **dict.fromkeys([list, tuple, set, frozenset, enumerate, any, all, collections.deque], _FIRST),
    **dict.fromkeys([dict, collections.OrderedDict], Mover(takes_pairs=(0,))),
    collections.defaultdict: Mover(takes_pairs=(1,)),
    zip: Mover(iterates=_EVERY),
    map: Mover(iterates=_AFTER_FIRST, calls=(0,)),
    filter: _FILTER,
    sorted: Mover(iterates=(0,), orders_by=("key",)),
    functools.reduce: _FILTER,
    functools.cmp_to_key: Mover(calls=(0, "mycmp")),
    **dict.fromkeys(_named(itertools, "chain product zip_longest"), Mover(iterates=_EVERY)),
    itertools.compress: Mover(iterates=(0, 1, "data", "selectors")),
    **dict.fromkeys(_named(itertools, "combinations combinations_with_replacement"), _FIRST),
    **dict.fromkeys(_named(itertools, "permutations islice cycle pairwise tee batched"), _FIRST),
    **dict.fromkeys(_named(itertools, "takewhile dropwhile filterfalse"), _FILTER),
    itertools.groupby: Mover(iterates=(0, "iterable"), calls=(1, "key")),
    **dict.fromkeys(_named(heapq, _HEAP_STEPS), _SEARCH),
    **dict.fromkeys(_named(operator, "contains countOf indexOf"), _SEARCH),
    **dict.fromkeys(
        _named(bisect, "bisect_left bisect_right"), Mover(calls=("key",), compares=(0, 1))
    ),
    tuple.__new__: _SECOND,
    **dict.fromkeys(
        [
            *(len, isinstance, issubclass, type, id, callable, bool, int, range, slice, super),
            *(vars, dir, object, object.__new__, list.__new__, dict.__new__, set.__new__),
            *_named(operator, "is_ is_not not_ truth index length_hint delitem"),
            *_named(operator, "itemgetter attrgetter methodcaller"),
            *_named(functools, "partial wraps update_wrapper _lru_cache_wrapper"),
            *(property, staticmethod, classmethod, types.MethodType, types.SimpleNamespace),
            *(types.MappingProxyType, types.FunctionType, itertools.repeat, typing.cast),
            *_named(inspect, "signature getattr_static getfullargspec isroutine"),
            *_named(dataclasses, "fields is_dataclass field"),
            *(weakref.ref, weakref.ref.__new__, weakref.proxy, contextvars.ContextVar),
            *_named(warnings, "simplefilter filterwarnings catch_warnings"),
            *_named(warnings.catch_warnings, "__enter__ __exit__"),
            *(np.errstate, np.errstate.__enter__, np.errstate.__exit__),
            *(warnings.warn, sys.getsizeof, sys.getrefcount, time.sleep),
        ],
        MOVES,
    ),
}
# These call one special method, if it is written in Python. The first that exists counts.
SPECIAL_METHODS: dict[Any, tuple[str, ...]] = {
    **dict.fromkeys([bool, operator.truth, operator.not_], hooks.TESTING),
    len: ("__len__",),
    int: ("__int__", "__index__"),
    operator.index: ("__index__",),
    operator.contains: ("__contains__",),
    operator.delitem: ("__delitem__",),
}

# Methods of these types only move references too, except as listed.
_METHODS = {
    **dict.fromkeys(["extend", "extendleft", "__iadd__", "join"], _SECOND),
    "sort": Mover(orders_by=("key",)),
    "setdefault": Mover(hashes=(1,)),
    "fromkeys": Mover(hashes_items=(0,)),
}
_SEARCHES = ("index", "count", "remove", "__contains__")
_FILLING = ("update", "__init__", "__ior__")
_SET_ALGEBRA = ("union", "intersection", "difference", "symmetric_difference")
_MOVING_TYPES = (
    *(list, tuple, dict, set, frozenset, str, range, slice, collections.deque),
    *(types.MappingProxyType, types.SimpleNamespace, property, BaseException),
    *(weakref.ref, contextvars.ContextVar),
)


@bookkeeping
def method_mover(cls: type, name: str) -> Mover | None:
    """How a compiled method of a builtin type treats its arguments, the receiver first."""
    if cls is object:
        return MOVES if name in ("__init__", "__eq__", "__ne__", "__dir__") else None
    if cls is type:
        return None if name in ("__call__", "__setattr__", "__getattribute__") else MOVES
    if not issubclass(cls, _MOVING_TYPES):
        return None
    if issubclass(cls, set | frozenset):
        if name in _FILLING[:2] or name.removesuffix("_update") in _SET_ALGEBRA:
            return Mover(iterates=_AFTER_FIRST)
    elif issubclass(cls, dict):
        if name in (*_FILLING, "__setitem__"):
            return Mover(hashes=(1,)) if name == "__setitem__" else Mover(takes_pairs=(1,))
        if name in ("get", "pop", "__contains__"):
            return _LOOK_UP
    elif issubclass(cls, list | collections.deque) and name == "__init__":
        return Mover(iterates=(1, "iterable"))
    elif cls in (list, tuple) and name in _SEARCHES:
        return _SEARCH
    return _METHODS.get(name, MOVES)
