"""Voigt lines on a baseline fitted to a phased spectrum, amplitudes by variable projection."""

import numpy as np
from scipy.linalg import lstsq, toeplitz
from scipy.signal import savgol_filter
from scipy.special import pseudo_huber, voigt_profile, wofz
from scipy.stats import entropy

from tests.conformance.cases import case, cplx


def line(frequency, centre, gauss, lorentz):
    z = (frequency - centre + 1j * lorentz) / (gauss * np.sqrt(2))
    return wofz(z) / (gauss * np.sqrt(2 * np.pi))


@case(
    np.array([[-0.21, 0.03, 0.025], [0.04, 0.04, 0.02], [0.27, 0.035, 0.03]]),
    np.array([12.0, -30.0]),
    cplx(48) * np.exp(-np.arange(48) / 15),
    wrt=(0, 1),
)
def residual(peaks, phases, decay):
    spectrum = np.fft.fftshift(np.fft.fft(decay, n=64))
    frequency = np.fft.fftshift(np.fft.fftfreq(64))
    spectrum = spectrum * np.exp(
        1j * np.deg2rad(np.polynomial.polynomial.polyval(frequency, phases))
    )
    shapes = [line(frequency, *peak).real for peak in peaks]
    solvent = voigt_profile(frequency, peaks[:, 1].mean(), 2 * peaks[:, 2].max())
    design = np.column_stack([*shapes, solvent, np.vander(frequency, 3)])
    whitening = toeplitz(np.r_[1, -0.2, np.zeros(62)])
    amplitudes, *_ = lstsq(whitening @ design, whitening @ spectrum.real)
    misfit = spectrum.real - design @ amplitudes
    slope = savgol_filter(spectrum.real, 7, 3, deriv=1) ** 2
    spread = misfit.std(ddof=design.shape[1])
    return pseudo_huber(1.345, misfit / spread).mean() + np.log(spread) + entropy(slope)
