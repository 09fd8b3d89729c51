import numpy as np
from scipy import stats

from tests.rules.harness import positive, sample, uniform

X = uniform(0.3, 0.9, 3)
LOC = uniform(-0.1, 0.1, 2, 1)
COUNTS = np.array([0, 1, 1, 3])


def of(name, *parameters):
    """A method at `X`, with the parameters that SciPy can differentiate too."""
    distribution, member = name.split(".")
    method = getattr(getattr(stats, distribution), member)

    def call(x, loc, scale, *shapes):
        return method(x, *shapes, loc=loc, scale=scale)

    return sample(f"scipy.stats.{name}", call, X, LOC, 1.3, *parameters, device=False)


def of_counts(name, counts, *parameters):
    distribution, member = name.split(".")
    method = getattr(getattr(stats, distribution), member)

    def call(*parameters):
        return method(counts, *parameters)

    return sample(f"scipy.stats.{name}", call, *parameters, device=False)


SHAPE_COUNTS = {
    **dict.fromkeys(["norm", "halfnorm", "cauchy", "halfcauchy", "laplace", "logistic"], 0),
    **dict.fromkeys(["gumbel_r", "uniform", "expon"], 0),
    **dict.fromkeys(["t", "lognorm", "gamma", "chi2", "invgamma", "weibull_min"], 1),
    "beta": 2,
}
DISCRETE = {
    "poisson": (COUNTS, positive(2, 1)),
    "binom": (COUNTS, 4, uniform(0.2, 0.8, 4)),
    "bernoulli": (COUNTS[:3], 0.3),
    "nbinom": (COUNTS, positive(), 0.4),
}

SAMPLES = [
    *[
        of(f"{name}.{member}", *[positive() for _ in range(count)])
        for name, count in SHAPE_COUNTS.items()
        for member in ("logpdf", "pdf")
    ],
    *[
        of_counts(f"{name}.{member}", *args)
        for name, args in DISCRETE.items()
        for member in ("logpmf", "pmf")
    ],
    *[of(f"norm.{member}") for member in ("cdf", "logcdf", "sf", "logsf", "ppf")],
    *[of(f"{name}.{member}") for name in ("logistic", "expon") for member in ("cdf", "sf")],
    *[of_counts(f"binom.{member}", COUNTS - 1, 2, 0.3) for member in ("cdf", "sf")],
    of("cauchy.cdf"),
    of("lognorm.cdf", positive()),
    of("weibull_min.cdf", positive()),
    of("gamma.cdf", 2),
    sample("scipy.stats.gamma.cdf", lambda x: stats.gamma.cdf(x, [1, 2.5]), 0.7, device=False),
    of("beta.cdf", 2, 3),
    sample("scipy.stats.norm.logpdf", lambda x: stats.norm.logpdf(x, 0.5, 2), X, device=False),
    sample("scipy.stats.lognorm.pdf", lambda x: stats.lognorm.pdf(x, 0.5), X - 1, device=False),
    sample(
        "scipy.stats.binom.pmf",
        lambda p: stats.binom.pmf([1, 2], 3, p),
        np.array([0.0, 1]),
        expect=([3, -3],),
        device=False,
    ),
    sample(
        "scipy.stats.poisson.pmf",
        lambda mu: stats.poisson.pmf([0, 1, 2], mu),
        np.zeros(3),
        expect=([-1, 1, 0],),
        device=False,
    ),
]
