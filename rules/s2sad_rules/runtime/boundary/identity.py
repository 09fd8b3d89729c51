"""New objects with old values. Derivatives go by identity, so these start with none."""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from s2sad_rules.arrays.namespaces import Array, field_of, is_array, is_inexact, namespace
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.forms import bookkeeping, constant

T = TypeVar("T")
_USUAL_LEAVES = (float, np.float64, np.ndarray)


def fresh(tree: T) -> T:
    """The same numbers in new arrays, scalars and containers."""
    if type(tree) in _USUAL_LEAVES:
        return _fresh_leaf(tree)  # type: ignore[no-any-return]
    return trees.mapped(_fresh_leaf, tree)  # type: ignore[no-any-return]


def _fresh_leaf(value: Any) -> Array:
    if is_array(value):
        return namespace(value).asarray(value, copy=True)
    if isinstance(value, np.ndarray):  # of a subclass
        return value.copy()
    return -(-value) if is_inexact(value) else value  # noqa: B002 - a new object with the same bits


def stop_gradient(x: T) -> T:
    """A copy of `x` that counts as a constant. `x` may be a nest of containers."""
    check_plain(x, "stop_gradient")
    return fresh(x)


@bookkeeping
def check_plain(tree: Any, user: str) -> None:
    """Floats in an ordinary object would be passed over in silence."""
    for leaf in trees.leaves(tree):
        if field_of(leaf) is None and any(map(is_inexact, reachable(leaf, into_code=False))):
            raise TypeError(
                f"{user} cannot get at the floats in a {type(leaf).__name__}: "
                "give it arrays, in a dict, list, tuple or dataclass"
            )


constant("s2sad_rules.stop_gradient")
