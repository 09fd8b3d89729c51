"""Several numbers and arrays as one real vector. A complex entry is two real ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_array, is_complex, namespace, shape_of
from s2sad_rules.arrays.residence import beside
from s2sad_rules.table.forms import bookkeeping


class Packing:
    """The order in which values like these, or their derivatives, lie in the vector."""

    @bookkeeping
    def __init__(self, values: Sequence[Any]) -> None:
        self._xp = namespace(*values)
        self._forms = [(shape_of(v), is_complex(v), is_array(v)) for v in values]
        sizes = [math.prod(shape) * (1 + has_parts) for shape, has_parts, _ in self._forms]
        self._ends = list(itertools.accumulate(sizes))
        self.size = sum(sizes)
        self._are_real_scalars = all(form == ((), False, False) for form in self._forms)
        self.is_one_vector = self._forms == [((self.size,), False, True)]

    def pack(self, values: Sequence[Any]) -> Array:
        if self.is_one_vector:
            return values[0]
        if self._are_real_scalars:
            return np.array(values, float)
        xp, parts = self._xp, []
        for value, (_, has_parts, _) in zip(values, self._forms, strict=True):
            flat = xp.reshape(xp.asarray(value), (-1,))
            parts += [xp.real(flat), xp.imag(flat)] if has_parts else [xp.real(flat)]
        return xp.concatenate(parts)

    def pack_rows(self, rows: Sequence[Sequence[Any]]) -> Array:
        """A matrix with a row for each list of values."""
        if self._are_real_scalars:
            return np.array(rows, float)
        vectors = [self.pack(row) for row in rows]
        return np.array(vectors) if self._xp is np else self._xp.stack(vectors)

    def pack_stacks(self, stacks: Sequence[Array], leading: tuple[int, ...]) -> Array:
        """Along a last axis, from an array for each value with these axes before its own."""
        parts = [np.zeros((*leading, 0))]
        for stack, (_, has_parts, _) in zip(stacks, self._forms, strict=True):
            flat = stack.reshape(*leading, -1)
            parts += [flat.real, flat.imag] if has_parts else [flat.real]
        return np.concatenate(parts, axis=-1)

    def unpack(self, vector: Array) -> list[Any]:
        if self.is_one_vector:
            return [vector]
        if self._are_real_scalars:
            return list(vector)
        values, start = [], 0
        for end, (shape, has_parts, was_array) in zip(self._ends, self._forms, strict=True):
            flat, half = vector[start:end], (end - start) // 2
            if has_parts:
                flat = flat[:half] + 1j * flat[half:]
            values.append(flat.reshape(shape) if was_array else flat[0])
            start = end
        return values

    @bookkeeping
    def units(self, like: Array = 0.0) -> list[list[Any]]:
        """The values for each entry of the vector being one in turn."""
        return [self.unpack(row) for row in beside(like, np.eye(self.size))]


@bookkeeping
def largest_size(values: Array) -> float:
    """A scale to measure errors against: that of the finite entries, or one if they are zero."""
    sizes = np.abs(values).ravel()
    return float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0
