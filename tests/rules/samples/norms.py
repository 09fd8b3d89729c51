import numpy as np
from numpy import linalg

from tests.rules.harness import cplx, real, sample

ZERO_ROW = np.array([[0.0, 0.0], [3.0, -4.0]])
NORM = "numpy.linalg.norm"


def of_order(order, axis):
    return lambda x: linalg.norm(x, order, axis)


SAMPLES = [
    sample(NORM, lambda x: linalg.norm(x), cplx(2, 3, 2)),
    sample(NORM, lambda x: linalg.norm(x, axis=-1, keepdims=True), real(2, 3)),
    sample(NORM, lambda x: linalg.norm(x), real()),
    sample(NORM, lambda x: linalg.norm(x), real(0)),
    sample(NORM, lambda x: linalg.norm(x, 2), real(3, 2)),
    *[sample(NORM, of_order(p, 0), cplx(3, 2)) for p in (0, 1, 2, 3, 0.5, -1.5, np.inf, -np.inf)],
    *[sample(NORM, of_order(p, (2, 0)), cplx(2, 2, 3)) for p in (1, -1, 2, -2, np.inf, -np.inf)],
    *[sample(NORM, of_order(p, None), cplx(2, 3)) for p in ("fro", "nuc")],
    sample(NORM, of_order(2, 1), ZERO_ROW, expect=([[0, 0], [0.6, -0.8]],)),
    sample(NORM, of_order(0.5, 0), ZERO_ROW, expect=([[0, 0], [1, -1]],)),
    sample(NORM, of_order(-1, 0), ZERO_ROW, expect=([[0, 0], [0, 0]],)),
    sample(NORM, of_order(np.inf, 0), np.array([2.0, -2, 1]), expect=([0.5, -0.5, 0],)),
    sample(NORM, of_order(2, None), np.eye(2), expect=(np.eye(2) / 2,)),
    sample(NORM, of_order("nuc", None), np.zeros((2, 2)), expect=(np.zeros((2, 2)),)),
    sample(
        "numpy.linalg.vector_norm",
        lambda x: np.linalg.vector_norm(x),
        cplx(2, 3),
        device=False,
        standard=True,
    ),
    sample(
        "numpy.linalg.vector_norm",
        lambda x: linalg.vector_norm(x, axis=(0, 2), ord=1),
        real(2, 3, 2),
        device=False,
    ),
    sample(
        "numpy.linalg.matrix_norm",
        lambda x: np.linalg.matrix_norm(x),
        cplx(2, 2, 3),
        device=False,
        standard=True,
    ),
    sample(
        "numpy.linalg.matrix_norm",
        lambda x: linalg.matrix_norm(x, keepdims=True, ord=2),
        real(2, 2, 3),
        device=False,
    ),
]
