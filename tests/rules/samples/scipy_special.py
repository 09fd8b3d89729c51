import numpy as np
from scipy import special

from tests.rules.harness import cplx, positive, real, sample, uniform

SIGNS = np.array([3.0, -0.1, 0.0])
NEAR_AND_FAR = np.array([-0.7, 0.0, 0.03, 1.4, 9.0, 40.0])
COUNTS = np.array([0.0, 2.0])


def of(name, *args, **options):
    function = getattr(special, name)
    if len(args) == 1:
        return sample(f"scipy.special.{name}", lambda x: function(x), *args, **options)
    return sample(f"scipy.special.{name}", lambda x, y: function(x, y), *args, **options)


LOGSUMEXP = "scipy.special.logsumexp"

SAMPLES = [
    of("expit", real(2, 3)),
    of("expit", real()),
    of("logit", uniform(0.1, 0.9, 3)),
    of("log_expit", real(3)),
    sample(LOGSUMEXP, lambda x: special.logsumexp(x), real(2, 3)),
    sample(LOGSUMEXP, lambda x: special.logsumexp(x), real()),
    sample(LOGSUMEXP, lambda x: special.logsumexp(x, 0), cplx(2, 3), device=False),
    sample(
        LOGSUMEXP, lambda x, b: special.logsumexp(x, 1, b, keepdims=True), real(2, 3), positive(3)
    ),
    sample(LOGSUMEXP, lambda x, b: special.logsumexp(x, axis=0, b=b), real(3), positive(2, 1)),
    sample(
        LOGSUMEXP, lambda x, b: special.logsumexp(x, b=b, return_sign=True), real(3) / 9, -SIGNS
    ),
    sample(
        LOGSUMEXP,
        lambda x: special.logsumexp(x),
        np.array([1e30, 1e30, -np.inf]),
        expect=([0.5, 0.5, 0],),
    ),
    sample("scipy.special.softmax", lambda x: special.softmax(x, axis=0), real(3, 2)),
    of("softmax", real(2, 2)),
    sample("scipy.special.log_softmax", lambda x: special.log_softmax(x, -1), real(2, 3)),
    of("erf", real(3)),
    of("erf", cplx(3), device=False),
    of("erfc", real(3)),
    of("erfi", cplx(3), device=False),
    of("erfinv", uniform(-0.9, 0.9, 3)),
    of("erfcinv", uniform(0.1, 1.9, 3)),
    of("erfcx", NEAR_AND_FAR),
    of("erfcx", NEAR_AND_FAR + 0.5j, device=False),
    of("dawsn", NEAR_AND_FAR, device=False),
    of("dawsn", 0.5j - NEAR_AND_FAR, device=False),
    of("wofz", 1j * NEAR_AND_FAR + 0.5, device=False),
    of("ndtr", real(3)),
    of("ndtri", uniform(0.1, 0.9, 3)),
    of("log_ndtr", -NEAR_AND_FAR),
    of("xlogy", real(3, 1), positive(2)),
    of("xlogy", cplx(3), cplx(3), device=False),
    of("xlogy", COUNTS, np.ones(2), expect=([0, 0], [0, 2])),
    sample("scipy.special.xlogy", lambda y: special.xlogy(COUNTS, y), COUNTS, expect=([0, 1],)),
    of("xlog1py", real(3, 1), positive(2)),
    of("entr", positive(3)),
    of("rel_entr", positive(3, 1), positive(2)),
    of("kl_div", positive(3, 1), positive(2)),
    of("huber", positive(2, 1), np.array([-3.0, 0.2, 2.5])),
    of("pseudo_huber", positive(2, 1), real(3)),
    of("exp10", real(3)),
    of("cosm1", real(3)),
    of("exprel", NEAR_AND_FAR[:4]),
    of("boxcox", positive(2, 1), NEAR_AND_FAR[:4]),
    of("boxcox", COUNTS[:1], COUNTS[1:], expect=([0], [0.25])),
    of("boxcox1p", positive(2, 1), NEAR_AND_FAR[:4]),
    of("exp1", positive(3)),
    of("expi", positive(3)),
    of("lambertw", positive(3)),
    sample("scipy.special.lambertw", lambda z: special.lambertw(z, k=-1), cplx(3)),
]
if hasattr(special, "softplus"):
    SAMPLES.append(of("softplus", real(3), device=False))
