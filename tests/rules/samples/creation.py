import numpy as np

from tests.rules.harness import cplx, positive, real, sample

SAMPLES = [
    sample("numpy.full", lambda s: np.full((2, 3), s), cplx()),
    sample("numpy.full", lambda x: np.full((2, 3), x), real(3)),
    sample("numpy.full", lambda x: np.full(3, x), real(1, 3), device=False),
    sample("numpy.full_like", lambda x, s: np.full_like(x, s), real(2, 3), real(), standard=True),
    sample("numpy.arange", lambda start, stop, step: np.arange(start, stop, step), 0.3, 2.0, 0.4),
    sample("numpy.arange", lambda stop: np.arange(stop), 3.5),
    sample("numpy.linspace", lambda a, b: np.linspace(a, b, 5), real(), cplx()),
    sample("numpy.linspace", lambda a, b: np.linspace(a, b, 1), real(), real()),
    sample(
        "numpy.linspace",
        lambda a, b: np.linspace(a, b, 4, endpoint=False, axis=1),
        real(2, 1),
        real(3),
    ),
    sample("numpy.linspace", lambda a, b: np.linspace(a, b, 4, retstep=True), real(2), real()),
    sample(
        "numpy.logspace",
        lambda a, b, base: np.logspace(a, b, 4, base=base),
        real(2),
        real(),
        positive(),
    ),
    sample(
        "numpy.logspace",
        lambda a, base: np.logspace(a, 1.0, 3, base=base, axis=-1),
        real(),
        positive(2),
        device=False,
    ),
    sample(
        "numpy.geomspace",
        lambda a, b: np.geomspace(a, b, 4),
        -positive(2),
        -positive(),
        device=False,
    ),
    sample("numpy.geomspace", lambda a, b: np.geomspace(a, b, 3, endpoint=False), cplx(), cplx()),
]
