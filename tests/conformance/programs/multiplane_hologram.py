# ruff: noqa: B905
"""Amplitude error of a phase-only hologram propagated to several planes by the angular spectrum."""

import numpy as np
from numpy.fft import fft2, fftfreq, ifft2

from tests.conformance.cases import case, uniform

WAVELENGTH = 0.532  # microns
PITCH = 8.0
N = 16


def propagate(field, z):
    ny, nx = field.shape
    field = np.pad(field, ((ny // 2, ny // 2), (nx // 2, nx // 2)))
    FX, FY = np.meshgrid(fftfreq(2 * nx, d=PITCH), fftfreq(2 * ny, d=PITCH))
    arg = 1 / WAVELENGTH**2 - FX**2 - FY**2
    kz = 2 * np.pi * (np.sqrt(np.maximum(arg, 0)) - 1 / WAVELENGTH)
    H = np.where(arg > 0, np.exp(1j * kz * z), 0)
    out = ifft2(fft2(field) * H)
    return out[ny // 2 : ny // 2 + ny, nx // 2 : nx // 2 + nx]


def plane_error(field, target):
    amp = np.abs(field)
    scale = (amp * target).sum() / (amp * amp).sum()
    return np.mean(np.square(scale * amp - target))


@case(
    uniform(-np.pi, np.pi, N, N),
    np.array([300.0, 550.0, 800.0]),
    uniform(0, 1, 3, N, N),
    wrt=(0, 1),
)
def hologram_loss(phase, distances, targets):
    y, x = np.ogrid[-1 : 1 : N * 1j, -1 : 1 : N * 1j]
    beam = np.exp(-(x**2 + y**2) / 1.5)
    slm = beam * np.exp(1j * phase)
    return sum(plane_error(propagate(slm, z), t) for z, t in zip(distances, targets))
