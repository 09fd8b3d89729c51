"""`numpy.nditer`, whose items are views of its operands but do not say so, and `broadcast`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.follow.restating import handles
from s2sad_rules.runtime.memory.layout import owner_of, shares_data
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import any_tracked, plainly
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_HELD_AS_GIVEN = (np.ndarray, np.broadcast)
_METHODS = [member for member in vars(np.nditer).values() if hasattr(member, "__objclass__")]


@handles(np.nditer)
def _start(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    given = args[0] if isinstance(args[0], list | tuple) else [args[0]]
    arrays = [x if x is None else memory.call(np.asarray, x) for x in given]
    iterator = plainly(callee, [arrays, *args[1:]], kwargs)
    for array, operand in zip(arrays, iterator.operands, strict=True):
        if array is not None and not shares_data(array, operand):
            _check_copy(memory, [array], operand)
    return iterator


@handles(*filter(callable, _METHODS))
def _method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if callee.__name__ == "__setitem__":
        iterator, index, value = args
        return memory.call(operator.setitem, memory.call(iterator.__getitem__, index), ..., value)
    return as_views(memory, args[0], plainly(callee, args, kwargs))


@handles(np.broadcast)
def _broadcast(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """Mostly its shape is wanted. Advancing it is an unseen call, which these arrays reach."""
    given = [x if isinstance(x, _HELD_AS_GIVEN) else memory.call(np.asarray, x) for x in args]
    return plainly(callee, given, kwargs)


@bookkeeping
def flat_iterators(memory: Memory, broadcast: Any) -> Any:
    """Unlike an array's own `flat`, these repeat entries."""
    if any_tracked(memory, [iterator.base for iterator in broadcast.iters]):
        cause = "`broadcast.iters` walks through differentiated arrays unseen"
        raise Refusal(cause, "Use `np.broadcast_arrays`.")
    return broadcast.iters


@bookkeeping
def as_views(memory: Memory, iterator: Any, item: Any) -> Any:
    """The same memory, as views that lead to the operands and so to their derivatives."""
    if isinstance(item, tuple):
        return tuple(as_views(memory, iterator, part) for part in item)
    if not (is_inexact(item) and item.base is iterator):
        return item
    address = item.__array_interface__["data"][0]
    for owner in map(owner_of, iterator.operands):
        start, end = byte_bounds(owner) if isinstance(owner, np.ndarray) else (0, 0)
        if start <= address < end and owner.flags.forc:
            view = np.ndarray(item.shape, item.dtype, owner, address - start, item.strides)
            view.flags.writeable = item.flags.writeable
            return view
    _check_copy(memory, iterator.operands, item)
    return item


@bookkeeping
def _check_copy(memory: Memory, originals: Any, copy: Any) -> None:
    if any_tracked(memory, originals) or (is_inexact(copy) and copy.flags.writeable):
        cause = "`nditer` works on a buffer or a copy, where derivatives cannot be followed"
        raise Refusal(cause, "Leave out `buffered` and `copy`, or loop over `np.ndindex`.")
