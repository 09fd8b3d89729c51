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
from s2sad.native.lower.library.creation import stop_gradient
from s2sad.native.lower.library.linalg import as_inexact, require_finite
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.values import Complex, View
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.integers import INT, ONE, ZERO, product, smaller, times, whole
from s2sad.native.scalar.terms import FLOAT64, Term, call

_MOST_ENTRIES = 2**16  # beyond this a call to Python hardly counts


def _ufunc(name: str) -> Any:
    return getattr(np.linalg._umath_linalg, name)


class _Addresses:
    """Each loop, as an attribute such as `d_eigh_lo`. It is an input: processes share kernels."""

    def __getattr__(self, name: str) -> int:
        letter, _, function = name.partition("_")
        ufunc = _ufunc(function)
        # In a `PyUFuncObject`, four integers come between the header and the table of loops.
        table = ctypes.POINTER(ctypes.c_int64).from_address(id(ufunc) + object.__basicsize__ + 16)
        address: int = table[[types[0] for types in ufunc.types].index(letter)]
        setattr(self, name, address)
        return address


_ADDRESSES = _Addresses()


@implements("s2sad.native.lower.restated.spectra.lapack")
def lapack(b: Builder, name: str, /, *operands: Any) -> tuple[View | Complex, ...]:
    ufunc, letter = _ufunc(name), "D" if isinstance(operands[0], Complex) else "d"
    axes = [re.findall(r"\w", part) for part in re.findall(r"\(.*?\)", ufunc.signature)]
    letters = next(types for types in ufunc.types if types[0] == letter).replace("->", "")
    views, sizes = [], dict[str, Term]()
    for labels, operand in zip(axes, operands, strict=False):
        views.append(_constant_copy(b, operand))
        for label, size in zip(labels, views[-1].shape[:-1], strict=True):
            sizes[label] = arrays.equal_size(b, sizes.get(label, size), size)
    require_finite(b, True, *views)
    for labels, own in list(zip(axes, letters, strict=True))[len(operands) :]:
        for label in set(labels) - set(sizes):
            sizes[label] = smaller(sizes["m"], sizes["n"])
        shape = (*(sizes[label] for label in labels), whole(1 + own.isupper()))
        views.append(arrays.allocate(b, shape, FLOAT64))
    steps = [times(step, whole(FLOAT64.itemsize)) for view in views for step in view.strides[:-1]]
    addresses = [call("data", view.buffer) for view in views]
    words = [*addresses, ONE, *sizes.values(), *[ZERO] * len(views), *steps]
    table = b.allocate(whole(len(words) * INT.itemsize))
    for place, word in enumerate(words):
        b.store(b.plain(word), table, whole(place), code.Write.FILL)
    loop = b.inputs.read((_ADDRESSES, ("attribute", f"{letter}_{name}")), kinds.INT).term
    given = (loop, call("data", table), whole(len(views)), whole(1 + len(sizes)))
    b.emit(code.Call(None, "run_ufunc_loop", given, is_local=True))
    require_finite(b, True, *views[len(operands) :])  # NaN is how a loop reports a failure
    return tuple(_from_parts(b, view) for view in views)


def _constant_copy(b: Builder, operand: Any) -> View:
    """With one more axis, for its one or two parts."""
    given = [operand.real, operand.imag] if isinstance(operand, Complex) else [operand]
    parts = [as_array(b, as_inexact(b, part)) for part in given]
    count = product(parts[0].shape)
    b.check((count > 0) & (count <= _MOST_ENTRIES), "a matrix is large", b.restating[-1])
    return arrays.interleaved(b, *(stop_gradient(b, part) for part in parts))


def _from_parts(b: Builder, view: View) -> View | Complex:
    if view.shape[-1] is ONE:
        return arrays.part_of(view, 0)
    return Complex(*(arrays.dense_copy(b, arrays.part_of(view, i)) for i in (0, 1)))
