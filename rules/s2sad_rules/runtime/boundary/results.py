"""Check a result and its cotangent, and give each gradient the form of its argument."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad_rules.arrays.cotangents import project, zeros_like
from s2sad_rules.arrays.namespaces import (
    PYTHON_NUMBERS,
    Array,
    field_of,
    is_array,
    is_complex,
    is_device_array,
    is_inexact,
    is_number,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.residence import beside, filled, to_host
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_NESTED = -1
Path = tuple[Any, ...]


class Seed(NamedTuple):
    part: int | None  # None for the whole result, or a position in it
    value: Any
    cotangent: Array


@bookkeeping
def checked_loss(value: Any, has_aux: bool, part: int = 0) -> Array:
    if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
        raise TypeError("with has_aux=True the function must return a pair, (loss, aux)")
    loss = value[part] if has_aux else value
    if isinstance(loss, float) and field_of(loss):
        return loss
    if field_of(loss) is None and (isinstance(loss, np.ndarray) or trees.is_table(loss)):
        if np.ma.is_masked(loss):
            raise TypeError("the result is masked, so it has no gradient")
        loss = np.asarray(loss)
    field = field_of(loss)
    if field == "c":
        raise TypeError("the result is complex: return its .real or abs(...)**2, or use vjp")
    if field is None:
        remedy = (
            "pass has_aux=True for (loss, aux), or use vjp"
            if isinstance(loss, tuple)
            else "use vjp"
        )
        raise TypeError(f"the result is a {type(loss).__name__}, not a real scalar: {remedy}")
    if math.prod(shape_of(loss)) != 1:
        raise TypeError(f"the result has shape {loss.shape}, not a scalar's: sum it, or use vjp")
    return loss


@bookkeeping
def one_like(loss: Array) -> Array:
    """The cotangent of a loss."""
    is_shaped = shape_of(loss) and is_inexact(loss)
    return filled(loss, loss.shape, 1.0) if is_shaped else _one_of_type(loss)


@bookkeeping
def _one_of_type(loss: Array) -> Array:
    """Never a Python float, which would raise on division by zero."""
    if type(loss) in PYTHON_NUMBERS or isinstance(loss, float) or not is_inexact(loss):
        return _ONE
    return filled(loss, (), 1.0) if is_device_array(loss) else _widened(loss.dtype.type(1))


def _widened(cotangent: Array) -> Array:
    """In half precision, the cotangent of a mean of many entries would be zero."""
    is_half = isinstance(cotangent, np.ndarray | np.generic) and cotangent.dtype == np.float16
    return cotangent.astype(np.float32) if is_half else cotangent


_ONE = np.float64(1)


def outline(result: Any) -> Any:
    """A result's leaves in new containers. An array of a subclass counts by its data."""
    return trees.mapped(_as_plain, result, deep=True)


@bookkeeping
def _as_plain(leaf: Any) -> Any:
    return np.asarray(leaf) if isinstance(leaf, np.ndarray) else leaf


def seeds_for(result: Any, cotangent: Any) -> list[Seed]:
    """Pair each value in a result with its cotangent. None stands for zero."""
    return [
        Seed(
            _part(path), value, _widened(_checked_direction(value, given, named("cotangent", path)))
        )
        for path, value, given in paired(result, cotangent, "cotangent", deep=True)
        if given is not None and varies(value)
    ]


def directions_for(arguments: Sequence[Any], tangents: Sequence[Any]) -> list[Seed]:
    """Pair every float and float array in the arguments with its tangent. None stands for zero."""
    if not isinstance(tangents, list | tuple) or len(tangents) != len(arguments):
        raise TypeError(f"expected a tuple of {len(arguments)} tangents, one for each argument")
    directions = []
    for path, value, given in paired(list(arguments), tangents, "tangent", deep=True):
        name = named("tangent", path)
        if is_inexact(value):
            if is_complex(given) and not is_complex(value):
                raise TypeError(f"the {name} is complex, but its argument is real")
            given = zeros_like(value) if given is None else given
            directions.append(Seed(None, value, _checked_direction(value, given, name)))
    return directions


@bookkeeping
def paired(tree: Any, other: Any, noun: str, deep: bool = False) -> list[tuple[Path, Any, Any]]:
    """Each leaf of a tree, with what another that is nested like it has in its place."""
    visits = trees.Visits()

    def pairs(node: Any, match: Any, path: Path) -> list[tuple[Path, Any, Any]]:
        if (below := trees.children(node, deep)) is None:
            return [(path, node, match)]
        if id(node) in visits.made:
            return []
        given = dict.fromkeys(dict(below)) if match is None else _items_against(node, match, deep)
        if given.keys() != dict(below).keys():
            kind = type(node).__name__
            raise TypeError(f"the {named(noun, path)} must be nested like the value, a {kind}")
        visits.enter(node)
        found = [pair for key, item in below for pair in pairs(item, given[key], (*path, key))]
        visits.leave(node)
        return found

    return pairs(tree, other, ())


def _items_against(node: Any, match: Any, deep: bool) -> dict[Any, Any]:
    """A table is matched by one with its labels, or by a plain array."""
    if trees.is_table(node):
        if isinstance(match, np.ndarray) and match.shape == node.shape:
            return dict(enumerate([match] if match.ndim == 1 else match.T))
        if not trees.is_table(match) or match.ndim != node.ndim:
            return {}
        if not all(a.equals(b) for a, b in zip(node.axes, match.axes, strict=True)):
            return {}
    return dict(trees.children(match, deep) or [])


@bookkeeping
def _part(path: Path) -> Any:
    return None if not path else _NESTED if path[1:] else path[0]


@bookkeeping
def named(noun: str, path: Path) -> str:
    return noun + "".join(f"[{key!r}]" for key in path)


@bookkeeping
def varies(leaf: Any) -> bool:
    if field_of(leaf) is None and any(map(is_inexact, reachable(leaf, into_code=False))):
        cause = f"the result holds floats in a {type(leaf).__name__}, which has no cotangent"
        raise Refusal(cause, "Return arrays, in a dict, list, tuple or object of your own.")
    return is_inexact(leaf)


def _checked_direction(value: Array, cotangent: Any, name: str) -> Array:
    if is_device_array(value) and type(cotangent) is np.ndarray:
        cotangent = beside(value, cotangent)
    if not is_array(cotangent) or not is_inexact(cotangent):
        cotangent = beside(value, cotangent)
        if field_of(cotangent) is None:
            raise TypeError(f"the {name} must be a number or an array")
        cotangent = (
            cotangent * _one_of_type(value) if is_inexact(cotangent) else _cast(cotangent, value)
        )
    if shape_of(cotangent) != shape_of(value):
        raise ValueError(
            f"the {name} has shape {cotangent.shape}, but the value has {shape_of(value)}"
        )
    cotangent = project(cotangent, value)
    return cotangent[()] if type(cotangent) is np.ndarray and not cotangent.ndim else cotangent


def _cast(cotangent: Array, like: Array) -> Array:
    return namespace(cotangent).astype(cotangent, getattr(like, "dtype", np.float64))


def zero_at_zero(gradients: tuple[Any, ...], seeds: list[Seed]) -> tuple[Any, ...]:
    """Emitted code masks no NaN that would reach a scalar result, so its zero is masked here."""
    if seeds and not all(is_number(seed.cotangent) and seed.cotangent == 0 for seed in seeds):
        return gradients

    def masked(gradient: Any) -> Any:
        if isinstance(gradient, np.ndarray) and is_inexact(gradient):
            return np.where(np.isnan(gradient), 0, gradient)
        return type(gradient)(0) if is_number(gradient) and gradient != gradient else gradient

    return tuple(trees.mapped(masked, gradients, deep=True))


@bookkeeping
def is_ready(cotangent: Any, argument: Any) -> bool:
    """A new array that the pullback made in the argument's form needs no copy."""
    if type(cotangent) is not np.ndarray or type(argument) is not np.ndarray:
        return False
    is_own = cotangent.base is None and cotangent.flags.writeable
    return is_own and cotangent.dtype == argument.dtype and cotangent.shape == argument.shape


class Gradients:
    """Makes cotangents the caller's own: of the argument's type, and sharing no memory."""

    @bookkeeping
    def __init__(self, seeds: list[Seed]) -> None:
        self._taken = {id(seed.cotangent): seed.cotangent for seed in seeds}

    def like(self, argument: Any, cotangent: Array) -> Any:
        if type(argument) is float and type(cotangent) is np.float64:
            return float(cotangent)
        if self._adopt(argument, cotangent):
            return cotangent
        cotangent = project(cotangent, argument)
        if is_device_array(argument):
            return namespace(argument).astype(
                beside(argument, cotangent), argument.dtype, copy=True
            )
        if is_device_array(cotangent):
            cotangent = to_host(cotangent)
        if is_array(argument):
            return np.array(cotangent, dtype=argument.dtype, order="K")
        return (
            type(argument)(cotangent)
            if type(argument) in PYTHON_NUMBERS
            else argument.dtype.type(cotangent)
        )

    @bookkeeping
    def _adopt(self, argument: Any, cotangent: Array) -> bool:
        if not is_ready(cotangent, argument) or id(cotangent) in self._taken:
            return False
        self._taken[id(cotangent)] = cotangent
        return True
