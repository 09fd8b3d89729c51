import numpy as np

from tests.rules.harness import cplx, real, sample

POINTS = np.array([[-1.0, 0.3, 1.7], [1.9, 3.2, 9.0]])
NODES = np.array([0.0, 1.0, 2.5, 4.0])

SAMPLES = [
    sample("numpy.interp", lambda x, xp, fp: np.interp(x, xp, fp), POINTS, NODES, cplx(4)),
    sample(
        "numpy.interp",
        lambda x, xp, fp, s, t: np.interp(x, xp, fp, s, right=t),
        POINTS,
        NODES,
        real(4),
        real(),
        real(),
    ),
    sample("numpy.interp", lambda s, fp: np.interp(s, [0, 1, 3], fp), 1.5, real(3), device=False),
    sample(
        "numpy.interp", lambda x, xp, fp: np.interp(x, xp, fp), POINTS, np.array([1.0]), real(1)
    ),
    sample(
        "numpy.interp",
        lambda x, xp, fp, s: np.interp(x, xp, fp, period=s),
        POINTS,
        NODES + 0.1,
        real(4),
        3.5,
    ),
    sample(
        "numpy.interp",
        lambda x: np.interp(x, [0, 1, 3], [0, 2, 8]),
        np.array([0.0, 1.0, 3.0, np.inf]),
        expect=([2, 3, 3, 0],),
        device=False,
    ),
    sample(
        "numpy.interp",
        lambda x: np.interp(x, [0, 1, 2], np.array([0, 200, 3], np.uint8)),
        np.array([0.5, 1.5]),
        device=False,
    ),
]
