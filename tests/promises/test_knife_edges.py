"""Where the branch that ran hides a slope, a warning names the line and the argument."""

import dataclasses
import warnings

import numpy as np
import pytest

import s2sad
from tests.promises.checks import close, differences, line_with

TIMES = np.linspace(0, 4, 9)


def bisect(f, low, high):
    for _ in range(40):
        middle = (low + high) / 2
        if f(middle) > 0:  # decides
            high = middle
        else:
            low = middle
    return middle


def root_of_a_closure(level):
    return bisect(lambda x: np.exp(x) - level, 0.0, 2.0)


def inverse(level):
    low, high = 0.0, 2.0
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (low, middle) if np.exp(middle) > level else (middle, high)  # decides
    return middle


def root_in_a_helper(level):
    return inverse(2 * level) ** 2


def switched(p):
    level = 0.0
    for t in TIMES:
        if t < p[1]:  # decides
            level += p[0]
    return level


def pulse(p):
    return np.sum(np.where(p["start"] < TIMES, p["height"], 0.0))  # decides


def box_cox(p):
    if p[0] == 0:  # decides
        return p[1] * np.log(3.0)
    return p[1] * (3.0 ** p[0] - 1) / p[0]


def nearly_box_cox(power):
    return np.log(3.0) if abs(power) < 1e-12 else (3.0**power - 1) / power  # decides


def skips_zeros(weights):
    total = 0.0
    for order in range(len(weights)):
        if weights[order]:  # decides
            total += weights[order] * np.cos(order)
    return total


@dataclasses.dataclass
class Lens:
    power: float
    tilt: np.ndarray

    def image(self):
        if not self.tilt.any():  # decides
            return self.power
        return self.power + np.sum(self.tilt)


EDGES = {
    "closure": (root_of_a_closure, bisect, 2.0, "`level`"),
    "helper": (root_in_a_helper, inverse, 1.2, "`level`"),
    "switch": (switched, switched, np.array([1.5, 2.2]), r"`p\[1\]`"),
    "pulse": (pulse, pulse, {"start": 1.2, "height": 2.0}, r"`p\['start'\]`"),
    "equal": (box_cox, box_cox, np.array([0.0, 2.0]), r"`p\[0\]` is exactly 0"),
    "tiny": (nearly_box_cox, nearly_box_cox, 0.0, "`power`"),
    "truth": (skips_zeros, skips_zeros, np.array([0.7, 0.0]), r"`weights\[1\]`"),
    "method": (lambda lens: lens.image(), Lens.image, Lens(2.0, np.zeros(2)), "tilt"),
}


@pytest.mark.parametrize(("f", "decider", "x", "name"), EDGES.values(), ids=EDGES)
def test_a_hidden_slope_is_named(grad, f, decider, x, name):
    with pytest.warns(s2sad.GradientWarning, match=name) as shown:
        grad(f)(x)
    assert f"{__file__}:{line_with(decider, '# decides')}," in str(shown[0].message)


def test_every_call_and_mode_warns():
    x, gradient = np.array([0.0, 2.0]), s2sad.grad(box_cox)
    gradient(x + 1)
    for derivative in [
        gradient,
        s2sad.hessian(box_cox),
        s2sad.jacobian(box_cox, mode="forward"),
        lambda x: s2sad.vjp(box_cox, x)[1](1.0),
    ]:
        with pytest.warns(s2sad.GradientWarning, match="exactly 0"):
            derivative(x)


def rectified(x):
    return x if x > 0 else 0.0


def is_positive(x):
    return x > 0


def largest(x):
    best = x[0]
    for item in x:
        if item > best:
            best = item
    return best


def validated(p):
    if p[1] < 0:
        raise ValueError("negative")
    assert p[0] != 0
    return p[0] ** 2


def pair_energy(x):
    total = 0.0
    for first in x:
        for second in x:
            gap = np.sum((first - second) ** 2)
            total += 0.0 if gap == 0 else 1 / gap
    return total


def heron(a):
    x = a
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


def sinc_of_radius(point):
    radius = np.sqrt(point[0] ** 2 + point[1] ** 2)
    return 1.0 if radius == 0 else np.sin(radius) / radius


ORDINARY = {
    "flat": (rectified, -1.0),
    "flat by a helper": (lambda x: 2 * x if is_positive(x) else 0.0, -1.0),
    "flat entry": (lambda x: x[0] if x[0] > 0 else x[1], np.array([-1.0, 2.0])),
    "mask": (lambda x: np.sum(x * (x > 0)), np.array([-1.0, 0.0, 2.0])),
    "largest": (largest, np.array([2.0, 1.0, 3.0, 0.0])),
    "at the maximum": (lambda x: np.sum(x[x == x.max()]), np.array([2.0, 1.0, 0.0])),
    "checks": (validated, np.array([1.0, 2.0])),
    "self pairs": (pair_energy, np.array([[1.0, 2.0], [3.0, 5.0]])),
    "off the origin": (sinc_of_radius, np.array([0.0, 2.0])),
    "not all zero": (lambda w: np.sum(w**2) if np.max(w) != 0 else 0.0, np.array([0.0, 1.0])),
    "converged": (heron, 2.0),
    "unequal": (box_cox, np.array([0.5, 2.0])),
}


@pytest.mark.parametrize(("f", "x"), ORDINARY.values(), ids=ORDINARY)
def test_ordinary_programs_are_quiet(grad, f, x):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        grad(f)(x)
        s2sad.jvp(f, (x,), (np.ones_like(x)[()],))
    assert shown == []


class LastPoint:
    point = None

    def squares_at(self, x):
        if self.point is None or not np.array_equal(x, self.point):
            self.point, self.squares = x.copy(), x**2
        return self.squares.sum()


def test_a_hit_in_an_inlined_cache_is_warned_of_at_its_own_line(grad):
    model = LastPoint()
    gradient = grad(lambda x: 2 * model.squares_at(x))
    close(gradient(TIMES), 4 * TIMES)
    line = line_with(LastPoint.squares_at, "array_equal")
    with pytest.warns(s2sad.GradientWarning, match=f"py:{line}, in squares_at"):
        gradient(TIMES)


def test_a_call_that_compares_may_lengthen_its_argument(grad):
    def f(items):
        items.append(1.0 if items[0] == 0 else 2.0)
        return items[0] * items[1]

    assert grad(f)([0.0]) == [1.0]


POLYNOMIALS = {
    "poly1d": (lambda c: np.sum((np.poly1d(c)(TIMES) - 1) ** 2), [0, 0, 0]),
    "products": (lambda c: (np.poly1d([c[0], c[1]]) ** 2 - c[2]).integ()(1.3), [0, 1, 2]),
    "root at zero": (lambda c: np.sum(np.cos(np.roots(c))).real, [1, -3, 0]),
    "root from afar": (lambda c: np.min(np.abs(np.roots(c))), [0, 2, 1]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("f", "c"), POLYNOMIALS.values(), ids=POLYNOMIALS)
def test_numpy_keeps_the_slopes_of_zero_coefficients(f, c):
    c = np.array(c, float)
    close(s2sad.grad(f)(c), differences(f, c), 1e-6)


def test_terms_that_cancel_still_lower_the_degree():
    def leading(c):
        return (np.poly1d(c) - np.poly1d([c[0], 0, 0])).coeffs[0]

    assert list(s2sad.grad(leading)(np.array([1.0, 2.0, 3.0]))) == [0, 1, 0]


def box_cox_likelihood(power):
    y = np.log(TIMES + 1) if abs(power) < 1e-12 else np.expm1(power * np.log(TIMES + 1)) / power
    return np.log(np.var(y)) - power * np.sum(np.log(TIMES + 1))


def skips_a_zero_term(rate):
    total = np.sin(rate)
    if rate:
        total += rate * 2.0
    return total


@pytest.mark.parametrize("f", [box_cox_likelihood, skips_a_zero_term])
def test_a_slope_from_elsewhere_does_not_hide_the_warning(f):
    with pytest.warns(s2sad.GradientWarning, match="is exactly 0.0"):
        s2sad.grad(f)(0.0)
