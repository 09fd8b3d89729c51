"""Bias and variance of a T2 estimate as a function of the echo times, with an inner curve_fit."""

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import i0e, i1e

from tests.conformance.cases import case

TISSUES = [
    {"name": "white matter", "t2": 0.7, "myelin": 0.15},
    {"name": "grey matter", "t2": 0.95, "myelin": 0.04},
]


def mono_exponential(te, s0, t2):
    return s0 * np.exp(-te / t2)


def sensitivities(te, s0, t2):
    return np.column_stack([np.exp(-te / t2), s0 * te / t2**2 * np.exp(-te / t2)])


def rician_mean(signal, sigma):
    x = signal**2 / (4 * sigma**2)
    return sigma * np.sqrt(np.pi / 2) * ((1 + 2 * x) * i0e(x) + 2 * x * i1e(x))


def measured(te, tissue, sigma):
    fraction = tissue["myelin"]
    clean = mono_exponential(te, 1 - fraction, tissue["t2"]) + mono_exponential(te, fraction, 0.15)
    return rician_mean(clean, sigma)


@case(np.array([0.1, 0.3, 0.55, 0.9, 1.4, 2.0]), 0.04, rtol=5e-3)
def protocol_error(echo_times, sigma):
    total = 0
    for tissue in TISSUES:
        signal = measured(echo_times, tissue, sigma)
        popt, pcov = curve_fit(
            mono_exponential,
            echo_times,
            signal,
            p0=[1, 1],
            jac=sensitivities,
            xtol=1e-14,
            ftol=1e-14,
        )
        total += (popt[1] / tissue["t2"] - 1) ** 2 + 0.01 * np.sqrt(np.diag(pcov))[1]
    return total
