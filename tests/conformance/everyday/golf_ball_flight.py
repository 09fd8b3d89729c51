"""Carry of a spinning ball, with a landing event, an apex event and dense output."""

import numpy as np
from scipy.integrate import solve_ivp

from tests.conformance.cases import case

MASS, RADIUS, AIR, G = 0.0459, 0.02135, 1.2, 9.81
AREA = np.pi * RADIUS**2


@case(70.0, 12.0, 300.0, rtol=1e-5)
def shot_score(speed, loft_deg, spin):
    def motion(t, state):
        velocity = state[2:]
        v = np.linalg.norm(velocity)
        ratio = spin * np.exp(-t / 25) * RADIUS / v
        cd, cl = 0.21 + 0.25 * ratio, 0.54 * ratio**0.4
        lift = np.array([-velocity[1], velocity[0]])
        acceleration = 0.5 * AIR * AREA * v / MASS * (cl * lift - cd * velocity) - [0, G]
        return np.concatenate((velocity, acceleration))

    def lands(t, state):
        return state[1]

    lands.terminal = True
    lands.direction = -1

    loft = np.radians(loft_deg)
    flight = solve_ivp(
        motion,
        (0, 20),
        [0, 0.02, speed * np.cos(loft), speed * np.sin(loft)],
        method="DOP853",
        events=[lands, lambda t, state: state[3]],
        dense_output=True,
        rtol=1e-11,
        atol=1e-11,
    )
    hang_time = flight.t_events[0][0]
    carry = flight.y_events[0][0, 0]
    apex = flight.y_events[1][0, 1]
    path = flight.sol(np.linspace(0, hang_time, 20))
    return carry - 0.5 * apex + 0.1 * path[1].mean()
