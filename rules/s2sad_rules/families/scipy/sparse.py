"""Products and sums of `scipy.sparse`, with derivatives for the stored values too.

A sparse matrix is an ordinary object whose `data` is an array, so SciPy's own Python code is
differentiated for everything else, down to the kernels in `sparse_kernels`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy
from numpy.lib.array_utils import normalize_axis_tuple

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.scatter import scatter
from s2sad_rules.runtime.follow.stand_ins import Setting, own_source, stand_in
from s2sad_rules.runtime.memory.layout import shares_data
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import plainly
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, followed, pullback

_BASE = "scipy.sparse.lil_array"  # it inherits these methods from the base of all formats
COMPRESSED = ("csr", "csc")


class Pattern(Setting):
    """Where the values of a compressed matrix lie."""

    @bookkeeping
    def __init__(self, matrix: Any) -> None:
        self.format, self.shape = matrix.format, matrix.shape
        self.indices, self.indptr = matrix.indices, matrix.indptr

    @bookkeeping
    def coordinates(self) -> tuple[Array, Array]:
        major = np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))
        return (major, self.indices) if self.format == "csr" else (self.indices, major)


def product(pattern: Pattern, values: Array, x: Array, is_transposed: bool) -> Array:
    """Straight to the kernel: making a matrix would take longer than the product."""
    rows, columns = pattern.shape[:: -1 if is_transposed else 1]
    layout = "csr" if (pattern.format == "csr") != is_transposed else "csc"
    kernel = getattr(scipy.sparse._sparsetools, f"{layout}_matvec{'s' * (x.ndim - 1)}")
    out = np.zeros((rows, *x.shape[1:]), np.result_type(values, x, np.float32))
    kernel(
        rows, columns, *x.shape[1:], pattern.indptr, pattern.indices, values, x.ravel(), out.ravel()
    )
    return out


_PRODUCT = "s2sad_rules.families.scipy.sparse.product"


@pullback(_PRODUCT, wrt="x")
def sparse_product_pullback(
    d_out: Array, pattern: Pattern, values: Array, x: Array, is_transposed: bool
) -> Array:
    return product(pattern, conj(values), d_out, not is_transposed)


@pullback(_PRODUCT, wrt="values")
def sparse_product_values_pullback(
    d_out: Array, pattern: Pattern, values: Array, x: Array, is_transposed: bool
) -> Array:
    return stored_part(pattern, d_out, x, is_transposed)


def stored_part(pattern: Pattern, left: Array, right: Array, is_transposed: bool) -> Array:
    """The entries of `left @ adjoint(right)` where the matrix stores one."""
    rows, columns = pattern.coordinates()[:: -1 if is_transposed else 1]
    terms = left[rows] * conj(right)[columns]
    return terms if terms.ndim == 1 else np.sum(terms, axis=1)


@followed(
    f"{_BASE}.__matmul__",
    f"{_BASE}._matmul_dispatch",
    "scipy.sparse.coo_array._matmul_dispatch",
)
def matmul(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    matrix, x = args
    if not _is_dense_product(matrix, x):
        return memory.call(own_source(callee), matrix, x)
    packed = matrix if matrix.format in COMPRESSED else memory.call(matrix.tocsr)
    if memory.holds_tracked([packed.data, x]):
        found = memory.call(product, Pattern(packed), packed.data, x, False)
    else:
        found = packed @ x
    is_number = isinstance(matrix, scipy.sparse.coo_array) and found.shape == (1,)  # as in SciPy
    return memory.call(np.sum, found) if is_number else found


@followed("scipy.sparse.csr_array.transpose", "scipy.sparse.csc_array.transpose")
def transpose(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """It mostly shares its values, and so their adjoint. Following SciPy's checks is slow."""
    result = plainly(callee, args, kwargs)
    if shares_data(result.data, args[0].data) or not memory.holds_tracked([args[0].data]):
        return result
    return memory.call(own_source(callee), *args, **kwargs)


@bookkeeping
def _is_dense_product(matrix: Any, x: Any) -> bool:
    is_dense = type(x) is np.ndarray and x.ndim in (1, 2) and x.dtype.kind in "biufc"
    return is_dense and matrix.ndim == 2 and matrix.shape[1] == len(x)


@stand_in(f"{_BASE}.sum", "scipy.sparse.csr_array.sum", "scipy.sparse.dia_array.sum")
def total(self: Any, axis: Any = None, dtype: Any = None, out: Array = None) -> Array:
    entries = self.tocoo()
    values = entries.data if dtype is None else entries.data.astype(dtype)
    kept = _kept_axis(self, axis)
    if kept is None:
        result = np.sum(values)
    else:
        result = scatter("add", values, entries.coords[kept], size=self.shape[kept])
        if scipy.sparse.isspmatrix(self):
            result = np.expand_dims(result, 1 - kept).view(np.matrix)
    if out is None:
        return result
    out[...] = np.asarray(result)
    return out


@bookkeeping
def _kept_axis(matrix: Any, axis: Any) -> int | None:
    axes = range(matrix.ndim) if axis is None else normalize_axis_tuple(axis, matrix.ndim)
    if len(axes) == matrix.ndim:
        return None
    if matrix.ndim != 2 or not axes:
        raise Refusal("a sparse sum has a rule for all entries, or for one axis of a matrix")
    return 1 - axes[0]
