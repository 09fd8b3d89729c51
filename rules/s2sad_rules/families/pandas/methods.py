"""The table of pandas' functions and methods, by name, and one call of any of them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.forms import F, bookkeeping


class Call:
    @bookkeeping
    def __init__(self, callee: Any, args: Args, kwargs: Kwargs) -> None:
        self.callee, self.args, self.kwargs = callee, tuple(args), dict(kwargs)
        self.name: str = callee.__name__
        self.receiver: Any = args[0] if args else None

    @bookkeeping
    def options(self) -> dict[str, Any]:
        """Every parameter by name, with the defaults."""
        bound = _signature(self.callee).bind(*self.args, **self.kwargs)
        bound.apply_defaults()
        return {**self.kwargs, **bound.arguments}

    @bookkeeping
    def with_options(self, **changes: Any) -> Call:
        """Only those that the callee has are changed."""
        bound = _signature(self.callee).bind(*self.args, **self.kwargs)
        bound.arguments.update({k: changes[k] for k in changes if k in bound.signature.parameters})
        return Call(self.callee, bound.args, bound.kwargs)


_signature = functools.lru_cache(maxsize=1024)(inspect.signature)

# `function(memory, call, result)` gives the links from a result to what was differentiated.
EXPLAINED: dict[str, Callable[..., Any]] = {}
# `function(memory, call)` makes the call in another way, or gives `NotImplemented`.
REPLACED: dict[str, Callable[..., Any]] = {}


def explains(names: str) -> Callable[[F], F]:
    return functools.partial(_enter, EXPLAINED, names)


def replaces(names: str) -> Callable[[F], F]:
    return functools.partial(_enter, REPLACED, names)


def _enter(table: dict[str, Any], names: str, function: F) -> F:
    table.update(dict.fromkeys(names.split(), function))
    return function


@bookkeeping
def is_indexer(value: Any) -> bool:
    """Is it `table.loc` or the like?"""
    return type(value).__module__ == "pandas.core.indexing"


@bookkeeping
def is_grouping(value: Any) -> bool:
    """Is it what `groupby`, `resample`, `rolling` and the like give, waiting for a statistic?"""
    return type(value).__name__.lower().endswith(_GROUPINGS) and hasattr(type(value), "aggregate")


_GROUPINGS = ("groupby", "resampler", "rolling", "expanding", "window")


@bookkeeping
def note_origin(memory: Memory, grouping: Any, call: Call) -> None:
    memory.caches.setdefault(note_origin, {})[id(grouping)] = (call, grouping)


@bookkeeping
def origin_of(memory: Memory, value: Any) -> Call | None:
    """The call that made a grouping, which may hold copies of its table."""
    return memory.caches.get(note_origin, {}).get(id(value), [None])[0]  # type: ignore[no-any-return]
