"""The programs as a NumPy user writes them. Each is differentiated in its first argument."""

import math

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import logsumexp


def cispi(x):
    return np.sum(np.abs(np.exp(1j * np.pi * x) + 0.5) ** 2)


def complex_broadcast(c, r):
    left = np.sin(np.conj(c)[:, None] / r[None, :] - 1j)
    right = np.imag(c[:, None] + np.tanh(r[:, None] / np.conj(c)[None, :]))
    return np.sum(np.abs(left - right) ** 2)


def phase_retrieval(phase, pupil, measured):
    field = np.fft.fft2(pupil * np.exp(1j * phase), norm="ortho")
    return np.sum((np.abs(field) ** 2 - measured) ** 2)


def scatter(h, source, target, weight):
    messages = h[source] * weight[:, None]
    total = np.zeros_like(h)
    np.add.at(total, target, messages)
    peak = np.full_like(h, -10.0)
    np.maximum.at(peak, target, messages)
    return np.sum(np.tanh(total) * peak)


def gaussian_process(theta, distances, y):
    kernel = np.exp(theta[0] - distances * np.exp(theta[1])) + np.exp(theta[2]) * np.eye(len(y))
    lower = np.linalg.cholesky(kernel)
    white = solve_triangular(lower, y, lower=True)
    return 0.5 * np.sum(white**2) + np.sum(np.log(np.diag(lower)))


def mlp(weights, x, onehot):
    for w in weights[:-1]:
        x = np.tanh(x @ w)
    logits = x @ weights[-1]
    return np.mean(logsumexp(logits, axis=1) - np.sum(logits * onehot, axis=1))


def mixture(params, x):
    means, log_scales, logits = params
    z = (x[:, None, :] - means) * np.exp(-log_scales)
    log_density = logits - 0.5 * np.sum(z**2, axis=2) - np.sum(log_scales, axis=1)
    return np.sum(logsumexp(log_density, axis=1)) - len(x) * logsumexp(logits)


def rosenbrock(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def garch(theta, returns):
    omega, alpha, beta = theta[0], theta[1], theta[2]
    variance, total = 1.0, 0.0
    for r in returns:
        total += math.log(variance) + r * r / variance
        variance = omega + alpha * r * r + beta * variance
    return 0.5 * total


def lotka_volterra(y, p):
    return np.array([p[0] * y[0] - p[1] * y[0] * y[1], p[2] * y[0] * y[1] - p[3] * y[1]])


def runge_kutta(p, observed):
    y, dt, loss = np.ones(2), 0.01, 0.0
    for i in range(len(observed)):
        k1 = lotka_volterra(y, p)
        k2 = lotka_volterra(y + 0.5 * dt * k1, p)
        k3 = lotka_volterra(y + 0.5 * dt * k2, p)
        k4 = lotka_volterra(y + dt * k3, p)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        loss += np.sum((y - observed[i]) ** 2)
    return loss


def wave(speed, start, observed):
    before, now = start.copy(), start.copy()
    loss = 0.0
    for t in range(len(observed)):
        inner = now[1:-1, 1:-1]
        laplacian = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inner
        before[1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1] + speed * laplacian
        before, now = now, before
        loss += np.sum((now[5] - observed[t]) ** 2)
    return loss


def soft_dtw(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), 50.0)
    cost[0, 0] = 0.0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            paths = (
                math.exp(-cost[i - 1, j])
                + math.exp(-cost[i, j - 1])
                + math.exp(-cost[i - 1, j - 1])
            )
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 - math.log(paths)
    return cost[-1, -1]
