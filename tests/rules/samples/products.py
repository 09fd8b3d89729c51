import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("operator.matmul", lambda a, b: a @ b, cplx(2, 3), cplx(3, 4), standard=True),
    sample("operator.matmul", lambda a, b: a @ b, cplx(3), cplx(3), standard=True),
    sample("operator.matmul", lambda a, b: a @ b, real(2, 3), cplx(3), standard=True),
    sample("operator.matmul", lambda a, b: a @ b, cplx(2), real(2, 3), standard=True),
    sample("operator.matmul", lambda a: [[1, 2]] @ a, real(2, 3), device=False),
    sample(
        "numpy.matmul", lambda a, b: np.matmul(a, b), cplx(2, 1, 2, 3), cplx(3, 3, 2), standard=True
    ),
    sample("numpy.matmul", lambda a, b: np.matmul(a, b), cplx(3), cplx(2, 3, 2), standard=True),
    sample("numpy.matmul", lambda a, b: np.matmul(a, b), cplx(2, 2, 3), cplx(3), standard=True),
    sample("numpy.matmul", lambda a, b: np.matmul(a, b), real(2, 2, 3), real(3, 2), standard=True),
    sample("numpy.matmul", lambda a, b: np.matmul(a, b), real(2, 3), real(2, 3, 2), standard=True),
    sample("numpy.matmul", lambda a, b: np.matmul(a, b), real(2, 2, 0), real(0, 2)),
    sample("numpy.dot", lambda a, b: np.dot(a, b), cplx(2, 3, 2), cplx(3, 2, 2)),
    sample("numpy.dot", lambda a, b: np.dot(a, b), real(3), real(3)),
    sample("numpy.dot", lambda s, b: np.dot(s, b), cplx(), cplx(2, 3), device=False),
    sample("ndarray.dot", lambda a, b: a.dot(b), real(2, 3), cplx(3)),
    sample("numpy.inner", lambda a, b: np.inner(a, b), cplx(2, 3), cplx(2, 2, 3)),
    sample("numpy.inner", lambda a, b: np.inner(a, b), real(3), real(3)),
    sample("numpy.inner", lambda a, s: np.inner(a, s), real(3), real(), device=False),
    sample("numpy.vdot", lambda a, b: np.vdot(a, b), cplx(2, 3), cplx(3, 2)),
    sample("numpy.outer", lambda a, b: np.outer(a, b), cplx(2, 2), cplx(3)),
    sample("numpy.outer", lambda s, b: np.outer(s, b), real(), real(3), device=False),
    sample(
        "numpy.linalg.outer",
        lambda a, b: np.linalg.outer(a, b),
        real(2),
        real(3),
        device=False,
        standard=True,
    ),
    sample(
        "numpy.tensordot",
        lambda a, b: np.tensordot(a, b, axes=([2, 0], [0, -1])),
        cplx(2, 3, 4),
        cplx(4, 1, 2),
    ),
    sample(
        "numpy.tensordot", lambda a, b: np.tensordot(a, b), real(2, 3), real(2, 3), standard=True
    ),
    sample(
        "numpy.tensordot",
        lambda a, b: np.tensordot(a, b, axes=0),
        real(2),
        real(3, 2),
        standard=True,
    ),
    sample("numpy.tensordot", lambda a, b: np.tensordot(a, b, (0, 1)), real(2, 3), real(4, 2)),
]
