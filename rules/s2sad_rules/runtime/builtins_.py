"""Compiled builtins that only move references, and which of their arguments they iterate or call.

Iterating over an array makes new scalars, and a callback computes, so both must be recorded. An
entry here that left one out would drop a gradient without a sign.
"""

from __future__ import annotations

import collections
import functools
import inspect
import itertools
import operator
import types
import typing
import warnings
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from s2sad_rules.forms import bookkeeping
from s2sad_rules.runtime.items import checked_key, iterate, unpack
from s2sad_rules.runtime.memory import Args, Kwargs, Memory


@dataclass(frozen=True)
class _Positions:
    first: int

    def __contains__(self, slot: object) -> bool:
        return isinstance(slot, int) and slot >= self.first


_EVERY, _AFTER_FIRST = _Positions(0), _Positions(1)


@dataclass(frozen=True)
class Mover:
    """The positions and keywords of the arguments that need care."""

    iterates: Container[int | str] = ()
    calls: Container[int | str] = ()
    hashes: Container[int | str] = ()
    hashes_items: Container[int | str] = ()
    takes_pairs: Container[int | str] = ()  # a mapping, or an iterable of keys and values

    def __call__(self, memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
        args = [self._prepare(memory, position, arg) for position, arg in enumerate(args)]
        kwargs = {name: self._prepare(memory, name, arg) for name, arg in kwargs.items()}
        return callee(*args, **kwargs)

    def _prepare(self, memory: Memory, slot: int | str, arg: Any) -> Any:
        if slot in self.iterates:
            return arg if type(arg) in (list, tuple) else iterate(memory, arg)
        if slot in self.calls and arg is not None:
            return functools.partial(memory.call, arg)
        if slot in self.hashes:
            return checked_key(memory, arg)
        if slot in self.hashes_items:
            return [checked_key(memory, key) for key in iterate(memory, arg)]
        if slot in self.takes_pairs and type(arg) is not dict:
            return _pairs(memory, arg)
        return arg


def _pairs(memory: Memory, source: Any) -> list[Any]:
    if hasattr(source, "keys"):
        keys = iterate(memory, memory.call(source.keys))
        return [(key, memory.call(operator.getitem, source, key)) for key in keys]
    pairs = [unpack(memory, pair, (None, None)) for pair in iterate(memory, source)]
    for pair in pairs:
        checked_key(memory, pair[:1])
    return pairs


MOVES = Mover()
_FIRST = Mover(iterates=(0, "iterable"))
_SECOND = Mover(iterates=(1,))
_FILTER = Mover(iterates=(1,), calls=(0,))

MOVERS: dict[Any, Mover] = {
    **dict.fromkeys([list, tuple, enumerate, any, all, collections.deque], _FIRST),
    **dict.fromkeys([set, frozenset], Mover(hashes_items=(0,))),
    **dict.fromkeys([dict, collections.OrderedDict], Mover(takes_pairs=(0,))),
    collections.defaultdict: Mover(calls=(0,), takes_pairs=(1,)),
    zip: Mover(iterates=_EVERY),
    map: Mover(iterates=_AFTER_FIRST, calls=(0,)),
    filter: _FILTER,
    sorted: Mover(iterates=(0,), calls=("key",)),
    functools.reduce: _FILTER,
    **dict.fromkeys(
        [itertools.chain, itertools.product, itertools.zip_longest, itertools.compress],
        Mover(iterates=_EVERY),
    ),
    **dict.fromkeys(
        [
            getattr(itertools, name)
            for name in [
                "combinations",
                "combinations_with_replacement",
                "permutations",
                "islice",
                "cycle",
                "pairwise",
                "tee",
                "batched",
            ]
            if hasattr(itertools, name)
        ],
        _FIRST,
    ),
    **dict.fromkeys([itertools.takewhile, itertools.dropwhile, itertools.filterfalse], _FILTER),
    itertools.groupby: Mover(iterates=(0, "iterable"), calls=(1, "key")),
    tuple.__new__: _SECOND,
    **dict.fromkeys(
        [
            *(len, isinstance, issubclass, type, id, callable, bool, int, range, slice, super),
            *(vars, dir, object, object.__new__, list.__new__, dict.__new__, delattr),
            *(operator.is_, operator.is_not, operator.not_, operator.truth, operator.contains),
            *(operator.index, operator.delitem, operator.itemgetter, operator.attrgetter),
            *(functools.partial, functools.wraps, functools.update_wrapper, itertools.repeat),
            *(property, staticmethod, classmethod, types.MethodType, types.SimpleNamespace),
            *(types.MappingProxyType, inspect.signature, typing.cast, warnings.warn),
        ],
        MOVES,
    ),
}

# Methods of the containers only move references too, except as listed.
_METHODS = {
    **dict.fromkeys(["extend", "extendleft", "__iadd__", "join"], _SECOND),
    "sort": Mover(calls=("key",)),
    **dict.fromkeys(["add", "setdefault", "__setitem__"], Mover(hashes=(1,))),
    "fromkeys": Mover(hashes_items=(0,)),
}
_FILLING = ("update", "__init__", "__ior__", "union", "symmetric_difference")
_MOVING_TYPES = (
    *(list, tuple, dict, set, frozenset, str, bytes, range, slice, collections.deque),
    *(types.MappingProxyType, property, BaseException),
)


@bookkeeping
def method_mover(cls: type, name: str) -> Mover | None:
    """How a compiled method of a builtin container treats its arguments, the receiver first."""
    if cls is object:
        return MOVES if name in ("__init__", "__eq__", "__ne__", "__delattr__") else None
    if not issubclass(cls, _MOVING_TYPES):
        return None
    if name in _FILLING and not issubclass(cls, BaseException | property):
        if issubclass(cls, dict):
            return Mover(takes_pairs=(1,))
        return Mover(hashes_items=_AFTER_FIRST) if issubclass(cls, set | frozenset) else _SECOND
    return _METHODS.get(name, MOVES)
