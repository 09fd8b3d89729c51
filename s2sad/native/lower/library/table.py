"""The table of functions that a kernel computes itself, and how their arguments are read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from s2sad.native.lower import sequences
from s2sad.native.lower.arithmetic import as_index
from s2sad.native.lower.values import Array, Number, Shape, literal
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined

Implementation = Callable[..., Any]
F = TypeVar("F", bound=Implementation)

IMPLEMENTATIONS: dict[str, Implementation] = {}


def full_name(name: str) -> str:
    return name if "." in name else f"numpy.{name}"


def implements(*names: str) -> Callable[[F], F]:
    """Declare `def f(b, <the function's parameters>)`. A bare name is NumPy's."""

    def declare(function: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(map(full_name, names), function))
        return function

    return declare


def as_array(b: Builder, value: Any) -> Array:
    array = sequences.as_numeric(b, value)
    if isinstance(array, Number):
        raise Declined("an array function is given a number")
    return array


def as_shape(b: Builder, value: Any) -> Shape:
    return tuple(map(as_index, sequences.listing(b, value)))


def as_axis(value: Any, rank: int) -> int:
    axis = literal(value)
    if type(axis) is not int or not -rank <= axis < rank:
        raise Declined("an axis is out of range")
    return axis % rank


def as_axes(b: Builder, value: Any, rank: int) -> list[int]:
    """None stands for all of them."""
    if value is None:
        return list(range(rank))
    axes = [as_axis(part, rank) for part in sequences.listing(b, value)]
    if len(set(axes)) < len(axes):
        raise Declined("an axis is named twice")
    return axes
