"""Solvers whose steps are compiled."""

import numpy as np
import scipy.optimize
import scipy.stats

from tests.conformance.cases import case, positive


@case(3.0, 1.2)
def density_from_an_equation_of_state(pressure, temperature):
    def excess(density):
        return density * temperature * (1 + 0.3 * density + 0.1 * density**2) - pressure

    return scipy.optimize.fsolve(excess, 1.0, xtol=1e-13)[0]


@case(positive(2, 3))
def cost_from_a_compiled_transport_solver(costs):
    balances = np.vstack([np.kron(np.eye(2), np.ones(3)), np.tile(np.eye(3), 2)])
    masses = [0.45, 0.55, 0.2, 0.3, 0.5]
    return scipy.optimize.linprog(costs.ravel(), A_eq=balances, b_eq=masses).fun
