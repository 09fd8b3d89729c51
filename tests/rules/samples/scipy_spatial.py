import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from tests.rules.harness import positive, real, sample

SAMPLES = [
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b: cdist(a, b),
        real(3, 2),
        real(2, 2),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a: cdist(a, a),
        np.array([[0.0, 0.0], [3.0, 4.0]]),
        expect=([[-1.2, -1.6], [1.2, 1.6]],),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b, w: cdist(a, b, "sqeuclidean", w=w),
        real(3, 2),
        real(2, 2),
        positive(2),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b: cdist(a, b, "cityblock"),
        real(3, 2),
        real(2, 2),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b: cdist(a, b, "chebyshev"),
        real(3, 2),
        real(2, 2),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b: cdist(a, b, "minkowski", p=3),
        real(3, 2),
        real(2, 2),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b: cdist(a, b, "cosine"),
        real(3, 3),
        real(2, 3),
        device=False,
    ),
    sample(
        "scipy.spatial.distance.cdist",
        lambda a, b, v: cdist(a, b, "seuclidean", V=v),
        real(3, 2),
        real(2, 2),
        positive(2),
        device=False,
    ),
    sample("scipy.spatial.distance.pdist", lambda a: pdist(a), real(4, 2), device=False),
    sample(
        "scipy.spatial.distance.pdist", lambda a: pdist(a, "correlation"), real(3, 4), device=False
    ),
    sample(
        "scipy.spatial.distance.pdist",
        lambda a, m: pdist(a, "mahalanobis", VI=m),
        real(3, 2),
        np.array([[2.0, 0.3], [0.1, 1.0]]),
        device=False,
    ),
    sample("scipy.spatial.distance.squareform", lambda v: squareform(v), real(6), device=False),
    sample(
        "scipy.spatial.distance.squareform",
        lambda m: squareform(m, checks=False),
        real(3, 3),
        device=False,
    ),
]
