import numpy as np
from scipy import special

from tests.rules.harness import positive, real, sample, uniform

X, U, DEGREES = positive(3), uniform(-0.9, 0.9, 3), np.array([[0], [1], [4]])


def of(name, *args, before=(), after=()):
    """`before` and `after` are the parameters that have no derivative."""
    function = getattr(special, name)
    return sample(
        f"scipy.special.{name}", lambda *x: function(*before, *x, *after), *args, device=False
    )


SAMPLES = [
    of("hyp0f1", X, before=[1.5]),
    of("hyp1f1", U, before=[0.5, [1.5, 2, 3]]),
    of("hyp2f1", U, before=[0.5, 1, 2.5]),
    of("hyperu", X, before=[1, 2]),
    of("expn", X, before=[DEGREES]),
    *[of(name, X) for name in ("sici", "fresnel", "airy", "wrightomega")],
    of("spence", np.array([0.3, 1.0, 2.5])),
    *[of(name, np.array([-0.7, 0.0, 0.8])) for name in ("ellipk", "ellipe")],
    *[of(name, X, after=[0.4]) for name in ("ellipkinc", "ellipeinc", "ellipj")],
    *[of(name, 40 * U) for name in ("sindg", "cosdg", "tandg")],
    of("owens_t", real(3), X),
    of("voigt_profile", np.array([0.0, 0.9, -70.0]), X, 0.5),
    *[
        of(f"eval_{name}", U, before=[DEGREES])
        for name in ("legendre", "chebyt", "chebyu", "laguerre", "hermite", "hermitenorm")
    ],
    *[of(f"eval_{name}", U, before=[DEGREES, 0.7]) for name in ("gegenbauer", "genlaguerre")],
    of("eval_legendre", U, before=[-1 - DEGREES]),
    of("eval_jacobi", U, before=[DEGREES, 0.7, 1.2]),
    of("lpmv", U, before=[np.array([[0], [1], [-2]]), 3]),
]
if hasattr(special, "sph_harm_y"):
    HARMONICS = [np.array([[0], [2], [3], [3]]), np.array([[0], [1], [-2], [-3]])]
    SAMPLES.append(of("sph_harm_y", X, U, before=HARMONICS))
else:
    SAMPLES.append(of("sph_harm", X, U, before=[1, 2]))
