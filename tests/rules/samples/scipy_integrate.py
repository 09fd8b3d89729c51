import numpy as np
from scipy import integrate

from tests.rules.harness import cplx, positive, real, sample

SAMPLES = [
    sample(
        "scipy.integrate.trapezoid",
        lambda y, x: integrate.trapezoid(y, x),
        real(2, 4),
        real(4),
        device=False,
    ),
    sample(
        "scipy.integrate.cumulative_trapezoid",
        lambda y, x: integrate.cumulative_trapezoid(y, x, axis=0, initial=0),
        cplx(4, 2),
        real(4),
        device=False,
    ),
    sample(
        "scipy.integrate.cumulative_trapezoid",
        lambda y, h: integrate.cumulative_trapezoid(y, dx=h),
        real(4),
        real(),
        device=False,
    ),
    sample(
        "scipy.integrate.simpson",
        lambda y, x: integrate.simpson(y, x),
        cplx(2, 5),
        np.cumsum(positive(5)),
        device=False,
    ),
    sample(
        "scipy.integrate.simpson",
        lambda y, x: integrate.simpson(y, x, axis=0),
        real(6, 2),
        np.cumsum(positive(6, 2), axis=0),
        device=False,
    ),
    sample(
        "scipy.integrate.simpson",
        lambda y, h: integrate.simpson(y, dx=h),
        real(4),
        positive(),
        device=False,
    ),
    sample("scipy.integrate.simpson", lambda y: integrate.simpson(y), real(2), device=False),
]
