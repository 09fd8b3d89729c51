"""NumPy's own loops around LAPACK, called from a kernel.

The signs of eigenvectors and the like are LAPACK's choice, so no other code would agree with NumPy.
"""

from __future__ import annotations

import ctypes
import re
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.native.lower import arrays
from s2sad.native.lower.library.linalg import as_inexact, require_finite
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.values import View
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.integers import INT, ONE, ZERO, product, smaller, times, whole
from s2sad.native.scalar.terms import FLOAT64, Term, call

_MOST_ENTRIES = 1024  # beyond this a call to Python hardly counts


def _ufunc(name: str) -> Any:
    return getattr(np.linalg._umath_linalg, name)


class _Addresses:
    """Each loop for float64, as an attribute. It is an input, since processes share kernels."""

    def __getattr__(self, name: str) -> int:
        ufunc = _ufunc(name)
        # In a `PyUFuncObject`, four integers come between the header and the table of loops.
        table = ctypes.POINTER(ctypes.c_int64).from_address(id(ufunc) + object.__basicsize__ + 16)
        address: int = table[[types[0] for types in ufunc.types].index("d")]
        setattr(self, name, address)
        return address


_ADDRESSES = _Addresses()


@implements("s2sad.native.lower.restated.spectra.lapack")
def lapack(b: Builder, name: str, /, *operands: Any) -> tuple[View, ...]:
    axes = [re.findall(r"\w", part) for part in re.findall(r"\(.*?\)", _ufunc(name).signature)]
    views, sizes = [], dict[str, Term]()
    for labels, operand in zip(axes, operands, strict=False):
        array = as_array(b, as_inexact(b, operand))
        for label, size in zip(labels, array.shape, strict=True):
            sizes[label] = arrays.equal_size(b, sizes.get(label, size), size)
        count = product(array.shape)
        b.check((count > 0) & (count <= _MOST_ENTRIES), "a matrix is large", b.restating[-1])
        views.append(arrays.allocate(b, array.shape, FLOAT64))
        arrays.fill(b, views[-1], lambda i, x=array: b.plain(arrays.read(b, x, i).term))  # type: ignore[misc]
    require_finite(b, True, *views)
    for labels in axes[len(operands) :]:
        for label in set(labels) - set(sizes):
            sizes[label] = smaller(sizes["m"], sizes["n"])
        views.append(arrays.allocate(b, tuple(sizes[label] for label in labels), FLOAT64))
    steps = [times(stride, whole(FLOAT64.itemsize)) for view in views for stride in view.strides]
    addresses = [call("data", view.buffer) for view in views]
    words = [*addresses, ONE, *sizes.values(), *[ZERO] * len(views), *steps]
    table = b.allocate(whole(len(words) * INT.itemsize))
    for place, word in enumerate(words):
        b.store(b.plain(word), table, whole(place), code.Write.FILL)
    loop = b.inputs.read((_ADDRESSES, ("attribute", name)), kinds.INT).term
    given = (loop, call("data", table), whole(len(views)), whole(1 + len(sizes)))
    b.emit(code.Call(None, "run_ufunc_loop", given, is_local=True))
    require_finite(b, True, *views[len(operands) :])  # NaN is how a loop reports a failure
    return tuple(views)
