"""Prediction-error likelihood of a constant-velocity Kalman filter on a track with dropouts."""

import numpy as np
from scipy.linalg import block_diag

from tests.conformance.cases import case, real

track = np.cumsum(0.5 + 0.3 * real(25, 2), axis=0)
track[[6, 7, 18]] = np.nan


class KalmanFilter:
    def __init__(self, F, H, Q, R, x0):
        self.F, self.H, self.Q, self.R = F, H, Q, R
        self.x = x0
        self.P = 10.0 * np.eye(len(x0))
        self.log_likelihood = 0.0

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        y = z - self.H @ self.x
        S = self.H @ self.P @ self.H.T + self.R
        S_inv = np.linalg.inv(S)
        K = self.P @ self.H.T @ S_inv
        self.x += K @ y
        I_KH = np.eye(self.x.size) - K @ self.H
        self.P = I_KH @ self.P @ I_KH.T + K @ self.R @ K.T
        _, logdet = np.linalg.slogdet(2 * np.pi * S)
        self.log_likelihood -= 0.5 * (logdet + y @ S_inv @ y)


@case(
    {"accel_var": 0.05, "sensor_std": np.array([0.3, 0.4]), "corr": 0.2, "x0": real(4)},
    track,
    wrt=(0,),
)
def filter_nll(params, measurements, dt=1.0):
    f = np.array([[1.0, dt], [0.0, 1.0]])
    q = params["accel_var"] * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
    sx, sy = params["sensor_std"]
    cxy = params["corr"] * sx * sy
    kf = KalmanFilter(
        F=block_diag(f, f),
        H=np.eye(4)[::2],
        Q=block_diag(q, q),
        R=np.array([[sx**2, cxy], [cxy, sy**2]]),
        x0=params["x0"],
    )
    for z in measurements:
        kf.predict()
        if not np.any(np.isnan(z)):
            kf.update(z)
    return -kf.log_likelihood
