"""Attributes of a device array that CuPy has in a poorer form than NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from s2sad_rules.arrays.namespaces import Array, is_cupy_array
from s2sad_rules.arrays.residence import to_host
from s2sad_rules.runtime.follow.array_items import flat_index
from s2sad_rules.table.forms import Function, bookkeeping


class Flat:
    """Plain code, which is followed like the user's."""

    @bookkeeping
    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> Iterator[Array]:
        for position in range(self.base.size):
            yield self[position]

    def __getitem__(self, index: Any) -> Array:
        return self.base[flat_index(self.base, _on_host(index))]

    def __setitem__(self, index: Any, values: Any) -> None:
        """The values repeat as often as needed."""
        positions = np.arange(self.base.size)[_on_host(index)]
        repeated = np.resize(values, positions.shape)
        self.base[flat_index(self.base, positions)] = repeated


@bookkeeping
def _on_host(index: Any) -> Any:
    return to_host(index) if is_cupy_array(index) else index


@bookkeeping
def _flags(array: Array) -> Any:
    """Those of a NumPy array with the same layout, whose entries are never read."""
    return as_strided(np.empty(1, array.dtype), array.shape, array.strides).flags


LIKE_NUMPYS: dict[str, Function] = {"flat": Flat, "flags": _flags}
