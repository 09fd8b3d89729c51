"""A solver stops when its value has converged. Its derivative must have converged too."""

import math

import numpy as np
from scipy import integrate, optimize, sparse
from scipy.sparse import linalg as sparse_linalg

from tests.conformance.cases import case

WEIGHTS = np.array([0.7, -1.3, 0.4, 2.1, -0.6, 1.5])
SAMPLES = np.array([0.3, 1.1, 0.6, 1.9, 0.2, 0.8])


# Solvers that stop, or lengthen their steps, as soon as the value alone has converged.


def rod(conductivity):
    between = -conductivity[1:-1]
    diagonal = conductivity[:-1] + conductivity[1:]
    return sparse.diags([between, diagonal, between], [-1, 0, 1]).tocsr()


@case(np.ones(7))
def conjugate_gradients_on_a_uniform_rod(conductivity):
    temperature, _ = sparse_linalg.cg(rod(conductivity), np.ones(6), rtol=1e-13)
    return temperature @ WEIGHTS


@case(np.zeros(6))
def conjugate_gradients_with_no_load(load):
    return sparse_linalg.cg(rod(np.ones(7)), load, rtol=1e-13)[0] @ WEIGHTS


LAST_SOLUTION = np.linalg.solve(rod(np.ones(7)).toarray(), SAMPLES)


@case(np.ones(7))
def conjugate_gradients_from_the_last_solution(conductivity):
    return sparse_linalg.cg(rod(conductivity), SAMPLES, x0=LAST_SOLUTION, rtol=1e-13)[0] @ WEIGHTS


@case(2.0, expect=(0.5 * (1 - math.exp(-20)),), rtol=1e-3)
def ode_that_starts_at_its_steady_state(supply):
    solution = integrate.solve_ivp(lambda t, y: supply - 2 * y, (0, 10), [1.0], rtol=1e-8)
    return solution.y[0, -1]


@case(0.0, expect=(math.sin(200) / 10,), rtol=1e-3)
def integral_with_a_zero_fourier_coefficient(ripple):
    return integrate.quad(lambda t: (1 + ripple * np.cos(20 * t)) ** 2, 0, 10)[0]


@case(1.3, expect=(1.0,), rtol=1e-2)
def position_of_a_simplex_minimum(centre):
    return optimize.minimize(lambda x: (x[0] - centre) ** 2, [0.2], method="Nelder-Mead").x[0]


@case(0.0)
def matrix_exponential_action_at_time_zero(time):
    return sparse_linalg.expm_multiply(rod(np.ones(7)).toarray() * time, SAMPLES) @ WEIGHTS
