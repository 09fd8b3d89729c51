"""Thermocouple misfit of a rod with unknown conductivity, stepped by implicit Euler."""

import numpy as np

from tests.conformance.cases import case, real


def thomas(a, b, c, d):
    n = len(d)
    b, d = b.copy(), d.copy()
    for i in range(1, n):
        w = a[i] / b[i - 1]
        b[i] -= w * c[i - 1]
        d[i] -= w * d[i - 1]
    x = np.empty_like(d)
    x[-1] = d[-1] / b[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (d[i] - c[i] * x[i + 1]) / b[i]
    return x


nx = 16
nt = 15
dx = 1.0 / nx
dt = 0.01
sensors = [2, 7, 13]


@case(0.3 * real(nx), 4.0, 2.5, 0.3 + 0.1 * real(nt, 3), wrt=(0, 1, 2))
def misfit(log_k, flux, h_conv, measured):
    k = np.exp(log_k)
    k_face = 2 * k[:-1] * k[1:] / (k[:-1] + k[1:])
    r = dt / dx**2

    lower = np.zeros(nx)
    upper = np.zeros(nx)
    lower[1:] = upper[:-1] = -r * k_face
    main = 1 - lower - upper
    main[-1] += h_conv * dt / dx  # convective end

    T = np.zeros(nx)
    J = 0.0
    for n in range(nt):
        T[0] += flux * dt / dx  # heated end
        T = thomas(lower, main, upper, T)
        J += 0.5 * np.sum((T[sensors] - measured[n]) ** 2)
    return J + 1e-3 * np.sum(np.gradient(log_k, dx) ** 2)
