import cmath

import numpy as np

from s2sad_rules import abs2, cis, cispi, with_slope
from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("s2sad_rules.cis", lambda x: cis(x), real(2, 3), standard=True),
    sample("s2sad_rules.cis", lambda x: cis(x), real()),
    sample("s2sad_rules.cispi", lambda x: cispi(x), real(2, 3), standard=True),
    sample("s2sad_rules.cispi", lambda x: cispi(x), np.array([-1.0, 0, 0.5, 3])),
    sample("s2sad_rules.cispi", lambda x: cispi(x), real()),
    sample("s2sad_rules.abs2", lambda z: abs2(z), np.array([0, 1 - 2j, 0.3j]), standard=True),
    sample("s2sad_rules.abs2", lambda x, z: abs2(x) * abs2(z), real(3), cplx()),
    sample("s2sad_rules.with_slope", lambda x: with_slope(abs(x) * abs(x), x * x), real(3)),
    sample("numpy.angle", lambda z: np.angle(z), cplx(2, 3)),
    sample("numpy.angle", lambda z: np.angle(z, deg=True), cplx(3)),
    sample("numpy.angle", lambda x: np.angle(x) + np.angle(x, True), real(3)),
    sample("numpy.angle", lambda z: cmath.phase(z), cplx()),
    sample("numpy.angle", lambda z: np.angle(z), np.array([0j, 2]), expect=([0, 0.5j],)),
    sample("numpy.sign", lambda z: np.sign(z), cplx(2, 3), standard=True),
    sample("numpy.sign", lambda x: np.sign(x), real(3), standard=True),
    sample("numpy.sign", lambda z: np.sign(z), cplx()),
    sample("numpy.sign", lambda z: np.sign(z), np.array([0, 2j]), expect=([0, 0.5],)),
    sample("numpy.real_if_close", lambda z: np.real_if_close(z), cplx(3), device=False),
    sample("numpy.real_if_close", lambda x: np.real_if_close(x + 0j), real(3), device=False),
]
