import numpy as np

from s2sad_rules import gather
from tests.rules.harness import cplx, real, sample

ROWS = np.array([[3, 0], [3, -2]])
FAR = np.array([-5, 1, 9])
ALONG = np.array([[0, 0, 3], [2, 1, 2], [-1, 3, 0]])

SAMPLES = [
    sample("s2sad_rules.gather", lambda x, i: gather(x, i), cplx(4, 3), ROWS, standard=True),
    sample(
        "s2sad_rules.gather",
        lambda x, i, j: gather(x, (i, j), axis=-2),
        real(2, 4, 3),
        ROWS,
        np.array([2, -1]),
        standard=True,
    ),
    sample("s2sad_rules.gather", lambda x: gather(x, 1), real(3)),
    sample("numpy.take", lambda x, i: np.take(x, i, axis=1), cplx(2, 4, 3), ROWS),
    sample("numpy.take", lambda x, i: np.take(x, i, axis=-1), real(2, 4), ROWS[1], standard=True),
    sample("numpy.take", lambda x: np.take(x, [5, 5, -1]), real(2, 4)),
    sample("numpy.take", lambda x: np.take(x, 2, 1), real(2, 4)),
    sample("numpy.take", lambda x, i: np.take(x, i, mode="clip"), real(4), FAR, device=False),
    sample("numpy.take", lambda x, i: np.take(x, i, mode="wrap"), real(4), FAR, device=False),
    sample("ndarray.take", lambda x, i: x.take(i, axis=0), real(4, 2), ROWS),
    sample(
        "numpy.take_along_axis",
        lambda x, i: np.take_along_axis(x, i, axis=1),
        cplx(3, 4),
        ALONG,
        standard=True,
    ),
    sample("numpy.take_along_axis", lambda x, i: np.take_along_axis(x, i, -1), real(1, 4), ALONG),
    sample(
        "numpy.take_along_axis", lambda x, i: np.take_along_axis(x, i, 0), real(4, 2), ROWS[:, :1]
    ),
    sample(
        "numpy.take_along_axis", lambda x, i: np.take_along_axis(x, i, None), real(2, 2), ALONG[0]
    ),
]
