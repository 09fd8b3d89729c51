"""`scipy.signal`: convolutions in any number of dimensions, and recursive filters."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import (
    Array,
    Pair,
    is_complex,
    is_cupy_array,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.shaping import (
    as_array,
    between,
    flattened,
    padded,
    reshaped,
    resized,
    scipy_module,
)
from s2sad_rules.families.numpy.convolutions import of_full
from s2sad_rules.families.numpy.padding import pad_pullback
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, composite, pullback


def _mirrored(kernel: Array) -> Array:
    """A correlation is the convolution with the mirrored kernel."""
    return conj(namespace(kernel).flip(kernel) if shape_of(kernel) else kernel)


def _against(d_full: Array, other: Array, mode: str = "valid") -> Array:
    if not shape_of(other):
        return d_full * conj(other)
    method = "direct" if is_cupy_array(d_full) else "auto"  # CuPy chooses only for vectors
    return scipy_module("signal", d_full).convolve(d_full, _mirrored(other), mode, method)


_CONVOLVE = ("scipy.signal.convolve", "scipy.signal.fftconvolve", "scipy.signal.oaconvolve")


@pullback(*_CONVOLVE, wrt="in1")
def signal_convolve_left_pullback(
    d_out: Array, in1: Array, in2: Array, mode: str = "full", *, method: str = "auto"
) -> Array:
    return _against(of_full(d_out, in1, in2), in2)


@pullback(*_CONVOLVE, wrt="in2")
def signal_convolve_right_pullback(
    d_out: Array, in1: Array, in2: Array, mode: str = "full", *, method: str = "auto"
) -> Array:
    return _against(of_full(d_out, in1, in2), in1)


@pullback("scipy.signal.correlate", wrt="in1")
def signal_correlate_left_pullback(
    d_out: Array, in1: Array, in2: Array, mode: str = "full", method: str = "auto"
) -> Array:
    return _against(of_full(d_out, in1, in2), _mirrored(in2))


@pullback("scipy.signal.correlate", wrt="in2")
def signal_correlate_right_pullback(
    d_out: Array, in1: Array, in2: Array, mode: str = "full", method: str = "auto"
) -> Array:
    return _mirrored(_against(of_full(d_out, in1, in2), in1))


@bookkeeping
def _extension(kernel: Array, boundary: str, fillvalue: Any) -> tuple[Any, str, dict[str, Any]]:
    """The arguments of `pad` that extend an image as far as a full convolution reads it."""
    widths = [(length - 1, length - 1) for length in kernel.shape]
    if boundary in ("fill", "pad"):
        return widths, "constant", {"constant_values": fillvalue}
    return widths, "wrap" if boundary in ("wrap", "circular") else "symmetric", {}


def _filtered_back(
    d_full: Array, image: Array, kernel: Array, boundary: str, fillvalue: Any
) -> Pair:
    widths, mode, options = _extension(kernel, boundary, fillvalue)
    extended = namespace(image).pad(image, widths, mode, **options)
    d_image = pad_pullback(_against(d_full, kernel, "full"), image, widths, mode)
    return d_image, _mirrored(_against(extended, d_full))


@pullback("scipy.signal.convolve2d", wrt=("in1", "in2"))
def convolve2d_pullback(
    d_out: Array,
    in1: Array,
    in2: Array,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: Any = 0,
) -> Pair:
    return _filtered_back(of_full(d_out, in1, in2), in1, in2, boundary, fillvalue)


@pullback("scipy.signal.correlate2d", wrt=("in1", "in2"))
def correlate2d_pullback(
    d_out: Array,
    in1: Array,
    in2: Array,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: Any = 0,
) -> Pair:
    if mode == "valid" and in1.size < in2.size and (is_complex(in1) or is_complex(in2)):
        cause = "`correlate2d` conjugates the wrong operand when the second is the larger"
        raise Refusal(cause, "Use `scipy.signal.correlate`.")
    d_full = of_full(d_out, in1, in2, leans_right=True)
    d_image, d_kernel = _filtered_back(d_full, in1, _mirrored(in2), boundary, fillvalue)
    return d_image, _mirrored(d_kernel)


def _filtered_backwards(b: Array, a: Array, d_out: Array, axis: int) -> Array:
    """The adjoint of a filter is the conjugate filter, run from the end."""
    xp = namespace(d_out)
    lfilter = scipy_module("signal", d_out).lfilter
    return xp.flip(lfilter(conj(b), conj(a), xp.flip(d_out, axis), axis), axis)


def _tap_cotangents(d_out: Array, taps: Array, a: Array, signal: Array, axis: int) -> Array:
    """Tap `k` multiplies `signal` delayed by `k`, and the recursion spreads that onwards."""
    xp = namespace(d_out)
    d_drive = _filtered_backwards(xp.ones(1, d_out.dtype), flattened(a, d_out), d_out, axis)
    length = signal.shape[axis]
    totals = [
        xp.sum(d_drive[between(axis, k, None)] * conj(signal[between(axis, 0, max(length - k, 0))]))
        for k in range(flattened(taps, d_out).shape[0])
    ]
    return reshaped(xp.stack(totals), taps)


@pullback("scipy.signal.lfilter", wrt="x")
def lfilter_signal_pullback(d_out: Array, b: Array, a: Array, x: Array, axis: int = -1) -> Array:
    return _filtered_backwards(flattened(b, d_out), flattened(a, d_out), d_out, axis)


@pullback("scipy.signal.lfilter", wrt="b")
def lfilter_numerator_pullback(d_out: Array, b: Array, a: Array, x: Array, axis: int = -1) -> Array:
    return _tap_cotangents(d_out, b, a, x, axis)


@pullback("scipy.signal.lfilter", wrt="a")
def lfilter_denominator_pullback(
    d_out: Array, result: Array, b: Array, a: Array, x: Array, axis: int = -1
) -> Array:
    return -_tap_cotangents(d_out, a, a, result, axis)


@composite("scipy.signal.lfilter")
def lfilter_with_state(b: Array, a: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    """The initial state adds to the first samples that drive the recursion. The final state is
    what would drive the next ones, if the signal went on with zeros.
    """
    x = as_array(x)
    lfilter = scipy_module("signal", x).lfilter
    if zi is None:
        return lfilter(b, a, x, axis)
    b, a, zi = flattened(b, x), flattened(a, x), as_array(zi, x)
    length, order = x.shape[axis], max(a.shape[0], b.shape[0]) - 1
    if zi.ndim != x.ndim or zi.shape[axis] != order:
        raise ValueError(f"zi needs the rank of x, and {order} entries along the filtered axis")
    drive = lfilter(b, a[:1], padded(x, axis, 0, order), axis) + resized(zi, axis, length + order)
    y = lfilter(a[:1], a, drive[between(axis, 0, length)], axis)
    remaining = drive - lfilter(a, a[:1], padded(y, axis, 0, order), axis)
    return y, remaining[between(axis, length, None)]


@composite("scipy.signal.sosfilt")
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    sos, x = namespace(x).atleast_2d(as_array(sos, x)), as_array(x)
    if sos.shape[1:] != (6,) or not (sos[:, 3] == 1).all():
        raise ValueError("sos must have shape (n_sections, 6), with ones in sos[:, 3]")
    lfilter = scipy_module("signal", x).lfilter
    states = []
    for section in range(sos.shape[0]):
        b = sos[section, :3]
        a = namespace(x).concatenate([namespace(x).ones(1, sos.dtype), sos[section, 4:]])
        if zi is None:
            x = lfilter(b, a, x, axis)
        else:
            x, state = lfilter(b, a, x, axis, zi[section])
            states.append(state)
    return x if zi is None else (x, namespace(x).stack(states))


@stand_in("scipy.signal._upfirdn._UpFIRDn.apply_filter")
def resampling_filter(
    self: Any, x: Array, axis: int = -1, mode: str = "constant", cval: Array = 0
) -> Array:
    """The filter behind `upfirdn`, `resample_poly` and `decimate`. It is stored phase by phase."""
    if mode != "constant" or cval != 0:
        raise Refusal("`upfirdn` has a rule for padding with zeros alone", "Pad the signal first.")
    up, down = self._up, self._down
    taps = self._h_trans_flip.reshape(up, -1)[:, ::-1].T.ravel()[: self._h_len_orig]
    rows = np.moveaxis(np.asarray(x, self._output_type), axis, -1)
    spaced = np.zeros((*rows.shape[:-1], (rows.shape[-1] - 1) * up + len(taps)), rows.dtype)
    spaced[..., : (rows.shape[-1] - 1) * up + 1 : up] = rows
    filtered = scipy_module("signal").lfilter(taps, np.ones(1, taps.dtype), spaced)
    return np.moveaxis(filtered[..., ::down], -1, axis)
