"""Programs that ask about classes, memory order or errors get NumPy's answers on a device."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import s2sad
from s2sad.testing import allow_host
from tests.conformance.test_conformance import in_recorded_form

X, V = np.array([0.7, 1.3, 0.4, 1.9]), np.array([0.3, -0.8, 0.5, 0.2])


def asks_for_a_scalar(x):
    return x.sum() ** 2 if np.isscalar(x.sum()) else x[0]


def asks_for_a_length(x):
    return x[0] if hasattr(x.sum(), "__len__") else x @ x


def asks_for_items(x):
    return x[0] if isinstance(x.sum(), Iterable) else x @ x


def compares_a_type(x):
    return x @ x if type(x) is np.ndarray else x[0]


def reads_in_memory_order(x):
    return (x.reshape(2, 2).T * x[0]).ravel("K") @ np.arange(4.0)


def catches_any_exception(x):
    try:
        return np.linalg.cholesky(np.diag(x - 1)).sum()
    except Exception:
        return x @ x


def catches_everything(x):
    try:
        return np.linalg.inv(np.outer(x, np.zeros(4))).sum()
    except:  # noqa: E722
        return x @ x


def suppresses_a_base_class(x):
    with contextlib.suppress(ValueError):
        return np.linalg.cholesky(np.diag(x - 1)).sum()
    return x @ x


def catches_an_invalid_value(x):
    try:
        with np.errstate(all="raise"):
            return np.log(x - 1).sum()
    except ArithmeticError:
        return x @ x


@dataclass(frozen=True, slots=True)
class Slotted:
    rates: np.ndarray

    def total(self, t):
        return np.exp(-self.rates * t).sum()


class Named(NamedTuple):
    rates: np.ndarray

    def total(self, t):
        return np.exp(-self.rates * t).sum()


def integrates_methods(x):
    return integrate.quad(Slotted(x).total, 0, 1)[0] * integrate.quad(Named(x).total, 0, 2)[0]


def hands_scalars_to_the_host(x):
    return stats.norm(x[0], x[1]).cdf(x).sum()


QUESTIONS = [asks_for_a_scalar, asks_for_a_length, asks_for_items]
HANDLERS = [catches_any_exception, catches_everything, suppresses_a_base_class]
OTHERS = [
    compares_a_type,
    reads_in_memory_order,
    catches_an_invalid_value,
    integrates_methods,
    hands_scalars_to_the_host,
]


@pytest.mark.parametrize("f", [*QUESTIONS, *HANDLERS, *OTHERS])
def test_both_modes_agree_with_the_host(any_device, f):
    x, v, expected = any_device.upload(X), any_device.upload(V), s2sad.grad(f)(X)
    with allow_host():
        value, gradient = s2sad.value_and_grad(f)(x)
        assert float(value) == pytest.approx(f(X))
        assert float(s2sad.jvp(f, (x,), (v,))[1]) == pytest.approx(expected @ V)
    np.testing.assert_allclose(any_device.download(gradient), expected)


@pytest.mark.parametrize("f", QUESTIONS + HANDLERS)
def test_the_recorded_form_agrees_too(any_device, f):
    with allow_host():
        value, _ = s2sad.value_and_grad(in_recorded_form(f))(any_device.upload(X))
        assert float(value) == pytest.approx(f(X))


def test_a_view_that_is_made_on_the_host_comes_back(any_device):
    with allow_host():
        value, pullback = s2sad.vjp(lambda x: x.T.ravel("A"), any_device.upload(X.reshape(2, 2)))
        (found,) = pullback(any_device.upload(V))
    assert type(value) is type(found) is not np.ndarray
    np.testing.assert_array_equal(any_device.download(value), X)
    np.testing.assert_array_equal(any_device.download(found), V.reshape(2, 2))


def keeps_an_element(x):
    a = x * np.linspace(1, 2, 4)
    first = a[0]
    a *= 2
    return first * a[1]


def keeps_all_elements(x):
    a = x * 1
    listed, ordered, largest = list(a), sorted(a, reverse=True), max(a)
    a *= 2
    return listed[0] * ordered[1] * largest * a[1]


def keeps_a_count(x):
    counts, total = (x > 1).cumsum(), 0.0
    for count in counts:
        counts += 1
        total = total + count * x[0] ** 2
    return total


def mixes_in_lists(x):
    fitted = np.polyval([1.0, 2.0], x) @ np.meshgrid(x, [1, 2])[0][0]
    return fitted + np.ediff1d(x, to_end=[1.0]) @ x + np.polyfit([0, 1, 2, 4], x, 1)[0]


def takes_a_density(x):
    return stats.gamma.logpdf(x, 2.0).sum()


def finds_a_root(x):
    return optimize.brentq(lambda r: x[0] * r**3 + r - x[1:].sum(), 0, 5, xtol=1e-14)


@pytest.mark.parametrize(
    "f",
    [
        keeps_an_element,
        keeps_all_elements,
        mixes_in_lists,
        keeps_a_count,
        takes_a_density,
        asks_for_a_length,
        finds_a_root,
    ],
)
def test_a_map_and_a_hessian_product_agree_with_the_host(any_device, f):
    rows = np.stack([X, X[::-1]])
    with allow_host():
        mapped = s2sad.vmap(f)(any_device.upload(rows))
        product = s2sad.hvp(f)(any_device.upload(X), any_device.upload(V))
    np.testing.assert_allclose(any_device.download(mapped), [f(row) for row in rows])
    np.testing.assert_allclose(any_device.download(product), s2sad.hvp(f)(X, V))
