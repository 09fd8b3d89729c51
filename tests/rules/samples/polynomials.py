import numpy as np
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.polyval", lambda p, x: np.polyval(p, x), cplx(4), cplx(2, 3)),
    sample("numpy.polyval", lambda s: np.polyval([1, -2, 3], s), real()),
    sample("numpy.vander", lambda x: np.vander(x), cplx(3)),
    sample("numpy.vander", lambda x: np.vander(x, 4, increasing=True), np.array([0.0, 1.5])),
    sample(
        "numpy.polynomial.polynomial.polyval",
        lambda x, c: polynomial.polyval(x, c),
        real(3),
        cplx(4, 2),
        device=False,
    ),
    sample(
        "numpy.polynomial.polynomial.polyval",
        lambda x, c: polynomial.polyval(x, c, tensor=False),
        real(2),
        real(3, 2),
        device=False,
    ),
    sample(
        "numpy.polynomial.chebyshev.chebval",
        lambda x, c: chebyshev.chebval(x, c),
        cplx(3),
        real(5),
        device=False,
    ),
    sample(
        "numpy.polynomial.chebyshev.chebval",
        lambda s, c: chebyshev.chebval(s, c),
        real(),
        real(1),
        device=False,
    ),
    sample(
        "numpy.polynomial.hermite.hermval",
        lambda x, c: hermite.hermval(x, c),
        real(3),
        real(4, 2),
        device=False,
    ),
    sample(
        "numpy.polynomial.hermite_e.hermeval",
        lambda x, c: hermite_e.hermeval(x, c),
        real(3),
        real(4),
        device=False,
    ),
    sample(
        "numpy.polynomial.laguerre.lagval",
        lambda x, c: laguerre.lagval(x, c),
        real(3),
        real(4),
        device=False,
    ),
    sample(
        "numpy.polynomial.legendre.legval",
        lambda x, c: legendre.legval(x, c),
        real(3),
        real(5),
        device=False,
    ),
]
