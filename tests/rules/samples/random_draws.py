import numpy as np

from tests.rules.harness import positive, real, sample

LOC, SCALE = real(3), positive(2, 1)
ROOT = np.diag([1.0, 2.0, 3.0]) + 0.2 * real(3, 3)


def of(method, call, *args, source="Generator", single=True):
    """The number drawn afterwards shows that the stream has moved on as in a plain call."""

    def draw(*parameters):
        rng = np.random.default_rng(5) if source == "Generator" else np.random.RandomState(5)
        return call(getattr(rng, method), *parameters), int(1e9 * rng.random())

    return sample(
        f"numpy.random.{source}.{method}", draw, *args, device=False, thorough=False, single=single
    )


def shuffled(shuffle, values):
    shuffle(values)
    return values


def correlated(method):
    return of("multivariate_normal", lambda f, m, r: f(m, r @ r.T, 2, method=method), LOC, ROOT)


SAMPLES = [
    *[
        of(method, lambda f, loc, scale: f(loc, scale), LOC, SCALE)
        for method in ("normal", "laplace", "logistic", "gumbel", "lognormal")
    ],
    *[
        of(method, lambda f, s: f(scale=s, size=(2, 2)), SCALE)
        for method in ("exponential", "rayleigh")
    ],
    of("normal", lambda f, loc, scale: f(loc, scale), 0.5, 2.0),
    of("normal", lambda f, scale: f(scale=scale, size=3), 2.0, source="RandomState"),
    of("uniform", lambda f, low, width: f(low, low + width), LOC, SCALE),
    of("uniform", lambda f, high: f(high=high), SCALE, source="RandomState"),
    of("gamma", lambda f, scale: f([0.5, 3.0], scale), SCALE),
    *map(correlated, ["cholesky", "svd", "eigh"]),
    of("multivariate_normal", lambda f, m, r: f(m, r @ r.T), LOC, ROOT, source="RandomState"),
    of("random", lambda f, x: x * x * f(out=x), LOC, single=False),
    of("permutation", lambda f, a: f(a, axis=1), ROOT),
    of("permuted", lambda f, a: f(a, axis=0), ROOT),
    of("shuffle", shuffled, ROOT),
    of("shuffle", lambda f, x: shuffled(f, list(x)), LOC, source="RandomState"),
    of("choice", lambda f, a: f(a, 4, p=[0.2, 0.3, 0.5]), ROOT),
]
