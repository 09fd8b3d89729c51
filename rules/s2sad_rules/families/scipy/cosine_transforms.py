"""`scipy.fft`'s cosine and sine transforms.

Unless orthogonalized, some types give the first or last sample half the weight of the others.
Apart from those weights, the transpose of each type is its inverse type.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.arrays.shaping import ramp, scipy_module, with_length
from s2sad_rules.families.numpy.fft import Norm, in_input_shape, opposite, transformed_axes
from s2sad_rules.table.forms import bookkeeping, pullback

INVERSE_TYPE = {1: 1, 2: 3, 3: 2, 4: 4}
_HALVED_ENDS = {("dct", 1): (0, -1), ("dct", 3): (0,), ("dst", 3): (-1,)}


@bookkeeping
def _weights(like: Array, axis: int, family: str, type: int) -> Array:
    xp = namespace(like)
    length = like.shape[axis]
    position = ramp(like, length)
    weights = xp.ones_like(position)
    for end in _HALVED_ENDS.get((family, type), ()):
        weights = xp.where(position == end % length, 0.5, weights)
    return xp.reshape(weights, with_length((1,) * like.ndim, axis, length))


def _transposed(
    family: str, d_out: Array, x: Array, type: int, s: Any, axes: Any, norm: Norm, flag: Any
) -> Array:
    """`flag` is `orthogonalize`, which CuPy's functions do not take."""
    options = {"norm": norm} if flag is None else {"norm": norm, "orthogonalize": flag}
    transform = getattr(scipy_module("fft", d_out), family)
    axes = transformed_axes(x, s, axes)
    inverse = INVERSE_TYPE[type]
    for axis in axes:
        if norm == "ortho" if flag is None else flag:
            d_out = transform(d_out, inverse, axis=axis, **options)
        else:
            evened = d_out / _weights(d_out, axis, family, inverse)
            weights = _weights(d_out, axis, family, type)
            d_out = weights * transform(evened, inverse, axis=axis, **options)
    return in_input_shape(d_out, x, axes)


def _declare(name: str) -> None:
    family, is_inverse = name.removeprefix("i"), name.startswith("i")

    def along_axes(
        d_out: Array,
        x: Array,
        type: int = 2,
        s: Any = None,
        axes: Any = None,
        norm: Norm = None,
        *,
        orthogonalize: Any = None,
    ) -> Array:
        if is_inverse:
            type, norm = INVERSE_TYPE[type], opposite(norm)
        return _transposed(family, d_out, x, type, s, axes, norm, orthogonalize)

    def along_axis(
        d_out: Array,
        x: Array,
        type: int = 2,
        n: Any = None,
        axis: int = -1,
        norm: Norm = None,
        *,
        orthogonalize: Any = None,
    ) -> Array:
        return along_axes(d_out, x, type, None, axis, norm, orthogonalize=orthogonalize)

    along_axis.__name__, along_axes.__name__ = f"{name}_pullback", f"{name}n_pullback"
    pullback(f"scipy.fft.{name}", wrt="x", linear=True)(along_axis)
    pullback(f"scipy.fft.{name}n", wrt="x", linear=True)(along_axes)


for _name in ("dct", "idct", "dst", "idst"):
    _declare(_name)
