"""Fourier transforms in double precision. At other lengths and large sizes NumPy's are called."""

from __future__ import annotations

import functools
from typing import Any

from s2sad.native.lower import arrays, indexing, operators, sequences
from s2sad.native.lower.library.table import as_array, as_axes, as_shape, implements
from s2sad.native.lower.values import Array, Complex, Shape, View, python_number
from s2sad.native.scalar import code
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE, ZERO, minus, plus, product, quotient, same, whole
from s2sad.native.scalar.terms import FLOAT64, Term, call, cast

_LARGEST = 2**18  # elements; more do not stay in cache
_UNSUITED = "a transform has a size that suits NumPy's code better"
_TWO = whole(2)


def _planes(b: Builder, shape: Shape, is_zeroed: bool = False) -> list[Any]:
    """The real and the imaginary part of a new array, in one buffer."""
    both = arrays.allocate(b, (_TWO, *shape), FLOAT64, is_zeroed)
    return [indexing.row(b, both, position) for position in (ZERO, ONE)]


def _loaded(b: Builder, value: Any) -> list[View]:
    parts = [value.real, value.imag] if isinstance(value, Complex) else [value]
    given = [as_array(b, part) for part in parts]
    if given[0].dtype != FLOAT64:
        raise Declined("a transform has a loop kernel only in double precision")
    planes = _planes(b, given[0].shape, is_zeroed=len(given) == 1)
    for plane, part in zip(planes, given, strict=False):
        arrays.fill(b, plane, arrays.reader(b, part))
    return planes


def _transform(b: Builder, planes: list[View], axes: list[int], is_inverse: bool) -> None:
    shape = planes[0].shape
    for axis in axes:
        suits = call("smooth", shape[axis]).differs(0) & (product(shape) <= _LARGEST)
        b.check(suits, _UNSUITED, b.calling_out)
        sizes = product(shape[:axis]), shape[axis], product(shape[axis + 1 :])
        b.emit(code.Transform(planes[0].buffer, sizes, is_inverse))


def _scaled(b: Builder, part: Array, count: Term, is_inverse: bool, norm: Any) -> Any:
    if norm not in (None, "backward", "ortho", "forward"):
        raise Declined("a transform has no such norm")
    if norm != "ortho" and is_inverse == (norm == "forward"):
        return arrays.copy_of(b, part)
    length = cast(count, FLOAT64)
    factor = 1 / (call("sqrt", length) if norm == "ortho" else length)
    return operators.operate(b, "mul", [part, python_number(b, factor)])


def _whole_spectrum(b: Builder, half: list[View], axis: int, length: Term) -> list[View]:
    """That of real data, whose second half mirrors the first."""
    stored, shape = half[0].shape[axis], half[0].shape
    b.check(same(plus(quotient(length, _TWO), ONE), stored), _UNSUITED, b.calling_out)
    planes = _planes(b, (*shape[:axis], arrays.checked_length(b, length), *shape[axis + 1 :]))
    rest = minus(length, stored)
    b.check(rest >= 0, _UNSUITED)
    backward = (slice(None),) * axis + (slice(None, None, python_number(b, whole(-1))),)
    for plane, part, sign in zip(planes, half, ("pos", "neg"), strict=True):
        mirrored = sequences.get_item(b, arrays.window(part, axis, ONE, rest), backward)
        pieces = [(ZERO, part), (stored, operators.operate(b, sign, [mirrored]))]
        for start, piece in pieces:
            place = arrays.window(plane, axis, start, piece.shape[axis])
            arrays.fill(b, place, arrays.reader(b, piece))
    return planes


def fourier(
    b: Builder, a: Any, s: Any, axes: Any, norm: Any, *, is_inverse: bool, is_real: bool
) -> Any:
    if is_real and not is_inverse and isinstance(a, Complex):
        raise Declined("a real transform is given complex numbers")
    planes = _loaded(b, a)
    along = as_axes(b, axes, len(planes[0].shape))
    *others, last = along
    lengths = [planes[0].shape[axis] for axis in along]
    if is_real and is_inverse:
        lengths[-1] = _TWO * minus(lengths[-1], ONE) if s is None else as_shape(b, s)[-1]
    for length, wanted in zip(lengths, lengths if s is None else as_shape(b, s), strict=True):
        b.check(same(length, wanted), _UNSUITED, b.calling_out)
    _transform(b, planes, others, is_inverse)
    if is_real and is_inverse:
        planes = _whole_spectrum(b, planes, last, lengths[-1])
    _transform(b, planes, [last], is_inverse)
    if is_real and not is_inverse:
        stored = plus(quotient(lengths[-1], _TWO), ONE)
        planes = [arrays.window(plane, last, ZERO, stored) for plane in planes]
    parts = [_scaled(b, plane, product(lengths), is_inverse, norm) for plane in planes]
    return parts[0] if is_real and is_inverse else Complex(*parts)


def _one_axis(
    b: Builder, a: Any, n: Any = None, axis: Any = -1, norm: Any = None, **kind: bool
) -> Any:
    return fourier(b, a, n, axis, norm, **kind)


def _two_axes(
    b: Builder, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, **kind: bool
) -> Any:
    return fourier(b, a, s, axes, norm, **kind)


def _all_axes(
    b: Builder, a: Any, s: Any = None, axes: Any = None, norm: Any = None, **kind: bool
) -> Any:
    return fourier(b, a, s, axes, norm, **kind)


for _prefix in ("", "i", "r", "ir"):
    for _suffix, _function in {"": _one_axis, "2": _two_axes, "n": _all_axes}.items():
        _own = functools.partial(_function, is_inverse="i" in _prefix, is_real="r" in _prefix)
        implements(*(f"{home}.fft.{_prefix}fft{_suffix}" for home in ("numpy", "scipy")))(_own)
