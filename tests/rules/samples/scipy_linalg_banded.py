import numpy as np
from scipy import linalg

from tests.rules.harness import cplx, real, sample


def band(entries, diagonal):
    return entries + 9.0 * (np.arange(len(entries)) == diagonal)[:, None]


SAMPLES = [
    sample(name, function, ab, b, device=False)
    for name, function, ab, b in [
        (
            "scipy.linalg.solve_banded",
            lambda ab, b: linalg.solve_banded((2, 1), ab, b),
            band(cplx(4, 5), 1),
            cplx(5, 2),
        ),
        (
            "scipy.linalg.solve_banded",
            lambda ab, b: linalg.solve_banded((1, 1), ab, b),
            band(real(3, 5), 1),
            real(5),
        ),
        (
            "scipy.linalg.solveh_banded",
            lambda ab, b: linalg.solveh_banded(ab, b),
            band(cplx(3, 5), 2),
            real(5),
        ),
        (
            "scipy.linalg.solveh_banded",
            lambda ab, b: linalg.solveh_banded(ab, b, lower=True),
            band(real(2, 5), 0),
            real(5, 2),
        ),
    ]
]
