"""The routines of `scipy.linalg.blas` that work on vectors, which may have a stride."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.routines import routine
from s2sad_rules.table.forms import bookkeeping, constant

Results = list[Array]
blas = functools.partial(routine, "blas")

constant(*[f"scipy.linalg.blas.i{precision}amax" for precision in "sdcz"])


@bookkeeping
def _positions(x: Array, count: int | None, offset: int, step: int) -> Array:
    """Where the entries of a vector are. A negative step goes through the same ones backwards."""
    count = (np.size(x) - offset) // abs(step) if count is None else count
    return offset + abs(step) * np.arange(count)[:: 1 if step > 0 else -1]


def entries_of(x: Array, count: int | None, offset: int, step: int) -> Array:
    return np.ravel(x, "F")[_positions(x, count, offset, step)]


def with_entries(x: Array, entries: Array, offset: int, step: int) -> Array:
    whole = np.ravel(x, "F").astype(np.result_type(x, entries))
    whole[_positions(x, len(entries), offset, step)] = entries
    return np.reshape(whole, np.shape(x), order="F")


def paired(x: Array, y: Array, n: Any, offx: int, incx: int, offy: int, incy: int) -> Results:
    first = entries_of(x, n, offx, incx)
    return [first, entries_of(y, len(first), offy, incy)]


@blas("r:asum", "=:scasum", "=:dzasum")
def asum(results: Any, x: Array, n: Any = None, offx: int = 0, incx: int = 1) -> Results:
    entries = entries_of(x, n, offx, incx)
    return [np.sum(np.abs(np.real(entries)) + np.abs(np.imag(entries)))]


@blas("r:nrm2", "=:scnrm2", "=:dznrm2")
def nrm2(results: Any, x: Array, n: Any = None, offx: int = 0, incx: int = 1) -> Results:
    return [np.linalg.norm(entries_of(x, n, offx, incx))]


@blas("r:dot", "c:dotu")
def dot(
    results: Any,
    x: Array,
    y: Array,
    n: Any = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
) -> Results:
    first, second = paired(x, y, n, offx, incx, offy, incy)
    return [first @ second]


@blas("c:dotc")
def dotc(results: Any, x: Array, y: Array, *args: Any, **options: Any) -> Results:
    return dot(results, conj(x), y, *args, **options)


@blas("*:axpy")
def axpy(
    results: Any,
    x: Array,
    y: Array,
    n: Any = None,
    a: Array = 1.0,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
) -> Results:
    first, second = paired(x, y, n, offx, incx, offy, incy)
    return [with_entries(y, a * first + second, offy, incy)]


@blas("*:scal", "=:csscal", "=:zdscal")
def scal(
    results: Any,
    a: Array,
    x: Array,
    n: Any = None,
    offx: int = 0,
    incx: int = 1,
    overwrite_x: int = 0,
) -> Results:
    return [with_entries(x, a * entries_of(x, n, offx, incx), offx, incx)]


@blas("*:copy")
def copy(
    results: Any,
    x: Array,
    y: Array,
    n: Any = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
) -> Results:
    return [with_entries(y, entries_of(x, n, offx, incx), offy, incy)]


@blas("*:swap")
def swap(
    results: Any,
    x: Array,
    y: Array,
    n: Any = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
) -> Results:
    first, second = paired(x, y, n, offx, incx, offy, incy)
    return [with_entries(x, second, offx, incx), with_entries(y, first, offy, incy)]


@blas("r:rot", "=:csrot", "=:zdrot")
def rot(
    results: Any,
    x: Array,
    y: Array,
    c: Array,
    s: Array,
    n: Any = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    overwrite_x: int = 0,
    overwrite_y: int = 0,
) -> Results:
    count = (np.size(x) - 1 - offx) // abs(incx) + 1 if n is None else n
    u, v = paired(x, y, count, offx, incx, offy, incy)
    return [with_entries(x, c * u + s * v, offx, incx), with_entries(y, c * v - s * u, offy, incy)]
