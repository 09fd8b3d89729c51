from scipy import linalg

from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import dominant


def host(*record, **options):
    return sample(*record, device=False, **options)


SAMPLES = [
    sample("scipy.linalg.expm", lambda a: linalg.expm(a), cplx(3, 3)),
    sample("scipy.linalg.expm", lambda a: linalg.expm(a), real(2, 3, 3)),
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
]
