"""Group the columns of a sparse matrix so that those of one group share no row."""

from __future__ import annotations

from typing import Any

import numpy as np


def column_colours(pattern: Any) -> np.ndarray:
    """Greedy, in the columns' own order, which is the best possible for banded matrices."""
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
