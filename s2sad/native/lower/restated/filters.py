"""Recursive filters of one signal."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import require, restates
from s2sad_rules.arrays.matrices import as_inexact


@restates("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any) -> Any:
    b, a, x = np.atleast_1d(b), np.atleast_1d(a), as_inexact(x)
    require(b.ndim == a.ndim == x.ndim == 1)
    require(min(len(a), len(b), len(x)) > 0 and a[0] != 0)
    require((len(a) + len(b) - 8) * len(x) <= 20_000)  # SciPy is quicker with many taps
    y = np.empty(len(x))
    for n in range(len(x)):
        total = b[0] * x[n]
        for k in range(1, min(len(b), n + 1)):
            total += b[k] * x[n - k]
        for k in range(1, min(len(a), n + 1)):
            total -= a[k] * y[n - k]
        y[n] = total / a[0]
    require(np.isfinite(y[-1]))  # SciPy pads with zeros, which spread NaN further
    return y
