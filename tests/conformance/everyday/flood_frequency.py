# ruff: noqa: E501
"""Extreme value fit of annual peak flows with a censored record, frozen priors and a return level."""

import numpy as np
import scipy.stats as st

from tests.conformance.cases import case

peaks = np.array([312, 455, 288, 390, 610, 352, 274, 498, 530, 331, 405, 720, 365, 298]) / 100
HISTORIC_THRESHOLD, YEARS_BELOW = 8.0, 40

priors = {
    "shape": st.beta(6, 9, loc=-0.5),
    "loc": st.norm(4.0, 2.0),
    "scale": st.lognorm(s=0.7, scale=1.0),
}


def flood_distribution(params):
    return st.genextreme(params["shape"], loc=params["loc"], scale=params["scale"])


def expected_damage(params, levee):
    surge = st.gumbel_r.rvs(loc=params["loc"], scale=params["scale"], size=200, random_state=1)
    return np.mean(st.norm.cdf(surge, loc=levee, scale=0.5))


@case({"shape": -0.1, "loc": 3.5, "scale": 0.9}, 6.5)
def design_score(params, levee):
    dist = flood_distribution(params)
    log_prior = sum(priors[name].logpdf(value) for name, value in params.items())
    log_like = dist.logpdf(peaks).sum() + YEARS_BELOW * dist.logcdf(HISTORIC_THRESHOLD)
    hundred_year = dist.ppf(1 - 1 / 100)
    return (
        -(log_prior + log_like)
        + 0.1 * (hundred_year - levee) ** 2
        + 10 * expected_damage(params, levee)
    )
