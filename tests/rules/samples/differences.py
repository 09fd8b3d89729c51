import numpy as np

from tests.rules.harness import cplx, positive, real, sample

SAMPLES = [
    sample("numpy.diff", lambda x: np.diff(x), cplx(2, 4), standard=True),
    sample("numpy.diff", lambda x: np.diff(x, n=2, axis=0), real(4, 2), standard=True),
    sample("numpy.diff", lambda x: np.diff(x, 3), real(2)),
    sample("numpy.diff", lambda x: np.diff(x, 0), real(2)),
    sample(
        "numpy.diff",
        lambda x, s, y: np.diff(x, axis=0, prepend=s, append=y),
        real(3, 2),
        real(),
        real(2, 2),
        single=False,
    ),
    sample("numpy.diff", lambda x: np.diff(x, prepend=0), real(3)),
    sample("numpy.ediff1d", lambda x, y: np.ediff1d(x, to_end=y, to_begin=y), real(2, 2), real(2)),
    sample("numpy.unwrap", lambda x: np.unwrap(x), np.array([0.1, 5.0, 0.4, -4.0])),
    sample("numpy.gradient", lambda f: np.gradient(f), cplx(4)),
    sample(
        "numpy.gradient", lambda f, h: np.gradient(f, h, 2.0, edge_order=2), real(3, 4), positive()
    ),
    sample(
        "numpy.gradient", lambda f, x: np.gradient(f, x, axis=0), real(4, 2), np.cumsum(positive(4))
    ),
    sample(
        "numpy.gradient",
        lambda f, x: np.gradient(f, x, edge_order=2),
        real(5),
        np.cumsum(positive(5)),
    ),
    sample("numpy.trapezoid", lambda y, x: np.trapezoid(y, x, axis=0), cplx(4, 2), real(4)),
    sample("numpy.trapezoid", lambda y, x: np.trapezoid(y, x), real(2, 4), real(2, 4)),
    sample("numpy.trapezoid", lambda y, h: np.trapezoid(y, dx=h), real(4), real()),
]
