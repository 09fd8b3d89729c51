import numpy as np
from scipy import linalg

from s2sad_rules.arrays.matrix_exponential import exponential
from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import dominant


def host(*record, **options):
    return sample(*record, device=False, **options)


def riccati(name, draw):
    solve = getattr(linalg, f"solve_{name}_are")

    def call(a, b, q, r):
        return solve(a, b, dominant(q + q.conj().T), dominant(r + r.conj().T))

    matrices = draw(3, 3) / 3, draw(3, 2), draw(3, 3) / 2, draw(2, 2) / 2
    return host(f"scipy.linalg.solve_{name}_are", call, *matrices, single=False)


SAMPLES = [
    sample("scipy.linalg.expm", lambda a: linalg.expm(a), cplx(3, 3)),
    sample(
        "s2sad_rules.arrays.matrix_exponential.exponential", lambda a: exponential(a), real(2, 3, 3)
    ),
    host("scipy.linalg.expm", lambda a: linalg.expm(a), real(2, 3, 3)),
    host("scipy.linalg.sqrtm", lambda a: linalg.sqrtm(a), dominant(cplx(3, 3))),
    host("scipy.linalg.sqrtm", lambda a: linalg.sqrtm(a), dominant(real(3, 3))),
    host(
        "scipy.linalg.solve_sylvester",
        lambda a, b, q: linalg.solve_sylvester(a, b, q),
        dominant(cplx(3, 3)),
        cplx(2, 2),
        cplx(3, 2),
    ),
    host(
        "scipy.linalg.solve_continuous_lyapunov",
        lambda a, q: linalg.solve_continuous_lyapunov(a, q),
        dominant(cplx(3, 3)),
        cplx(3, 3),
    ),
    host(
        "scipy.linalg.solve_discrete_lyapunov",
        lambda a, q: linalg.solve_discrete_lyapunov(a, q),
        cplx(3, 3) / 6,
        cplx(3, 3),
    ),
    host(
        "scipy.linalg.block_diag",
        lambda a, b, c: linalg.block_diag(a, b, c),
        cplx(2, 3),
        real(2),
        real(),
    ),
    sample("scipy.linalg.block_diag", lambda a, b: linalg.block_diag(a, b), real(2, 2), real(1, 3)),
    sample("scipy.linalg.toeplitz", lambda c: linalg.toeplitz(c), cplx(3)),
    sample("scipy.linalg.toeplitz", lambda c, r: linalg.toeplitz(c, r), real(3), real(4)),
    sample("scipy.linalg.circulant", lambda c: linalg.circulant(c), cplx(3)),
    host("scipy.linalg.logm", lambda a: linalg.logm(a), dominant(cplx(3, 3)), single=False),
    host(
        "scipy.linalg.fractional_matrix_power",
        lambda a, t: linalg.fractional_matrix_power(a, t),
        dominant(cplx(2, 2)),
        0.3,
        single=False,
    ),
    host(
        "scipy.linalg.fractional_matrix_power",
        lambda a: linalg.fractional_matrix_power(a, 2.0),
        np.array([[1.0, 2.0], [2.0, 4.0]]),
    ),
    host(
        "scipy.linalg.fractional_matrix_power",
        lambda a, t: linalg.fractional_matrix_power(a, t),
        dominant(cplx(2, 2)),
        2.0,
        single=False,
    ),
    host(
        "scipy.linalg.solve_toeplitz",
        lambda c, r, b: linalg.solve_toeplitz((c, r), b),
        cplx(3),
        real(3),
        real(3),
    ),
    *[riccati(name, draw) for name in ("continuous", "discrete") for draw in (real, cplx)],
    host("scipy.linalg.norm", lambda x: linalg.norm(x), cplx(3), single=False),
    host("scipy.linalg.norm", lambda a: linalg.norm(a, 1, axis=0), real(3, 2)),
]
