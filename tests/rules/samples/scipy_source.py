import numpy as np
from scipy import integrate, linalg, optimize, signal, spatial, special, stats

from tests.rules.harness import positive, real, through_source, uniform

X, P, U = real(5), positive(5), uniform(0.1, 0.9, 5)
KNOTS, COUNTS = np.cumsum(P) - P[0], np.array([0, 1, 3, 2, 1])
A, SIGNAL = real(3, 3), real(20)
SECTIONS = signal.butter(2, 0.3, output="sos")


def of(name, function, *args, **options):
    return through_source(f"scipy.{name}", function, *args, **options)


def covariance(root):
    return root @ root.T + np.eye(3)


def wave(t, rate):
    return np.cos(9 * rate * t) * np.exp(-t * t)


SAMPLES = [
    of(
        "integrate.quad",
        lambda p: integrate.quad(wave, p[0], -p[1], (p[2],))[0],
        P[:3],
        nested=True,
    ),
    of("integrate.quad", lambda p: integrate.quad(wave, -np.inf, p[0], (p[1] / 9,))[0], P[:2]),
    of("integrate.quad", lambda p: integrate.quad(wave, -np.inf, np.inf, (p,))[0], 0.1),
    of("integrate.fixed_quad", lambda p: integrate.fixed_quad(wave, 0, p, (p,))[0], 0.7),
    of("integrate.cumulative_simpson", lambda y, x: integrate.cumulative_simpson(y, x=x), X, KNOTS),
    of("integrate.romb", lambda y, dx: integrate.romb(y, dx), X, 0.3),
    of(
        "integrate.solve_ivp",
        lambda k: (
            integrate.solve_ivp(
                lambda _, y: -k * y * y, (0, 1), [k], t_eval=[0.4], rtol=1e-10, atol=1e-12
            ).y
        ),
        0.7,
    ),
    of("optimize.newton", lambda k: optimize.newton(lambda t: t**3 - k, 1.0, tol=1e-14), 2.0),
    of("linalg.cosm", lambda a: linalg.cosm(a), A),
    of("linalg.polar", lambda a: linalg.polar(a), A),
    of("linalg.orthogonal_procrustes", lambda a: linalg.orthogonal_procrustes(a, A.T), A),
    of("linalg.pinvh", lambda a: linalg.pinvh(a), A),
    of("linalg.hankel", lambda c, r: linalg.hankel(c, r), X, P),
    of("linalg.khatri_rao", lambda a: linalg.khatri_rao(a, a), A),
    of("signal.filtfilt", lambda x, b: signal.filtfilt(b, [1, 0.3], x), SIGNAL, real(2)),
    of("signal.sosfiltfilt", lambda x: signal.sosfiltfilt(SECTIONS, x), SIGNAL),
    of("signal.hilbert", lambda x: signal.hilbert(x), X),
    of("signal.savgol_filter", lambda x: signal.savgol_filter(x, 5, 2), SIGNAL),
    of("signal.detrend", lambda x: signal.detrend(x), X),
    of("signal.resample", lambda x: signal.resample(x, 8), X),
    of("signal.resample_poly", lambda x: signal.resample_poly(x, 3, 2), X),
    of("signal.upfirdn", lambda h, x: signal.upfirdn(h, x, 2, 3, axis=0), X, A),
    of("signal.welch", lambda x: signal.welch(x, nperseg=8)[1], SIGNAL),
    of("signal.freqz", lambda b, a: signal.freqz(b, a, 4)[1], X, P),
    of("signal.butter", lambda corner: signal.butter(2, corner), 0.3),
    of("signal.firwin", lambda corner: signal.firwin(5, corner), 0.3),
    of("spatial.distance_matrix", lambda a: spatial.distance_matrix(a, a + 1), A),
    of("spatial.distance.euclidean", lambda u, v: spatial.distance.euclidean(u, v), X, P),
    of("special.comb", lambda n: special.comb(n + 3, 2), P),
    of("special.jvp", lambda x: special.jvp(1, x), P),
    of("stats.entropy", lambda p, q: stats.entropy(p, q), P, U),
    of("stats.zscore", lambda x: stats.zscore(x), X),
    of("stats.skew", lambda x: stats.skew(x), X),
    of("stats.kurtosis", lambda x: stats.kurtosis(x), X),
    of("stats.gaussian_kde", lambda x, y: stats.gaussian_kde(x)(y), X, U),
    of("stats.norm", lambda m, s: stats.norm(m, s).logcdf(U), X, P),
    of("stats.norm.rvs", lambda m, s: stats.norm.rvs(m, s, size=(2, 5), random_state=1), X, 0.5),
    of("stats.t.cdf", lambda x, df: stats.t.cdf(x, df), X, P),
    of("stats.chi2.cdf", lambda x, df: stats.chi2.cdf(x, df), U, P),
    of("stats.gamma.ppf", lambda q, a: stats.gamma.ppf(q, a), U, P),
    of("stats.beta", lambda a, x: [stats.beta(a, 2).pdf(x), stats.beta(2, a).ppf(x)], P, U),
    of(
        "stats.binom",
        lambda p: [getattr(stats.binom(4, p), f)(COUNTS) for f in ("pmf", "cdf", "sf")],
        U,
    ),
    of(
        "stats.nbinom",
        lambda n, p: [getattr(stats.nbinom(n, p), f)(COUNTS) for f in ("pmf", "cdf", "sf")],
        P,
        U,
    ),
    of("stats.poisson.cdf", lambda mean: stats.poisson.cdf(COUNTS, mean), P),
    of("stats.skewnorm.cdf", lambda x, a: stats.skewnorm.cdf(x, a), U, P),
    of("stats.truncnorm.logpdf", lambda x, s: stats.truncnorm.logpdf(x, -1, 2, scale=s), U, P),
    of("stats.vonmises.logpdf", lambda x, k: stats.vonmises.logpdf(x, k), X, P),
    of("stats.genextreme.logpdf", lambda x, c: stats.genextreme.logpdf(x, c), U, 0.2),
    of("stats.dirichlet.logpdf", lambda x, a: stats.dirichlet.logpdf(x / x.sum(), a), U, P),
    of("stats.multinomial.logpmf", lambda p: stats.multinomial.logpmf(COUNTS, 7, p / p.sum()), U),
    of(
        "stats.multivariate_normal",
        lambda m, v: stats.multivariate_normal(m, v * np.eye(3)).logpdf(A),
        X[:3],
        0.8,
    ),
    of(
        "stats.multivariate_t.logpdf",
        lambda a, df: stats.multivariate_t.logpdf(A, None, covariance(a), df),
        A,
        4.0,
    ),
]
