import cmath
import math

import numpy as np

from tests.rules.harness import cplx, positive, real, sample

SAMPLES = [
    sample("numpy.exp", lambda x: np.exp(x), cplx(3), standard=True),
    sample("numpy.exp", lambda x: np.exp(x), real(0, 2)),
    sample("numpy.exp", lambda x, z: math.exp(x) * cmath.exp(z), real(), cplx()),
    sample("numpy.exp2", lambda x: np.exp2(x), real(3)),
    sample("numpy.exp2", lambda x: np.exp2(x), cplx(3)),
    sample("numpy.expm1", lambda x: np.expm1(x), cplx(3), standard=True),
    sample("numpy.log", lambda x: np.log(x), cplx(3), standard=True),
    sample("numpy.log", lambda x: np.log(x), np.array(0.7)),
    sample("numpy.log", lambda x: math.log(x) * cmath.log(-x), positive()),
    sample("math.log", lambda x, base: math.log(x, base), 0.7, 2.5),
    sample("numpy.log2", lambda x: np.log2(x), cplx(3), standard=True),
    sample("numpy.log10", lambda x: np.log10(x), cplx(3), standard=True),
    sample("numpy.log1p", lambda x: np.log1p(x), cplx(3), standard=True),
    sample("numpy.logaddexp", lambda x, y: np.logaddexp(x, y), real(3, 1), real(2), standard=True),
    sample(
        "numpy.logaddexp", lambda x: np.logaddexp(0, x), np.array([-900.0, 900]), expect=([0, 1],)
    ),
    sample("numpy.logaddexp", lambda x: np.logaddexp(x, -np.inf), real(2), expect=([1, 1],)),
    sample("numpy.logaddexp2", lambda x, y: np.logaddexp2(x, y), real(3), real()),
    sample("numpy.sqrt", lambda x: np.sqrt(x), cplx(3), standard=True),
    sample("numpy.sqrt", lambda x: math.sqrt(x) + cmath.sqrt(-x), positive()),
    sample("numpy.sqrt", lambda x: np.sqrt(x), np.array([0.0, 4]), expect=([np.inf, 0.25],)),
    sample("numpy.sqrt", lambda x: np.sqrt(x)[1], np.array([0.0, 4]), expect=([0, 0.25],)),
    sample("numpy.cbrt", lambda x: np.cbrt(x), np.array([-2.0, 0.4])),
    sample("numpy.square", lambda x: np.square(x), cplx(3), standard=True),
    sample("numpy.reciprocal", lambda x: np.reciprocal(x), cplx(3), standard=True),
]
