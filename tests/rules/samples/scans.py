import numpy as np

from tests.rules.harness import cplx, real, sample

HOLES = np.array([0, np.nan, 0, 0])
ZEROS = np.array([[1.5, 0.0, -2.0, 0.7, 1.1], [0.0, 2.0, 0.0, 3.0, 0.4]])

SAMPLES = [
    sample("numpy.cumsum", lambda x: np.cumsum(x, axis=-2), cplx(3, 2)),
    sample("numpy.cumsum", lambda x: x.cumsum(), real(2, 3)),
    sample("numpy.cumsum", lambda x: np.cumsum(x), real()),
    sample("numpy.cumsum", lambda x: np.cumsum(x, 0), real(0, 2)),
    sample("numpy.cumulative_sum", lambda x: np.cumulative_sum(x), real(4), standard=True),
    sample(
        "numpy.cumulative_sum",
        lambda x: np.cumulative_sum(x, axis=-1, include_initial=True),
        cplx(2, 3),
        standard=True,
    ),
    sample("numpy.nancumsum", lambda x: np.nancumsum(x + HOLES, axis=1), real(2, 4)),
    sample("numpy.cumprod", lambda x: np.cumprod(x, axis=0), cplx(5, 2)),
    sample("numpy.cumprod", lambda x: x.cumprod(axis=1), ZEROS),
    sample("numpy.cumprod", lambda x: np.cumprod(x), real(3, 3)),
    sample("numpy.cumprod", lambda x: np.cumprod(x), real()),
    sample("numpy.cumprod", lambda x: np.cumprod(x, 0), real(0, 2)),
    sample(
        "numpy.cumprod",
        lambda x: np.cumprod(x)[1],
        np.array([2, 3, np.nan, np.inf]),
        expect=([3, 2, 0, 0],),
    ),
    sample(
        "numpy.cumulative_prod",
        lambda x: np.cumulative_prod(x, include_initial=True),
        cplx(4),
        standard=True,
    ),
    sample("numpy.nancumprod", lambda x: np.nancumprod(x + HOLES), real(4)),
]
