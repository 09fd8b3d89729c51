"""One real vector for nested parameters, as optimisers want them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

from s2sad_rules.arrays.namespaces import (
    PYTHON_NUMBERS,
    Array,
    is_array,
    is_complex,
    is_device_array,
    is_inexact,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.boundary.identity import check_plain
from s2sad_rules.runtime.memory import trees

T = TypeVar("T")


def flatten(tree: T) -> tuple[Array, Callable[[Array], T]]:
    """`(vector, unflatten)`: the floats of nested containers and objects, in one float64 vector.

    A complex leaf gives its real parts, then its imaginary parts, so the flattened gradient is the
    gradient in the vector. Other leaves are kept as they are. Both ways can be differentiated.
    """
    outline = trees.outline(tree, deep=True)
    every_leaf = trees.leaves(outline, deep=True)
    check_plain(every_leaf, "flatten")
    leaves = [leaf for leaf in every_leaf if is_inexact(leaf)]
    xp = namespace(leaves)
    pieces = [xp.zeros(0, dtype=xp.float64)]
    for leaf in leaves:
        entries = xp.reshape(xp.asarray(leaf), (-1,))
        parts = [xp.real(entries), xp.imag(entries)] if is_complex(leaf) else [entries]
        pieces += [xp.astype(part, xp.float64) for part in parts]
    flat = xp.concat(pieces)
    shape = flat.shape

    def unflatten(vector: Array) -> T:
        """A nest like the original, with its shapes and dtypes, and the numbers of `vector`."""
        vector = xp.asarray(vector)
        if vector.shape != shape or is_complex(vector):
            got = f"{vector.dtype} of shape {vector.shape}"
            raise ValueError(f"expected a real vector of shape {shape}, not {got}")
        end = 0

        def taken(size: int) -> Array:
            nonlocal end
            end += size
            return vector[end - size : end]

        def rebuilt(leaf: Any) -> Any:
            if not is_inexact(leaf):
                return leaf
            size = math.prod(shape_of(leaf))
            entries = taken(size) + 1j * taken(size) if is_complex(leaf) else taken(size)
            return _like(leaf, entries)

        return trees.mapped(rebuilt, outline, deep=True)  # type: ignore[no-any-return]

    return flat, unflatten


def _like(leaf: Any, entries: Array) -> Any:
    if is_array(leaf):
        xp = namespace(leaf)
        return xp.astype(xp.reshape(entries, leaf.shape), leaf.dtype)
    (entry,) = to_host(entries) if is_device_array(entries) else entries
    return (type(leaf) if type(leaf) in PYTHON_NUMBERS else leaf.dtype.type)(entry)
