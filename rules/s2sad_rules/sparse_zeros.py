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

from s2sad_rules.errors import Refusal, origins
from s2sad_rules.forms import bookkeeping, followed
from s2sad_rules.namespaces import Array
from s2sad_rules.runtime.foreign import reaches_tracked

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory import Args, Kwargs, Memory

STORAGE = frozenset(
    ["data", "indices", "indptr", "coords", "row", "col", "rows", "nnz", "getnnz", "size"]
) | {"keys", "values", "items"}

_calls_with_kept_zeros: weakref.WeakSet[Memory] = weakref.WeakSet()


def kept(values: Array) -> Array:
    """Values that are about to be stored where SciPy would have left out their zeros."""
    return values


@followed("s2sad_rules.sparse_zeros.kept")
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
    ours = __file__.removesuffix("sparse_zeros.py")
    frame: FrameType | None = sys._getframe()
    while frame:
        place = origins.get(frame.f_code.co_filename, {}).get(frame.f_lineno)
        if place and not place.file.startswith(f"{ours}runtime"):
            return place.file.startswith((ours, *sys.modules["scipy"].__path__))
        frame = frame.f_back
    return False
