"""Methods that hand parts of a table to a function, and put its answers together.

pandas runs once, on tags alone. Each part gets its values back on the way to the function, whose
answer is tagged in turn. So the function is followed, and called as often as in the plain call.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import pandas as pd

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.families.pandas import cells
from s2sad_rules.families.pandas.links import Link, link_at_every_order, varying_at_any_order
from s2sad_rules.families.pandas.methods import Call, explains, is_grouping, origin_of, replaces
from s2sad_rules.families.pandas.moving import watch_labels
from s2sad_rules.families.pandas.statistics import STATISTICS, of_groups
from s2sad_rules.families.pandas.tags import Tags
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.forms import bookkeeping

_BLIND_TO_VALUES = ("first", "last", "size", "count")  # they give the same on tags
_PARAMETERS = ("func", "arg", "aggfunc")


@replaces("apply map applymap agg aggregate transform filter pivot_table")
def _with_function(memory: Memory, call: Call) -> Any:
    options = call.options()
    parameter = next((name for name in _PARAMETERS if name in options), None)
    if parameter is None or (call.name == "map" and not callable(options[parameter])):
        return NotImplemented
    functions = options[parameter]
    if isinstance(functions, str) and parameter != "aggfunc":
        if call.name == "transform" and is_grouping(call.receiver) and functions in _REDUCING:
            return NotImplemented
        keywords = {name: value for name, value in call.kwargs.items() if name != parameter}
        return memory.call(getattr(call.receiver, functions), *call.args[2:], **keywords)

    varying = memory.call(varying_at_any_order, _floats_behind(memory, call.receiver))
    tags = Tags(memory, _is_among(varying))
    if functions is None:  # as in `agg(total=("x", "sum"))`
        call = Call(call.callee, call.args, _followed(memory, tags, call.kwargs))
    else:
        call = call.with_options(**{parameter: _followed(memory, tags, functions)})
    if "fill_value" in options:
        call = call.with_options(fill_value=tags.all_tagged(options["fill_value"]))
    tagged = call.callee(tags.tagged(call.receiver), *call.args[1:], **call.kwargs)
    result = _restored(memory, tags, tagged)
    _check_labels(tags, tagged)
    return result


_REDUCING = (*STATISTICS, *_BLIND_TO_VALUES)


@explains("transform")
def _repeated_statistic(memory: Memory, call: Call, result: Any) -> list[Link]:
    options = call.options()
    if options["func"] in _BLIND_TO_VALUES:
        tags = Tags(memory)
        watch_labels(memory, result, tagged := tags.run(call), tags)
        return tags.links(result, tagged)
    if options["args"]:
        raise cells.CannotFollow
    options = {"q": 0.5, **call.kwargs}
    return of_groups(memory, call.options()["func"], options, call.receiver, result, True)


@bookkeeping
def _floats_behind(memory: Memory, value: Any) -> list[Any]:
    while origin := origin_of(memory, value):
        value = origin.receiver
    return list(filter(is_inexact, reachable(value, into_code=False)))


@bookkeeping
def _is_among(leaves: list[Any]) -> Callable[[Any], bool]:
    owners = {id(owner_of(leaf)) for leaf in leaves}
    return lambda leaf: id(owner_of(leaf)) in owners


@bookkeeping
def _check_labels(tags: Tags, tagged: Any) -> None:
    if tags.are_within(cells.axes_within(tagged)):
        raise cells.CannotFollow


def _followed(memory: Memory, tags: Tags, functions: Any) -> Any:
    """The same request, with each function or name of one made to work on tags."""
    if isinstance(functions, dict):
        return {key: _followed(memory, tags, item) for key, item in functions.items()}
    if isinstance(functions, list):
        return [_followed(memory, tags, item) for item in functions]
    if isinstance(functions, pd.NamedAgg):
        return functions.column, _followed(memory, tags, functions.aggfunc)
    if isinstance(functions, tuple):
        return functions[0], _followed(memory, tags, functions[1])
    if isinstance(functions, str) and functions in _BLIND_TO_VALUES:
        return functions
    function = operator.methodcaller(functions) if isinstance(functions, str) else functions

    def on_tags(part: Any, *args: Any, **kwargs: Any) -> Any:
        answer = memory.attempt(function, _restored(memory, tags, part), *args, **kwargs)
        return tags.all_tagged(answer)

    _name_after(on_tags, functions)
    return on_tags


@bookkeeping
def _name_after(function: Any, original: Any) -> None:
    """pandas labels a result with the name of the function that gave it."""
    original = getattr(original, "func", original)
    name = getattr(original, "__name__", type(original).__name__)
    function.__name__ = original if isinstance(original, str) else name


def _restored(memory: Memory, tags: Tags, tagged: Any) -> Any:
    value = _with_name(tags.restored(tagged), tagged)
    memory.call(link_at_every_order, tags.links(value, tagged))
    return value


@bookkeeping
def _with_name(copied: Any, group: Any) -> Any:
    if isinstance(group, pd.DataFrame) and "name" in vars(group):
        vars(copied)["name"] = group.name
    return copied
