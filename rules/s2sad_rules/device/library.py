"""Reach whichever CuPy is imported now, and bring operands into the form that it accepts."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from s2sad_rules.arrays.namespaces import Array, is_cupy_array, is_number
from s2sad_rules.table.forms import bookkeeping


def cupy() -> Any:
    """Looked up at each use, because a test double can take CuPy's place for a while."""
    return sys.modules["cupy"]


def cupyx_scipy(module: str) -> Any:
    return importlib.import_module(f"cupyx.scipy.{module}")


def is_from_usable_cupy(function: Any) -> bool:
    """A program may name CuPy, in a branch that it never takes, on a machine with no GPU."""
    home = str(getattr(function, "__module__", "")).partition(".")[0]
    return home == "cupy" and bool(cupy().is_available())


@bookkeeping
def is_cupy_sparse(value: Any) -> bool:
    sparse = sys.modules.get("cupyx.scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def holds_cupy_array(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_cupy_array, value))
    return is_cupy_array(value)


def to_device(value: Any, dtype: Any = None) -> Array:
    """Like `asarray`. A scalar needs no upload, and lists may mix device arrays with numbers."""
    if is_number(value):
        return cupy().full((), value, dtype=dtype)
    if isinstance(value, list | tuple) and holds_cupy_array(value):
        return cupy().stack([to_device(item, dtype) for item in value])
    return cupy().asarray(value, dtype=dtype)


def as_operand(value: Any) -> Any:
    """Scalars and lists as arrays. A host array stays, so that CuPy reports the mix-up."""
    return (
        to_device(value) if is_number(value) or isinstance(value, list | tuple | range) else value
    )
