"""Turn a boolean index into the integer arrays that `np.nonzero` gives."""

from __future__ import annotations

from dataclasses import replace

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.values import Array, Index, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import INT, ONE, TRUE, ZERO, plus, product
from s2sad.native.scalar.terms import BOOL, Term, cast


def positions_of(b: Builder, mask: Array) -> tuple[View, ...]:
    """For each axis, the positions of the true elements. A mask is searched once while it lasts."""
    key = ("positions", mask, b.writes)
    if key not in b.open[-1].known:
        b.open[-1].known[key] = _searched(b, arrays.in_memory(b, mask))
    found: tuple[View, ...] = b.open[-1].known[key]
    return found


def _searched(b: Builder, mask: View) -> tuple[View, ...]:
    # Each position is stored, and kept only if it counts, which needs no branch.
    room = plus(product(mask.shape), ONE)
    tables = [arrays.allocate(b, (room,), INT) for _ in mask.shape]

    def search(index: Index, count: Value) -> Value:
        if len(index) < len(mask.shape):
            return b.serial(
                mask.shape[len(index)],
                [count],
                lambda at, carried: ([search((*index, at), carried[0])], TRUE),
            )[0]
        for table, position in zip(tables, index, strict=True):
            b.store(b.plain(position), table.buffer, count.term, Write.FILL)
        is_true: Term = arithmetic.convert(b, arrays.read(b, mask, index), BOOL).term
        return b.plain(count.term + cast(is_true, INT))

    length = search((), b.plain(ZERO)).term
    return tuple(replace(table, shape=(length,), is_writable=False) for table in tables)
