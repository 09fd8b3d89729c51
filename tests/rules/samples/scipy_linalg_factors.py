from scipy import linalg

from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import dominant, eigen_invariants, singular_invariants


def host(*record, **options):
    return sample(*record, device=False, **options)


def pencil():
    return 3 * cplx(4, 4), dominant(cplx(4, 4)) / 8


SAMPLES = [
    host("scipy.linalg.eigh", lambda a, b: eigen_invariants(linalg.eigh(a, b)), *pencil()),
    host("scipy.linalg.eigh", lambda a: eigen_invariants(linalg.eigh(a, lower=False)), cplx(3, 3)),
    host(
        "scipy.linalg.eigh",
        lambda a, b: eigen_invariants(linalg.eigh(a, b, subset_by_index=[1, 2])),
        *pencil(),
    ),
    host("scipy.linalg.eigh", lambda a: linalg.eigh(a, eigvals_only=True), real(3, 3)),
    host(
        "scipy.linalg.eigvalsh",
        lambda a, b: linalg.eigvalsh(a, b, lower=False, subset_by_index=(0, 1)),
        *pencil(),
    ),
    host("scipy.linalg.eig", lambda a: linalg.eig(a), dominant(cplx(3, 3))),
    host("scipy.linalg.eig", lambda a: eigen_invariants(linalg.eig(a)), dominant(real(3, 3) / 4)),
    host("scipy.linalg.eigvals", lambda a: linalg.eigvals(a), real(4, 4)),
    host("scipy.linalg.svd", lambda a: singular_invariants(linalg.svd(a)), cplx(4, 2)),
    host("scipy.linalg.svdvals", lambda a: linalg.svdvals(a), cplx(2, 4)),
    host("scipy.linalg.qr", lambda a: linalg.qr(a, mode="economic"), cplx(4, 3)),
    host("scipy.linalg.qr", lambda a: linalg.qr(a), real(2, 3)),
    host("scipy.linalg.qr", lambda a: linalg.qr(a, mode="r"), real(4, 2)),
    host("scipy.linalg.lstsq", lambda a, b: linalg.lstsq(a, b), cplx(5, 3), real(5)),
    host("scipy.linalg.lstsq", lambda a, b: linalg.lstsq(a, b), real(2, 3), real(2, 2)),
    host("scipy.linalg.pinv", lambda a: linalg.pinv(a), cplx(4, 2)),
    host("scipy.linalg.pinv", lambda a: linalg.pinv(a, return_rank=True), real(2, 3)),
    *[
        host(name, function, a)
        for name, function in [
            ("scipy.linalg.lu", lambda a: linalg.lu(a)),
            ("scipy.linalg.lu", lambda a: linalg.lu(a, permute_l=True)),
            ("scipy.linalg.lu_factor", lambda a: linalg.lu_factor(a)),
        ]
        for a in (cplx(4, 4), real(4, 2), cplx(2, 4))
    ],
    *[
        host(
            "scipy.linalg.lu_solve",
            lambda a, b, trans: linalg.lu_solve(linalg.lu_factor(a), b, trans),
            dominant(cplx(3, 3))[[1, 2, 0]],
            b,
            trans,
        )
        for b, trans in [(real(3), 0), (cplx(3, 2), 1), (cplx(3), 2)]
    ],
]
