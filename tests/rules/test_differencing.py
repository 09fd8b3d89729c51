"""A searched step gives nine digits or a refusal, on any scale and at the end of a domain."""

import mpmath
import numpy as np
import pytest
from scipy import special

import s2sad
from s2sad_rules.arrays.differencing import cotangent_by_differences
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal

HARD = [
    (
        lambda a: special.hyp2f1(a, 1.4, 2.3, 0.999),
        lambda a: mpmath.hyp2f1(a, 1.4, 2.3, 0.999),
        0.7,
    ),
    (lambda c: special.hyp2f1(1, 2, c, 0.3), lambda c: mpmath.hyp2f1(1, 2, c, 0.3), -0.999),
    (lambda a: special.hyp1f1(a, 2, 30.0), lambda a: mpmath.hyp1f1(a, 2, 30), 0.0),
    (lambda b: special.hyp0f1(b, 2.0), lambda b: mpmath.hyp0f1(b, 2), 1e-9),
    (lambda v: special.yv(v, 300.0), lambda v: mpmath.bessely(v, 300), 200.0),
    (lambda x: special.jve(2, x), lambda x: mpmath.besselj(2, x), 2048 * np.pi),
    (lambda x: special.zeta(x), mpmath.zeta, 1.0001),
    (lambda x: special.agm(x, 1.0), lambda x: mpmath.agm(x, 1), 1e-25),
    (lambda x: special.agm(x, 1.0), lambda x: mpmath.agm(x, 1), 1e12),
]


@pytest.mark.parametrize(("function", "exact", "point"), HARD)
def test_digits(function, exact, point):
    with mpmath.workdps(80):
        expected = float(mpmath.diff(exact, point, h=mpmath.mpf(10) ** -40))
    assert s2sad.grad(function)(point) == pytest.approx(expected, rel=1e-9)


def test_at_the_end_of_a_domain_the_nodes_go_to_one_side():
    found = s2sad.grad(lambda nc: special.chndtr(2.0, 3.0, nc))(0.0)
    assert found == pytest.approx((special.chdtr(5, 2.0) - special.chdtr(3, 2.0)) / 2, rel=1e-8)


def test_an_order_that_must_be_whole_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="too rough"):
        s2sad.grad(lambda order: special.mathieu_a(order, 0.4))(3.0)


def test_noise_is_refused_only_where_it_counts():
    def noisy(x):
        return x + (x > 0) * 1e-4 * np.sin(1e15 * x)

    points = [np.array([-1.0, 1.0])]
    found = cotangent_by_differences(np.array([2.0, 0.0]), noisy, points, 0, "it")
    np.testing.assert_allclose(found, [2, 0])
    with pytest.raises(Refusal):
        cotangent_by_differences(np.ones(2), noisy, points, 0, "it")


def test_every_ufunc_has_a_rule():
    ufuncs = [u for u in vars(special).values() if isinstance(u, np.ufunc)]
    assert len(ufuncs) > 200
    assert not [u for u in ufuncs if not registry.rules_named(registry.name_of(u))]
