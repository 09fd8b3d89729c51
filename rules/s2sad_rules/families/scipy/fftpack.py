"""`scipy.fftpack`: the transforms of `scipy.fft`, under older conventions."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.shaping import resized
from s2sad_rules.families.scipy.cosine_transforms import INVERSE_TYPE
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.table.forms import bookkeeping, composite

_HOME = "scipy.fftpack"


@composite(f"{_HOME}.fft")
def fft(x: Array, n: int | None = None, axis: int = -1) -> Array:
    return scipy.fft.fft(x, n, axis)


@composite(f"{_HOME}.ifft")
def ifft(x: Array, n: int | None = None, axis: int = -1) -> Array:
    return scipy.fft.ifft(x, n, axis)


@composite(f"{_HOME}.fftn")
def fftn(x: Array, shape: Any = None, axes: Any = None) -> Array:
    return scipy.fft.fftn(x, shape, axes)


@composite(f"{_HOME}.ifftn")
def ifftn(x: Array, shape: Any = None, axes: Any = None) -> Array:
    return scipy.fft.ifftn(x, shape, axes)


@composite(f"{_HOME}.rfft")
def rfft(x: Array, n: int | None = None, axis: int = -1) -> Array:
    """Real and imaginary parts in turn, without the imaginary parts that are always zero."""
    rows = np.moveaxis(np.asarray(x), axis, -1)
    size = rows.shape[-1] if n is None else n
    spectrum = scipy.fft.rfft(rows, size)
    parts = np.stack([np.real(spectrum), np.imag(spectrum)], axis=-1)
    parts = np.reshape(parts, (*rows.shape[:-1], -1))
    return np.moveaxis(np.concatenate([parts[..., :1], parts[..., 2 : size + 1]], -1), -1, axis)


@composite(f"{_HOME}.irfft")
def irfft(x: Array, n: int | None = None, axis: int = -1) -> Array:
    rows = np.moveaxis(np.asarray(x), axis, -1)
    size = rows.shape[-1] if n is None else n
    rows = resized(resized(rows, -1, size), -1, size // 2 * 2 + 1)
    spectrum = np.concatenate([rows[..., :1], rows[..., 1::2] + 1j * rows[..., 2::2]], axis=-1)
    return np.moveaxis(scipy.fft.irfft(spectrum, size), -1, axis)


def _declare_real_transforms(family: str, prefix: str) -> None:
    """An inverse is the transform of the inverse type, and is not scaled."""
    types = INVERSE_TYPE if prefix else {kind: kind for kind in INVERSE_TYPE}

    @composite(f"{_HOME}.{prefix}{family}")
    def along_axis(
        x: Array, type: int = 2, n: int | None = None, axis: int = -1, norm: Any = None
    ) -> Array:
        return getattr(scipy.fft, family)(x, types[type], n, axis, norm)

    @composite(f"{_HOME}.{prefix}{family}n")
    def along_axes(
        x: Array, type: int = 2, shape: Any = None, axes: Any = None, norm: Any = None
    ) -> Array:
        return getattr(scipy.fft, f"{family}n")(x, types[type], shape, axes, norm)


for _family in ("dct", "dst"):
    _declare_real_transforms(_family, "")
    _declare_real_transforms(_family, "i")


@stand_in(f"{_HOME}.convolve.convolve")
def convolve(
    inout: Array, omega: Array, swap_real_imag: bool = False, overwrite_x: bool = False
) -> Array:
    """The filter behind `diff`, `hilbert` and the other pseudo-differential operators."""
    real, imaginary = (0.0, omega) if swap_real_imag else (omega, 0.0)
    return convolve_z(inout, real, imaginary, overwrite_x)


@stand_in(f"{_HOME}.convolve.convolve_z")
def convolve_z(
    inout: Array, omega_real: Array, omega_imag: Array, overwrite_x: bool = False
) -> Array:
    spectrum = rfft(np.asarray(inout, dtype=float))
    size = len(spectrum)
    filtered = size * irfft(spectrum * omega_real + (spectrum * omega_imag)[_swapped(size)])
    if overwrite_x and isinstance(inout, np.ndarray) and inout.dtype == float:
        inout[...] = filtered
    return filtered


@bookkeeping
def _swapped(size: int) -> Array:
    """The positions with each real part and its imaginary part exchanged."""
    return np.clip((np.arange(size) - 1 ^ 1) + 1, 0, size - 1)
