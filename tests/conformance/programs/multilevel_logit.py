"""Log-posterior of a logistic regression with correlated group intercepts and slopes."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from tests.conformance.cases import case, ints, real

N_OBS, N_GROUPS = 90, 7

design = np.column_stack([np.ones(N_OBS), real(N_OBS, 2)])
group = ints(N_GROUPS, N_OBS)
outcome = ints(2, N_OBS)


class Draw(NamedTuple):
    beta: np.ndarray
    z: np.ndarray
    log_tau: np.ndarray
    atanh_rho: float


def log_prior(draw: Draw) -> float:
    rho = np.tanh(draw.atanh_rho)
    lp = stats.norm.logpdf(draw.beta, loc=0.0, scale=2.5).sum()
    lp += stats.norm.logpdf(draw.z).sum()
    lp += np.sum(stats.cauchy.logpdf(np.exp(draw.log_tau), scale=1.0) + draw.log_tau)
    lp += 2 * np.log1p(-(rho**2))  # LKJ(2) and the Jacobian of tanh
    return lp


def group_effects(draw: Draw) -> np.ndarray:
    rho = np.tanh(draw.atanh_rho)
    u0 = draw.z[0]
    u1 = rho * draw.z[0] + np.sqrt(1 - rho**2) * draw.z[1]
    return np.stack([u0, u1], axis=1) * np.exp(draw.log_tau)


@case(Draw(0.5 * real(3), real(2, N_GROUPS), 0.3 * real(2), 0.4))
def log_posterior(draw: Draw) -> float:
    u = group_effects(draw)
    eta = design @ draw.beta + (u[group] * design[:, :2]).sum(axis=1)
    return log_prior(draw) + np.sum(outcome * eta - np.logaddexp(0.0, eta))
