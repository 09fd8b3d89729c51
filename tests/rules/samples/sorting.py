import numpy as np

from tests.rules.harness import cplx, real, sample

HOLES = np.array([[0, np.nan, 0, 0, 0], [np.nan, 0, 0, np.nan, 0]])
WEIGHTS = np.array([1.0, 2.0, 3.0, 4.0])
TIES = np.array([2.0, 1.0, 2.0, 1.0])
LEVELS = np.array([0.1, 0.55, 0.6, 1.0])

SAMPLES = [
    sample("numpy.sort", lambda x: np.sort(x, axis=0), real(4, 2), standard=True),
    sample("numpy.sort", lambda x: np.sort(x, axis=None), real(2, 3)),
    sample("numpy.sort", lambda z: np.sort(z), cplx(4)),
    sample("numpy.sort", lambda x: np.sort(x), real(2, 0)),
    sample(
        "numpy.sort", lambda x: WEIGHTS * np.sort(x, kind="stable"), TIES, expect=([3, 1, 4, 2],)
    ),
    sample("numpy.sort_complex", lambda x: np.sort_complex(x), real(4)),
    sample("ndarray.sort", lambda x: (x.sort(axis=0), x * x)[1], real(4, 2)),
    sample("numpy.partition", lambda x: np.partition(x, 2, axis=1), real(2, 6)),
    sample(
        "numpy.partition",
        lambda x: np.partition(x, [3, 20], None),
        real(4, 8),
        single=False,
        device=False,
    ),
    sample("ndarray.partition", lambda x: (x.partition(2), x * x)[1], real(6)),
    sample("numpy.median", lambda x: np.median(x, axis=0) * np.median(x), real(4, 3)),
    sample("numpy.median", lambda x: np.median(x, (0, 2), keepdims=True), real(3, 2, 3)),
    sample("numpy.median", lambda x: np.median(x), real()),
    sample("numpy.median", lambda x: np.median(x), HOLES[0], expect=([0, 1, 0, 0, 0],)),
    sample("numpy.nanmedian", lambda x: np.nanmedian(x + HOLES, axis=1), real(2, 5)),
    sample("numpy.quantile", lambda x: np.quantile(x, LEVELS, axis=1), real(2, 5)),
    sample("numpy.quantile", lambda x: np.quantile(x, [0.2, 0.7], 0, keepdims=True), real(5, 2)),
    sample("numpy.quantile", lambda x: np.quantile(x, 0.3, method="midpoint"), real(6)),
    sample("numpy.quantile", lambda x: np.quantile(x, 0.3, method="higher"), real(6)),
    sample("numpy.quantile", lambda x: np.quantile(x, 0.3, method="hazen"), real(6), device=False),
    sample("numpy.percentile", lambda x: np.percentile(x, 37), real(2, 4)),
    sample(
        "numpy.quantile",
        lambda x, q: np.quantile(x, q, 1),
        real(2, 5),
        np.array([0.3, 0.6]),
        device=False,
    ),
    sample("numpy.percentile", lambda x, q: np.percentile(x, 100 * q), real(6), 0.45),
    sample(
        "numpy.nanquantile",
        lambda x: np.nanquantile(x + HOLES, LEVELS, 1),
        real(2, 5),
        device=False,
    ),
    sample(
        "numpy.nanpercentile", lambda x: np.nanpercentile(x + HOLES, 37), real(2, 5), device=False
    ),
]
