"""Zeros that a sparse matrix keeps because they are differentiated.

SciPy drops an entry whose value happens to be zero, and its derivative would go with it. Keeping
it changes no product or solve, but does change what is stored. So from then on, code outside SciPy
may not look at what a differentiated matrix stores.
"""

from __future__ import annotations

import sys
import weakref
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.table.errors import HOME, Refusal, origins
from s2sad_rules.table.forms import bookkeeping, followed

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory

STORAGE = frozenset(
    ["data", "indices", "indptr", "coords", "row", "col", "rows", "nnz", "getnnz", "size"]
) | {"keys", "values", "items"}

_calls_with_kept_zeros: weakref.WeakSet[Memory] = weakref.WeakSet()


def kept(values: Array) -> Array:
    """Values that are about to be stored where SciPy would have left out their zeros."""
    return values


@followed("s2sad_rules.runtime.follow.sparse_zeros.kept")
def _follow_kept(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    _note_zeros(memory, args[0])
    return kept(args[0])


@bookkeeping
def _note_zeros(memory: Memory, values: Array) -> None:
    if not np.all(values):
        _calls_with_kept_zeros.add(memory)


@bookkeeping
def check_storage_is_plain(memory: Memory, owner: Any) -> None:
    """Called before one of the `STORAGE` attributes of any object is read."""
    if memory not in _calls_with_kept_zeros or not sys.modules["scipy.sparse"].issparse(owner):
        return
    if not _is_read_by_a_library() and reaches_tracked(memory, owner):
        cause = "this sparse matrix may store differentiated zeros that a plain call would drop"
        raise Refusal(cause, "Assemble it from `(values, (rows, columns))`, or use `toarray()`.")


def _is_read_by_a_library() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        place = origins.get(frame.f_code.co_filename, {}).get(frame.f_lineno)
        if place and not _only_passes_on(place.file):
            return place.file.startswith((HOME, *sys.modules["scipy"].__path__))
        frame = frame.f_back
    return False


def _only_passes_on(file: str) -> bool:
    """The run time stands between a reader and the matrix, but for the files that restate SciPy."""
    restates = file.endswith(("sparse_zeros.py", "stand_ins.py", "spellings.py"))
    return file.startswith(f"{HOME}runtime") and not restates
