"""NumPy's array functions and Python's builtins, as a kernel computes them itself."""

import math

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval

import s2sad
from tests.loops.agreement import assert_agrees, normal

COUNTS = np.array([2, 0, 1, 2])


def weighted(*arrays):
    """A loss that tells the entries apart, and the shapes."""
    total = 0.0
    for array in arrays:
        flat = array.flatten()
        total += np.sum(np.sin(flat * np.arange(1, len(flat) + 1) / 4)) * len(array)
    return total


def sorts(a, x):
    order = np.argsort(a, axis=0, kind="stable")
    return weighted(np.sort(x) + np.median(x), order * a, np.percentile(a, [0, 30, 100], axis=1))


def lists(a, x):
    first, *others, last = np.exp(x)
    ordered = sorted(others, key=math.sin, reverse=True)
    return weighted(np.array(ordered) * first, np.array(a.tolist()) * last, np.unique(x))


def positions(a, x):
    peak = a[np.unravel_index(np.argmax(a), a.shape)] * np.count_nonzero(COUNTS)
    triangles = a[np.triu_indices_from(a, 1)], a[np.diag_indices(3)], np.diag(a, -1)
    return weighted(x[np.flatnonzero(COUNTS)] * peak, a[np.where(a > 0)], *triangles)


def grids(a, x):
    rows, columns = np.ogrid[:3, 1:9:2]
    bands = np.eye(3, 4, k=1) + np.tri(3, 4, -1) + np.mgrid[-1:2, :4][0] + np.indices(a.shape)[1]
    return weighted(a * bands + rows * columns, np.kron(a, x), np.fft.fftfreq(5, 2 + x[0] ** 2))


def edits(a, x):
    joined = np.block([[a, a[:, :2]], [x, x[0]]]), np.append(a, a, axis=0), np.r_[0, x]
    return weighted(*joined, np.insert(a, 1, x[:3], axis=1), np.delete(x, [0, -1]))


def moves(a, x):
    turned = np.fft.fftshift(a) + np.rot90(a.T, -1) * np.fliplr(a) + np.roll(a, 5)
    taken = np.take_along_axis(a, COUNTS[:3, None], 1), np.repeat(a, COUNTS, axis=1)
    return weighted(turned, *taken, np.pad(x, 1, constant_values=2.0))


def totals(a, x):
    holed = np.where(np.eye(3, 4), np.nan, a)
    skipping = np.nanmean(holed, axis=0) + np.nanmin(holed) + np.max(x, initial=1.0)
    return weighted(skipping + np.ptp(a, axis=0), np.maximum.accumulate(a, 1), np.cumsum(a))


def entries(a, x):
    ratios = np.divide(a, COUNTS * x[0], out=np.ones_like(a), where=COUNTS * x[0] > 0)
    chosen = np.select([x < 0, x < 1], [x, x**2], 2.0) + x.clip(min=0) + np.round(x / 3, 2) * x
    return weighted(ratios + np.nan_to_num(a), chosen + np.finfo(x.dtype).eps, chebval(x, a[0]))


def neighbours(a, x):
    down, across = np.gradient(a, 2.0, np.arange(4.0) ** 2)
    table = np.interp(x, np.arange(4.0) / 2, a[0], left=a[1, 0], right=0)
    return weighted(down * across, np.diff(a, prepend=0), table, np.correlate(x, a[0], "same"))


def complex_products(a, x):
    z = a * complex(x[0], 1) + 1j
    summed = np.einsum("...j,kj,k->...", z, a[None, 0], z[:, 0], optimize=True)
    return weighted(summed.imag, np.cumprod(z, 1).real, np.pad(np.fft.ifftshift(z), 1).imag)


@pytest.mark.parametrize(
    "function",
    [sorts, lists, positions, grids, edits, moves, totals, entries, neighbours, complex_products],
)
def test_it_is_all_compiled_and_agrees_also_at_ties_and_zeros(function, outcomes):
    args = normal(3, 4), normal(5)
    assert_agrees(function, *args, argnums=(0, 1))
    assert_agrees(function, *map(np.rint, args), argnums=(0, 1))
    assert outcomes == [None, None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, (0, 1), jit=True), *args)


@pytest.mark.parametrize("x", [np.rint(normal(40)), np.r_[normal(4), np.nan], normal(2000)])
def test_ties_nan_and_long_rows_are_left_to_numpy(x):
    def f(x):
        return np.sum(np.sin(x[np.argsort(x)[:-1]]) * np.argsort(x)[1:])

    assert_agrees(f, x)
    assert "calls `numpy.argsort`" in s2sad.explain(called(f, x), x)


def called(f, *args):
    gradient = s2sad.grad(f, jit=True)
    gradient(*args)
    return gradient


def test_a_quantile_has_the_mean_slope_in_its_level_at_an_entry():
    assert_agrees(lambda x, q: np.quantile(x, q), normal(5), 0.5, argnums=(0, 1))


def test_too_few_values_to_unpack_raise():
    def f(x):
        first, *others, last = np.exp(x)
        return first * last + sum(others)

    assert_agrees(f, normal(2))
    with pytest.raises(ValueError, match="not enough values"):
        s2sad.grad(f, jit=True)(normal(1))


def test_no_outliers_are_deleted_and_an_unsigned_bound_does_not_wrap():
    def f(x, outliers=()):
        return np.sum(np.delete(x, outliers) ** 2) + np.min(x, initial=np.uint8(20))

    assert_agrees(f, normal(4))
