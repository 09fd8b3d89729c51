import numpy as np
from scipy import fft, linalg

from tests.rules.harness import cplx, positive, real, sample

A = real(3, 3) + 3 * np.eye(3)


def of(name, function, *args):
    return sample(name, function, *args, device=False, single=False, thorough=False, nested=False)


SAMPLES = [
    of("numpy.sum", lambda a: np.sum(a, 0, None, None, True), real(2, 3)),
    of("numpy.std", lambda a: np.std(a, 0, None, None, 1), real(3, 2)),
    of("numpy.sqrt", lambda x: np.sqrt(-x, dtype=complex), positive(3)),
    of("numpy.add", lambda a: np.add(a, 1, order="F", casting="safe"), A),
    of("numpy.less", lambda x: np.less(x, 0.5, dtype=bool) * x, real(3)),
    of("numpy.concatenate", lambda x: np.concatenate([x, x], casting="same_kind"), real(2)),
    of("numpy.nan_to_num", lambda x: np.nan_to_num(x, copy=False), real(3)),
    of("numpy.pad", lambda x: np.pad(x, 2, "mean", stat_length=2), real(3)),
    of(
        "numpy.quantile",
        lambda x: np.quantile(x, 0.4, weights=[1, 2, 1], method="inverted_cdf"),
        real(3),
    ),
    of("scipy.linalg.cholesky", lambda a: linalg.cholesky(a @ a.T, True, False, True), A),
    of("scipy.linalg.solve", lambda a, b: linalg.solve(a + 0, b + 0, overwrite_b=True), A, real(3)),
    of("scipy.fft.fft", lambda z: fft.fft(z, overwrite_x=True) * z, cplx(4)),
    of("scipy.fft.dct", lambda x: fft.dct(x, workers=1), real(4)),
]
