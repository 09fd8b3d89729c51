import math

import numpy as np

from tests.rules.harness import real, sample

X = np.array([[7.3, -5.2, 0.4], [-0.6, 3.9, 9.1]])
Y = np.array([2.1, -1.7, 1.25])

SAMPLES = [
    sample("numpy.floor", lambda x: x * (np.floor(x) + np.ceil(x) + np.trunc(x) + np.rint(x)), X),
    sample("numpy.round", lambda x: x * np.round(x) + x.round(), X),
    sample("builtins.round", lambda x: x * (round(x) + round(x, 1) + math.floor(x)), 2.32),
    sample("numpy.fmod", lambda x, y: np.fmod(x, y), X, Y),
    sample("numpy.fmod", lambda x, y: math.fmod(x, y), 1.0, 0.1, expect=(1, -9)),
    sample("math.remainder", lambda x, y: math.remainder(x, y), 7.9, 2.1),
    sample("numpy.divmod", lambda x, y: np.divmod(x, y), X, Y),
    sample("numpy.modf", lambda x: np.modf(x), X),
    sample("numpy.modf", lambda x: math.modf(x), -2.3),
    sample("numpy.frexp", lambda x: np.frexp(x), X),
    sample("numpy.frexp", lambda x: math.frexp(x), -5.3),
    sample("numpy.ldexp", lambda x, n: np.ldexp(x, n), real(2, 1), np.array([3, -2], np.int32)),
    sample("numpy.ldexp", lambda x: math.ldexp(x, 3), real()),
    sample("numpy.copysign", lambda x, y: np.copysign(x, y), X, Y, standard=True),
    sample("numpy.copysign", lambda x, y: math.copysign(x, y), 1.5, -0.3),
    sample("numpy.nextafter", lambda x, y: np.nextafter(x, y), X, Y, standard=True),
]
