import numpy as np

from tests.rules.harness import cplx, real, sample
from tests.rules.matrices import dominant, eigen_invariants, singular_invariants

SPIRAL = np.array([[0.5, -2.0, 0.3], [1.5, 0.2, -0.4], [0.1, 0.7, 1.8]])

SAMPLES = [
    *[
        sample(name, function, dominant(a), standard=standard)
        for name, function, standard in [
            ("numpy.linalg.eigvalsh", lambda a: np.linalg.eigvalsh(a), True),
            ("numpy.linalg.eigvalsh", lambda a: np.linalg.eigvalsh(a, "U"), False),
            ("numpy.linalg.eigh", lambda a: eigen_invariants(np.linalg.eigh(a)), True),
            ("numpy.linalg.eigh", lambda a: eigen_invariants(np.linalg.eigh(a, UPLO="U")), False),
        ]
        for a in (real(4, 4), cplx(2, 3, 3))
    ],
    sample(
        "numpy.linalg.eigvalsh",
        lambda a: np.linalg.eigvalsh(a) ** 2,
        3 * np.eye(3),
        expect=(6 * np.eye(3),),
    ),
    # HIP has no `eig`.
    *[
        sample(name, function, a, device=False)
        for name, function in [
            ("numpy.linalg.eigvals", lambda a: np.linalg.eigvals(a)),
            ("numpy.linalg.eig", lambda a: np.linalg.eig(a)),
        ]
        for a in (dominant(cplx(2, 3, 3)), SPIRAL, dominant(real(3, 3) / 4))
    ],
    *[
        sample(name, function, a, standard=standard, device=device)
        for name, function, standard, device in [
            ("numpy.linalg.svdvals", lambda a: np.linalg.svdvals(a), True, False),
            ("numpy.linalg.svd", lambda a: singular_invariants(np.linalg.svd(a)), True, True),
            (
                "numpy.linalg.svd",
                lambda a: singular_invariants(np.linalg.svd(a, False)),
                False,
                True,
            ),
            ("numpy.linalg.svd", lambda a: np.linalg.svd(a, compute_uv=False), False, True),
        ]
        for a in (cplx(2, 4, 3), real(2, 4), dominant(cplx(3, 3)))
    ],
    sample(
        "numpy.linalg.svd",
        lambda a: singular_invariants(np.linalg.svd(a, hermitian=True)),
        cplx(3, 3),
        device=False,
    ),
    sample(
        "numpy.linalg.svd",
        lambda a: np.linalg.svd(a, compute_uv=False, hermitian=True),
        real(3, 3),
        device=False,
    ),
]
