"""`scipy.fft`: NumPy's transforms under other parameter names.

`overwrite_x` is left out, since it lets a transform destroy its input.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.numpy import fft
from s2sad_rules.families.numpy.fft import Norm
from s2sad_rules.table.forms import pullback


@pullback("scipy.fft.fft", wrt="x", linear=True)
def scipy_fft_pullback(
    d_out: Array, x: Array, n: Any = None, axis: int = -1, norm: Norm = None, *, workers: Any = None
) -> Array:
    return fft.fft_pullback(d_out, x, n, axis, norm)


@pullback("scipy.fft.ifft", wrt="x", linear=True)
def scipy_ifft_pullback(
    d_out: Array, x: Array, n: Any = None, axis: int = -1, norm: Norm = None, *, workers: Any = None
) -> Array:
    return fft.ifft_pullback(d_out, x, n, axis, norm)


@pullback("scipy.fft.rfft", wrt="x", linear=True)
def scipy_rfft_pullback(
    d_out: Array, x: Array, n: Any = None, axis: int = -1, norm: Norm = None, *, workers: Any = None
) -> Array:
    return fft.rfft_pullback(d_out, x, n, axis, norm)


@pullback("scipy.fft.irfft", wrt="x", linear=True)
def scipy_irfft_pullback(
    d_out: Array, x: Array, n: Any = None, axis: int = -1, norm: Norm = None, *, workers: Any = None
) -> Array:
    return fft.irfft_pullback(d_out, x, n, axis, norm)


@pullback("scipy.fft.hfft", wrt="x", linear=True)
def scipy_hfft_pullback(
    d_out: Array, x: Array, n: Any = None, axis: int = -1, norm: Norm = None, *, workers: Any = None
) -> Array:
    return fft.hfft_pullback(d_out, x, n, axis, norm)


@pullback("scipy.fft.ihfft", wrt="x", linear=True)
def scipy_ihfft_pullback(
    d_out: Array, x: Array, n: Any = None, axis: int = -1, norm: Norm = None, *, workers: Any = None
) -> Array:
    return fft.ihfft_pullback(d_out, x, n, axis, norm)


@pullback("scipy.fft.fft2", wrt="x", linear=True)
def scipy_fft2_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = (-2, -1),
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.fftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.fftn", wrt="x", linear=True)
def scipy_fftn_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = None,
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.fftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.ifft2", wrt="x", linear=True)
def scipy_ifft2_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = (-2, -1),
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.ifftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.ifftn", wrt="x", linear=True)
def scipy_ifftn_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = None,
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.ifftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.rfft2", wrt="x", linear=True)
def scipy_rfft2_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = (-2, -1),
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.rfftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.rfftn", wrt="x", linear=True)
def scipy_rfftn_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = None,
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.rfftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.irfft2", wrt="x", linear=True)
def scipy_irfft2_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = (-2, -1),
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.irfftn_pullback(d_out, x, s, axes, norm)


@pullback("scipy.fft.irfftn", wrt="x", linear=True)
def scipy_irfftn_pullback(
    d_out: Array,
    x: Array,
    s: Any = None,
    axes: Any = None,
    norm: Norm = None,
    *,
    workers: Any = None,
) -> Array:
    return fft.irfftn_pullback(d_out, x, s, axes, norm)
