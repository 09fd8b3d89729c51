import math

import numpy as np
from numpy import polynomial

from tests.rules.harness import cplx, positive, real, through_source, uniform

X, P, M = real(4), positive(4), real(3, 2)


def of(name, function, *args, **options):
    return through_source(f"numpy.{name}", function, *args, **options)


def in_basis(module, prefix):
    """The evaluators of one basis. Their code is the same for all, apart from the recurrence."""

    def member(suffix, call, *args):
        function = getattr(getattr(polynomial, module), prefix + suffix)
        return of(f"polynomial.{module}.{prefix}{suffix}", lambda *x: call(function, *x), *args)

    return [
        member("val2d", lambda f, x, c: f(x, x * x, c), real(2), real(2, 3)),
        member("val3d", lambda f, x, c: f(x, x * x, -x, c), real(2), real(2, 1, 2)),
        member("grid2d", lambda f, x, c: f(x, x * x, c), real(2), real(2, 3)),
        member("grid3d", lambda f, x, c: f(x, x * x, -x, c), real(2), real(2, 1, 2)),
        member("vander", lambda f, x: f(x, 3), real(2)),
        member("vander2d", lambda f, x: f(x, x * x, [1, 2]), real(2)),
        member("vander3d", lambda f, x: f(x, x * x, -x, [1, 1, 2]), real(2)),
    ]


BASES = {
    "polynomial": "poly",
    "chebyshev": "cheb",
    "legendre": "leg",
    "laguerre": "lag",
    "hermite": "herm",
    "hermite_e": "herme",
}

SAMPLES = [
    *[record for module, prefix in BASES.items() for record in in_basis(module, prefix)],
    of(
        "polynomial.polynomial.polyvalfromroots",
        lambda x, r: polynomial.polynomial.polyvalfromroots(x, r),
        X,
        P,
    ),
    of("polynomial.Polynomial", lambda c, x: (polynomial.Polynomial(c) ** 2).integ()(x), X, P),
    of("polynomial.Chebyshev", lambda x, y: polynomial.Chebyshev.fit(x, y, 2).deriv()(x), X, P),
    of("apply_over_axes", lambda a: np.apply_over_axes(np.prod, a, [0, 1]), M),
    of("fromfunction", lambda x: np.fromfunction(lambda i, j: i * x[0] + j * x[1], (2, 3)), X),
    of("bmat", lambda a: np.bmat([[a, a * a]]).A, M),
    of("fromiter", lambda x: np.fromiter((v * v for v in x), float), X),
    of("histogram", lambda x, w: np.histogram(x, 3, weights=w, density=True), X, P),
    of("histogram2d", lambda x, w: np.histogram2d(x, x * x, 2, weights=w), X, P),
    of("histogramdd", lambda a: np.histogramdd(a, 2, weights=a[:, 0])[0], M),
    of("histogram_bin_edges", lambda x: np.histogram_bin_edges(x, 3), X),
    of("top_k", lambda x: np.top_k(x, 2)[0], X),
    of("i0", lambda x: np.i0(x), np.array([-0.3, 2.0, 9.0])),
    of("kaiser", lambda beta: np.kaiser(4, beta), 3.0),
    of("intersect1d", lambda x: np.intersect1d(x, x[:2]), X),
    of("union1d", lambda x, y: np.union1d(x, y), X, P),
    of("setdiff1d", lambda x: np.setdiff1d(x, x[:2]), X),
    of("setxor1d", lambda x, y: np.setxor1d(x, y), X, P),
    of("unique_all", lambda x: np.unique_all(x), X),
    of("unique_counts", lambda x: np.unique_counts(x), X),
    of("unique_inverse", lambda x: np.unique_inverse(x), X),
    of("unique_values", lambda x: np.unique_values(x), X),
    of("piecewise", lambda x, k: np.piecewise(x, [x < 0], [k, lambda t: k * t]), X, 0.7),
    of("poly", lambda roots: np.poly(roots), cplx(3)),
    of("poly1d", lambda c, x: (np.poly1d(c) * np.poly1d(x)).deriv()(x), X, P),
    of("polyadd", lambda p, q: np.polyadd(p, q[:2]), X, P),
    of("polysub", lambda p, q: np.polysub(p, q[:2]), X, P),
    of("polymul", lambda p, q: np.polymul(p, q), X, P),
    of("polydiv", lambda p, q: np.polydiv(p, q[:2]), X, P),
    of("polyder", lambda p: np.polyder(p, 2), X),
    of("polyint", lambda p, k: np.polyint(p, k=k), X, 0.5),
    of("polyfit", lambda x, y, w: np.polyfit(x, y, 1, w=w, cov=True), X, P, uniform(1, 2, 4)),
    of("roots", lambda p: np.roots(p), np.array([1.0, -6.1, 11.0, -6.0])),
    of("trim_zeros", lambda x: np.trim_zeros(np.r_[0, x, 0]), X),
    of("r_", lambda x: np.r_[x, 1.0, x[0] : x[1] : 3j], X),
    of("c_", lambda x, y: np.c_[x, y], X, P),
    of("mgrid", lambda x: np.mgrid[0 : x[0] : 3j, 0:1:2j], P),
    of("ogrid", lambda x: np.ogrid[0 : x[0] : 3j, 0:1:2j], P),
    through_source("math.prod", lambda x: math.prod(x), X),
]
