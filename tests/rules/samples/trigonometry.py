import cmath
import math

import numpy as np

from tests.rules.harness import cplx, positive, real, sample, uniform

INSIDE = uniform(-0.9, 0.9, 4)
QUADRANTS = np.array([1.3 + 0.6j, -1.7 + 0.4j, -0.5 - 1.6j, 2.1 - 0.3j])
ORIGIN = np.zeros(1)

SAMPLES = [
    sample("numpy.sin", lambda x: np.sin(x), cplx(3), standard=True),
    sample("numpy.sin", lambda x, z: math.sin(x) * cmath.sin(z), real(), cplx()),
    sample("numpy.cos", lambda x: np.cos(x), cplx(3), standard=True),
    sample("numpy.cos", lambda x: np.cos(x), np.array(0.4)),
    sample("numpy.tan", lambda x: np.tan(x), QUADRANTS, standard=True),
    sample("numpy.sinh", lambda x: np.sinh(x), cplx(3), standard=True),
    sample("numpy.cosh", lambda x: np.cosh(x), cplx(3), standard=True),
    sample("numpy.tanh", lambda x: np.tanh(x), QUADRANTS, standard=True),
    sample("numpy.tanh", lambda x: np.tanh(x), real(2, 3)),
    sample("numpy.arcsin", lambda x: np.asin(x), INSIDE, standard=True),
    sample("numpy.arcsin", lambda x: np.arcsin(x), QUADRANTS),
    sample("numpy.arcsin", lambda x: math.asin(x), 0.3),
    sample("numpy.arcsin", lambda x: np.arcsin(x), np.array([-1.0, 1]), expect=([np.inf] * 2,)),
    sample("numpy.arccos", lambda x: np.acos(x), INSIDE, standard=True),
    sample("numpy.arccos", lambda x: np.arccos(x), QUADRANTS),
    sample("numpy.arctan", lambda x: np.atan(x), real(3), standard=True),
    sample("numpy.arctan", lambda x: np.arctan(x), QUADRANTS),
    sample("numpy.arcsinh", lambda x: np.asinh(x), real(3), standard=True),
    sample("numpy.arcsinh", lambda x: np.arcsinh(x), QUADRANTS),
    sample("numpy.arccosh", lambda x: np.acosh(x), 1 + positive(3), standard=True),
    sample("numpy.arccosh", lambda x: np.arccosh(x), QUADRANTS),
    sample("numpy.arccosh", lambda x: cmath.acosh(x) + cmath.acosh(x - 3), 0.4),
    sample("numpy.arctanh", lambda x: np.atanh(x), INSIDE, standard=True),
    sample("numpy.arctanh", lambda x: np.arctanh(x), QUADRANTS),
    sample("numpy.arctan2", lambda y, x: np.atan2(y, x), real(3, 1), real(2), standard=True),
    sample("numpy.arctan2", lambda y, x: math.atan2(y, x), 0.3, -1.2),
    sample("numpy.arctan2", lambda y, x: np.arctan2(y, x), ORIGIN, ORIGIN, expect=([0], [0])),
    sample("numpy.hypot", lambda x, y: np.hypot(x, y), real(3, 1), real(2), standard=True),
    sample("numpy.hypot", lambda x, y: math.hypot(x, y), real(), real()),
    sample("numpy.hypot", lambda x, y: np.hypot(x, y), ORIGIN, ORIGIN, expect=([0], [0])),
    sample("numpy.deg2rad", lambda x: np.deg2rad(x) + np.radians(x), real(3)),
    sample("numpy.rad2deg", lambda x: np.rad2deg(x) + np.degrees(x), real(3)),
    sample("numpy.sinc", lambda x: np.sinc(x), np.array([0, 0.05, -0.3, 2.2])),
    sample("numpy.sinc", lambda x: np.sinc(x), np.array([0, 0.03 + 0.04j, -0.3j, 1.2 + 0.2j])),
]
