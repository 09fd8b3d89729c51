"""Variational assimilation cost for viscous Burgers flow, solved pseudo-spectrally."""

import numpy as np

from tests.conformance.cases import case, real

N = 48
x = np.linspace(0, 2 * np.pi, N, endpoint=False)
k = np.fft.rfftfreq(N, d=1.0 / N)
u_background = np.sin(x) + 0.2 * np.cos(2 * x)
observations = {step: np.sin(x[::6] - 0.01 * step) + 0.05 * real(8) for step in (10, 20, 30)}


def advection(u_hat):
    u = np.fft.irfft(u_hat, n=N)
    flux_hat = np.fft.rfft(0.5 * u * u)
    flux_hat[k > N / 3] = 0.0  # two-thirds rule
    return -1j * k * flux_hat


def integrate(u0, nu, dt, n_steps):
    decay = np.exp(-nu * k**2 * dt)
    u_hat = np.fft.rfft(u0)
    for step in range(1, n_steps + 1):
        n1 = advection(u_hat)
        n2 = advection(decay * (u_hat + dt * n1))
        u_hat = decay * (u_hat + 0.5 * dt * n1) + 0.5 * dt * n2
        yield step, np.fft.irfft(u_hat, n=N)


@case(u_background + 0.05 * real(N), 0.08)
def cost(u0, nu):
    J = 0.5 * np.linalg.norm(u0 - u_background) ** 2 / 0.3**2
    for step, u in integrate(u0, nu, dt=0.02, n_steps=30):
        if step not in observations:
            continue
        innovation = u[::6] - observations[step]
        J += 0.5 * innovation @ innovation / 0.1**2
    return J
