import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.diagonal", lambda x: np.diagonal(x, -1, 2, 0), cplx(3, 2, 4)),
    sample("ndarray.diagonal", lambda x: x.diagonal(), real(4, 2)),
    sample("ndarray.diagonal", lambda x: x.diagonal(-3), real(2, 2)),
    sample(
        "numpy.linalg.diagonal",
        lambda x: np.linalg.diagonal(x, offset=1),
        real(2, 3, 3),
        device=False,
        standard=True,
    ),
    sample("numpy.trace", lambda x: np.trace(x), cplx(3, 3)),
    sample("ndarray.trace", lambda x: x.trace(1, 1, 2), real(2, 3, 4)),
    sample(
        "numpy.linalg.trace",
        lambda x: np.linalg.trace(x, offset=-1),
        real(2, 3, 3),
        device=False,
        standard=True,
    ),
    sample("numpy.diag", lambda x: np.diag(x, -1), cplx(3)),
    sample("numpy.diag", lambda x: np.diag(x, k=1), real(3, 4)),
    sample("numpy.diagflat", lambda x: np.diagflat(x, 1), real(2, 2)),
    sample("numpy.tril", lambda x: np.tril(x, k=-1), cplx(2, 3, 3), standard=True),
    sample("numpy.tril", lambda x: np.tril(x), real(3), device=False),
    sample("numpy.triu", lambda x: np.triu(x, k=1), real(3, 4), standard=True),
]
