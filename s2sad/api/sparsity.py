"""Find a sparse Jacobian from a few sums of its rows or columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.residence import to_host

_NEGLIGIBLE = 1e-4  # of the largest entry: an FFT or a solve leaves rounding where zeros belong


class Pattern:
    """Where a Jacobian may be nonzero. Rows, or columns, of one colour share no entry."""

    def __init__(self, sparsity: Any) -> None:
        from scipy import sparse

        self._sparse = sparse
        # A stored zero counts: the pattern may be a Jacobian from where that entry vanished.
        entries = sparse.coo_matrix(sparsity, copy=True)
        entries.sum_duplicates()
        self.shape, self._rows, self._columns = entries.shape, entries.row, entries.col
        self.column_colours, self.row_colours = _colours(entries), _colours(entries.T)

    def check(self, outputs: int, inputs: int) -> None:
        if self.shape != (wanted := (outputs, inputs)):
            raise ValueError(f"the sparsity has shape {self.shape}, but the Jacobian has {wanted}")

    def from_rows(self, sums: Array) -> Any:
        return self._matrix(to_host(sums), self.row_colours[self._rows], self._columns, "column")

    def from_columns(self, sums: Array) -> Any:
        return self._matrix(to_host(sums), self.column_colours[self._columns], self._rows, "row")

    def _matrix(self, sums: Array, colours: Array, lines: Array, noun: str) -> Any:
        """A sum that no entry accounts for shows that the pattern lacks one."""
        sizes = np.abs(sums)
        is_stray = sizes > _NEGLIGIBLE * sizes.max(initial=0)
        is_stray[colours, lines] = False
        if is_stray.any():
            line = np.argwhere(is_stray)[0, 1]
            raise ValueError(f"the Jacobian has an entry in {noun} {line} that the sparsity lacks")
        entries = (sums[colours, lines], (self._rows, self._columns))
        return self._sparse.csr_matrix(entries, shape=self.shape)


def _colours(pattern: Any) -> np.ndarray:
    """Of the columns: greedy, in their own order, which is the best for banded matrices."""
    by_column = pattern.tocsc()
    starts, rows = by_column.indptr.tolist(), by_column.indices.tolist()
    taken_in_row = [0] * pattern.shape[0]  # colours, as bits
    colours = []
    for column in range(pattern.shape[1]):
        own_rows = rows[starts[column] : starts[column + 1]]
        taken = 0
        for row in own_rows:
            taken |= taken_in_row[row]
        lowest_free = ~taken & (taken + 1)
        for row in own_rows:
            taken_in_row[row] |= lowest_free
        colours.append(lowest_free.bit_length() - 1)
    return np.array(colours, dtype=np.intp)
