import numpy as np
from scipy import signal

from tests.rules.harness import cplx, positive, real, sample

POLES = np.array([1.5, -0.4, 0.3])


def sections(taps):
    return np.hstack([taps, np.ones((2, 1)), 0.3 * taps[:, :2]]).copy()


SAMPLES = [
    sample(
        "scipy.signal.convolve",
        lambda a, b: signal.convolve(a, b),
        cplx(3, 2),
        cplx(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.convolve",
        lambda a, b: signal.convolve(a, b, "same", method="direct"),
        real(3),
        real(6),
        device=False,
    ),
    sample(
        "scipy.signal.fftconvolve",
        lambda a, b: signal.fftconvolve(a, b, mode="same"),
        real(4, 5),
        real(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.oaconvolve",
        lambda a, b: signal.oaconvolve(a, b, "valid"),
        real(2),
        real(5),
        device=False,
    ),
    sample(
        "scipy.signal.correlate",
        lambda a, b: signal.correlate(a, b),
        cplx(3, 2),
        cplx(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.correlate",
        lambda a, b: signal.correlate(a, b, "same"),
        real(5),
        real(2),
        device=False,
    ),
    sample(
        "scipy.signal.correlate",
        lambda a, b: signal.correlate(a, b, "same"),
        real(3),
        real(6),
        device=False,
    ),
    sample(
        "scipy.signal.correlate",
        lambda a, b: signal.correlate(a, b, "same", "direct"),
        real(3, 4),
        real(4, 2),
        device=False,
    ),
    sample(
        "scipy.signal.correlate",
        lambda a, b: signal.correlate(a, b, "valid", "fft"),
        cplx(2),
        cplx(5),
        device=False,
    ),
    sample(
        "scipy.signal.convolve2d",
        lambda a, b: signal.convolve2d(a, b, fillvalue=0.5),
        cplx(3, 2),
        cplx(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.convolve2d",
        lambda a, b: signal.convolve2d(a, b, "same", "wrap"),
        real(3, 4),
        real(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.convolve2d",
        lambda a, b: signal.convolve2d(a, b, "same", "symm"),
        real(2, 2),
        real(4, 5),
        device=False,
    ),
    sample(
        "scipy.signal.convolve2d",
        lambda a, b: signal.convolve2d(a, b, "valid"),
        real(2, 2),
        real(3, 4),
        device=False,
    ),
    sample(
        "scipy.signal.correlate2d",
        lambda a, b: signal.correlate2d(a, b, "same", "symm"),
        cplx(3, 4),
        cplx(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.correlate2d",
        lambda a, b: signal.correlate2d(a, b, boundary="wrap"),
        real(3, 4),
        real(2, 3),
        device=False,
    ),
    sample(
        "scipy.signal.correlate2d",
        lambda a, b: signal.correlate2d(a, b, "valid"),
        real(2, 2),
        real(3, 4),
        device=False,
    ),
    sample(
        "scipy.signal.lfilter",
        lambda b, a, x: signal.lfilter(b, a, x, axis=0),
        cplx(2),
        POLES + 0.1j,
        cplx(5, 2),
        device=False,
    ),
    sample(
        "scipy.signal.lfilter",
        lambda b, s, x: signal.lfilter(b, s, x),
        real(5),
        positive(),
        real(3),
        device=False,
    ),
    sample(
        "scipy.signal.lfilter",
        lambda s, x: signal.lfilter([1 - s], [1, -s], x),
        0.7,
        real(5),
        device=False,
    ),
    sample(
        "scipy.signal.lfilter",
        lambda b, a, x, state: signal.lfilter(b, a, x, zi=state),
        real(2),
        POLES,
        real(2, 4),
        real(2, 2),
        device=False,
    ),
    sample(
        "scipy.signal.sosfilt",
        lambda b, x: signal.sosfilt(sections(b), x),
        real(2, 3),
        real(5),
        device=False,
    ),
    sample(
        "scipy.signal.sosfilt",
        lambda b, x, state: signal.sosfilt(sections(b), x, zi=state),
        real(2, 3),
        real(5),
        real(2, 2),
        device=False,
    ),
]
