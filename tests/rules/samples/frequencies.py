import numpy as np

from tests.rules.harness import sample

SAMPLES = [
    sample("numpy.fft.fftfreq", lambda d: np.fft.fftfreq(5, d), 0.3),
    sample("numpy.fft.rfftfreq", lambda d: np.fft.rfftfreq(6, d=d), 0.3),
]
