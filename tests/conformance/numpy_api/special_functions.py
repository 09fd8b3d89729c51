"""scipy.special."""

from scipy import special

from tests.conformance.cases import case, positive, real, uniform
from tests.conformance.losses import weighted


@case(real(5), uniform(0.1, 0.9, 5))
def expit_and_logit(x, p):
    return weighted(special.expit(x) * special.logit(p))


@case(real(5), uniform(-0.9, 0.9, 5))
def error_functions(x, p):
    return weighted(special.erf(x) * special.erfinv(p) + special.erfc(2 * x))


@case(positive(4), positive(2, 1))
def gamma_functions(a, b):
    return weighted(
        special.gammaln(a) * special.digamma(b) + special.gamma(a) + special.betaln(a, b)
    )


@case(real(3, 4) + 700.0, positive(4))
def logsumexp_with_axis_and_scale(x, b):
    return weighted(special.logsumexp(x, axis=1, b=b, keepdims=True) - 700.0)


@case(real(3, 4))
def softmax_and_log_softmax(x):
    return weighted(special.softmax(x, axis=0)) + weighted(special.log_softmax(x, axis=-1))


@case(3 * positive(5))
def bessel_functions(x):
    return weighted(special.j0(x) + 2 * special.j1(x) + special.i0(x) / 10 + special.jv(2, x))
