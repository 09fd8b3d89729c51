import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.delete", lambda x: np.delete(x, slice(0, 3, 2), axis=1), cplx(2, 4)),
    sample("numpy.delete", lambda x: np.delete(x, 1), real(2, 2)),
    sample(
        "numpy.insert",
        lambda x, v: np.insert(x, [1, 1, 3], v, axis=1),
        cplx(2, 3),
        real(3),
        device=False,
    ),
    sample("numpy.insert", lambda x, s: np.insert(x, 0, s), real(3), real(), device=False),
    sample(
        "numpy.compress",
        lambda x, keep: np.compress(keep, x, axis=0),
        real(3, 2),
        np.array([True, False, True]),
    ),
    sample(
        "ndarray.compress",
        lambda x, keep: x.compress(keep),
        real(2, 2),
        np.array([False, True, True]),
    ),
    sample("numpy.extract", lambda x: np.extract(x > 0, x), real(2, 3)),
    sample(
        "numpy.choose",
        lambda i, x, y: np.choose(i, [x, y]),
        np.array([0, 1, 1]),
        real(2, 1),
        cplx(3),
        device=False,
    ),
    sample(
        "ndarray.choose", lambda i, x: i.choose(x, mode="wrap"), np.array([2, -1, 1]), real(2, 3)
    ),
    sample(
        "numpy.select",
        lambda x, s: np.select([x < -0.5, x < 0.5], [x**2, -x], s),
        np.array([-1.0, 0.2, 2.0]),
        real(),
    ),
]
