"""Follow which arrays NumPy would lay out in C order, as a kernel lays out all that it makes.

Inside a kernel the difference cannot be seen. An array that may have another order must not leave.
"""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from s2sad.native.lower.values import Array, Complex, Computed, View, flattened
from s2sad.native.scalar.integers import ONE

T = TypeVar("T")

# Whatever they are given, these give C order.
_ALWAYS_C = frozenset([
    "ndarray.copy", "ndarray.dot", "numpy.dot",
    "numpy.linalg.solve", "numpy.linalg.inv", "numpy.linalg.cholesky",
])  # fmt: skip


def _long_axes(array: Array) -> int:
    return sum(size is not ONE for size in array.shape)


def is_in_c_order(array: Array) -> bool:
    return not array.may_be_reordered or _long_axes(array) < 2


def reordered(value: T) -> T:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(reordered, value))
    if isinstance(value, Complex):
        return replace(value, real=reordered(value.real), imag=reordered(value.imag))
    if isinstance(value, View | Computed) and _long_axes(value) > 1:
        return replace(value, may_be_reordered=True)
    return value


def following(name: str, operands: Iterable[Any], result: T, is_elementwise: bool) -> T:
    """The result of a function. NumPy keeps its operands' order, and prefers C if they differ."""
    given = _arrays_in(operands)
    if name in _ALWAYS_C or all(map(is_in_c_order, given)):
        return result
    for made in _arrays_in([result] if is_elementwise else []):
        if any(is_in_c_order(x) and _long_axes(x) == len(made.shape) for x in given):
            return result
    return reordered(result)


def has_one_order(*labellings: Sequence[Hashable]) -> bool:
    """Can the axes of a product be run through in an order that suits each of its arrays?"""
    sorter: graphlib.TopologicalSorter[Hashable] = graphlib.TopologicalSorter()
    for labels in labellings:
        for outer, inner in itertools.pairwise(labels):
            sorter.add(inner, outer)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return False
    return True


def _arrays_in(values: Iterable[Any]) -> list[Array]:
    parts = (value.real if isinstance(value, Complex) else value for value in flattened(values))
    return [part for part in parts if isinstance(part, Array)]
