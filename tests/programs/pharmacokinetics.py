"""Population fit of a two-compartment drug model with oral doses and censored assays."""

import numpy as np
from scipy import linalg, stats

from tests.conformance.cases import case, positive, real

DOSES = {0.0: 100.0, 12.0: 50.0}
SAMPLED = np.array([0.5, 1.0, 2.0, 4.0, 8.0, 13.0, 16.0, 24.0])
QUANTIFIABLE = 0.7


def concentrations(ka, clearance, volume, k12, k21):
    rates = np.array([[-ka, 0, 0], [ka, -clearance / volume - k12, k21], [0, k12, -k21]])
    amounts, now, curve = np.zeros(3), 0.0, []
    for time in np.union1d(SAMPLED, list(DOSES)):
        amounts = linalg.expm(rates * (time - now)) @ amounts
        now = time
        if time in DOSES:
            amounts[0] += DOSES[time]
        else:
            curve.append(amounts[1] / volume)
    return np.asarray(curve)


@case(
    {"typical": np.log([1.1, 3.0, 30.0, 0.3, 0.2]), "omega": 0.3 * real(3), "sigma": 0.4},
    0.2 * real(3, 2),
    positive(3, 8),
    wrt=(0, 1),
)
def negative_log_posterior(theta, etas, assays):
    factor = np.zeros((2, 2))
    factor[np.tril_indices(2)] = theta["omega"]
    np.fill_diagonal(factor, np.exp(np.diag(factor)))
    total = stats.multivariate_normal.logpdf(etas, mean=np.zeros(2), cov=factor @ factor.T).sum()
    for eta, assay in zip(etas, assays, strict=True):
        individual = np.exp(theta["typical"] + np.r_[0.0, eta, 0.0, 0.0])
        predicted = concentrations(*individual)
        below = assay < QUANTIFIABLE
        error = stats.lognorm(s=theta["sigma"], scale=predicted[~below])
        total += error.logpdf(assay[~below]).sum()
        total += stats.norm.logcdf(
            np.log(QUANTIFIABLE), np.log(predicted[below]), theta["sigma"]
        ).sum()
    return -total - stats.halfcauchy.logpdf(theta["sigma"], scale=2.5)
