import math

import numpy as np

from tests.rules.harness import cplx, positive, real, sample

WITH_ZERO = np.array([-2.0, 0.0, 3.0])
MASK = np.array([True, False, True])

SAMPLES = [
    sample("numpy.add", lambda x, y: x + y, real(3, 1), real(4), standard=True),
    sample("numpy.add", lambda x, y: np.add(x, y), cplx(3), real()),
    sample("numpy.add", lambda x, y: x + y, real(0, 3), real(3)),
    sample("numpy.subtract", lambda x, y: x - y, real(3), cplx(2, 1), standard=True),
    sample("numpy.subtract", lambda x, y: x - y, np.array(0.3), real()),
    sample("numpy.multiply", lambda x, y: x * y, cplx(3, 1), cplx(4), standard=True),
    sample("numpy.multiply", lambda x, y: np.multiply(x, y), real(3), cplx()),
    sample("numpy.multiply", lambda x: x * x, real()),
    sample("numpy.divide", lambda x, y: x / y, cplx(3, 1), cplx(4), standard=True),
    sample("numpy.divide", lambda x, y: np.true_divide(x, y), real(), positive(3)),
    sample("numpy.power", lambda x, y: x**y, positive(3, 1), real(4), standard=True),
    sample("numpy.power", lambda x, y: np.power(x, y), cplx(3), cplx(2, 1)),
    sample("numpy.power", lambda y: np.power(-2.0, y), cplx(3)),
    sample("numpy.power", lambda x: x**3 + x**-2 + 2.0**x, 1 + positive(3)),
    sample("numpy.power", lambda x: x**2 + x**1, real(3)),
    sample("numpy.power", lambda x, y: math.pow(x, y) + pow(y, x), positive(), positive()),
    sample("numpy.power", lambda x: x ** np.arange(3), 0.0, expect=(1.0,)),
    sample("numpy.power", lambda x: x**0, WITH_ZERO, expect=([0, 0, 0],)),
    sample("numpy.power", lambda y: 0.0**y, positive(2), expect=([0, 0],)),
    sample("numpy.float_power", lambda x, y: np.float_power(x, y), positive(3, 1), real(2)),
    sample("numpy.float_power", lambda x: np.float_power(x, -1.5), cplx(3)),
    sample("numpy.negative", lambda x: -x, cplx(3), standard=True),
    sample("numpy.positive", lambda x: +x, cplx(3), standard=True),
    sample("numpy.remainder", lambda x, y: x % y, 5 * real(2, 3), -positive(3), standard=True),
    sample("numpy.remainder", lambda x, y: x % y + x // y, 7.3, 2.1),
    sample("numpy.absolute", lambda x: np.abs(x), cplx(2, 3), standard=True),
    sample("numpy.absolute", lambda x: abs(x) + np.fabs(x), real(4)),
    sample("numpy.absolute", lambda x, z: math.fabs(x) * abs(z), -1.5, cplx()),
    sample("numpy.absolute", lambda x: np.abs(x), WITH_ZERO, expect=([-1, 0, 1],)),
    sample("numpy.absolute", lambda z: np.abs(z), 1j * WITH_ZERO, expect=([-1j, 0, 1j],)),
    sample("numpy.conjugate", lambda z: np.conj(z), cplx(3), standard=True),
    sample("numpy.conjugate", lambda z, x: z.conjugate() * x.conj(), cplx(), real(3)),
    sample("numpy.real", lambda z: np.real(z) * 2, cplx(3), standard=True),
    sample("numpy.real", lambda z, x: z.real * x.real, cplx(), real(3)),
    sample("numpy.imag", lambda z: np.imag(z) * 2, cplx(3), standard=True),
    sample("numpy.imag", lambda z, x: z.imag + x.imag, cplx(), real(3)),
    sample("numpy.where", lambda x, y: np.where(MASK, x, y), real(2, 1), cplx(3)),
    sample(
        "numpy.where", lambda x: np.where(x > 0, np.log(x), 0), WITH_ZERO, expect=([0, 0, 1 / 3],)
    ),
]
