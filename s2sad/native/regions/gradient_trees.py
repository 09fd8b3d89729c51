"""Zeros that are nested like the chosen arguments, in which a kernel leaves its gradients.

The path that led to an input leads to its gradient too, so an array that is in two places gets a
gradient in each.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from s2sad.native.host.launch import Array
from s2sad.native.lower.paths import Column, Part, Path, followed
from s2sad.native.scalar.chain import Declined
from s2sad_rules.arrays.namespaces import is_inexact
from s2sad_rules.runtime.memory import trees

Row = tuple[int, ...]


class GradientTrees:
    """With a `count`, each gradient has a leading axis of that length."""

    def __init__(self, args: Sequence[Any], chosen: Sequence[int], *count: int) -> None:
        self._leading = count
        self._leaves: dict[int, Any] = {}  # by the id of each gradient, what it is for
        self._blank: dict[int, Array] = {}  # those that have not been filled with zeros yet
        self._trees = {i: trees.mapped(self._new, args[i], deep=True) for i in chosen}

    def _new(self, leaf: Any) -> Any:
        if type(leaf) is np.ndarray and leaf.dtype.kind in "fc":
            gradient = np.empty(self._leading + leaf.shape, leaf.dtype)
        elif not is_inexact(leaf):
            return leaf
        elif type(leaf) in (float, complex) or isinstance(leaf, np.generic):
            gradient = np.empty(self._leading, type(leaf))
        else:
            raise Declined("an argument is not NumPy's own")
        self._leaves[id(gradient)], self._blank[id(gradient)] = leaf, gradient
        return gradient

    def _zeroed(self, gradient: Any) -> Array:
        if id(gradient) not in self._leaves:
            raise Declined("an argument has a part that gets no gradient")
        if self._blank.pop(id(gradient), None) is not None:
            gradient.fill(0)
        return gradient  # type: ignore[no-any-return]

    def _at(self, path: Path) -> Any:
        """None for a constant, which has a cotangent if a variable holds it and later more."""
        is_chosen = type(path[0]) is int and path[0] in self._trees
        return followed(self._trees[path[0]], path[1:]) if is_chosen else None

    def home(self, path: Path, like: Array, row: Row = (), is_blank: bool = False) -> Array:
        """Where a kernel is to sum an array's gradient. If it `is_blank`, the kernel clears it."""
        if type(found := self._at(path)) is not np.ndarray:
            return np.zeros(self._leading[len(row) :] + like.shape, like.dtype)
        if is_blank:
            self._blank.pop(id(found), None)
        return self._zeroed(found)[row] if row else self._zeroed(found)

    def gather(self, paths: Sequence[Path], cotangents: Mapping[int, Any], row: Row = ()) -> None:
        """Add those that were not summed in place."""
        index: Any = (*row, ...)
        for position, cotangent in cotangents.items():
            found = self._at(paths[position])
            if type(found) is Part:
                getattr(self._zeroed(found.whole), found.name)[index] += cotangent
            elif type(found) is Column:
                stop = 0
                for gradient in found.held:
                    part = self._zeroed(gradient)[index]
                    start, stop = stop, stop + np.size(self._leaves[id(gradient)])
                    part += cotangent[..., start:stop].reshape(part.shape)
            elif found is not None and not np.ndim(self._leaves.get(id(found), 0)):
                self._zeroed(found)[index] += cotangent

    def finished(self) -> tuple[Any, ...]:
        return tuple([trees.mapped(self._final, tree, deep=True) for tree in self._trees.values()])

    def _final(self, gradient: Any) -> Any:
        if (leaf := self._leaves.get(id(gradient))) is None:
            return None
        self._zeroed(gradient)
        return gradient if self._leading or type(leaf) is np.ndarray else type(leaf)(gradient)
