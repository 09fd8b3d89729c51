import numpy as np
from scipy import special

from tests.rules.harness import positive, real, sample, uniform

SHAPES, X, U = np.array([[0.7], [2.5]]), positive(3), uniform(0.1, 0.9, 3)


def of(name, *args, **options):
    function = getattr(special, name)
    return sample(f"scipy.special.{name}", lambda *x: function(*x), *args, **options)


SAMPLES = [
    *[of(name, SHAPES, X) for name in ("gammainc", "gammaincc")],
    *[of(name, SHAPES, U) for name in ("gammaincinv", "gammainccinv")],
    *[of(name, SHAPES, X, U) for name in ("betainc", "betaincinv")],
    of("betaincc", SHAPES, X, U, device=False),
    of("stdtr", 2 * SHAPES, real(3), device=False),
    of("stdtrit", 2 * SHAPES, U, device=False),
    *[of(name, SHAPES, U, device=False) for name in ("chdtr", "chdtrc", "chdtri")],
    *[of(name, np.array([[0], [3]]), X, device=False) for name in ("pdtr", "pdtrc")],
    *[of(name, SHAPES, 1 + X, U, device=False) for name in ("fdtr", "fdtrc")],
]
