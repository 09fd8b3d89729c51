import contextlib
import functools
import types

import numpy as np
import pytest
from scipy import optimize

import s2sad
from tests.solvers.checks import check, warns, weighted


def cubic(x, a, b):
    return b * x**3 - a


def slope(x, a, b):
    return 3 * b * x**2


def with_slope(x, a, b):
    return cubic(x, a, b), slope(x, a, b)


def cube_root(p):
    return (p[0] / p[1]) ** (1 / 3)


FINDERS = {
    "brentq": lambda x0, args: optimize.brentq(cubic, x0, 9, args),
    "brenth": lambda x0, args: optimize.brenth(cubic, x0, 9, args, full_output=True)[1].root,
    "ridder": lambda x0, args: optimize.ridder(cubic, x0, 9, args),
    "bisect": lambda x0, args: optimize.bisect(cubic, x0, 9, args),
    "toms748": lambda x0, args: optimize.toms748(cubic, x0, 9, args),
    "secant": lambda x0, args: optimize.newton(cubic, x0, args=args),
    "newton": lambda x0, args: optimize.newton(cubic, x0, slope, args),
    "root_scalar": lambda x0, args: optimize.root_scalar(with_slope, args, x0=x0, fprime=True).root,
    "fsolve": lambda x0, args: optimize.fsolve(cubic, x0, args)[0],
    "root": lambda x0, args: optimize.root(cubic, [x0], args, method="lm").x[0],
    "newton_krylov": lambda x0, args: optimize.newton_krylov(
        lambda x: cubic(x, *args), [x0], f_tol=1e-9
    )[0],
    "fixed_point": lambda x0, args: optimize.fixed_point(
        lambda x, a, b: np.sqrt(a / b / x), x0, args
    )[()],
}
with contextlib.suppress(ImportError):  # new in SciPy 1.15
    from scipy.optimize.elementwise import find_root

    FINDERS["find_root"] = lambda x0, args: find_root(cubic, (x0, 9), args=args).x


@pytest.mark.parametrize("start", [1, 2], ids=["cold", "at the answer"])
@pytest.mark.parametrize("name", FINDERS)
def test_each_finder(name, start):
    finder = FINDERS[name]
    check(lambda p: finder(start, (p[0], p[1])), [8, 1], cube_root, second=name == "brentq")


def test_a_system_at_zero_load():
    def deflection(load):
        def imbalance(u):
            return [2 * u[0] - u[1] + u[0] ** 3 - load[0], np.sinh(u[1]) - 0.5 * u[0] - load[1]]

        return weighted(optimize.fsolve(imbalance, np.zeros(2), xtol=1e-13))

    check(deflection, [0, 0])
    check(deflection, [0.4, 0.2], second=True)


def test_many_separate_roots_and_complex_ones():
    def anomalies(p):
        mean = p[0] * np.arange(1.0, 5)
        return weighted(optimize.newton(lambda e: e - p[1] * np.sin(e) - mean, mean, tol=1e-13))

    def pole(p):
        return weighted(optimize.newton(lambda z: z * z + p[0] * z + p[1], 1j, tol=1e-13))

    def coupled(p):
        def imbalance(x):
            return x + 0.01 * p[0] * x[::-1] ** 2 - p[1] * np.array([1, 2])

        return weighted(optimize.newton(imbalance, [0.5, 0.5], np.ones_like, tol=1e-14))

    check(coupled, [0.6, 0.3])
    check(anomalies, [0.6, 0.3])
    check(pole, [0.4, 2.0])


def test_a_large_system_needs_no_dense_jacobian():
    def profile(p):
        def imbalance(u):
            return 4 * u - np.roll(u, 1) - 0.5 * np.roll(u, -1) + p[0] * u**3 - p[1] * source

        source = np.sin(np.arange(5000.0))
        return optimize.root(imbalance, 0 * source, method="krylov", tol=1e-11).x @ source

    check(profile, [0.3, 1.2])


class Tank:
    def __init__(self, outflow):
        self.outflow, self.calls, self.levels = outflow, 0, []

    @functools.cached_property
    def resistance(self):
        return 1 / self.outflow

    def __call__(self, level, inflow):
        self.calls += 1
        self.levels.append(level)
        self.last_flow = np.sqrt(level) / self.resistance
        print("trying", level)
        return self.last_flow - inflow


def test_side_effects_happen_once_and_a_cache_keeps_its_derivative(capsys):
    def level(p):
        tanks.append(Tank(p[0]))
        return optimize.brentq(tanks[-1], 0.1, 9, args=p[1])

    tanks, p = [], np.array([0.5, 0.8])
    level(p)
    printed = capsys.readouterr().out
    np.testing.assert_allclose(s2sad.grad(level)(p), [-2 * 0.64 / 0.125, 2 * 0.8 / 0.25])
    assert capsys.readouterr().out == printed
    assert (tanks[1].calls, tanks[1].levels) == (tanks[0].calls, tanks[0].levels)


def test_what_a_callback_stores_has_no_derivative():
    def flow(p):
        tank = Tank(p[0])
        optimize.brentq(tank, 0.1, 9, args=p[1])
        return tank.last_flow

    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)has stored.*test_roots\.py:\d+"):
        s2sad.grad(flow)(np.array([0.5, 0.8]))
    assert np.isnan(s2sad.jvp(flow, (np.array([0.5, 0.8]),), (np.ones(2),))[1])


def test_nor_has_what_it_has_stored_before_a_failure():
    def flow(p):
        tank = Tank(p[0])
        with contextlib.suppress(ValueError):
            optimize.brentq(tank, 8, 9, args=p[1])
        return tank.last_flow

    with pytest.raises(s2sad.UnsupportedError, match="has stored"):
        s2sad.grad(flow)(np.array([0.5, 0.8]))


def test_a_tie_inside_the_callback_warns():
    def level(shape):
        return optimize.brentq(
            lambda x: x - 1 if shape == 0 else np.expm1(shape * x) / shape - 1, 0, 2
        )

    with warns("exactly 0"):
        s2sad.grad(level)(0.0)


def test_variables_that_change_after_the_solve():
    def total(p):
        found, work = 0.0, p.copy()
        for power in (2, 3):
            scale = p[0] * power
            x = optimize.fsolve(lambda x: scale * x**power - work[1], 1.0, xtol=1e-13)  # noqa: B023
            work *= 2
            x *= 3
            found += x[0]
        return found

    check(total, [0.7, 1.9])


def test_a_failed_solve_and_a_singular_jacobian_warn():
    def stopped(a):
        return optimize.newton(lambda x: x**3 - a, 9.0, maxiter=2, disp=False)

    def redundant(a):
        return optimize.root(lambda x: [x[0] + x[1] - a, 2 * (x[0] + x[1] - a)], [0.5, 0.5]).x[0]

    with warns("has not converged"):
        s2sad.grad(stopped)(2.0)
    with warns("singular Jacobian"):
        s2sad.grad(redundant)(1.0)


def bisected(a):
    low, high = 0.0, 9.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if middle**3 < a else (low, middle)
    return s2sad.implicit_root(lambda x, a: x**3 - a, low, a)


def test_implicit_root_after_a_loop_of_the_users():
    assert bisected(8.0) == pytest.approx(2)
    assert s2sad.grad(bisected)(8.0) == pytest.approx(1 / 12)
    assert s2sad.grad(s2sad.grad(bisected))(8.0) == pytest.approx(-1 / 144)


def test_implicit_root_of_a_nest_drops_the_derivative_that_it_had():
    def nested(p):
        def residual(x):
            return {"a": x["u"] * x["s"] - p, "b": x["s"] - np.sum(p)}

        found = s2sad.implicit_root(residual, {"u": p / np.sum(p), "s": np.sum(p), "n": 3})
        return weighted(found["u"], found["s"]) * found["n"]

    check(nested, [0.7, 1.9])


def test_implicit_root_checks_what_it_is_given():
    with warns("has not converged"):
        s2sad.grad(lambda a: s2sad.implicit_root(lambda x: x * x - a, 1.0))(9.0)
    with pytest.raises(ValueError, match="2 real equations for 1 real unknowns"):
        s2sad.grad(lambda a: s2sad.implicit_root(lambda x: [x - a, x - a], 1.0))(1.0)


class Settings(dict):
    def __init__(self, **entries):
        super().__init__(entries)
        self.__dict__ = self


@pytest.mark.parametrize("holder", [Settings, types.SimpleNamespace])
def test_attributes_that_change_after_the_solve(holder):
    def root(p):
        settings = holder(a=p[0], b=p[1])
        found = optimize.brentq(lambda x: cubic(x, settings.a, settings.b), 0, 9)
        settings.b, settings.c = 5.0, 1.0
        return found + settings.c

    check(root, [8, 1], cube_root)
