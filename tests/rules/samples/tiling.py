import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.roll", lambda x: np.roll(x, 2), cplx(2, 3), standard=True),
    sample("numpy.roll", lambda x: np.roll(x, (1, -2), axis=(0, 1)), real(3, 5), standard=True),
    sample("numpy.tile", lambda x: np.tile(x, (2, 1, 2)), cplx(2, 3), standard=True),
    sample("numpy.tile", lambda x: np.tile(x, 2), real(2, 3)),
    sample("numpy.tile", lambda s: np.tile(s, 3), real()),
    sample("numpy.repeat", lambda x: np.repeat(x, 2), real(2, 3), standard=True),
    sample("numpy.repeat", lambda x: np.repeat(x, [2, 0, 3], axis=-1), cplx(2, 3)),
    sample("numpy.repeat", lambda s: np.repeat(s, 3), real()),
    sample("ndarray.repeat", lambda x: x.repeat(3, 0), real(2, 2)),
    sample("numpy.resize", lambda x: np.resize(x, (2, 4)), cplx(3)),
    sample("numpy.resize", lambda x: np.resize(x, 4), real(2, 3)),
]
