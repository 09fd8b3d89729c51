import numpy as np

from tests.rules.harness import cplx, real, sample

GRADED = np.diag([3.0, 2.0, 0.2, 0.1]) + real(4, 4) / 20


def leading_factors(found):
    return found[0][:, :3], found[1]


SAMPLES = [
    *[
        sample(name, function, a, standard=standard)
        for name, function, standard in [
            ("numpy.linalg.qr", lambda a: np.linalg.qr(a), True),
            ("numpy.linalg.qr", lambda a: np.linalg.qr(a, mode="r"), False),
            ("numpy.linalg.pinv", lambda a: np.linalg.pinv(a), True),
        ]
        for a in (cplx(2, 4, 3), real(2, 4), cplx(2, 3), real(3, 3))
    ],
    sample("numpy.linalg.qr", lambda a: leading_factors(np.linalg.qr(a, "complete")), real(5, 3)),
    sample("numpy.linalg.pinv", lambda a: np.linalg.pinv(a, 0.3), GRADED),
    sample("numpy.linalg.pinv", lambda a, b: np.linalg.pinv(a @ b, 1e-4), cplx(4, 2), real(2, 3)),
    sample(
        "numpy.linalg.pinv", lambda a: np.linalg.pinv(a, hermitian=True), cplx(3, 3), device=False
    ),
    *[
        sample("numpy.linalg.lstsq", lambda a, b: np.linalg.lstsq(a, b), a, b)
        for a, b in [(cplx(5, 3), cplx(5, 2)), (real(5, 2), real(5)), (real(2, 4), cplx(2))]
    ],
    sample("numpy.linalg.lstsq", lambda a, b: np.linalg.lstsq(a, b, rcond=0.3), GRADED, real(4)),
]
