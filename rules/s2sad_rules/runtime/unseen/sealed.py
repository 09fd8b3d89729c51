"""Calls that run unseen on differentiated values, because a rule accounts for them."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array, is_device_array, namespace
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Args, Memory
from s2sad_rules.runtime.unseen.foreign import any_tracked, call_unseen
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping
from s2sad_rules.table.naming import describe


def call_sealed(memory: Memory, function: Function, args: Args, target: Any) -> Any:
    """`function(*args)`, in the name of `target`, whose rule covers its result and nothing else."""
    logged = len(memory.writes)
    result = call_unseen(memory, function, args, {}, reachable(function, target, args))
    if _changes_tracked(memory, logged):
        cause = (
            f"{describe(target)} writes into a differentiated array, which its rule cannot follow"
        )
        raise Refusal(cause, "Return the new contents instead.")
    return result


@bookkeeping
def _changes_tracked(memory: Memory, logged: int) -> bool:
    """A device's arrays are logged whether or not they changed, so this has to wait for it."""
    return any(
        not is_device_array(array) or _differ(array, before)
        for array, _, before in memory.writes[logged:]
        if memory.is_tracked(array)
    )


def _differ(now: Array, before: Array) -> bool:
    xp = namespace(now)
    return bool(to_host(xp.any((now != before) & ~(xp.isnan(now) & xp.isnan(before)))))


class Lent:
    """Copies of the arguments' containers, which a pullback may keep while the caller's change."""

    @bookkeeping
    def __init__(self, tree: Any) -> None:
        self._containers: list[tuple[Any, Any, list[tuple[Any, Any]]]] = []
        self.private = self._copied(tree)

    def _copied(self, node: Any) -> Any:
        below = trees.children(node)
        if below is None:
            return node
        items = [(key, self._copied(item)) for key, item in below]
        self._containers.append((node, private := trees.rebuilt(node, items), items))
        return private

    @bookkeeping
    def give_back(self, memory: Memory, target: Any) -> None:
        """Make the changes to the caller's containers that `target` has made to their copies."""
        originals = {id(private): node for node, private, _ in self._containers}
        for node, private, before in self._containers:
            after = trees.children(private) or []
            kept = {(key, id(item)) for key, item in after}
            replaced = [item for key, item in before if (key, id(item)) not in kept]
            if any_tracked(memory, trees.leaves(replaced)):
                cause = f"{describe(target)} replaces a differentiated item of its argument"
                raise Refusal(f"{cause}, which its rule cannot follow", "Return it instead.")
            if replaced or len(after) != len(before):
                trees.refill(node, [(key, originals.get(id(item), item)) for key, item in after])
