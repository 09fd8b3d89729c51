import numpy as np
import scipy
from scipy import stats

from tests.rules.harness import real, through_source, uniform

X, U = uniform(0.3, 1.9, 3), uniform(0.1, 0.9, 3)
COVARIANCE = np.array([[2.0, 0.9], [0.6, 1.5]])
NORMAL = stats.multivariate_normal


def of(name, function, *args, **options):
    return through_source(f"scipy.stats.{name}", function, *args, **options)


def tails(law, x, q):
    return law.cdf(x), law.logsf(x), law.isf(q)


def all_of(law):
    return law.logpdf(X), law.cdf(X), law.ppf(U)


def summaries(law):
    return law.stats(), law.moment(1), law.entropy()


SAMPLES = [
    of("rice", lambda x, q, s: tails(stats.rice(2, -0.1, s), x, q), X, U, 1.3),
    of("genextreme", lambda c, s: all_of(stats.genextreme(c, scale=s)), np.zeros(()), 1.3),
    of("genpareto", lambda c: [all_of(stats.genpareto(c)), stats.genpareto.mean(c)], 0.0),
    of("skewnorm", lambda a: [all_of(stats.skewnorm(a)), summaries(stats.skewnorm(a))], 0.0),
    of("gennorm.cdf", lambda x, beta: stats.gennorm.cdf(x, beta), np.array([0.0, 0.4]), 3.0),
    of("vonmises.cdf", lambda x, kappa: stats.vonmises.cdf(x, kappa), X, 2.0),
    of("ncx2", lambda df, nc: all_of(stats.ncx2(df, nc)), 2.5, 1.2),
    of("nchypergeom_fisher.pmf", lambda odds: stats.nchypergeom_fisher.pmf(2, 9, 4, 5, odds), 0.7),
    of("yeojohnson", lambda x, p: [stats.yeojohnson(x, p + k) for k in (0, 2)], X - 1, 0.0),
    of("multivariate_normal.cdf", lambda x, v: NORMAL.cdf(x, 0.2, v), X, 1.4),
    of("gaussian_kde.logpdf", lambda x, y: stats.gaussian_kde(x).logpdf(y), X, U),
    of("geninvgauss.logpdf", lambda x: stats.geninvgauss.logpdf(x, 1.2, 0.7), X),
]
# Since 1.16, SciPy has a deterministic formula for two variables.
if np.lib.NumpyVersion(scipy.__version__) >= "1.16.0":
    SAMPLES += [
        of(
            "multivariate_normal.logcdf",
            lambda x, mean, cov: NORMAL.logcdf(x, mean, cov),
            real(2, 2),
            U[:2],
            COVARIANCE,
            nested=True,
        ),
        of(
            "multivariate_normal.cdf",
            lambda x, r: NORMAL(cov=[[1, r], [r, 2]]).cdf([1, np.inf], lower_limit=x),
            -U[:2],
            0.4,
        ),
    ]
