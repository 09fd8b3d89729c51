"""Builtins and standard functions that compute, restated as recorded steps."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of
from s2sad_rules.arrays.tangents import tangent_of
from s2sad_rules.runtime.follow import array_likes, attributes, hooks, items
from s2sad_rules.runtime.follow.builtins_ import MOVERS, SPECIAL_METHODS, Mover
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.items import iterate, only_moves
from s2sad_rules.runtime.follow.keys import check_match
from s2sad_rules.runtime.follow.restating import handles, restates
from s2sad_rules.runtime.follow.rule_steps import apply_rule
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import call_foreign, plainly
from s2sad_rules.runtime.unseen.texts import check_not_parsed_back, value_behind
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_ABSENT = object()
_ANSWERS_ITSELF = {bool, int, str, list, tuple, dict, set, type(None), np.ndarray, np.bool_}

restates(operator.getitem)(items.get_item)
restates(operator.setitem)(items.set_item)
restates(dict.__getitem__)(items.get_entry)
restates(reversed)(items.iterate_reversed)
handles(getattr)(attributes.call_getattr)
restates(setattr)(attributes.set_attribute)
restates(object.__getattribute__)(attributes.look_up)
restates(object.__setattr__)(attributes.store)
restates(delattr)(attributes.delete_attribute)
restates(object.__delattr__)(attributes.remove)
handles(np.ndarray.__new__)(array_likes.new_array)
restates(np.ndarray.view)(array_likes.view)
restates(np.ndarray.__setitem__)(items.write_to_array)


@handles(*SPECIAL_METHODS)
def _by_special_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    cls = type(args[0]) if args else object
    if cls in _ANSWERS_ITSELF and callee is not operator.contains:
        return callee(*args, **kwargs)
    if callee is operator.contains and not memory.leaks.keys and hooks.is_plain_search(*args):
        return callee(*args)
    if callee is int and args and _is_mantissa(memory, args[0]):
        cause = "`int` keeps every bit of this differentiated value, to compute with it elsewhere"
        raise Refusal(cause, "Keep the value a float.")
    if callee is operator.contains:
        check_match(memory, args[1])
    if callee is operator.contains and not hasattr(cls, "__contains__"):
        return args[1] in iterate(memory, args[0])
    name = next((name for name in SPECIAL_METHODS[callee] if hasattr(cls, name)), "")
    method = python_method(args[0], name) if name == "__delitem__" else hooks.hook(cls, name)
    if method is None or field_of(args[0]) is not None:
        return MOVERS[callee](memory, callee, args, kwargs)
    answer = memory.call(method, *args)
    if callee is operator.contains:
        return bool(answer)
    return answer if callee in (len, operator.delitem) else callee(answer)


@bookkeeping
def _is_mantissa(memory: Memory, value: Any) -> bool:
    """Libraries for arbitrary precision take a float apart so."""
    return isinstance(value, float) and 2**52 <= abs(value) < 2**53 and memory.is_tracked(value)


@restates(list.__setitem__)
def _set_in_list(memory: Memory, target: list[Any], index: Any, value: Any, /) -> None:
    value = iterate(memory, value) if isinstance(index, slice) else value
    list.__setitem__(target, index, value)


@restates(tangent_of)
def _tangent_of(memory: Memory, value: Any) -> Any:
    return memory.read(value) if memory.is_forward else tangent_of(value)


@restates(operator.call)
def _call(memory: Memory, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return memory.call(function, *args, **kwargs)


@handles(operator.concat, operator.iconcat)
def _concatenate(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if field_of(args[0]) is not None:
        return callee(*args)  # raises
    is_in_place = callee is operator.iconcat and hasattr(args[0], "__iadd__")
    return memory.call(args[0].__iadd__ if is_in_place else args[0].__add__, args[1])


@handles(bisect.insort_left, bisect.insort_right)
def _insort(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> None:
    target, item, *bounds = args
    search = bisect.bisect_left if callee is bisect.insort_left else bisect.bisect_right
    sought = memory.call(kwargs["key"], item) if kwargs.get("key") else item
    memory.call(target.insert, memory.call(search, target, sought, *bounds, **kwargs), item)


@restates(itertools.count)
def _count(memory: Memory, start: Any = 0, step: Any = 1) -> Any:
    if not memory.holds_tracked([start, step]):
        return plainly(itertools.count, [start, step], {})
    return _accumulate(memory, itertools.repeat(step), initial=start)


@restates(dataclasses.dataclass)
def _dataclass(memory: Memory, cls: Any = None, /, **options: Any) -> Any:
    if cls is None:
        return functools.partial(dataclasses.dataclass, **options)
    return plainly(dataclasses.dataclass, [cls], options)


@restates(type.__call__)
def _construct(memory: Memory, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    return attributes.construct(memory, cls, args, kwargs)


@restates(hasattr)
def _hasattr(memory: Memory, owner: Any, name: str) -> bool:
    if field_of(owner) is not None:
        return hasattr(owner, name)
    return attributes.call_getattr(memory, getattr, (owner, name, _hasattr), {}) is not _hasattr


@restates(iter)
def _iter(memory: Memory, source: Any, sentinel: Any = _ABSENT) -> Any:
    if sentinel is _ABSENT:
        return iterate(memory, source)
    return iter(functools.partial(memory.call, source), sentinel)


@restates(next)
def _next(memory: Memory, iterator: Any, default: Any = _ABSENT) -> Any:
    try:
        if method := python_method(iterator, "__next__"):
            return memory.attempt(method, iterator)
        if only_moves(iterator):
            return next(iterator)
        if type(iterator) is np.nditer:
            return memory.attempt(iterator.__next__)
        if isinstance(iterator, np.flatiter):
            return next(iterate(memory, iterator))
        return call_foreign(memory, next, (iterator,), {}, "this iterator runs unseen")
    except StopIteration:
        if default is _ABSENT:
            raise
        return default


@restates(sum)
def _sum(memory: Memory, iterable: Any, /, start: Any = 0) -> Any:
    for item in iterate(memory, iterable):
        start = memory.call(operator.add, start, item)
    return start


@restates(math.prod)
def _prod(memory: Memory, iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterate(memory, iterable):
        start = memory.call(operator.mul, start, item)
    return start


@restates(math.fsum)
def _fsum(memory: Memory, iterable: Any, /) -> Any:
    return apply_rule(memory, "math.fsum", math.fsum, [list(iterate(memory, iterable))], {})


@restates(np.fromiter)
def _fromiter(memory: Memory, iter: Any, dtype: Any, count: int = -1) -> Any:
    values = list(itertools.islice(iterate(memory, iter), None if count < 0 else count))
    plain = memory.holds_tracked(values) and count in (-1, len(values))
    return memory.call(np.array, values, dtype) if plain else np.fromiter(values, dtype, count)


@restates(divmod)
def _divmod(memory: Memory, x: Any, y: Any, /) -> Any:
    if method := python_method(x, "__divmod__"):
        return memory.call(method, x, y)
    if method := python_method(y, "__rdivmod__"):
        return memory.call(method, y, x)
    return memory.call(operator.floordiv, x, y), memory.call(operator.mod, x, y)


@restates(itertools.accumulate)
def _accumulate(memory: Memory, iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    combine = functools.partial(memory.call, func or operator.add)
    return itertools.accumulate(iterate(memory, iterable), combine, initial=initial)


@restates(itertools.starmap)
def _starmap(memory: Memory, function: Any, rows: Any, /) -> Any:
    return map(lambda row: memory.call(function, *iterate(memory, row)), iterate(memory, rows))  # noqa: C417


@restates(itertools.chain.from_iterable)
def _chain(memory: Memory, iterables: Any, /) -> Any:
    inner = map(functools.partial(iterate, memory), iterate(memory, iterables))
    return itertools.chain.from_iterable(inner)


@handles(max, min)
def _extreme(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """They hand back one of their operands, and with it its adjoint."""
    if len(args) == 2 and not kwargs and field_of(args[0]) and field_of(args[1]):
        return callee(*args)
    return _CHOOSES(memory, callee, args if len(args) < 2 else [args], kwargs)


_CHOOSES = Mover(iterates=(0,), orders_by=("key",))


@handles(float, complex, round)
def _convert(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if args and (method := python_method(args[0], f"__{callee.__name__}__")):
        return memory.call(method, *args, **kwargs)
    if args and isinstance(args[0], str):
        result = callee(*args, **kwargs)
        if callee is float and (found := value_behind(memory, args[0])):
            return memory.call(float, memory.call(operator.add, *found))
        check_not_parsed_back(memory, result, args)
        return result
    return apply_rule(memory, registry.name_of(callee) or "", callee, args, kwargs)
