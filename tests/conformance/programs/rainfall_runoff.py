# ruff: noqa: B905, C408
"""One minus the Kling-Gupta efficiency of a snow, soil and groundwater bucket model."""

import numpy as np

from tests.conformance.cases import case, real, uniform

NDAYS = 90
WARMUP = 10

precip = np.maximum(0.0, 8.0 * real(NDAYS))
temp = np.linspace(-4, 12, NDAYS) + 3.0 * real(NDAYS)
pet = np.clip(0.2 * temp, 0.0, None)
q_obs = uniform(0.5, 4.0, NDAYS)


def simulate(par, precip, temp, pet):
    snow, soil, upper, lower = 0.0, 0.5 * par["fc"], 0.0, 10.0
    runoff = []
    for p, t, e in zip(precip, temp, pet):
        if t < par["tt"]:
            snow += p
            water = 0.0
        else:
            melt = min(snow, par["ddf"] * (t - par["tt"]))
            snow -= melt
            water = p + melt

        recharge = water * (soil / par["fc"]) ** par["beta"]
        soil += water - recharge
        soil -= e * min(1.0, soil / (par["lp"] * par["fc"]))

        upper += recharge
        perc = min(par["perc"], upper)
        upper -= perc
        lower += perc
        quick = par["k0"] * max(upper - par["uzl"], 0.0) + par["k1"] * upper
        base = par["k2"] * lower
        upper -= quick
        lower -= base
        runoff.append(quick + base)

    lags = np.arange(1, 6)
    unit_hydrograph = lags * np.exp(-lags / par["lag"])
    unit_hydrograph /= unit_hydrograph.sum()
    return np.convolve(runoff, unit_hydrograph)[: len(runoff)]


@case(
    dict(
        tt=0.4,
        ddf=3.1,
        fc=140.0,
        beta=2.2,
        lp=0.7,
        perc=1.3,
        uzl=9.0,
        k0=0.25,
        k1=0.1,
        k2=0.03,
        lag=1.2,
    )
)
def kge_loss(par):
    sim = simulate(par, precip, temp, pet)[WARMUP:]
    obs = q_obs[WARMUP:]
    r = np.corrcoef(sim, obs)[0, 1]
    alpha = np.std(sim) / np.std(obs)
    beta = np.mean(sim) / np.mean(obs)
    return np.sqrt((r - 1) ** 2 + (alpha - 1) ** 2 + (beta - 1) ** 2)
