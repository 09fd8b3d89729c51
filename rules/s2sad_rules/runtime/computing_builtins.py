"""Builtins and standard functions that compute, copy or print, restated as recorded steps."""

from __future__ import annotations

import copy
import functools
import hashlib
import itertools
import linecache
import math
import operator
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from s2sad_rules import registry
from s2sad_rules.errors import Refusal
from s2sad_rules.forms import bookkeeping
from s2sad_rules.namespaces import field_of, is_array
from s2sad_rules.runtime import attributes, items
from s2sad_rules.runtime.foreign import call_foreign, check_not_parsed_back, note_printed
from s2sad_rules.runtime.items import iterate, only_moves, python_method
from s2sad_rules.runtime.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.reach import reachable
from s2sad_rules.runtime.rule_steps import apply_rule

HANDLERS: dict[Any, Handler] = {}
_ABSENT = object()


def restates(*callees: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Declare `function(memory, <the callee's parameters>)` as what these callees do."""

    def declare(function: Callable[..., Any]) -> Callable[..., Any]:
        def handler(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            return function(memory, *args, **kwargs)

        HANDLERS.update(dict.fromkeys(callees, handler))
        return function

    return declare


restates(operator.getitem)(items.get_item)
restates(operator.setitem)(items.set_item)
restates(reversed)(items.iterate_reversed)
restates(getattr)(attributes.get_attribute)
restates(setattr)(attributes.set_attribute)
restates(object.__getattribute__)(attributes.look_up)
restates(object.__setattr__)(attributes.store)


@restates(type.__call__)
def _construct(memory: Memory, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    return attributes.construct(memory, cls, args, kwargs)


@restates(hasattr)
def _hasattr(memory: Memory, owner: Any, name: str) -> bool:
    if field_of(owner) is not None:
        return hasattr(owner, name)
    return attributes.get_attribute(memory, owner, name, _hasattr) is not _hasattr


@restates(iter)
def _iter(memory: Memory, source: Any, sentinel: Any = _ABSENT) -> Iterator[Any]:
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


def _extreme(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """`max` and `min` hand back one of their operands, and with it its adjoint."""
    if kwargs.get("key"):
        kwargs = {**kwargs, "key": functools.partial(memory.call, kwargs["key"])}
    return callee(*([iterate(memory, args[0])] if len(args) == 1 else args), **kwargs)


def _convert(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """`float`, `complex` and `round` on anything."""
    if args and (method := python_method(args[0], f"__{callee.__name__}__")):
        return memory.call(method, *args, **kwargs)
    if args and isinstance(args[0], str):
        result = callee(*args, **kwargs)
        check_not_parsed_back(memory, result, args)
        return result
    return apply_rule(memory, registry.name_of(callee) or "", callee, args, kwargs)


def to_text(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    result = callee(*args, **kwargs)
    note_printed(memory, result, args, kwargs)
    return result


def _print(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    texts = [str(arg) for arg in args]
    if kwargs.get("file") is not None:
        for text, arg in zip(texts, args, strict=True):
            note_printed(memory, text, arg)
    return print(*texts, **kwargs)


HANDLERS.update(dict.fromkeys([max, min], _extreme))
HANDLERS.update(dict.fromkeys([float, complex, round], _convert))
HANDLERS.update(dict.fromkeys([str, repr, ascii, format, str.format, str.format_map], to_text))
HANDLERS.update(dict.fromkeys([np.array2string, np.array_str, np.array_repr], to_text))
HANDLERS[print] = _print


@restates(copy.copy)
def _copy(memory: Memory, x: Any) -> Any:
    if field_of(x) is not None:
        return memory.call(x.copy, "K") if is_array(x) else x
    if method := python_method(x, "__copy__"):
        return memory.call(method, x)
    return copy.copy(x)


@restates(copy.deepcopy)
def _deepcopy(memory: Memory, x: Any, memo: dict[int, Any] | None = None) -> Any:
    """Copy the differentiated values first; `deepcopy` then finds them in its memo."""
    memo = {} if memo is None else memo
    if method := python_method(x, "__deepcopy__"):
        return memory.call(method, x, memo)
    contents = reachable(x)
    varying = [value for value in contents if memory.is_tracked(value)]
    if varying and any(python_method(value, hook) for value in contents for hook in _COPY_HOOKS):
        raise Refusal("`deepcopy` would run a nested object's own copying code unseen")
    for value in varying:
        memo.setdefault(id(value), _copy(memory, value))
    return _copy_around(x, memo)


_COPY_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")


@bookkeeping
def _copy_around(x: Any, memo: dict[int, Any]) -> Any:
    return copy.deepcopy(x, memo)


@restates(eval)
def _eval(memory: Memory, source: Any, scope: Any = None, names: Any = None, /) -> Any:
    if scope is None:
        raise Refusal("`eval` is called under another name, so its variables cannot be seen")
    if not isinstance(source, str):
        return call_foreign(memory, eval, (source, scope, names), {})
    function, values = _as_function(source, scope, names or {})
    result = memory.call(function, *values)
    check_not_parsed_back(memory, result, [source])
    return result


@bookkeeping
def _as_function(source: str, scope: dict[str, Any], names: Any) -> tuple[FunctionType, list[Any]]:
    """An expression as a function with source, of the local names that it uses."""
    used = [name for name in compile(source.strip(), "<eval>", "eval").co_names if name in names]
    text = f"lambda {', '.join(used)}: (\n{source.strip()}\n)\n"
    file = f"<eval {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    return eval(compile(text, file, "eval"), scope), [names[name] for name in used]
