"""Stochastic likelihood of sensor-array snapshots under a complex Hermitian covariance model."""

import numpy as np

from tests.conformance.cases import case, cplx, real

N_SENSORS = 8
SPACING = 0.5  # wavelengths


def steering(angles):
    m = np.arange(N_SENSORS)[:, np.newaxis]
    return np.exp(-2j * np.pi * SPACING * m * np.sin(angles))


def model_covariance(angles, source_factor, log_noise):
    A = steering(angles)
    B = np.tril(source_factor)
    P = B @ B.conj().T
    R = A @ P @ A.conj().T + np.diag(np.exp(log_noise))
    return (R + R.conj().T) / 2


@case(
    np.deg2rad([-25.0, 5.0, 40.0]),
    cplx(3, 3),
    0.2 * real(N_SENSORS),
    cplx(N_SENSORS, 40),
    wrt=(0, 1, 2),
)
def snapshot_nll(angles, source_factor, log_noise, snapshots):
    n_snap = snapshots.shape[1]
    R = model_covariance(angles, source_factor, log_noise)
    L = np.linalg.cholesky(R)
    white = np.linalg.solve(L, snapshots)
    logdet = 2 * np.sum(np.log(L.diagonal().real))
    quad = np.vdot(white, white).real / n_snap
    return logdet + quad + N_SENSORS * np.log(np.pi)
