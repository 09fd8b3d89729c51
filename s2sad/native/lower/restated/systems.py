"""Linear algebra beyond one real matrix and its elimination: stacks, complex entries and bands."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.linalg._linalg import SlogdetResult

from s2sad.native.lower.library.linalg import CANCELLED
from s2sad.native.lower.restated.spectra import lapack
from s2sad.native.lower.restated.table import require, restates
from s2sad_rules.arrays.cholesky import tangent_by_solves
from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.matrices import as_columns, as_inexact, substitute
from s2sad_rules.arrays.namespaces import is_complex
from s2sad_rules.arrays.shaping import integers

# About where one call of LAPACK from Python becomes the quicker way. The work is in products.
_LARGEST, _LARGEST_IN_STACK, _MOST_WORK = 16, 8, 50_000
_LARGEST_INVERTED = 64


def _places(a: Any) -> Any:
    """The index of each matrix in a stack."""
    require(a.ndim > 2 and a.dtype == np.float64)
    require(0 < a.size * a.shape[-1] <= _MOST_WORK and a.shape[-1] <= _LARGEST_IN_STACK)
    return np.ndindex(a.shape[:-2])


def _for_each(function: Any, a: Any, shape: Any) -> Any:
    found = np.empty(shape)
    for place in _places(a):
        found[place] = function(a[place])
    return found


def _working_copy(a: Any) -> Any:
    require(a.ndim == 2 and a.dtype in (np.float64, np.complex128))
    require(0 < len(a) <= _LARGEST and len(a) == a.shape[1])
    return a.copy()


@restates("numpy.linalg.inv")
def inv(a: Any) -> Any:
    if a.ndim > 2:
        return _for_each(np.linalg.inv, a, a.shape)
    inverse = _constant_inverse(a)
    return with_slope(inverse, -(inverse @ a @ inverse)).copy()


def _constant_inverse(a: Any) -> Any:
    require(a.ndim == 2 and a.dtype in (np.float64, np.complex128))
    require(len(a) <= (_LARGEST_INVERTED // 2 if is_complex(a) else _LARGEST_INVERTED))
    return lapack("inv", a)[1]


def _solve_one(a: Any, b: Any) -> Any:
    require(b.ndim <= 2 and b.dtype in (np.float64, np.complex128))
    columns = as_columns(b, b.ndim == 1)
    if is_complex(a) or is_complex(b):
        a, columns = a + 0j, columns + 0j
    inverse, x = _constant_inverse(a), lapack("solve", a, columns)[2]
    return with_slope(x, inverse @ (columns - a @ x)).reshape(b.shape).copy()


@restates("numpy.linalg.solve")
def solve(a: Any, b: Any) -> Any:
    if a.ndim == 2:
        return _solve_one(a, np.asarray(b))
    is_shared = b.ndim <= 2
    require(is_shared or (b.ndim == a.ndim == 3 and len(b) == len(a)))
    found = np.empty(a.shape[:-2] + b.shape[-2:])
    for place in _places(a):
        found[place] = np.linalg.solve(a[place], as_inexact(b if is_shared else b[place]))
    return found


@restates("numpy.linalg.slogdet")
def slogdet(a: Any) -> Any:
    signs, logarithms = np.empty(a.shape[:-2]), np.empty(a.shape[:-2])
    for place in _places(a):
        signs[place], logarithms[place] = np.linalg.slogdet(a[place])
    return SlogdetResult(signs, logarithms)


@restates("numpy.linalg.det")
def det(a: Any) -> Any:
    if a.ndim > 2:
        return _for_each(np.linalg.det, a, a.shape[:-2])
    packed, pivots = _factored(a)
    product = packed[0, 0] * (-1.0) ** np.sum(pivots != np.arange(len(a)))
    for k in range(1, len(a)):
        product = product * packed[k, k]
    return product


@restates("scipy.linalg.det")
def scipy_det(a: Any, *, check_finite: bool = True) -> Any:
    require(a.ndim == 2 and 1 < len(a) <= _LARGEST)
    return np.linalg.det(as_inexact(a))


@restates("numpy.linalg.cholesky")
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    if upper:
        return np.conj(np.linalg.cholesky(np.conj(a.mT)).mT).copy()
    if a.ndim > 2:
        return _for_each(np.linalg.cholesky, a, a.shape)
    if not is_complex(a):
        factor = lapack("cholesky_lo", a)[1]
        return with_slope(factor, tangent_by_solves(a, factor)).copy()
    factor = np.tril(_working_copy(a))
    for j in range(len(a)):
        for k in range(j):
            factor[j:, j] = factor[j:, j] - factor[j:, k] * np.conj(factor[j, k])
        square = factor[j, j].real
        require(square > CANCELLED * abs(a[j, j].real))
        factor[j:, j] = factor[j:, j] / np.sqrt(square)
        factor[j, j] = np.sqrt(square)
    return factor


@restates("scipy.linalg.cholesky")
def scipy_cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    require(a.ndim == 2 and a.dtype == np.float64 and np.isfinite(a).all())
    return np.linalg.cholesky(a).T.copy().T if lower else np.linalg.cholesky(a.T).T


def _factored(a: Any) -> Any:
    """Both triangles of the LU factorisation in one matrix, and the row that each step swapped."""
    packed, pivots = _working_copy(a), np.zeros(len(a), np.int32)
    for k in range(len(a)):
        sizes = np.abs(packed[:, k])
        pivots[k] = row = k + np.argmax(sizes[k:])
        require(sizes[row] > CANCELLED * np.sum(sizes))
        packed[k], packed[row] = packed[row].copy(), packed[k].copy()
        for i in range(k + 1, len(a)):
            packed[i, k] = packed[i, k] / packed[k, k]
            packed[i, k + 1 :] = packed[i, k + 1 :] - packed[i, k] * packed[k, k + 1 :]
    return packed, pivots


@restates("scipy.linalg.lu_factor")
def lu_factor(a: Any, *, check_finite: bool = True) -> Any:
    packed, pivots = _factored(as_inexact(a))
    return packed.T.copy().T, pivots


@restates("scipy.linalg.lu_solve")
def lu_solve(lu_and_piv: Any, b: Any, *, check_finite: bool = True) -> Any:
    (packed, pivots), x = lu_and_piv, as_inexact(b).copy()
    require(len(pivots) == len(x) <= 4 * _LARGEST and x.ndim <= 2)
    require(np.isfinite(x).all())
    rows = as_columns(x, x.ndim == 1)
    for k in range(len(x)):
        rows[k], rows[pivots[k]] = rows[pivots[k]].copy(), rows[k].copy()
    return substitute(packed, substitute(packed, x, True, True), False)


@restates("scipy.linalg.solve_banded")
def solve_tridiagonal(l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True) -> Any:
    """As LAPACK does where it swaps no rows."""
    (below, above), bands, x = l_and_u, as_inexact(ab), as_inexact(b).copy()
    require(bands.ndim == 2 and x.ndim == 1)
    require(below == above == 1 and len(bands) == 3 and 1 < len(x) == bands.shape[1])
    require(np.isfinite(bands).all() and np.isfinite(x).all())
    pivots = bands[1].copy()
    for i in range(1, len(x)):
        require(abs(pivots[i - 1]) >= abs(bands[2, i - 1]) and pivots[i - 1] != 0)
        factor = bands[2, i - 1] / pivots[i - 1]
        pivots[i] -= factor * bands[0, i]
        x[i] -= factor * x[i - 1]
    require(abs(pivots[-1]) > CANCELLED * abs(bands[1, -1]))
    x[-1] /= pivots[-1]
    for i in range(len(x) - 2, -1, -1):
        x[i] = (x[i] - bands[0, i + 1] * x[i + 1]) / pivots[i]
    return x


@restates("numpy.linalg.diagonal")
def diagonal(a: Any, /) -> Any:
    require(a.ndim == 2)
    return np.diagonal(a)


@restates("numpy.linalg.multi_dot")
def multi_dot(arrays: Any) -> Any:
    """Among small factors the order hardly matters."""
    product, *middle, last = arrays
    require(1 <= product.ndim <= 2 and 1 <= last.ndim <= 2 and product.size <= 1024)
    for factor in middle:
        require(factor.ndim == 2 and factor.size <= 1024)
        product = product @ factor
    return product @ last


@restates("scipy.linalg.block_diag")
def block_diag(*arrs: Any) -> Any:
    blocks = [as_inexact(np.atleast_2d(block)) for block in arrs]
    height, width = 0, 0
    for block in blocks:
        require(block.ndim == 2)
        height, width = height + len(block), width + block.shape[1]
    found = np.zeros((height, width))
    for block in blocks[::-1]:
        found[height - len(block) : height, width - block.shape[1] : width] = block
        height, width = height - len(block), width - block.shape[1]
    return found


@restates("tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    if not isinstance(axes, tuple | list):
        require(axes >= 0)
        axes = list(range(a.ndim - axes, a.ndim)), list(range(axes))
    ours, theirs = integers(axes[0]), integers(axes[1])
    free = a.ndim - len(ours)
    left = np.moveaxis(a, ours, list(range(free, a.ndim)))
    right = np.moveaxis(b, theirs, list(range(len(theirs))))
    require(left.shape[free:] == right.shape[: len(theirs)])
    inner = math.prod(left.shape[free:])
    product = left.reshape(-1, inner) @ right.reshape(inner, -1)
    return product.reshape(left.shape[:free] + right.shape[len(theirs) :])
