import numpy as np

from tests.rules.harness import cplx, positive, real, sample

BOTH_SIGNS = np.array([-2.3, -0.4, 0.6, 1.7])


def applying(function):
    return lambda x: function(x)


SAMPLES = [
    *[
        sample(f"numpy.emath.{name}", applying(getattr(np.emath, name)), x, device=False)
        for name in ["sqrt", "log", "log2", "log10", "arcsin", "arccos", "arctanh"]
        for x in (BOTH_SIGNS, positive(2) / 3, cplx(2))
    ],
    sample("numpy.emath.logn", lambda n, x: np.emath.logn(n, x), -2.0, BOTH_SIGNS, device=False),
    sample(
        "numpy.emath.power", lambda x, p: np.emath.power(x, p), BOTH_SIGNS, real(2, 1), device=False
    ),
]
