import numpy as np
from scipy import special

from tests.rules.harness import positive, sample
from tests.rules.samples.scipy_special import of

BOTH_SIGNS = np.array([-1.4, 0.3, 2.6])
ORDERS = np.array([[0], [1], [3]])
STEPS = np.array([[-2], [0], [1], [3], [4.5]])

SAMPLES = [
    of("gamma", BOTH_SIGNS),
    of("gammaln", BOTH_SIGNS),
    of("gammaln", positive()),
    of("loggamma", positive(3)),
    of("rgamma", np.array([-2.0, -1.4, 0.0, 0.3, 2.6])),
    sample("scipy.special.multigammaln", lambda a: special.multigammaln(a, 3), 1 + positive(3)),
    of("digamma", BOTH_SIGNS),
    sample("scipy.special.polygamma", lambda x: special.polygamma(ORDERS, x), 1 + positive(2)),
    sample("scipy.special.polygamma", lambda x: special.polygamma(1, x), BOTH_SIGNS, device=False),
    sample("scipy.special.zeta", lambda q: special.zeta(2.5, q), positive(3)),
    of("betaln", positive(3), positive(2, 1)),
    of("beta", positive(3), positive()),
    of("binom", 3 + positive(3), positive(2, 1)),
    of("poch", positive(3), positive(2, 1)),
    # At the poles of the gamma functions that they divide by.
    of("beta", np.array([-0.5, -1.25, 2.0]), np.array([0.5, 0.25, 3.0])),
    of("binom", np.array([[0.0], [2.0]]), np.array([-1.0, 0.0, 1.0, 3.0, 4.5])),
    sample("scipy.special.poch", lambda z: special.poch(z, STEPS), np.array([-2.0, 0.0, 1.5])),
]
