"""The private copy of a pandas `Series` or `DataFrame` that is a chosen argument."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.runtime.memory import trees
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping


class TableCopy:
    """Columns of one float type share a block, on which pandas works without copying it."""

    def __init__(self, original: Any) -> None:
        self.original, self._first = original, _deep_copy(original)
        columns = trees.leaves(original, deep=True)
        if _make_one_block(original, columns):
            self.private = _frame_on(np.stack(columns), original)
        else:
            self.private = trees.rebuilt(original, [(i, c.copy()) for i, c in enumerate(columns)])

    @bookkeeping
    def has_changed(self, table: Any) -> bool:
        return not table.equals(self._first)

    def write_back(self) -> None:
        original, private = self.original, self.private
        if not private.index.equals(original.index):
            cause = f"the function changes the index of a differentiated {type(private).__name__}"
            raise Refusal(cause, "Let it work on a copy.")
        if original.ndim == 1:
            original[:] = private.to_numpy()
            return
        for label in [label for label in original.columns if label not in private.columns]:
            del original[label]
        for label in private.columns:
            original[label] = private[label].copy()


@bookkeeping
def _deep_copy(table: Any) -> Any:
    return table.copy()


@bookkeeping
def _make_one_block(table: Any, columns: list[Any]) -> bool:
    return bool(table.ndim == 2 and len(set(table.dtypes)) == 1 and is_inexact(columns[0]))


@bookkeeping
def _frame_on(columns: Array, like: Any) -> Any:
    return type(like)(columns.T, index=like.index, columns=like.columns, copy=False)
