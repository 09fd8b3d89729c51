"""What a solver returns must have the solution's derivative, whatever steps the solver took."""

import numpy as np
from scipy import integrate, optimize

from tests.conformance.cases import case


@case(1.3, expect=(1.0,), rtol=1e-3)
def argmin_by_bounded_search(a):
    found = optimize.minimize_scalar(
        lambda x: np.cosh(x - a) + 0.1 * x,
        bounds=(-4, 5),
        method="bounded",
        options={"xatol": 1e-12},
    )
    return found.x


@case(1.3, expect=(1.0,), rtol=1e-3)
def argmin_by_golden_section(a):
    return optimize.minimize_scalar(lambda x: np.cosh(x - a), bracket=(-4, 5), method="golden").x


@case(1.3, expect=(2.0,), rtol=1e-3)
def argmin_by_nelder_mead(a):
    def bowl(x):
        return (x[0] - a) ** 2 + (x[1] - x[0]) ** 2

    return optimize.minimize(bowl, [0.5, 0.5], method="Nelder-Mead", tol=1e-12).x.sum()


@case(1.3, expect=(2.0,), rtol=1e-3)
def argmin_by_default_method(a):
    return optimize.minimize(
        lambda x: np.cosh(x[0] - a) + (x[1] - x[0]) ** 2, [0.5, 0.5], tol=1e-10
    ).x.sum()


@case(4.0)
def newton_from_the_root(a):
    return optimize.newton(lambda x: x * x - a, 2.0, fprime=lambda x: 2 * x, tol=1e-13)


@case(5.0)
def least_squares_from_afar(a):
    def residual(x):
        return [x[0] ** 2 - a, x[1] - x[0]]

    return optimize.least_squares(residual, [1.0, 1.5], xtol=1e-14, ftol=1e-14, gtol=1e-14).x.sum()


@case(1.0, rtol=1e-3)
def ode_started_in_steady_state(supply):
    def turnover(t, y):
        return supply - y

    return integrate.solve_ivp(turnover, (0, 30), [1.0], rtol=1e-11, atol=1e-13).y[0, -1]


@case(1.7, rtol=1e-3, refusal="allowed")
def ode_with_a_switching_time(lockdown):
    def growth(t, y):
        return (0.5 if t < lockdown else -0.2) * y

    return integrate.solve_ivp(growth, (0, 4), [1.0], rtol=1e-13, atol=1e-13).y[0, -1]


@case(0.7, expect=(np.exp(-0.7) - 0.1,), rtol=1e-3, refusal="allowed")
def integral_of_a_step_that_moves(edge):
    def density(x):
        return np.exp(-x) if x < edge else 0.1

    return integrate.quad(density, 0, 2, epsabs=1e-13, epsrel=1e-13, limit=200)[0]
