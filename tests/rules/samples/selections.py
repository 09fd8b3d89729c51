import numpy as np

from tests.rules.harness import cplx, is_at_least, real, sample, uniform

X = np.array([1.0, 2.0, 0.0, -np.inf])
Y = np.array([1.0, 0.0, 5.0, -np.inf])
HOLES = np.array([np.nan, 2.0, 1.0])
RAMP = np.array([-1.0, 0.0, 0.5, 1.0, 2.0])
SPREAD = np.array([[-1.3, 0.1, 0.9], [1.4, -0.9, 0.2]])
LOW = uniform(-0.8, -0.2, 3)
UNBOUNDED = np.array([np.nan, np.inf, 0.5])

SAMPLES = [
    sample("numpy.maximum", lambda x, y: np.maximum(x, y), real(3, 1), real(4), standard=True),
    sample("numpy.maximum", lambda x: np.maximum(x, 0), real(4)),
    sample("numpy.maximum", lambda x, y: np.maximum(x, y), real(), real()),
    sample(
        "numpy.maximum",
        lambda x, y: np.maximum(x, y),
        X,
        Y,
        expect=([0.5, 1, 0, 0.5], [0.5, 0, 1, 0.5]),
    ),
    sample("numpy.minimum", lambda x, y: np.minimum(x, y), real(3, 1), real(4), standard=True),
    sample(
        "numpy.minimum",
        lambda x, y: np.minimum(x, y),
        X,
        Y,
        expect=([0.5, 0, 1, 0.5], [0.5, 1, 0, 0.5]),
    ),
    sample("numpy.fmax", lambda x, y: np.fmax(x, y), real(3, 1), real(4)),
    sample(
        "numpy.fmax",
        lambda x, y: np.fmax(x, y),
        HOLES,
        np.ones(3),
        expect=([0, 1, 0.5], [1, 0, 0.5]),
    ),
    sample("numpy.fmin", lambda x, y: np.fmin(x, y), real(3, 1), real(4)),
    sample(
        "numpy.fmin",
        lambda x, y: np.fmin(x, y),
        HOLES,
        np.ones(3),
        expect=([0, 0, 0.5], [1, 1, 0.5]),
    ),
    sample("numpy.clip", lambda x, low, high: np.clip(x, low, high), SPREAD, LOW, 0.5),
    sample("numpy.clip", lambda x, low, high: np.clip(x, low, high), SPREAD, -LOW, -0.1),
    sample("numpy.clip", lambda x, high: np.clip(x, None, high), SPREAD, 0.5),
    sample("numpy.clip", lambda x, low: np.clip(x, low, None), SPREAD, LOW),
    sample("numpy.clip", lambda x, low: np.clip(x, a_min=low, a_max=0.5), SPREAD, LOW),
    sample(
        "numpy.clip",
        lambda x, low: np.clip(x, min=low),
        SPREAD,
        LOW,
        device=False,
        works=is_at_least(np, "2.1"),
    ),
    sample("numpy.clip", lambda x: np.clip(x, 0, 1), RAMP, expect=([0, 1, 1, 1, 0],)),
    sample("ndarray.clip", lambda x, low: x.clip(low, 0.5), SPREAD, LOW),
    sample("ndarray.clip", lambda x, low: x.clip(low), SPREAD, LOW),
    sample("ndarray.clip", lambda x, high: x.clip(max=high), SPREAD, 0.5),
    sample("numpy.heaviside", lambda x: np.heaviside(RAMP, x), real(2, 1)),
    sample("numpy.nan_to_num", lambda z: np.nan_to_num(z), cplx(3)),
    sample(
        "numpy.nan_to_num",
        lambda x: np.nan_to_num(x, nan=1.0, posinf=2.0),
        UNBOUNDED,
        expect=([0, 0, 1],),
    ),
    sample(
        "numpy.nan_to_num",
        lambda z: np.nan_to_num(z),
        np.array([complex(1, np.nan)]),
        expect=([1],),
    ),
]
