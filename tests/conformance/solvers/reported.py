"""Solver calls on which users of other tools got stuck."""

import numpy as np
from scipy import integrate, optimize

from tests.conformance.cases import case


def weighted(y):
    """A sum in which every entry has its own weight."""
    k = np.arange(1.0, np.size(y) + 1).reshape(np.shape(y))
    return np.sum(np.cos(k * k) * y)


# Existing code that other tools cannot take as it is.


@case(1.2, np.array([-0.1, 0.05, 0.2]), rtol=1e-5)
def odeint_with_polynomial_forcing(frequency, coefficients):
    def motion(state, t, frequency, forcing):
        return [state[1], forcing(state[0]) - frequency**2 * state[0]]

    times = np.linspace(0.0, 3.0, 7)
    extra = (frequency, np.poly1d(coefficients))
    return weighted(integrate.odeint(motion, [1.0, 0.0], times, extra, rtol=1e-12, atol=1e-12))


@case(0.02, rtol=1e-5)
def landing_time_from_a_terminal_event(drag):
    def falling(t, state):
        return [state[1], -9.81 - drag * state[1] * abs(state[1])]

    def ground(t, state):
        return state[0]

    ground.terminal = True
    run = integrate.solve_ivp(falling, (0, 20), [50.0, -1.0], events=ground, rtol=1e-11, atol=1e-11)
    return run.t_events[0][0]


@case(np.array([4.0, 9.0]), rtol=1e-4)
def profile_likelihood_with_an_inner_fit(signal):
    def cost(nuisance):
        rates = signal + nuisance[0] * np.array([20.0, 12.0])
        return np.sum(rates - np.array([27, 19]) * np.log(rates)) + 50 * (nuisance[0] - 1) ** 2

    return optimize.minimize(cost, [1.0], method="L-BFGS-B", tol=1e-13).fun
