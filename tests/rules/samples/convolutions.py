import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.convolve", lambda a, v: np.convolve(a, v), cplx(5), cplx(3)),
    sample("numpy.convolve", lambda a, v: np.convolve(a, v, "same"), real(5), real(4)),
    sample("numpy.convolve", lambda a, v: np.convolve(a, v, "same"), real(2), real(5)),
    sample("numpy.convolve", lambda a, v: np.convolve(a, v, mode="valid"), real(3), real(5)),
    sample("numpy.convolve", lambda a, s: np.convolve(a, s), real(3), real(), device=False),
    sample("numpy.correlate", lambda a, v: np.correlate(a, v), cplx(5), cplx(3)),
    sample("numpy.correlate", lambda a, v: np.correlate(a, v, "full"), cplx(2), cplx(4)),
    sample("numpy.correlate", lambda a, v: np.correlate(a, v, "same"), real(5), real(2)),
    sample("numpy.correlate", lambda a, v: np.correlate(a, v, "same"), real(4), real(4)),
    sample("numpy.correlate", lambda a, v: np.correlate(a, v, "same"), real(2), real(5)),
]
