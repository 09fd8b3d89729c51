import numpy as np

from s2sad_rules.arrays.cholesky import cholesky_tangent
from s2sad_rules.arrays.matrices import substitute
from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import dominant


def singular(a):
    a[..., -1, :] = 2 * a[..., 0, :]
    return a


SAMPLES = [
    *[
        sample("numpy.linalg.cholesky", function, dominant(a), standard=is_lower, device=is_lower)
        for function, is_lower in [
            (lambda a: np.linalg.cholesky(a), True),
            (lambda a: np.linalg.cholesky(a, upper=True), False),
        ]
        for a in (real(4, 4), cplx(2, 3, 3))
    ],
    sample(
        "s2sad_rules.arrays.cholesky.cholesky_tangent",
        lambda t, a: cholesky_tangent(t, np.linalg.cholesky(a)),
        cplx(2, 3, 3),
        dominant(cplx(2, 3, 3)),
    ),
    sample(
        "s2sad_rules.arrays.matrices.substitute",
        lambda a, b: substitute(a, b, True),
        dominant(cplx(2, 3, 3)),
        real(3, 2),
    ),
    sample(
        "s2sad_rules.arrays.matrices.substitute",
        lambda a, b: substitute(a, b, False, True),
        real(3, 3),
        cplx(3, 1),
    ),
    sample(
        "numpy.linalg.solve",
        lambda a, b: np.linalg.solve(a, b),
        dominant(cplx(2, 3, 3)),
        real(3),
        standard=True,
    ),
    sample(
        "numpy.linalg.solve", lambda a, b: np.linalg.solve(a, b), dominant(real(3, 3)), cplx(3, 2)
    ),
    sample(
        "numpy.linalg.solve",
        lambda a, b: np.linalg.solve(a, b),
        dominant(real(2, 1, 3, 3)),
        real(2, 3, 2),
        device=False,
    ),
    *[
        sample(name, function, a, standard=True)
        for name, function in [
            ("numpy.linalg.inv", lambda a: np.linalg.inv(a)),
            ("numpy.linalg.slogdet", lambda a: np.linalg.slogdet(a)),
            ("numpy.linalg.det", lambda a: np.linalg.det(a)),
        ]
        for a in (dominant(cplx(2, 3, 3)), -dominant(real(3, 3)), real(1, 1))
    ],
    *[
        sample("numpy.linalg.det", lambda a: np.linalg.det(a), a, single=False, standard=True)
        for a in (singular(real(3, 3)), singular(cplx(2, 2, 2)), singular(cplx(7, 7) / 2))
    ],
    sample("numpy.linalg.det", lambda a: np.linalg.det(a), np.zeros((3, 3)), expect=(0.0,)),
]
