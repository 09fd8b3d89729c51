"""The sample frequencies of a Fourier transform, which vary with the sample spacing."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj, times
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.table.forms import pullback


@pullback("numpy.fft.fftfreq", "scipy.fft.fftfreq", wrt="d", broadcasts=True)
@pullback("numpy.fft.rfftfreq", "scipy.fft.rfftfreq", wrt="d", broadcasts=True)
def fftfreq_pullback(
    cotangent: Array, result: Array, n: int, d: Array = 1.0, *, device: Any = None
) -> Array:
    return times(cotangent, conj(-result / d))
