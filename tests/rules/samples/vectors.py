import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample(
        "numpy.vecdot", lambda a, b: np.vecdot(a, b), cplx(3), cplx(3), device=False, standard=True
    ),
    sample("numpy.vecdot", lambda a, b: np.vecdot(a, b, axis=0), cplx(3, 2), cplx(3), device=False),
    sample("numpy.matvec", lambda a, b: np.matvec(a, b), cplx(2, 3), cplx(2, 3), device=False),
    sample("numpy.vecmat", lambda a, b: np.vecmat(a, b), cplx(2), cplx(2, 2, 3), device=False),
    sample("numpy.cross", lambda a, b: np.cross(a, b), cplx(2, 3), cplx(3)),
    sample("numpy.cross", lambda a, b: np.cross(a, b, axisa=0, axisc=0), real(3, 2), real(2, 3)),
    sample(
        "numpy.linalg.cross",
        lambda a, b: np.linalg.cross(a, b),
        real(2, 3),
        real(2, 3),
        standard=True,
    ),
]

# Vectors of two entries are deprecated, and not certain to outlast this release of NumPy.
if np.lib.NumpyVersion(np.__version__) < "2.5.0":
    SAMPLES += [
        sample("numpy.cross", lambda a, b: np.cross(a, b), real(2), real(2), device=False),
        sample(
            "numpy.cross", lambda a, b: np.cross(a, b, axis=0), real(2, 4), real(3, 1), device=False
        ),
    ]
