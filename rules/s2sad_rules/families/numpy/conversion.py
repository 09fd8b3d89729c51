"""Making an array from other data: conversions, copies, and moves to and from a device."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_array, is_cupy_array, namespace
from s2sad_rules.arrays.shaping import reshaped
from s2sad_rules.runtime.follow.stand_ins import stand_in
from s2sad_rules.runtime.unseen.fingerprints import fingerprint
from s2sad_rules.runtime.unseen.foreign import call_foreign, plainly
from s2sad_rules.table.forms import composite, followed, pullback, refused


def _returned_to(cotangent: Array, source: Array) -> Array:
    """A conversion keeps the entries, but may add leading axes or change the library."""
    if is_array(source) and is_array(cotangent):
        xp = namespace(source)
        if xp is not namespace(cotangent):
            is_download = xp is np and is_cupy_array(cotangent)
            move = namespace(cotangent).asnumpy if is_download else xp.asarray
            cotangent = move(cotangent)
    return reshaped(cotangent, source)


@pullback("numpy.array", wrt="object", linear=True)
def array_pullback(d_out: Array, object: Array, dtype: Any = None, *, order: Any = "K") -> Array:
    return _returned_to(d_out, object)


@pullback("numpy.array", wrt="object", linear=True, view="maybe", varying=True)
def array_or_view_pullback(
    d_out: Array,
    object: Array,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Array:
    return _returned_to(d_out, object)


@pullback(
    "numpy.asarray", "numpy.asanyarray", "numpy.asarray_chkfinite",
    wrt="a", linear=True, view="maybe",
)  # fmt: skip
def asarray_pullback(
    d_out: Array,
    a: Array,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
) -> Array:
    return _returned_to(d_out, a)


@pullback("numpy.ascontiguousarray", "numpy.asfortranarray", wrt="a", linear=True, view="maybe")
def ascontiguousarray_pullback(d_out: Array, a: Array, dtype: Any = None) -> Array:
    return _returned_to(d_out, a)


@pullback("numpy.require", wrt="a", linear=True, view="maybe")
def require_pullback(d_out: Array, a: Array, dtype: Any = None, requirements: Any = None) -> Array:
    return _returned_to(d_out, a)


@pullback("cupy.asnumpy", "ndarray.get", wrt="a", linear=True, view="maybe", passes_nan=True)
def asnumpy_pullback(d_out: Array, a: Array, *, order: Any = "C") -> Array:
    return _returned_to(d_out, a)


@pullback("numpy.copy", "ndarray.copy", wrt="a", linear=True, passes_nan=True)
def copy_pullback(d_out: Array, a: Array, order: Any = "K", subok: bool = False) -> Array:
    return d_out


@pullback("ndarray.astype", "numpy.astype", wrt="a", linear=True)
def astype_pullback(
    d_out: Array, a: Array, dtype: Any, order: Any = "K", casting: Any = "unsafe"
) -> Array:
    """Rounding to a lower precision counts as the identity."""
    return d_out


@pullback("ndarray.astype", "numpy.astype", wrt="a", linear=True, view="maybe")
def astype_or_view_pullback(
    d_out: Array,
    a: Array,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Array:
    return d_out


@pullback(
    "numpy.float64", "numpy.float32", "numpy.float16", "numpy.longdouble",
    "numpy.complex128", "numpy.complex64", "numpy.clongdouble",
    wrt="value", linear=True, view="maybe",
)  # fmt: skip
def scalar_type_pullback(d_out: Array, value: Array, /) -> Array:
    return reshaped(d_out, value)


@pullback("numpy.from_dlpack", wrt="x", linear=True, view="maybe")
def from_dlpack_pullback(d_out: Array, x: Array, /, *, copy: bool | None = None) -> Array:
    return _returned_to(d_out, x)


@stand_in("ndarray.__array__")
def own_array(a: Array, dtype: Any = None, /, *, copy: bool | None = None) -> Array:
    """NumPy's conversions ask an array of objects for itself."""
    return a if a.dtype.hasobject else np.array(a, dtype, copy=copy)


@pullback("ndarray.to_device", wrt="a", linear=True, view="maybe")
def to_device_pullback(d_out: Array, a: Array, device: str, /) -> Array:
    return d_out


@composite("ndarray.tolist")
def tolist(a: Array) -> Any:
    if a.ndim == 0:
        return a.item()
    return [tolist(row) for row in a]


@followed("ndarray.tobytes")
def _tobytes(memory: Any, callee: Any, args: Any, kwargs: Any) -> Any:
    if not memory.is_tracked(args[0]):
        return call_foreign(memory, callee, args, kwargs)
    array = np.asarray(args[0]) if isinstance(args[0], np.ndarray) else args[0]
    return fingerprint(memory, array, plainly(callee, args, kwargs))


refused("ndarray.tofile", "ndarray.dump", "ndarray.dumps", reason="bytes carry no derivative")
refused(
    "ndarray.byteswap", "ndarray.getfield", "ndarray.setfield", "ndarray.data", "ndarray.ctypes",
    "numpy.frombuffer", "numpy.memmap", "numpy.recarray", "numpy.record", "numpy.void",
    reason="it treats numbers as raw bytes",
)  # fmt: skip
refused("ndarray.resize", reason="it reallocates the array in place; `np.resize` gives a new one")


@stand_in("numpy._core._multiarray_umath._wrapfunc")  # compiled in new NumPy
def by_own_method(value: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """How `np.clip` and its kin hand a call on to an object that is no array."""
    owner = value if hasattr(value, name) else np.asarray(value)
    return getattr(owner, name)(*args, **kwargs)
