"""Residual swing of a crane payload, with equations derived in SymPy and lambdified."""

import numpy as np
import sympy as sym

from tests.conformance.cases import case

theta, omega, accel, length, damping = sym.symbols("theta omega a l c")
g = sym.Rational(981, 100)
potential = -g * length * sym.cos(theta) + accel * length * sym.sin(theta)
angular_acceleration = sym.simplify(-sym.diff(potential, theta) / length**2 - damping * omega)

rhs = sym.lambdify(
    (theta, omega, accel, length, damping), sym.Matrix([omega, angular_acceleration]), "numpy"
)
swing_energy = sym.lambdify(
    (theta, omega, length),
    length**2 * omega**2 / 2 + potential.subs(accel, 0) + g * length,
    "numpy",
)


def rk4(f, y, t, h):
    k1 = f(t, y)
    k2 = f(t + h / 2, y + h / 2 * k1)
    k3 = f(t + h / 2, y + h / 2 * k2)
    k4 = f(t + h, y + h * k3)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


@case(np.array([0.0, 0.8, 0.3, -0.4, -0.7, 0.0]), 4.0, 0.05)
def residual_swing(profile, cable, friction):
    knots = np.linspace(0, 4, len(profile))

    def f(t, y):
        return rhs(*y, np.interp(t, knots, profile), cable, friction).flatten()

    y = np.zeros(2)
    times, h = np.linspace(0, 4, 40, endpoint=False, retstep=True)
    for t in times:
        y = rk4(f, y, t, h)
    return swing_energy(*y, cable) + 0.01 * profile @ profile
