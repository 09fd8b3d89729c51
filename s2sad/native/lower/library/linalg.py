"""Solves and factors of small matrices, by elimination."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from numpy.linalg._linalg import SlogdetResult

from s2sad.native.lower import arithmetic, arrays
from s2sad.native.lower.arithmetic import choose, ufunc
from s2sad.native.lower.blas import find_blas
from s2sad.native.lower.contraction import fold
from s2sad.native.lower.library.axes import permuted, swapaxes
from s2sad.native.lower.library.creation import eye
from s2sad.native.lower.library.table import as_array, implements
from s2sad.native.lower.memory_order import reordered
from s2sad.native.lower.sequences import with_unit_axis
from s2sad.native.lower.values import Array, Index, Number, Numeric, View, literal, python_number
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value, Write
from s2sad.native.scalar.integers import ONE, TRUE, ZERO, minus, plus, quotient, whole
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import FLOAT64, Term, constant, select

_MATRICES = "s2sad_rules.arrays.matrices"
_LARGEST = 24  # about where LAPACK, called from Python, becomes the quicker way
_LARGEST_BY_LOOPS = 16  # from there on BLAS and LAPACK are called from the kernel
_LARGEST_FOR_BLAS = 512
# A pivot that has cancelled to this part of its size is rounding error, so LAPACK may find a zero.
CANCELLED = 1e-13


@dataclass
class _Table:
    """A matrix that is worked on in place."""

    b: Builder
    view: View

    def __getitem__(self, index: tuple[Term, Term]) -> Value:
        return arrays.read(self.b, self.view, index)

    def put(self, index: tuple[Term, Term], value: Value, how: Write = Write.REPLACE) -> None:
        self.b.store(value, self.view.buffer, arrays.offset_of(self.view, index), how)

    def subtract_row(self, row: Term, other: Term, factor: Value, start: Term) -> None:
        b, negated = self.b, ufunc(self.b, "negative", factor)

        def one(step: Term) -> None:
            column = plus(start, step)
            self.put((row, column), ufunc(b, "multiply", negated, self[other, column]), Write.ADD)

        b.parallel(minus(self.view.shape[1], start), one)


def _square(b: Builder, a: Any, largest: int = _LARGEST) -> tuple[Array, Term]:
    matrix = as_array(b, a)
    if len(matrix.shape) != 2 or matrix.dtype != FLOAT64:
        raise Declined("linear algebra has a loop kernel only for one matrix of float64")
    size = arrays.equal_size(b, *matrix.shape)
    b.check(size <= largest, "a matrix is large enough for LAPACK", b.calling_out)
    return matrix, size


def _suits_loops(b: Builder, size: Term) -> bool:
    """Until a call has a larger matrix. Each size that only a run shows would cost a build."""
    if b.plan.get(site := ("is large", None if b.depth_of(size) else b.place)):
        return False
    b.check(size <= _LARGEST_BY_LOOPS, "a matrix is large enough for BLAS", site)
    return True


def _for_loops(b: Builder, a: Any) -> tuple[Array, Term]:
    """A larger matrix is left to the restated function, which calls LAPACK."""
    matrix, size = _square(b, a, _LARGEST_FOR_BLAS)
    if not _suits_loops(b, size):
        raise Declined("a matrix is large enough for LAPACK")
    return matrix, size


def _eliminated(b: Builder, size: Term, *parts: Array) -> tuple[_Table, Term]:
    """The parts side by side, the first made upper triangular, and the sign of the row swaps."""
    starts = [ZERO]
    for part in parts:
        arrays.equal_size(b, part.shape[0], size)
        starts.append(plus(starts[-1], part.shape[1]))
    table = _Table(b, arrays.allocate(b, (size, starts[-1]), FLOAT64))
    for start, part in zip(starts, parts, strict=False):
        arrays.fill(b, arrays.window(table.view, 1, start, part.shape[1]), arrays.reader(b, part))

    def clear_column(k: Term, carried: list[Value]) -> tuple[list[Value], Term]:
        pivot, following = _pivot_row(table, k, size), plus(k, ONE)

        def swap(column: Term) -> None:
            upper, lower = table[k, column], table[pivot, column]
            table.put((k, column), lower)
            table.put((pivot, column), upper)

        def clear(step: Term) -> None:
            row = plus(following, step)
            table.subtract_row(row, k, ufunc(b, "divide", table[row, k], table[k, k]), following)

        b.repeat(select(pivot.equals(k), ZERO, starts[-1]), swap)
        b.repeat(minus(size, following), clear)
        sign = carried[0].term
        return [b.plain(select(pivot.equals(k), sign, -sign))], TRUE

    return table, b.serial(size, [b.plain(constant(1, FLOAT64))], clear_column)[0].term


def _pivot_row(table: _Table, k: Term, size: Term) -> Term:
    b = table.b

    def look(step: Term, carried: list[Value]) -> tuple[list[Value], Term]:
        (best, where), row = (x.term for x in carried), plus(k, step)
        magnitude = abs(table[row, k].term)
        b.check(is_finite(magnitude), "a matrix is not finite")
        wins = magnitude > best
        return [b.plain(select(wins, magnitude, best)), b.plain(select(wins, row, where))], TRUE

    best, where = b.serial(minus(size, k), [arithmetic.zero(b, FLOAT64), b.plain(k)], look)
    above = fold(b, (k,), FLOAT64, lambda i: b.plain(abs(table[i[0], k].term)), "sum")
    b.check(best.term > CANCELLED * above.term, "a matrix is singular, or nearly so")
    return where.term


@implements("numpy.linalg.solve")
def solve(b: Builder, a: Any, right: Any, /) -> Numeric:
    (matrix, size), given = _for_loops(b, a), as_array(b, right)
    if len(given.shape) > 2:
        raise Declined("`solve` has a loop kernel only for one system")
    columns = given if len(given.shape) == 2 else with_unit_axis(b, given, 1)
    table, _ = _eliminated(b, size, matrix, columns)

    def substitute(step: Term) -> None:
        k = minus(minus(size, ONE), step)
        pivot = table[k, k]

        def divide(column: Term) -> None:
            place = (k, plus(size, column))
            table.put(place, ufunc(b, "divide", table[place], pivot))

        b.repeat(columns.shape[1], divide)
        b.repeat(k, lambda row: table.subtract_row(row, k, table[row, k], size))

    b.repeat(size, substitute)
    axes = [(axis, ONE) for axis in range(len(given.shape))]
    return arrays.copy_of(b, arrays.rearranged(table.view, given.shape, (ZERO, size), axes))


@implements(f"{_MATRICES}.transposed", "matrix_transpose")
def transposed(b: Builder, a: Any, /) -> Numeric:
    return swapaxes(b, a, -1, -2)


@implements(f"{_MATRICES}.as_inexact")
def as_inexact(b: Builder, a: Any, /) -> Numeric:
    if (array := as_array(b, a)).dtype != FLOAT64:
        raise Declined("linear algebra has a loop kernel only for float64")
    return array


@implements("s2sad_rules.families.scipy.linalg.require_finite")
def require_finite(b: Builder, is_checked: Any, /, *operands: Any) -> None:
    for array in (as_array(b, operand) for operand in operands):
        total = fold(b, array.shape, FLOAT64, arrays.reader(b, array), "sum")
        b.check(is_finite(total.term), "a matrix is not finite")


@implements(f"{_MATRICES}.substitute")
def substitute_in_triangle(
    b: Builder, a: Any, right: Any, lower: Any, unit_diagonal: Any = False
) -> Numeric:
    (matrix, size), given = _square(b, a, _LARGEST_FOR_BLAS), as_array(b, right)
    if len(given.shape) > 2:
        raise Declined("`solve` has a loop kernel only for one system")
    columns = given if len(given.shape) == 2 else with_unit_axis(b, given, 1)
    width = columns.shape[1]
    b.note_step(quotient(arrays.equal_size(b, columns.shape[0], size) * size * width, whole(16)))
    way = _substituted if _suits_loops(b, size) else _solved_by_blas
    found = way(b, matrix, columns, bool(literal(lower)), bool(literal(unit_diagonal)))
    axes = [(axis, ONE) for axis in range(len(given.shape))]
    return reordered(arrays.rearranged(found, given.shape, (ZERO, ZERO), axes))


def _solved_by_blas(b: Builder, matrix: Array, columns: Array, lower: bool, is_unit: bool) -> Array:
    if not find_blas().dtrsm:
        raise Declined("NumPy's BLAS was not found")
    size, width, zero = *columns.shape, arithmetic.zero(b, FLOAT64)

    def negated(index: Index) -> Value:
        row, column = index if lower else index[::-1]
        entry = ufunc(b, "negative", arrays.read(b, matrix, index))
        if is_unit:
            entry = choose(b, row.equals(column), b.plain(constant(-1, FLOAT64)), entry)
        return choose(b, row >= column, entry, zero)

    triangle = arrays.fill(b, arrays.allocate(b, (size, size), FLOAT64), negated)
    b.repeat(size, lambda k: _require_pivot(b, arrays.read(b, triangle, (k, k))))
    found = arrays.fill(b, arrays.allocate(b, (size, width), FLOAT64), arrays.reader(b, columns))
    left, right = (code.Matrix(x.buffer, ZERO, x.strides[0], ONE) for x in (triangle, found))
    b.emit(code.Solve(FLOAT64, (size, size, width), left, right, right, lower))
    return arrays.dense_copy(b, found)  # the reverse code reads `found`, which must not change


def _require_pivot(b: Builder, pivot: Value) -> None:
    b.check(pivot.term.differs(0), "a matrix is singular")


def _substituted(b: Builder, matrix: Array, columns: Array, lower: bool, is_unit: bool) -> Array:
    matrix, columns = arrays.in_memory(b, matrix), arrays.in_memory(b, columns)
    size, width = columns.shape
    found = _Table(b, arrays.allocate(b, (width, size), FLOAT64))  # by columns, as LAPACK's is

    def solve_row(column: Term, step: Term) -> None:
        row = step if lower else minus(minus(size, ONE), step)
        start, one = ZERO if lower else plus(row, ONE), b.plain(constant(1, FLOAT64))
        pivot = one if is_unit else arrays.read(b, matrix, (row, row))
        _require_pivot(b, pivot)

        def item(index: tuple[Term, ...]) -> Value:
            k = plus(start, index[0])
            return ufunc(b, "multiply", arrays.read(b, matrix, (row, k)), found[column, k])

        known = fold(b, (step,), FLOAT64, item, "sum")
        rest = ufunc(b, "subtract", arrays.read(b, columns, (row, column)), known)
        found.put((column, row), ufunc(b, "divide", rest, pivot), Write.FILL)

    b.repeat(width, lambda column: b.repeat(size, functools.partial(solve_row, column)))
    return permuted(found.view, (1, 0))


@implements("scipy.linalg.solve_triangular")
def solve_triangular(
    b: Builder,
    a: Any,
    right: Any,
    /,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    *,
    check_finite: Any = True,
) -> Numeric:
    require_finite(b, check_finite, a, right)  # SciPy looks at both triangles
    if literal(trans) in (1, 2, "T", "C"):
        a, lower = transposed(b, a), not literal(lower)
    elif literal(trans) not in (0, "N"):
        raise Declined("`trans` has no such value")
    return substitute_in_triangle(b, a, right, lower, unit_diagonal)


@implements("numpy.linalg.inv")
def inverse(b: Builder, a: Any) -> Numeric:
    matrix, size = _for_loops(b, a)
    return solve(b, matrix, eye(b, python_number(b, size)))


@implements("numpy.linalg.slogdet")
def slogdet(b: Builder, a: Any) -> Any:
    matrix, size = _square(b, a)
    table, swaps = _eliminated(b, size, matrix)

    def logarithm(index: tuple[Term, ...]) -> Value:
        return ufunc(b, "log", ufunc(b, "absolute", table[index[0], index[0]]))

    def is_negative(index: tuple[Term, ...]) -> Value:
        return b.plain(table[index[0], index[0]].term < 0)

    negatives = fold(b, (size,), ZERO.dtype, is_negative, "sum").term
    sign = b.plain(select((negatives & ONE).equals(0), swaps, -swaps))
    return SlogdetResult(Number(sign), Number(fold(b, (size,), FLOAT64, logarithm, "sum")))


@implements("numpy.linalg.det")
def determinant(b: Builder, a: Any) -> Number:
    matrix, size = _square(b, a)
    table, swaps = _eliminated(b, size, matrix)

    def one_pass(k: Term, carried: list[Value]) -> tuple[list[Value], Term]:
        return [ufunc(b, "multiply", carried[0], table[k, k])], TRUE

    return Number(b.serial(size, [b.plain(swaps)], one_pass)[0])


@implements("numpy.linalg.cholesky")
def cholesky(b: Builder, a: Any, /) -> Numeric:
    """Like LAPACK, it reads only one triangle."""
    matrix, size = _for_loops(b, a)
    table = _Table(b, arrays.allocate(b, (size, size), FLOAT64, is_zeroed=True))

    def remainder(i: Term, j: Term) -> Value:
        def item(index: tuple[Term, ...]) -> Value:
            return ufunc(b, "multiply", table[i, index[0]], table[j, index[0]])

        return ufunc(
            b, "subtract", arrays.read(b, matrix, (i, j)), fold(b, (j,), FLOAT64, item, "sum")
        )

    def row(i: Term) -> None:
        def entry(j: Term) -> None:
            table.put((i, j), ufunc(b, "divide", remainder(i, j), table[j, j]), Write.FILL)

        b.repeat(i, entry)
        square = remainder(i, i)
        least = CANCELLED * abs(arrays.read(b, matrix, (i, i)).term)
        b.check(square.term > least, "a matrix is not clearly positive definite")
        table.put((i, i), ufunc(b, "sqrt", square), Write.FILL)

    b.repeat(size, row)
    return table.view
