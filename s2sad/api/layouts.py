"""Nested arguments and results as vectors, and a matrix between two of them as nested blocks."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import (
    Array,
    field_of,
    is_array,
    is_complex,
    is_inexact,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.residence import beside
from s2sad_rules.runtime.boundary import results
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.forms import bookkeeping


class Layout:
    """The floats of a tree, end to end. In a result, integers have a place too."""

    @bookkeeping
    def __init__(self, tree: Any, is_result: bool = False) -> None:
        is_bare, self._is_result = is_array(tree), is_result
        outline = results.outline if is_result else functools.partial(trees.outline, deep=True)
        self._tree = tree if is_bare else outline(tree)
        self._every_leaf = [tree] if is_bare else trees.leaves(self._tree, deep=True)
        self.leaves = [leaf for leaf in self._every_leaf if self._counts(leaf)]
        ends = list(itertools.accumulate(map(_size, self.leaves), initial=0))
        self._spans = [slice(*pair) for pair in itertools.pairwise(ends)]
        self.size: int = ends[-1]
        self.is_complex = any(map(is_complex, self.leaves))
        self.is_on_host = namespace(self.leaves) is np
        self._parts: list[Part] = []

    @bookkeeping
    def _counts(self, leaf: Any) -> bool:
        return field_of(leaf) is not None if self._is_result else is_inexact(leaf)

    def split(self, rows: Array) -> list[Array]:
        """For each leaf, its part of each of these vectors."""
        pairs = zip(self.leaves, self._spans, strict=True)
        return [rows[:, span].reshape(len(rows), *shape_of(leaf)) for leaf, span in pairs]

    @bookkeeping
    def tree_of(self, vector: Array) -> Any:
        """A direction that is nested like the tree, from a vector on the host."""
        parts = iter(self.split(vector[None]))

        def part(leaf: Any) -> Any:
            return beside(leaf, next(parts)[0, ...]) if self._counts(leaf) else None

        return trees.mapped(part, self._tree, deep=True)

    def vector_of(self, derivative: Any) -> Array:
        """From what is nested like the tree, with None for zero."""
        xp, pieces = namespace(self.leaves), []
        for leaf, part in zip(self._every_leaf, trees.leaves(derivative, deep=True), strict=True):
            if self._counts(leaf):
                pieces.append(xp.zeros(_size(leaf)) if part is None else xp.asarray(part))
        return joined([xp.reshape(piece, (1, _size(piece))) for piece in pieces], 1)[0, :]

    def nested(self, make: Callable[[Part], Any]) -> Any:
        """The tree with `make(part)` for each array, table, or list of numbers in a result."""
        if is_array(self._tree):
            return make(Part(self.leaves, self._tree.shape))
        grouped, parts = self._grouping()
        waiting = parts[::-1]

        def block(leaf: Any) -> Any:
            return make(waiting.pop()) if isinstance(leaf, Part) or self._counts(leaf) else None

        return trees.mapped(block, grouped, deep=True)

    @bookkeeping
    def _grouping(self) -> tuple[Any, list[Part]]:
        """The tree with a `Part` for each table and list of numbers, and all parts in order."""
        if not self._parts:
            self._grouped_tree, start = self._grouped(self._tree), 0
            for leaf in trees.leaves(self._grouped_tree, deep=True):
                if isinstance(leaf, Part) or self._counts(leaf):
                    part = leaf if isinstance(leaf, Part) else Part([leaf], shape_of(leaf))
                    part.start, start = start, start + math.prod(part.shape)
                    self._parts.append(part)
        return self._grouped_tree, self._parts

    @bookkeeping
    def _grouped(self, node: Any) -> Any:
        if trees.is_table(node):
            columns = [leaf for leaf in trees.leaves(node, deep=True) if self._counts(leaf)]
            return Part(columns, (len(node), len(columns))[: node.ndim], is_by_columns=True)
        if (below := trees.children(node)) is None:
            return node
        if self._is_result and (shape := _shape_as_array(node)) is not None:
            return Part(trees.leaves(node), shape)
        return trees.rebuilt(node, [(key, self._grouped(item)) for key, item in below])


class Part:
    """Entries of a layout that form one array."""

    def __init__(self, leaves: list[Any], shape: Any, is_by_columns: bool = False) -> None:
        self.leaves, self.shape, self.start = leaves, tuple(shape), 0
        self._is_transposed = is_by_columns and len(self.shape) == 2

    @bookkeeping
    def index(self, like: Array) -> Any:
        """Where its entries are, in row-major order, along an axis of an array like this."""
        stop = self.start + math.prod(self.shape)
        if not self._is_transposed:
            return slice(self.start, stop)
        return beside(like, np.arange(self.start, stop).reshape(self.shape[::-1]).T.ravel())


def block_of(matrix: Array, output: Part, argument: Part) -> Array:
    """It has the precision of the argument, and is complex if the output is."""
    xp = namespace(matrix)
    block = matrix[output.index(matrix), :][:, argument.index(matrix)]
    dtype = _block_type(xp, output, argument)
    if is_complex(block) and not any(map(is_complex, output.leaves)):
        block = xp.real(block)
    block = xp.reshape(xp.astype(block, dtype), (*output.shape, *argument.shape))
    return block if block.ndim else block[()]


@bookkeeping
def _block_type(xp: Any, output: Part, argument: Part) -> Any:
    dtypes = [getattr(leaf, "dtype", xp.float64) for leaf in argument.leaves] or [xp.float64]
    return xp.result_type(*dtypes, *[xp.complex64] * any(map(is_complex, output.leaves)))


def joined(pieces: list[Array], count: int) -> Array:
    """Arrays of `count` rows, side by side."""
    if len(pieces) == 1:
        return pieces[0]
    return namespace(pieces).concat(pieces, axis=1) if pieces else np.zeros((count, 0))


@bookkeeping
def _size(leaf: Any) -> int:
    return math.prod(shape_of(leaf))


def _shape_as_array(node: Any) -> tuple[int, ...] | None:
    """SciPy takes a list, or a tuple of numbers, as the array that it would make."""
    if field_of(node):
        return shape_of(node)
    if type(node) not in (list, tuple) or not node:
        return None
    if type(node) is tuple and any(map(shape_of, trees.leaves(node))):
        return None
    (first, *others) = {_shape_as_array(item) for item in node}
    return None if others or first is None else (len(node), *first)
