import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample(
        "numpy.block",
        lambda a, b: np.block([[a, b], [b.T, 1.0]]),
        real(2, 2),
        cplx(2, 1),
        device=False,
    ),
    sample("numpy.block", lambda a, s: np.block([a, s]), real(2), real(), device=False),
    sample("numpy.kron", lambda a, b: np.kron(a, b), cplx(2, 3), cplx(3, 2)),
    sample("numpy.kron", lambda a, b: np.kron(a, b), real(2), real(2, 3)),
    sample(
        "numpy.meshgrid",
        lambda x, y, z: np.meshgrid(x, y, z),
        real(2),
        real(3),
        real(2),
        standard=True,
    ),
    sample(
        "numpy.meshgrid",
        lambda x, y: np.meshgrid(x, y, indexing="ij", sparse=True, copy=False),
        real(2),
        cplx(3),
    ),
]
