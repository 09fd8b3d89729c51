import numpy as np

from tests.rules.harness import cplx, positive, real, sample

MASK = np.array([[True, False, True, True], [False, True, True, True]])
HOLES = np.where(MASK, 0.0, np.nan)
LEVEL_ROW = np.array([[2.0, 2.0], [1.0, 5.0]])

SAMPLES = [
    sample("numpy.mean", lambda x: np.mean(x, axis=(2, 0)), cplx(2, 3, 2), standard=True),
    sample("numpy.mean", lambda x: x.mean() * x.mean(1, keepdims=True), real(2, 3)),
    sample("numpy.mean", lambda x: np.mean(x, dtype=np.float64), real(3)),
    sample("numpy.mean", lambda x: np.mean(x), real()),
    sample("numpy.mean", lambda x: np.mean(x, axis=1), real(0, 2)),
    sample("numpy.mean", lambda x: np.mean(x, 1, where=MASK), cplx(2, 4), device=False),
    sample("numpy.nanmean", lambda x: np.nanmean(x + HOLES, axis=0), real(2, 4)),
    sample("numpy.average", lambda x: np.average(x, axis=0), real(2, 3)),
    sample("numpy.average", lambda x, w: np.average(x, weights=w), cplx(2, 3), 2 + cplx(2, 3)),
    sample(
        "numpy.average", lambda x, w: np.average(x, 1, w, keepdims=True), real(2, 3), positive(3)
    ),
    sample(
        "numpy.average",
        lambda x, w: np.average(x, (2, 0, 1), w),
        real(2, 3, 4, 2),
        positive(4, 2, 3),
        device=False,
    ),
    sample("numpy.average", lambda x: np.average(x, weights=[1, 2, 4]), real(3), device=False),
    sample("numpy.average", lambda x, w: np.average(x, 0, w, True), real(2, 3), positive(2)),
    sample("numpy.average", lambda x: np.average(x, axis=1, returned=True), real(2, 3)),
    sample("numpy.var", lambda x: np.var(x, axis=(0, 2), ddof=1), cplx(2, 3, 2)),
    sample("numpy.var", lambda x: np.var(x, axis=0), real(3, 2), standard=True),
    sample("numpy.var", lambda x: np.var(x, correction=1), real(4), standard=True, device=False),
    sample("numpy.var", lambda x: x.var(1, keepdims=True), real(2, 3)),
    sample("numpy.var", lambda x: np.var(x), real()),
    sample("numpy.var", lambda x: np.var(x, 1, ddof=1, where=MASK), real(2, 4), device=False),
    sample("numpy.std", lambda x: np.std(x, axis=1, ddof=2, keepdims=True), cplx(2, 4)),
    sample("numpy.std", lambda x: np.std(x), real(2, 3), standard=True),
    sample("numpy.std", lambda x: x.std(where=MASK), real(2, 4), device=False),
    sample("numpy.std", lambda x: x.std(axis=1), LEVEL_ROW, expect=([[0, 0], [-0.5, 0.5]],)),
    sample("numpy.std", lambda x: np.std(x), np.full(3, 0.1), expect=([0, 0, 0],)),
    sample("numpy.nanvar", lambda x: np.nanvar(x + HOLES, axis=1, ddof=1), real(2, 4)),
    sample("numpy.nanstd", lambda x: np.nanstd(x + HOLES, ddof=1), real(2, 4)),
]
