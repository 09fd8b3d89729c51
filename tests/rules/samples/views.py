import numpy as np

from tests.rules.harness import cplx, real, sample


def doubled_through_its_parts(z):
    z.view(z.real.dtype)[::2] *= 2
    return z * z


SAMPLES = [
    sample("ndarray.view", lambda z: doubled_through_its_parts(z.copy()), cplx(3), device=False),
    sample(
        "ndarray.view", lambda x: x.copy().view(complex) ** 2, real(4), device=False, single=False
    ),
    sample("numpy.matrix", lambda x: np.matrix(x * x).A, real(3), device=False),
    sample("numpy.asmatrix", lambda a: np.asmatrix(a).A1, real(2, 2), device=False),
    sample("numpy.from_dlpack", lambda x: np.from_dlpack(x * x), real(3), device=False),
    sample("ndarray.__array__", lambda x: x.__array__(), real(3), device=False),
    sample("ndarray.to_device", lambda x: x.to_device("cpu"), real(3), device=False),
]
