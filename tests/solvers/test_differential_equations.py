import tracemalloc

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, sparse
from scipy.integrate import odeint, solve_ivp
from scipy.sparse.linalg import expm_multiply

import s2sad
from tests.solvers.checks import check, warns, weighted

P = [1.3, 0.4]
TIMES = np.array([0.0, 0.4, 1.0])
TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def logistic(t, y, rate, capacity):
    return rate * y * (1 - y / capacity)


def logistic_curve(t, start, rate, capacity):
    return capacity / (1 + (capacity / start - 1) * np.exp(-rate * t))


@pytest.mark.parametrize("start", [0.1, 0.4], ids=["cold", "steady"])
@pytest.mark.parametrize("method", ["RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA", "odeint"])
def test_each_method(method, start):
    def growth(p):
        if method == "odeint":
            return weighted(odeint(logistic, start, TIMES, tuple(p), tfirst=True))
        options = {"args": p, "rtol": 1e-6, "atol": 1e-8}
        return weighted(solve_ivp(logistic, (0, 1), [start], method, TIMES, **options).y)

    check(growth, P, lambda p: weighted(logistic_curve(TIMES, start, *p)), 1e-4)


def pendulum(t, y, damping):
    return [y[1], np.cos(t) - damping * y[1] - np.sin(y[0])]


PROGRAMS = {
    "ends": lambda p: weighted(
        solve_ivp(pendulum, (p[1], p[0]), [p[0], 0], args=[p[1]], **TIGHT).y[:, -1]
    ),
    "backwards": lambda p: weighted(
        solve_ivp(pendulum, (1, 0), p, t_eval=[0.7, p[1]], args=[0.1], **TIGHT).y
    ),
    "odeint's times": lambda p: weighted(
        odeint(lambda y, t: pendulum(t, y, p[1]), [1, 0], p[1] + p[0] * TIMES, **TIGHT)
    ),
    "complex": lambda p: weighted(
        solve_ivp(
            lambda t, y: -1j * (p[0] * y[::-1] + np.abs(y) ** 2 * y),
            (0, 1),
            [1, 1j * p[1]],
            **TIGHT,
        ).y[:, -1]
    ),
    "vectorized": lambda p: weighted(
        solve_ivp(lambda t, y: -p[0] * y[::-1, :] ** 2, (0, 1), p, vectorized=True, **TIGHT).y[
            :, -1
        ]
    ),
    "two branches": lambda p: weighted(
        odeint(lambda y, t: p[0] - ((y[0] - p[1]) ** 3 if y[0] > p[1] else 0), 0, TIMES, **TIGHT)
    ),
    "odeint backwards": lambda p: weighted(
        odeint(lambda y, t: pendulum(t, y, p[1]), [p[0], 0], 1e3 - TIMES, **TIGHT)
    ),
    "added truths": lambda p: weighted(
        odeint(lambda y, t: p[0] * ((t > -1) + (t > -2)) - p[1] * y, 0, TIMES, **TIGHT)
    ),
    "a float that turns complex": lambda p: weighted(
        odeint(lambda y, t: p[0] * abs((t - 2) ** 0.5) - p[1] * y, 0, TIMES, **TIGHT)
    ),
    "fixed jump": lambda p: solve_ivp(
        lambda t, y: (p[0] if t < 0.5 else 0) - p[1] * y, (0, 1), [0], rtol=1e-12, atol=1e-13
    ).y[0, -1],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    check(PROGRAMS[name], P, second=name == "ends")


def test_a_ball_that_bounces_on_a_moving_floor():
    def height(p):
        def floor(t, y):
            return y[0] - 0.1 * p[0] * t

        floor.terminal, floor.direction = True, -1
        t, y, seen = 0.0, [p[0], 0.0], []
        for _ in range(2):
            flight = solve_ivp(
                lambda t, y: [y[1], -9.8 - p[1] * y[1]], (t, 9), y, events=floor, **TIGHT
            )
            t, y = flight.t[-1], flight.y[:, -1] * [1, -0.8] + [1e-3, 0]
            seen += [flight.t_events[0], flight.y_events[0]]
        return weighted(t, y, *seen)

    check(height, P)


def test_dense_output_inside_other_solvers():
    def summary(p):
        curve = solve_ivp(pendulum, (0, 3), [0, p[0]], args=[p[1]], dense_output=True, **TIGHT).sol
        crossing = optimize.brentq(lambda t: curve(t)[0] - 0.5, 0, 1)
        area = integrate.quad(lambda t: curve(t)[0] ** 2, 0, crossing)[0]
        peak = optimize.minimize_scalar(
            lambda t: -curve(t)[0], bounds=(0, 3), options={"xatol": 1e-9}
        )
        return weighted(crossing, area, peak.fun, curve([p[1], 2.0]))

    check(summary, P, rtol=1e-5)


@pytest.mark.parametrize("method", ["RK45", "BDF"])
def test_many_states_and_parameters_go_by_the_adjoint(method):
    ring = np.roll(np.eye(26), 1, axis=0) - 2 * np.eye(26)

    def solved(p):
        options = {"t_eval": TIMES, "rtol": 1e-7, "atol": 1e-9}
        return weighted(solve_ivp(lambda t, y: ring @ (p * y), (0, 1), p**2, method, **options).y)

    def formula(p):
        return weighted(np.array([linalg.expm(t * ring * p) @ p**2 for t in TIMES]).T)

    check(solved, np.linspace(0.5, 2, 26), formula, 1e-5, second=method == "RK45")


def test_stiff_kinetics():
    def robertson(t, y, a, b, c):
        return [
            b * y[1] * y[2] - a * y[0],
            a * y[0] - b * y[1] * y[2] - c * y[1] ** 2,
            c * y[1] ** 2,
        ]

    def remaining(p, rtol=1e-7):
        rates = (0.04 * p[0], 1e4 * p[1], 3e7)
        y = odeint(
            robertson,
            [1, 0, 0],
            [0, 1, 1e3],
            rates,
            tfirst=True,
            mxstep=9999,
            rtol=rtol,
            atol=rtol / 1e4,
        )
        return weighted(y * [1, 1e4, 1])

    check(remaining, P, lambda p: remaining(p, 1e-12), 1e-4)


def test_memory_is_that_of_the_solution_and_not_of_the_steps_inside_the_rate():
    def busy(t, y, k):
        return -k * y * np.mean(np.sin(np.full(20_000, k)))

    gradient = s2sad.grad(lambda k: solve_ivp(busy, (0, 1), [1.0], args=[k], max_step=0.1).y[0, -1])
    gradient(1.0)
    tracemalloc.start()
    gradient(1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 160_000  # there are over sixty evaluations


def test_a_rate_that_fills_a_work_array():
    work = np.zeros(2)

    def filling(y, t, p):
        work[:] = y[1], -p[0] * y[0] - p[1] * y[1]
        return work

    def twice(p):
        first = odeint(filling, [1, 0], TIMES, (p,), **TIGHT)
        return weighted(odeint(filling, first[-1], TIMES, (p,), **TIGHT))

    check(twice, P)


def test_a_switch_that_moves_with_the_state_warns():
    def filled(inflow):
        def valve(t, y):
            return [inflow if y[0] < 1 else 0.1]

        return solve_ivp(valve, (0, 2), [0.0]).y[0, -1]

    with warns("jumps near 0.7"):
        s2sad.grad(filled)(1.3)


@pytest.mark.filterwarnings("ignore:.*decides a comparison")
@pytest.mark.parametrize("method", ["RK45", "DOP853", "LSODA"])
@pytest.mark.parametrize("rtol", [1e-3, 1e-8])
def test_a_small_jump_that_moves_warns(method, rtol):
    def infected(p):
        def growth(t, y):
            return (p[0] if t < p[1] else 0.9 * p[0]) * y * (1 - y)

        return solve_ivp(growth, (0, 4), [0.1], method, rtol=rtol, atol=rtol).y[0, -1]

    with warns("jumps near 1.[67]"):
        s2sad.grad(infected)(np.array([1.3, 1.7]))


@pytest.mark.parametrize("height", [0.0, 1.3])
def test_a_pulse_that_only_a_critical_time_shows(height):
    def pulsed(p):
        def rate(y, t):
            return p[0] * np.exp(-(((t - 10) / 0.002) ** 2)) - p[1] * y

        return odeint(rate, 1, [0, 10, 20], tcrit=[10], mxstep=9999, **TIGHT)[-1, 0]

    def formula(p):
        area = 0.002 * np.sqrt(np.pi) * np.exp((0.001 * p[1]) ** 2)
        return np.exp(-20 * p[1]) + p[0] * area * np.exp(-10 * p[1])

    check(pulsed, [height, 0.04], formula)


@pytest.mark.filterwarnings("ignore:.*decides a comparison")
def test_a_jump_that_moves_with_a_critical_time_warns():
    def filled(p):
        def valve(y, t):
            return p[0] if t < p[1] else 0.1

        return odeint(valve, 0, [0, p[1], 2], tcrit=[p[1]])[-1, 0]

    with warns("jumps near 0.4"):
        s2sad.grad(filled)(np.array(P))


@pytest.mark.filterwarnings("ignore::scipy.integrate.ODEintWarning", "ignore:.*another solution")
def test_an_odeint_that_gives_up_warns():
    with warns("has not converged"):
        s2sad.grad(lambda k: odeint(pendulum, [1, 0], [0, 0.1, 99], (k,), tfirst=True)[1, 0])(0.1)


def test_the_end_of_the_dense_output_moves_with_an_event():
    def duration(p):
        def ground(t, y):
            return y[0]

        ground.terminal = True
        fall = solve_ivp(lambda t, y: [y[1], -p[1]], (0, 9), [p[0], 0], "RK45", [0], True, ground)
        return fall.sol.t_max + fall.sol(fall.sol.ts[-1])[1]

    check(duration, P)


def test_the_path_that_the_derivative_needs_is_not_seen():
    def run(k):
        found = solve_ivp(logistic, (0, 1), [0.1], args=(k, 1), **TIGHT)
        return found.y[0, -1], (found.sol, found.nfev)

    assert s2sad.grad(run, has_aux=True)(1.3)[1] == run(1.3)[1]


def test_a_solution_that_blows_up_warns():
    with pytest.warns(s2sad.GradientWarning) as caught:
        s2sad.grad(lambda a: solve_ivp(lambda t, y: a * y * y, (0, 2), [1.0]).y[0, 1])(1.0)
    assert "has not converged" in str(caught[0].message)


@pytest.mark.parametrize("time", [0.0, 0.7])
def test_expm_multiply(time):
    def matrix(p):
        return sparse.diags_array([[p[0], 1], [-1, -2, p[1]]], offsets=[1, 0]).tocsr()

    def evolved(p):
        return weighted(expm_multiply(1j * p[2] * matrix(p), np.eye(3, 2) + p[0]))

    def sampled(p):
        return weighted(expm_multiply(matrix(p), np.ones(3), start=0, stop=1 + p[2], num=3))

    check(evolved, [*P, time])
    check(sampled, [*P, time])


MESH = np.linspace(0, 1, 15)


@pytest.mark.parametrize("load", [0.0, 0.8])
def test_solve_bvp(load):
    def bratu(p):
        found = integrate.solve_bvp(
            lambda x, y: np.vstack([y[1], -p[0] * np.exp(y[0])]),
            lambda left, right: np.array([left[0], right[0] - p[1]]),
            MESH,
            np.zeros((2, 15)),
            tol=1e-4,
        )
        return weighted(found.sol([0.3, 0.62]), found.y[:, 0], found.yp[:, -1])

    check(bratu, [load, load], rtol=1e-4, second=load > 0)


def test_solve_bvp_for_an_eigenvalue():
    def frequency(p):
        found = integrate.solve_bvp(
            lambda x, y, k: np.vstack([y[1], -(k[0] ** 2) * p[0] * y[0]]),
            lambda left, right, k: np.array([left[0], right[0], left[1] - p[1]]),
            MESH,
            np.array([np.sin(3 * MESH), np.cos(3 * MESH)]),
            p=[3],
            tol=1e-5,
        )
        return found.p[0]

    check(frequency, P, lambda p: np.pi / np.sqrt(p[0]), 1e-4)


def test_the_right_side_gets_its_time_as_scipy_gives_it():
    def remaining(k):
        def rate(t, y):
            return -k * y * ((t < 2) + (t > 1))  # NumPy's booleans add up to True

        return solve_ivp(rate, (0, 3), [1.0], rtol=1e-9, atol=1e-12).y[0, -1]

    assert s2sad.grad(remaining)(0.7) == pytest.approx(-3 * np.exp(-2.1), rel=1e-6)


def test_a_derivative_that_would_take_for_ever_is_refused():
    def at_rest(start):
        """The path is still, but any change of it swings a billion times."""
        return solve_ivp(lambda t, y: [y[1] * 1e9, y[0] * -1e9], (0, 6), start).y[0, -1]

    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)far more steps.*in at_rest"):
        s2sad.grad(at_rest)(np.zeros(2))
