"""`copy` and `deepcopy`. Where an object has copying code of its own, their source is followed."""

from __future__ import annotations

import copy
import copyreg
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of, is_array
from s2sad_rules.runtime.follow.hooks import class_member, python_method
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.follow.restating import restates
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.runtime.unseen.foreign import call_foreign, plainly
from s2sad_rules.runtime.unseen.reach import has_own_state, reachable
from s2sad_rules.table.forms import bookkeeping

_HOOKS = ("__copy__", "__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")


@restates(copy.copy)
def shallow_copy(memory: Memory, x: Any) -> Any:
    if field_of(x) is not None:
        return memory.call(x.copy, "K") if is_array(x) else x
    return (
        call_function(memory, copy.copy, [x], {}) if _runs_code(x) else plainly(copy.copy, [x], {})
    )


@restates(copy.deepcopy)
def _deepcopy(memory: Memory, x: Any, memo: dict[int, Any] | None = None) -> Any:
    """Copy the differentiated values first; `deepcopy` then finds them in its memo."""
    memo = {} if memo is None else memo
    contents = reachable(x, into_code=False)
    if any(map(_runs_code, contents)):
        return call_function(memory, copy.deepcopy, [x, memo], {})
    for value in contents:
        if memory.is_tracked(value) and id(value) not in memo:
            memo[id(value)] = shallow_copy(memory, value)
            memo.setdefault(id(memo), []).append(value)  # so that its id stays its own
    return plainly(copy.deepcopy, [x, memo], {})


@bookkeeping
def _runs_code(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return type(value) is not np.ndarray
    if isinstance(value, type) or field_of(value) is not None:
        return False
    return has_own_state(value) or any(python_method(value, name) for name in _HOOKS)


@restates(object.__reduce_ex__)
def _reduce(memory: Memory, x: Any, protocol: int, /) -> Any:
    if method := python_method(x, "__reduce__"):
        return memory.call(method, x)
    if has_own_state(x):
        return call_foreign(memory, object.__reduce_ex__, (x, protocol), {})
    method = python_method(x, "__getstate__")
    if method is None or class_member(type(x).__mro__[:-1], "__reduce__"):
        return plainly(object.__reduce_ex__, [x, protocol], {})
    make: Any = vars(copyreg)["__newobj_ex__"]
    if hasattr(x, "__getnewargs_ex__"):
        args, kwargs = memory.call(x.__getnewargs_ex__)
    else:
        args, kwargs = memory.call(x.__getnewargs__) if hasattr(x, "__getnewargs__") else (), {}
    items = iter(x) if isinstance(x, list) else None
    entries = iter(x.items()) if isinstance(x, dict) else None
    return make, (type(x), args, kwargs), memory.call(method, x), items, entries
