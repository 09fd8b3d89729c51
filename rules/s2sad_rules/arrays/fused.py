"""The chain rule at zeros as one launch each, for CuPy arrays. `cotangents` says what they mean.

The host masks a product only if it holds a NaN. A device cannot ask, so it always masks.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.table.forms import Function


def _fused(formula: Function) -> Function:
    @functools.cache
    def kernel(cupy: Any) -> Any:
        return cupy.fuse(kernel_name=f"s2sad_{formula.__name__}")(lambda a, b: formula(cupy, a, b))

    return lambda a, b: kernel(sys.modules["cupy"])(a, b)


@_fused
def times(cupy: Any, cotangent: Array, partial: Array) -> Array:
    product = cotangent * partial
    return cupy.where(((cotangent == 0) | (partial == 0)) & (product != product), 0, product)


@_fused
def over(cupy: Any, cotangent: Array, divisor: Array) -> Array:
    unusable = (divisor == 0) | ~cupy.isfinite(divisor)
    return cotangent / cupy.where((cotangent == 0) & unusable, 1, divisor)
