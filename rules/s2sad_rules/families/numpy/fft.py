"""`numpy.fft`.

The adjoint of a transform is the opposite transform with the same scale factor, cut or padded to
the length of the input. The real transforms store half of the spectrum, so an entry that also
stands for its mirror image counts twice on the way back from `irfft`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj, project, times
from s2sad_rules.arrays.namespaces import Array, is_complex, namespace
from s2sad_rules.arrays.residence import filled
from s2sad_rules.arrays.shaping import Axes, Shape, axes_from_zero, integers, resized
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback

Norm = str | None


@bookkeeping
def opposite(norm: Norm) -> Any:
    """The `norm` under which the opposite transform has the same scale factor."""
    return {"ortho": "ortho", "forward": "backward"}.get(norm or "backward", "forward")


@bookkeeping
def transformed_axes(a: Array, s: Any, axes: Any) -> Axes:
    if axes is None:
        axes = range(-(a.ndim if s is None else len(_as_sequence(s))), 0)
    found = axes_from_zero(axes, a.ndim)
    if not found or len(set(found)) < len(found):
        cause = "a transform over no axis, or twice over one, has no rule"
        raise Refusal(cause, "Name each axis once in a call.")
    return found


@bookkeeping
def _as_sequence(s: Any) -> Any:
    return s if isinstance(s, list | tuple) else integers(s)


@bookkeeping
def _full_lengths(d_out: Array, a: Array, s: Any, axes: Axes) -> Shape:
    """The lengths of the whole spectrum, of whose last axis a real transform gives half."""
    last = None if s is None else _as_sequence(s)[-1]
    last = a.shape[axes[-1]] if last in (None, -1) else int(last)
    return (*(d_out.shape[axis] for axis in axes[:-1]), last)


@bookkeeping
def _multiplicities(like: Array, axis: int, length: int) -> Array:
    """How many entries of a whole spectrum of this length each in the stored half stands for."""
    xp = namespace(like)
    counts = filled(like, (length // 2 + 1,), 1, xp.finfo(like.dtype).dtype)
    counts[1 : (length + 1) // 2] = 2
    return xp.reshape(counts, (-1,) + (1,) * (like.ndim - 1 - axis))


def _as_complex(d_out: Array) -> Array:
    return d_out if is_complex(d_out) else d_out + 0j


def _complex_transform(name: str, d_out: Array, axes: Axes, norm: Norm) -> Array:
    xp, d_out = namespace(d_out), _as_complex(d_out)
    if len(axes) == 1:
        return getattr(xp.fft, name)(d_out, axis=axes[0], norm=norm)
    if xp is np:  # else NumPy makes a new array for each axis
        return getattr(np.fft, f"{name}n")(
            d_out, axes=axes, norm=norm, out=np.empty(d_out.shape, d_out.dtype)
        )
    return getattr(xp.fft, f"{name}n")(d_out, axes=axes, norm=norm)


def in_input_shape(cotangent: Array, a: Array, axes: Axes) -> Array:
    """Undo the padding or cutting that `n` or `s` asked for."""
    for axis in axes:
        cotangent = resized(cotangent, axis, a.shape[axis])
    return project(cotangent, a)


@pullback("numpy.fft.fftn", wrt="a", linear=True)
def fftn_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = None, norm: Norm = None
) -> Array:
    axes = transformed_axes(a, s, axes)
    return in_input_shape(_complex_transform("ifft", d_out, axes, opposite(norm)), a, axes)


@pullback("numpy.fft.ifftn", wrt="a", linear=True)
def ifftn_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = None, norm: Norm = None
) -> Array:
    axes = transformed_axes(a, s, axes)
    return in_input_shape(_complex_transform("fft", d_out, axes, opposite(norm)), a, axes)


@pullback("numpy.fft.rfftn", wrt="a", linear=True)
def rfftn_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = None, norm: Norm = None
) -> Array:
    """A device needs a complex transform: cuFFT's real one is undefined without symmetry."""
    xp = namespace(d_out)
    axes = transformed_axes(a, s, axes)
    lengths = _full_lengths(d_out, a, s, axes)
    if xp is np:
        halved = d_out / _multiplicities(d_out, axes[-1], lengths[-1])
        return in_input_shape(np.fft.irfftn(halved, lengths, axes, opposite(norm)), a, axes)
    back = xp.fft.ifftn(_as_complex(d_out), s=lengths, axes=axes, norm=opposite(norm))
    return in_input_shape(xp.real(back), a, axes)


@pullback("numpy.fft.irfftn", wrt="a", linear=True)
def irfftn_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = None, norm: Norm = None
) -> Array:
    axes = transformed_axes(a, s, axes)
    back = namespace(d_out).fft.rfftn(d_out, axes=axes, norm=opposite(norm))
    return in_input_shape(back * _multiplicities(d_out, axes[-1], d_out.shape[axes[-1]]), a, axes)


@pullback("numpy.fft.fft", wrt="a", linear=True)
def fft_pullback(
    d_out: Array, a: Array, n: int | None = None, axis: int = -1, norm: Norm = None
) -> Array:
    return fftn_pullback(d_out, a, (n,), axis, norm)


@pullback("numpy.fft.fft2", wrt="a", linear=True)
def fft2_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = (-2, -1), norm: Norm = None
) -> Array:
    return fftn_pullback(d_out, a, s, axes, norm)


@pullback("numpy.fft.ifft", wrt="a", linear=True)
def ifft_pullback(
    d_out: Array, a: Array, n: int | None = None, axis: int = -1, norm: Norm = None
) -> Array:
    return ifftn_pullback(d_out, a, (n,), axis, norm)


@pullback("numpy.fft.ifft2", wrt="a", linear=True)
def ifft2_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = (-2, -1), norm: Norm = None
) -> Array:
    return ifftn_pullback(d_out, a, s, axes, norm)


@pullback("numpy.fft.rfft", wrt="a", linear=True)
def rfft_pullback(
    d_out: Array, a: Array, n: int | None = None, axis: int = -1, norm: Norm = None
) -> Array:
    return rfftn_pullback(d_out, a, (n,), axis, norm)


@pullback("numpy.fft.rfft2", wrt="a", linear=True)
def rfft2_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = (-2, -1), norm: Norm = None
) -> Array:
    return rfftn_pullback(d_out, a, s, axes, norm)


@pullback("numpy.fft.irfft", wrt="a", linear=True)
def irfft_pullback(
    d_out: Array, a: Array, n: int | None = None, axis: int = -1, norm: Norm = None
) -> Array:
    return irfftn_pullback(d_out, a, (n,), axis, norm)


@pullback("numpy.fft.irfft2", wrt="a", linear=True)
def irfft2_pullback(
    d_out: Array, a: Array, s: Any = None, axes: Any = (-2, -1), norm: Norm = None
) -> Array:
    return irfftn_pullback(d_out, a, s, axes, norm)


@pullback("numpy.fft.hfft", wrt="a", linear=True)
def hfft_pullback(
    d_out: Array, a: Array, n: int | None = None, axis: int = -1, norm: Norm = None
) -> Array:
    return conj(irfft_pullback(d_out, a, n, axis, opposite(norm)))


@pullback("numpy.fft.ihfft", wrt="a", linear=True)
def ihfft_pullback(
    d_out: Array, a: Array, n: int | None = None, axis: int = -1, norm: Norm = None
) -> Array:
    return rfft_pullback(conj(d_out), a, n, axis, opposite(norm))


@pullback("numpy.fft.fftshift", wrt="x", linear=True, passes_nan=True)
def fftshift_pullback(d_out: Array, x: Array, axes: Any = None) -> Array:
    return namespace(d_out).fft.ifftshift(d_out, axes=axes)


@pullback("numpy.fft.ifftshift", wrt="x", linear=True, passes_nan=True)
def ifftshift_pullback(d_out: Array, x: Array, axes: Any = None) -> Array:
    return namespace(d_out).fft.fftshift(d_out, axes=axes)


@pullback("numpy.fft.fftfreq", "scipy.fft.fftfreq", wrt="d", broadcasts=True)
@pullback("numpy.fft.rfftfreq", "scipy.fft.rfftfreq", wrt="d", broadcasts=True)
def fftfreq_pullback(
    cotangent: Array, result: Array, n: int, d: Array = 1.0, *, device: Any = None
) -> Array:
    return times(cotangent, conj(-result / d))
