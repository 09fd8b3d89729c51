"""Calls that run unseen on differentiated values, because a rule accounts for them."""

from __future__ import annotations

from typing import Any

from s2sad_rules.errors import Refusal
from s2sad_rules.forms import Function, bookkeeping
from s2sad_rules.namespaces import is_device_array
from s2sad_rules.runtime.foreign import call_unseen, describe
from s2sad_rules.runtime.memory import Args, Memory
from s2sad_rules.runtime.reach import reachable


def call_sealed(memory: Memory, function: Function, args: Args, target: Any) -> Any:
    """`function(*args)`, in the name of `target`, whose rule covers its result and nothing else."""
    logged = len(memory.writes)
    result = call_unseen(memory, function, args, {}, reachable(target, args))
    if _changes_tracked(memory, logged):
        cause = (
            f"{describe(target)} writes into a differentiated array, which its rule cannot follow"
        )
        raise Refusal(cause, "Return the new contents instead.")
    return result


@bookkeeping
def _changes_tracked(memory: Memory, logged: int) -> bool:
    """A device's arrays are logged whether or not they changed, as asking would wait for it."""
    written = [write[0] for write in memory.writes[logged:]]
    return any(memory.is_tracked(array) and not is_device_array(array) for array in written)
