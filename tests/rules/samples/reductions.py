import numpy as np

from tests.rules.harness import cplx, real, sample

MASK = np.array([[True, False, True], [False, True, True]])
HOLES = np.where(MASK, 0.0, np.nan)
ZEROS = np.array([[1.5, -2.0, 0.5], [3.0, 0.0, -1.5], [0.0, 2.0, 0.0]])
TIES = np.array([[3.0, 1.0, 3.0], [0.0, 2.0, 0.0]])
WITH_NAN = np.array([[1.0, np.nan], [3.0, 2.0]])

SAMPLES = [
    sample("numpy.sum", lambda x: np.sum(x), cplx(2, 3), standard=True),
    sample("numpy.sum", lambda x: np.sum(x, axis=(0, -1)), real(2, 3, 2), standard=True),
    sample("numpy.sum", lambda x: x.sum(1, keepdims=True), real(2, 3)),
    sample("numpy.sum", lambda x: np.sum(x, axis=()), real(3)),
    sample("numpy.sum", lambda x: np.sum(x, 0, np.float64), real(0, 3)),
    sample("numpy.sum", lambda x: np.sum(x), real()),
    sample("numpy.sum", lambda x: x.sum(), np.array(0.3)),
    sample("numpy.sum", lambda x, y: np.sum([x, y, x], axis=0), real(2), real(2), device=False),
    sample(
        "numpy.sum",
        lambda x: np.sum(x + HOLES, 0, where=MASK, initial=1.5),
        cplx(2, 3),
        device=False,
    ),
    sample("numpy.nansum", lambda x: np.nansum(x + HOLES, axis=1), real(2, 3)),
    sample("numpy.prod", lambda x: np.prod(x, axis=(2, 0)), cplx(2, 3, 2), standard=True),
    sample("numpy.prod", lambda x: x.prod(axis=1, keepdims=True), ZEROS),
    sample("numpy.prod", lambda x: np.prod(x), real(2, 2)),
    sample("numpy.prod", lambda x: np.prod(x), real()),
    sample("numpy.prod", lambda x: np.prod(x, axis=0), real(0, 2)),
    sample(
        "numpy.prod", lambda x: np.prod(x, 1, where=MASK, initial=1.5), real(2, 3), device=False
    ),
    sample("numpy.prod", lambda x: np.prod(x, axis=1)[1], WITH_NAN, expect=([[0, 0], [2, 3]],)),
    sample("numpy.nanprod", lambda x: np.nanprod(x + HOLES, axis=1), real(2, 3)),
    sample("numpy.max", lambda x: np.max(x, axis=(0, 2)), real(2, 3, 2), standard=True),
    sample("numpy.max", lambda x: np.amax(x) * x.max(0, keepdims=True), real(2, 3)),
    sample("numpy.max", lambda x: np.max(x), real()),
    sample("numpy.max", lambda x: np.max(x, 1, where=MASK, initial=0.0), real(2, 3), device=False),
    sample("numpy.max", lambda x: np.max(x, 0, initial=0.0), real(0, 2), device=False),
    sample("numpy.max", lambda x: x.max(axis=1), TIES, expect=([[0.5, 0, 0.5], [0, 1, 0]],)),
    sample(
        "numpy.max", lambda x: x.max(initial=3), TIES[0], expect=([1 / 3, 0, 1 / 3],), device=False
    ),
    sample("numpy.max", lambda x: np.max(x, axis=1)[1], WITH_NAN, expect=([[0, 0], [1, 0]],)),
    sample("numpy.min", lambda x: np.min(x, axis=-1, keepdims=True), real(2, 3), standard=True),
    sample("numpy.min", lambda x: x.min(), TIES, expect=([[0, 0, 0], [0.5, 0, 0.5]],)),
    sample("numpy.nanmax", lambda x: np.nanmax(x + HOLES, axis=1), real(2, 3)),
    sample("numpy.nanmin", lambda x: np.nanmin(x + HOLES), real(2, 3)),
    sample(
        "numpy.minmax",
        lambda x: np.minmax(x, 1, keepdims=True),
        np.sin(np.arange(6.0)).reshape(2, 3),
        device=False,
    ),
    sample("numpy.ptp", lambda x: np.ptp(x, axis=0) * np.ptp(x), real(3, 4)),
    sample("numpy.ptp", lambda x: np.ptp(x), TIES[0], expect=([0.5, -1, 0.5],)),
]
