"""The compiled kernels behind `scipy.sparse`, which fill arrays that their callers have made.

In their names for a compressed matrix `A`, `Ap` has the starts of the rows, `Aj` the columns and
`Ax` the values. A kernel that has no stand-in here is refused.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.indexing import stretches
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.scatter import scatter
from s2sad_rules.runtime.follow.sparse_zeros import kept
from s2sad_rules.runtime.follow.stand_ins import harmless, own_source, stand_in
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping, followed

_TOOLS = "scipy.sparse._sparsetools"


@bookkeeping
def _kernel(name: str) -> Any:
    return getattr(scipy.sparse._sparsetools, name)


@bookkeeping
def _numbers(values: Array) -> Array:
    """From 1, as 0 stands for an entry that nothing was copied to."""
    return np.arange(1.0, values.size + 1).reshape(values.shape)


def _picked(values: Array, numbers: Array) -> Array:
    return np.concatenate([np.zeros(1, values.dtype), values.ravel()])[numbers.astype(np.intp)]


def _copies(name: str, source: int, target: int, drops_zeros: bool = False) -> None:
    """Declare a kernel that copies values. Run on their numbers, it tells where each one goes."""

    @stand_in(f"{_TOOLS}.{name}")
    def kernel(*args: Any) -> Any:
        given = list(args)
        given[target] = np.zeros(args[target].shape)
        given[source] = _numbers(args[source])
        result = _kernel(name)(*given)
        values = _picked(args[source], given[target])
        args[target][...] = kept(values) if drops_zeros else values
        return result


_copies("coo_tocsr", 5, -1)
_copies("csr_tocsc", 4, -1)
_copies("csc_tocsr", 4, -1)
_copies("csr_row_index", 4, -1)
_copies("csr_row_slice", 5, -1)
_copies("csr_column_index2", 4, -1)
_copies("csr_hstack", 5, -1)
_copies("csr_sort_indices", -1, -1)
_copies("bsr_tocsr", 6, -1)
_copies("bsr_transpose", 6, -1)
_copies("bsr_sort_indices", -1, -1)
_copies("dia_tocsr", 5, 7, drops_zeros=True)


@stand_in(f"{_TOOLS}.get_csr_submatrix")
def submatrix(n_row: int, n_col: int, Ap: Array, Aj: Array, Ax: Array, *bounds: int) -> Any:
    Bp, Bj, numbers = _kernel("get_csr_submatrix")(n_row, n_col, Ap, Aj, _numbers(Ax), *bounds)
    return Bp, Bj, _picked(Ax, numbers)


@bookkeeping
def _keys(n_col: int, Ap: Array, Aj: Array) -> Array:
    """The row-major position of each stored entry."""
    return np.repeat(np.arange(len(Ap) - 1) * int(n_col), np.diff(Ap)) + Aj[: Ap[-1]]


def _sums_at(wanted: Array, keys: Array, values: Array) -> Array:
    """For each wanted key, the sum of the values that have it."""
    # Asked for the indices too, it sorts by merging, which is linear on keys that are in order.
    distinct, _, buckets = np.unique(np.concatenate([wanted, keys]), True, True)
    sums = scatter("add", values[: len(keys)], buckets[len(wanted) :], size=len(distinct))
    return sums[buckets[: len(wanted)]]


@stand_in(f"{_TOOLS}.csr_sum_duplicates")
def sum_duplicates(n_row: int, n_col: int, Ap: Array, Aj: Array, Ax: Array) -> None:
    before = _keys(n_col, Ap, Aj)
    _kernel("csr_sum_duplicates")(n_row, n_col, Ap, Aj, np.ones(len(Ax)))
    Ax[: Ap[-1]] = _sums_at(_keys(n_col, Ap, Aj), before, Ax)


@stand_in(f"{_TOOLS}.csr_eliminate_zeros")
def keep_compressed_zeros(n_row: int, n_col: int, Ap: Array, Aj: Array, Ax: Array) -> None:
    kept(Ax)


@stand_in("scipy.sparse.coo_array.eliminate_zeros", "scipy.sparse.bsr_array.eliminate_zeros")
def keep_zeros(self: Any) -> None:
    kept(self.data)


@stand_in(f"{_TOOLS}.csr_todense")
def add_to_dense(n_row: int, n_col: int, Ap: Array, Aj: Array, Ax: Array, dense: Array) -> None:
    np.add.at(dense.reshape(-1), _keys(n_col, Ap, Aj), Ax[: Ap[-1]])


@stand_in(f"{_TOOLS}.coo_todense")
def add_entries_to_dense(
    n_row: int, n_col: int, nnz: int, Ai: Array, Aj: Array, Ax: Array, dense: Array, fortran: int
) -> None:
    np.add.at(dense.reshape((n_row, n_col), order="F" if fortran else "C"), (Ai, Aj), Ax)


@stand_in(f"{_TOOLS}.coo_todense_nd")
def add_entries_of_any_rank(
    strides: Array, nnz: int, rank: int, coordinates: Array, Ax: Array, dense: Array, fortran: int
) -> None:
    np.add.at(dense, strides @ coordinates.reshape(rank, nnz), Ax)


@stand_in(f"{_TOOLS}.csr_diagonal")
def diagonal(k: int, n_row: int, n_col: int, Ap: Array, Aj: Array, Ax: Array, out: Array) -> None:
    rows = np.arange(len(out)) + max(-k, 0)
    out[...] = _sums_at(rows * (n_col + 1) + k, _keys(n_col, Ap, Aj), Ax)


@stand_in(f"{_TOOLS}.csc_diagonal")  # SciPy 1.13 has it
def diagonal_by_columns(k: int, n_row: int, n_col: int, *arrays: Array) -> None:
    diagonal(-k, n_col, n_row, *arrays)


@stand_in(f"{_TOOLS}.csr_sample_values")
def sample_values(
    n_row: int,
    n_col: int,
    Ap: Array,
    Aj: Array,
    Ax: Array,
    count: int,
    i: Array,
    j: Array,
    out: Array,
) -> None:
    wanted = i.astype(np.int64) % n_row * n_col + j % n_col
    out[...] = _sums_at(wanted, _keys(n_col, Ap, Aj), Ax)


def _combines(name: str, combine: Function, pattern_like: str) -> None:
    """Declare an entrywise kernel, whose pattern is what `pattern_like` makes of ones."""

    @stand_in(f"{_TOOLS}.csr_{name}_csr")
    def kernel(n_row: int, n_col: int, *arrays: Array) -> None:
        Ap, Aj, Ax, Bp, Bj, Bx, _, _, Cx = arrays
        keys = _result_keys(f"csr_{pattern_like}_csr", n_row, n_col, arrays)
        left, right = (
            _sums_at(keys, _keys(n_col, Ap, Aj), Ax),
            _sums_at(keys, _keys(n_col, Bp, Bj), Bx),
        )
        Cx[: len(keys)] = kept(combine(left, right))

    @stand_in(f"{_TOOLS}.csc_{name}_csc")  # SciPy 1.13 has it
    def by_columns(n_row: int, n_col: int, *arrays: Array) -> None:
        kernel(n_col, n_row, *arrays)


def _result_keys(name: str, n_row: int, n_col: int, arrays: tuple[Array, ...]) -> Array:
    """Ones cannot cancel, so the kernel gives every entry that other values could."""
    ones = [np.ones(len(arrays[i])) if i % 3 == 2 else arrays[i] for i in range(9)]
    _kernel(name)(n_row, n_col, *ones)
    return _keys(n_col, arrays[6], arrays[7])


_combines("plus", np.add, "plus")
_combines("minus", np.subtract, "plus")
_combines("maximum", np.maximum, "plus")
_combines("minimum", np.minimum, "plus")
_combines("elmul", np.multiply, "elmul")
harmless(*[f"{_TOOLS}.csr_{test}_csr" for test in ("ne", "lt", "gt", "le", "ge")])


@stand_in(f"{_TOOLS}.csr_matmat")
def matrix_product(n_row: int, n_col: int, *arrays: Array) -> None:
    Ap, Aj, Ax, Bp, Bj, Bx, _, _, Cx = arrays
    keys = _result_keys("csr_matmat", n_row, n_col, arrays)
    left, right, places = _meeting_pairs(n_col, Ap, Aj, Bp, Bj)
    Cx[: len(keys)] = kept(_sums_at(keys, places, Ax[left] * Bx[right]))


@stand_in(f"{_TOOLS}.csc_matmat")  # SciPy 1.13 has it
def product_by_columns(n_row: int, n_col: int, *arrays: Array) -> None:
    matrix_product(n_col, n_row, *arrays[3:6], *arrays[:3], *arrays[6:])


@bookkeeping
def _meeting_pairs(n_col: int, Ap: Array, Aj: Array, Bp: Array, Bj: Array) -> tuple[Array, ...]:
    """For each term of the product, its entry in either factor and its key in the result."""
    inner = Aj[: Ap[-1]]
    right, left = stretches(Bp[inner], np.diff(Bp)[inner].astype(np.int64))
    return left, right, _keys(n_col, Ap, 0 * Aj)[left] + Bj[right]


@followed("scipy.sparse.coo_array.__init__")
def from_dense(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A differentiated dense matrix gives up all of its entries, zeros too."""
    if len(args) < 2 or isinstance(args[1], tuple) or not memory.holds_tracked(args[1]):
        return memory.call(own_source(callee), *args, **kwargs)
    matrix, values = args[0], memory.call(np.ravel, args[1])
    callee(matrix, np.ones(np.shape(args[1]), values.dtype), *args[2:], **kwargs)
    matrix.data = memory.call(kept, memory.call(values.astype, matrix.dtype))
    return None


@stand_in("scipy.sparse._coo._get_dense_data_and_coords")
def assigned_entries(x: Array, new_shape: tuple[int, ...]) -> tuple[Array, Any]:
    values = kept(np.broadcast_to(x if x.shape == new_shape else x.squeeze(), new_shape).ravel())
    return values, np.nonzero(np.ones(new_shape)) if new_shape else ()


@stand_in("scipy.sparse.csr_array._min_or_max_axis")
def extremes(self: Any, axis: int, choose: Function, explicit: bool = False) -> Any:
    """A line that does not store all its entries has a zero among them."""
    lines = self.tocsc() if axis == 0 else self.tocsr()
    lines.sum_duplicates()
    filled, values = lines._minor_reduce(choose)
    if not explicit:
        is_full = np.diff(lines.indptr)[filled] == self.shape[axis]
        values = np.where(is_full, values, choose(values, 0))
    cls = scipy.sparse.coo_matrix if scipy.sparse.isspmatrix(self) else scipy.sparse.coo_array
    if not _keeps_reduced_axis(cls):
        return cls((kept(values), (filled,)), (self.shape[1 - axis],))
    column = cls((kept(values), (filled, 0 * filled)), (self.shape[1 - axis], 1))
    return column.T if axis == 0 else column


@bookkeeping
@functools.cache
def _keeps_reduced_axis(cls: Any) -> bool:
    """For arrays that depends on the release."""
    return bool(cls((1, 1)).max(axis=0).ndim == 2)


def _converts_diagonals(name: str) -> None:
    """Declare a method that drops zeros in Python, as older releases have in place of a kernel."""

    @stand_in(f"scipy.sparse.dia_array.{name}")
    def converted(self: Any, copy: bool = False) -> Any:
        result = _numbered(self, name)
        result.data = kept(_picked(self.data, result.data))
        return result


@bookkeeping
def _numbered(matrix: Any, conversion: str) -> Any:
    twin = type(matrix)((_numbers(matrix.data), matrix.offsets), matrix.shape)
    return getattr(twin, conversion)()


for _name in ("tocoo", "tocsc"):
    if getattr(scipy.sparse.dia_array, _name) is not getattr(scipy.sparse.lil_array, _name):
        _converts_diagonals(_name)


# The diagonal and block formats compute by way of compressed rows.


@stand_in("scipy.sparse.dia_array._matmul_sparse")
def diagonal_product(self: Any, other: Any) -> Any:
    result = self.tocsr() @ other
    return result.todia() if other.format == "dia" else result


@stand_in("scipy.sparse.bsr_array._matmul_sparse")
def block_product(self: Any, other: Any) -> Any:
    width = other.blocksize[1] if other.format == "bsr" else 1
    return (self.tocsr() @ other).tobsr((self.blocksize[0], width))


@stand_in("scipy.sparse.bsr_array._binopt")
def combine_blocks(self: Any, other: Any, op: str, *shapes: Any) -> Any:
    return self.tocsr()._binopt(other, op).tobsr(self.blocksize)


@stand_in("scipy.sparse.bsr_array.diagonal")
def block_diagonal(self: Any, k: int = 0) -> Array:
    return self.tocsr().diagonal(k)


@stand_in(f"{_TOOLS}.csr_tobsr")
def to_blocks(n_row: int, n_col: int, height: int, width: int, *arrays: Array) -> None:
    Ap, Aj, Ax, Bp, Bj, Bx = arrays
    if len(np.unique(_keys(n_col, Ap, Aj))) < Ap[-1]:
        raise Refusal("`tobsr` has no rule for repeated entries", "Call `sum_duplicates()` first.")
    numbers = np.zeros(Bx.shape)
    _kernel("csr_tobsr")(n_row, n_col, height, width, Ap, Aj, _numbers(Ax), Bp, Bj, numbers)
    Bx[...] = _picked(Ax, numbers)
