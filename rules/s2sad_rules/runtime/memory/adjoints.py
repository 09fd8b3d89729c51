"""Adjoints of values that have no adjoint variable: arrays by address, scalars by identity.

Views, lists, dicts, attributes and closure cells need no rules, because they only move references
and the reference leads back here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import project, spread, zeros_like
from s2sad_rules.arrays.indexing import add_at, take_at
from s2sad_rules.arrays.namespaces import Array, is_complex, is_inexact, is_number, namespace
from s2sad_rules.arrays.residence import host_scalar, rows_of
from s2sad_rules.runtime.memory.layout import (
    Shadow,
    has_address,
    is_structured,
    overlaps_itself,
    owner_of,
)
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

_REALS = frozenset([float, np.float64, np.float32])
_SCALARS = _REALS | {complex, np.complex128, np.complex64}
_WITHOUT_VIEWS = _SCALARS | {int, bool, str, type(None), type, slice, dict, np.int64, np.bool_}
_SEQUENCES = (list, tuple)
_FEW = 8


class Adjoints:
    def __init__(self) -> None:
        self._tracked: dict[int, Any] = {}  # holds each owner, so that its id stays its own
        self._sums: dict[int, Array] = {}
        self._summed: dict[int, Array] = {}  # for device memory, the array that its sum is for
        self._shadows: dict[int, Shadow] = {}
        self._views: dict[int, dict[int, tuple[Array, Array]]] = {}
        self._pending: tuple[Array, Array] | None = None
        self.has_host_pullbacks = False  # code that knows of no device is in a call that has one

    @bookkeeping
    def track(self, *values: Any) -> None:
        """Note that these values depend on the differentiated arguments."""
        for value in values:
            if type(value) in _SCALARS:
                self._tracked[id(value)] = value
            elif id(value) in self._tracked:
                continue
            elif type(value) is np.ndarray and value.base is None and value.dtype.kind in "fc":
                self._tracked[id(value)] = value
            elif is_inexact(value) or is_structured(value):
                owner = owner_of(value)
                is_array = isinstance(owner, np.ndarray) and not is_structured(owner)
                if is_array and owner.dtype.kind not in "fc":
                    raise Refusal(f"a differentiated value is stored in data of type {owner.dtype}")
                self._tracked[id(owner)] = owner

    @bookkeeping
    def is_tracked(self, value: Any) -> bool:
        if id(value) in self._tracked:
            return True
        if type(value) is np.ndarray and value.base is None:
            return False
        return type(value) not in _WITHOUT_VIEWS and id(owner_of(value)) in self._tracked

    @bookkeeping
    def owns_tracked_data(self, value: Any) -> bool:
        """`is_tracked`, for a value that cannot be a view."""
        return id(value) in self._tracked

    @bookkeeping
    def holds_tracked(self, value: Any) -> bool:
        """Is this value tracked, or anything in its nested lists and tuples?"""
        if type(value) in _WITHOUT_VIEWS:
            return id(value) in self._tracked
        if isinstance(value, _SEQUENCES):
            if len(value) > _FEW and _WITHOUT_VIEWS.issuperset(map(type, value)):
                return not self._tracked.keys().isdisjoint(map(id, value))
            return any(map(self.holds_tracked, value))
        return self.is_tracked(value)

    def add(self, value: Any, cotangent: Array) -> None:
        """Add to the adjoint of a value, or of each value in nested lists and tuples.

        The cotangent may be kept, so it must not change afterwards. Nor may what `take` gives.
        """
        if type(cotangent) in _REALS and type(value) in _SCALARS:  # the case in tight loops
            key, sums = id(value), self._sums
            if key in self._tracked:
                sums[key] = sums[key] + cotangent if key in sums else cotangent
        elif isinstance(value, _SEQUENCES):
            rows = rows_of(cotangent)
            for position, item in enumerate(value):
                if id(item) in self._tracked or self.holds_tracked(item):
                    self.add(item, rows[position])
        elif not self.is_tracked(value):
            return
        elif self._is_by_identity(value):
            key, cotangent = id(value), project(cotangent, value)
            if type(cotangent) is np.ndarray and not cotangent.ndim:
                cotangent = cotangent[()]  # a device takes NumPy's scalars, but no 0-d array
            self._sums[key] = self._sums[key] + cotangent if key in self._sums else cotangent
        elif self._is_alone_on_device(value):
            self._add_on_device(value, project(cotangent, value))
        elif not value.ndim:  # to an outer derivative, `+=` on a device's scalar only rebinds it
            self[value][...] += project(cotangent, value)
        else:
            adjoint = self[value]
            adjoint += project(cotangent, value)

    def take(self, value: Any) -> Array:
        """Remove and return a value's adjoint, at the point where the value was made."""
        if type(value) in _SCALARS and not (self._pending or self.has_host_pullbacks):
            return self._sums.pop(id(value), 0.0)
        found = self.take_if_any(value)
        return zeros_like(value) if found is None else found

    def take_if_any(self, value: Any) -> Array | None:
        """Like `take`, but None if nothing was ever added."""
        if type(value) in _SCALARS and not (self._pending or self.has_host_pullbacks):
            return self._sums.pop(id(value), None)
        if self._pending:
            self._settle()
        if self._is_by_identity(value):
            found = self._sums.pop(id(value), None)
            if self.has_host_pullbacks and is_number(value):
                found = host_scalar(found)
            return None if found is None else spread(found, value)
        owner = owner_of(value)
        if id(owner) in self._sums:
            if self._summed.get(id(owner)) is value:
                del self._summed[id(owner)]
                return self._sums.pop(id(owner))
            self._lay_out(owner)
        if id(owner) not in self._shadows or not is_inexact(value):
            return None
        if overlaps_itself(value):
            return self._take_overlapping(value)
        adjoint = self._view(value)
        if owner is not value:
            return take_at(adjoint, ...)
        del self._shadows[id(owner)], self._views[id(owner)]
        return adjoint

    def read(self, value: Any) -> Array:
        """A value's adjoint, which stays where it is."""
        found = self.take(value)
        self.add(value, found)
        return found

    def set(self, value: Any, cotangent: Array) -> None:
        """Replace a value's adjoint."""
        self.take_if_any(value)
        self.add(value, cotangent)

    def __getitem__(self, array: Array) -> Array:
        """An array's adjoint, to be changed in place before the next look-up."""
        if self._pending:
            self._settle()
        base = getattr(array, "base", None)
        if (known := self._views.get(id(array if base is None else base))) and id(array) in known:
            return known[id(array)][1]
        if self._sums and has_address(array) and id(owner := owner_of(array)) in self._sums:
            self._lay_out(owner)
        adjoint = self._view(array)
        if adjoint is None:
            adjoint = zeros_like(array)
            self._pending = (array, adjoint)
        return adjoint

    def forget_shape(self, array: Array) -> None:
        """The array's shape is about to change, so its adjoint must go by address alone."""
        owner = owner_of(array)
        if id(owner) in self._sums:
            self._lay_out(owner)
        if id(owner) in self._shadows:
            self._views[id(owner)].clear()
            self._shadows[id(owner)].whole = None

    @bookkeeping
    def untrack_all_but(self, count: int, kept: list[Any]) -> None:
        """Let go of what was tracked after the first `count` values, unless it is in `kept`."""
        still_tracked = [value for value in kept if self.is_tracked(value)]
        dropped = [self._tracked.popitem()[0] for _ in range(len(self._tracked) - count)]
        self.track(*still_tracked)
        for key in dropped:
            if key not in self._tracked:
                for table in (self._sums, self._summed, self._shadows, self._views):
                    table.pop(key, None)

    @bookkeeping
    def forget_adjoints(self) -> None:
        self._sums, self._shadows, self._views, self._pending = {}, {}, {}, None
        self._summed = {}

    @bookkeeping
    def _is_by_identity(self, value: Any) -> bool:
        """So is a whole array, until a part of its adjoint is wanted: that spares it a buffer."""
        if type(value) is np.ndarray:
            return value.base is None and value.ndim > 0 and id(value) not in self._shadows
        return type(value) in _SCALARS or not has_address(value)

    @bookkeeping
    def _is_alone_on_device(self, array: Array) -> bool:
        """Is it the only view of its memory to get a cotangent so far? Then it needs no buffer."""
        if isinstance(array, np.ndarray) or (key := id(owner_of(array))) in self._shadows:
            return False
        is_alone = self._summed.get(key, array) is array
        return is_alone and is_inexact(array) and not overlaps_itself(array)

    def _add_on_device(self, array: Array, cotangent: Array) -> None:
        key = id(owner_of(array))
        if key in self._sums:
            cotangent = self._sums[key] + cotangent
        elif not array.ndim:  # it may be a number, or an element that is a live view
            cotangent = namespace(array).array(cotangent)
        self._sums[key], self._summed[key] = cotangent, array

    def _lay_out(self, owner: Array) -> None:
        adjoint: Any = self._view(self._summed.pop(id(owner), owner))
        if adjoint.ndim:
            adjoint += self._sums.pop(id(owner))
        else:
            adjoint[...] += self._sums.pop(id(owner))

    @bookkeeping
    def _view(self, array: Array) -> Array | None:
        """None where `+=` on a view would be wrong or has no meaning."""
        key = id(array if getattr(array, "base", 0) is None else owner_of(array))
        if known := self._views.get(key, _NO_VIEWS).get(id(array)):
            return known[1]
        if not (has_address(array) and is_inexact(array)) or overlaps_itself(array):
            return None
        shadow = self._shadow(array)
        view = shadow.view(array)
        views = self._views[id(shadow.owner)]
        if len(views) > 64:
            views.clear()
        views[id(array)] = (array, view)
        return view

    @bookkeeping
    def _shadow(self, array: Array) -> Shadow:
        key = id(owner_of(array))
        if key not in self._shadows:
            self._shadows[key], self._views[key] = Shadow(array), {}
        return self._shadows[key]

    def _settle(self) -> None:
        """Pass on what was added to the stand-in that `__getitem__` last gave."""
        assert self._pending
        (array, cotangent), self._pending = self._pending, None
        if not has_address(array):
            self.add(array, cotangent)
        elif is_inexact(array):
            shadow = self._shadow(array)
            positions = shadow.positions(array)
            add_at(shadow.flat, positions, cotangent.real)
            if is_complex(array):
                add_at(shadow.flat, positions + 1, cotangent.imag)

    def _take_overlapping(self, array: Array) -> Array:
        shadow = self._shadow(array)
        positions = shadow.positions(array)
        cotangent = take_at(shadow.flat, positions)
        if is_complex(array):
            return cotangent + 1j * take_at(shadow.flat, positions + 1)
        return cotangent


_NO_VIEWS: dict[int, tuple[Array, Array]] = {}
