import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.einsum", lambda a, b: np.einsum("ij,jk->ik", a, b), cplx(2, 3), cplx(3, 2)),
    sample(
        "numpy.einsum",
        lambda a, b: np.einsum("kj, jA", a, b, optimize=True),
        real(2, 3),
        real(3, 4),
    ),
    sample("numpy.einsum", lambda a, b: np.einsum("ij,ij->i", a, b), real(2, 4), real(2, 1)),
    sample(
        "numpy.einsum", lambda a, b: np.einsum("...ij,...j", a, b), real(2, 1, 2, 3), real(3, 3)
    ),
    sample("numpy.einsum", lambda a, b: np.einsum("i,i", a, b), real(3), cplx(3)),
    sample(
        "numpy.einsum", lambda s, b: np.einsum(",ij->j", s, b), real(), real(2, 3), device=False
    ),
    sample("numpy.einsum", lambda a: np.einsum("iji->ji", a), cplx(3, 2, 3)),
    sample("numpy.einsum", lambda a: np.einsum("iii", a), real(2, 2, 2)),
    sample(
        "numpy.einsum",
        lambda u, m, v: np.einsum("i,ijk,j->j", u, m, v, optimize=True),
        cplx(2),
        cplx(2, 3, 2),
        real(3),
    ),
    sample("numpy.einsum", lambda a: np.einsum(a, [0, 1], [1, 0]), real(2, 3), device=False),
    sample(
        "numpy.einsum",
        lambda a, b: np.einsum(a, [..., 30], b, [30, 1]),
        real(2, 3),
        real(3, 2),
        device=False,
    ),
]
