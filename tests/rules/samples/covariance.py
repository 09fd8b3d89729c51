import numpy as np

from tests.rules.harness import cplx, positive, real, sample

SAMPLES = [
    sample("numpy.cov", lambda x: np.cov(x), cplx(2, 4)),
    sample("numpy.cov", lambda x: np.cov(x, bias=True), real(4)),
    sample("numpy.cov", lambda x, y: np.cov(x, y, rowvar=False), real(4, 2), real(4)),
    sample(
        "numpy.cov",
        lambda x, f, w: np.cov(x, fweights=f, aweights=w),
        real(2, 4),
        np.array([1, 2, 1, 3]),
        positive(4),
    ),
    sample("numpy.corrcoef", lambda x, y: np.corrcoef(x, y), real(5), real(5)),
    sample("numpy.corrcoef", lambda x: np.corrcoef(x, rowvar=False), cplx(4, 3)),
]
