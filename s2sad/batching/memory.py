"""What emitted code knows as `memory`, with a derivative for each item of a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from s2sad.batching import library
from s2sad.batching.forms import zeros_for
from s2sad.batching.values import Batched, Boxed, Unbatchable, current
from s2sad_rules.arrays.cotangents import project, real_like
from s2sad_rules.arrays.namespaces import Array, field_of, is_inexact
from s2sad_rules.runtime.memory.layout import overlaps_itself, owner_of
from s2sad_rules.runtime.memory.tape import frozen

_STACKING = (np.array, np.asarray, np.stack)
_LINEAR = (*_STACKING, sum, np.concatenate, np.hstack, np.vstack, np.sum, np.mean)


class BatchTable:
    """An array's derivative is found by address, and a scalar's by identity."""

    def __init__(self) -> None:
        self._tracked: dict[int, Any] = {}
        self._sums: dict[int, Any] = {}
        self._shadows: dict[int, Array] = {}

    def track(self, *values: Any) -> None:
        self._tracked.update({id(_owner(v)): _owner(v) for v in values if is_inexact(v)})

    def is_tracked(self, value: Any) -> bool:
        return is_inexact(value) and id(_owner(value)) in self._tracked

    def _storage(self, array: Any) -> Batched:
        """The part of its owner's zeros that lies where the array lies in its owner."""
        data, owner = _data(array), _owner(array)
        if not data.size:
            return zeros_for(array)
        if type(owner) is not np.ndarray or overlaps_itself(data):
            raise Unbatchable
        rows = 1 if isinstance(array, Batched) else current.get().size
        if id(owner) not in self._shadows:
            self._shadows[id(owner)] = Batched(np.zeros((rows, owner.size), owner.dtype)).items
            self._tracked.setdefault(-id(owner), owner)  # so that its id stays its own
        start = 0 if data is owner and data.flags.forc else _offset(data, owner)
        shape, strides = data.shape, data.strides
        if not isinstance(array, Batched):
            shape, strides = (rows, *shape), (owner.nbytes, *strides)
        return Batched(np.ndarray(shape, data.dtype, self._shadows[id(owner)], start, strides))

    def _gathered(self, function: Any, args: Any, allowed: Any) -> Any:
        """The only run-time steps that have a batched form take one list of values."""
        plain = getattr(function, "plain", function)
        if not any(plain is one for one in allowed) or not isinstance(args[0], list | tuple):
            raise Unbatchable
        if any(self.is_tracked(arg) for arg in args[1:]):
            raise Unbatchable
        return plain


class BatchTangents(BatchTable):
    def __getitem__(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self[item] for item in value]
        if not is_inexact(value):
            return np.zeros(np.shape(value)) if field_of(value) else value
        return self._storage(value) if _has_axes(value) else self._sums.get(id(value), 0.0)

    def set(self, value: Any, tangent: Any) -> None:
        if is_inexact(value):
            self.track(value)
            if _has_axes(value):
                self._storage(value)[...] = real_like(tangent, value)
            else:
                self._sums[id(value)] = real_like(tangent, value)

    def save(self, array: Any, index: Any = ...) -> None:
        """Nothing is undone."""

    def step(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._gathered(function, args, _LINEAR)
        if len(args) > 1 or kwargs.keys() - {"axis", "dtype"}:
            raise Unbatchable
        result = function(*args, **kwargs)
        self.set(result, function(self[args[0]], **kwargs))
        return result


class BatchAdjoints(BatchTable):
    def __init__(self) -> None:
        super().__init__()
        self._records: list[Callable[[], None] | None] = []  # None is a mark
        self._writes: list[tuple[Any, Any, Any]] = []

    def add(self, value: Any, cotangent: Any) -> None:
        if isinstance(value, list | tuple):
            for position, item in enumerate(value):
                self.add(item, cotangent[position])
        elif self.is_tracked(value):
            key, cotangent = id(_owner(value)), project(cotangent, value)
            if _has_axes(value) and (key in self._shadows or not _is_whole(value)):
                adjoint = self[value]
                adjoint += cotangent
            else:
                self._sums[key] = self._sums[key] + cotangent if key in self._sums else cotangent

    def take(self, value: Any) -> Any:
        if not is_inexact(value):
            return library.zeros_like(value)
        key = id(_owner(value))
        if not _has_axes(value):
            return self._sums.pop(key, 0.0)
        if key in self._sums and _is_whole(value):
            return self._sums.pop(key)
        adjoint = self[value]
        taken, adjoint[...] = adjoint.copy(), 0
        return taken

    def __getitem__(self, array: Any) -> Batched:
        if not _has_axes(array) or not is_inexact(array):
            raise Unbatchable
        if (waiting := self._sums.pop(id(owner := _owner(array)), None)) is not None:
            self._storage(Batched(owner) if isinstance(array, Batched) else owner)[...] = waiting
        return self._storage(array)

    def set(self, value: Any, cotangent: Any) -> None:
        self.take(value)
        self.add(value, cotangent)

    def save(self, array: Any, index: Any = ...) -> None:
        self._writes.append((array, frozen(index), array[index].copy()))

    def undo(self) -> None:
        array, index, old = self._writes.pop()
        array[index] = old

    def mark(self) -> None:
        self._records.append(None)

    def unwind(self, marks: int = 1) -> None:
        while marks:
            if pullback := self._records.pop():
                pullback()
            else:
                marks -= 1

    def step(self, function: Any, /, *args: Any) -> Any:
        plain = self._gathered(function, args, (*_STACKING, sum))
        (parts,) = frozen(args)
        result = function(*args)

        def pullback() -> None:
            cotangent = self.take(result)
            self.add(parts, [cotangent] * len(parts) if plain is sum else cotangent)

        self.track(result)
        self._records += [None, pullback]
        return result


def _has_axes(value: Any) -> bool:
    if type(value) is Boxed or (type(value) is np.ndarray and not value.ndim):
        raise Unbatchable
    return bool(getattr(value, "ndim", 0))


def _data(array: Any) -> Array:
    return array.items if isinstance(array, Batched) else array


def _owner(value: Any) -> Any:
    return owner_of(_data(value)) if _has_axes(value) else value


def _is_whole(array: Any) -> bool:
    return _data(array).base is None


def _offset(data: Array, owner: Array) -> int:
    return int(data.__array_interface__["data"][0] - byte_bounds(owner)[0])
