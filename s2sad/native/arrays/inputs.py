"""What kernels accept as inputs, and what their text may depend on in one."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.symbols import DTYPES
from s2sad.native.scalar.terms import DType
from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, is_number


class Kind(NamedTuple):
    dtype: DType
    weak: bool = False  # a Python number
    scalar: bool = False  # a Python number or a NumPy scalar


def kind_of(value: Any) -> Kind:
    scalar = is_number(value)
    dtype = np.asarray(value).dtype if scalar else value.dtype
    if dtype not in DTYPES:
        raise Declined(f"a kernel cannot read {dtype}")
    return Kind(dtype, type(value) in PYTHON_NUMBERS, scalar)


def host_array(value: Any) -> NDArray[Any]:
    """A number or a plain array, as an array that C can read."""
    if type(value) is not np.ndarray and not is_number(value):
        raise Declined(f"a kernel cannot read a {type(value).__name__}")
    array = np.asarray(value)
    if array.dtype not in DTYPES:
        raise Declined(f"a kernel cannot read this array of {array.dtype}")
    return array


def is_plain_cupy_array(value: Any) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and type(value) is cupy.ndarray


def device_kind(value: Any) -> Kind:
    if not (is_plain_cupy_array(value) or is_number(value)):
        raise Declined(f"a device kernel cannot read a {type(value).__name__}")
    return kind_of(value)


def is_in_c_order(array: NDArray[Any]) -> bool:
    """Do its strides descend? It need not be contiguous."""
    pairs = zip(array.strides, array.shape, strict=True)
    steps = [abs(step) for step, extent in pairs if extent > 1]
    return steps == sorted(steps, reverse=True)
