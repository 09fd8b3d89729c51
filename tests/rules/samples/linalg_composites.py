import numpy as np

from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import dominant

SAMPLES = [
    *[
        sample("numpy.linalg.matrix_power", lambda a, n=n: np.linalg.matrix_power(a, n), a)
        for a, n in [(cplx(2, 3, 3) / 2, 5), (dominant(real(3, 3)) / 6, -2), (real(2, 2), 0)]
    ],
    sample(
        "numpy.linalg.multi_dot",
        lambda a, b, c, d: np.linalg.multi_dot([a, b, c, d]),
        real(3),
        cplx(3, 4),
        real(4, 2),
        real(2, 3),
        device=False,
    ),
    sample(
        "numpy.linalg.multi_dot",
        lambda a, b: np.linalg.multi_dot((a, b)),
        real(2, 3),
        real(3),
        device=False,
    ),
    sample("numpy.linalg.cond", lambda a: np.linalg.cond(a), dominant(cplx(3, 3))),
    sample("numpy.linalg.cond", lambda a: np.linalg.cond(a, "fro"), dominant(real(2, 3, 3))),
    sample(
        "numpy.linalg.tensorinv",
        lambda a: np.linalg.tensorinv(a, ind=1),
        dominant(real(4, 4)).reshape(4, 2, 2),
    ),
    sample(
        "numpy.linalg.tensorsolve",
        lambda a, b: np.linalg.tensorsolve(a, b, axes=(0,)),
        dominant(real(4, 4)).reshape(4, 2, 2),
        real(2, 2),
    ),
]
