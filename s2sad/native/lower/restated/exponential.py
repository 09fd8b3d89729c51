"""The matrix exponential, by scaling and squaring."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.native.lower.restated.table import restates


@restates("scipy.linalg.expm")
def expm(a: Any) -> Any:
    """Twelve terms of the series give it and its derivative to rounding, at a norm of a quarter."""
    norm, scale, squarings = float(np.max(np.sum(np.abs(a), axis=0))), 1.0, 0
    if not norm < 1e5 or a.ndim != 2:  # so many squarings would lose digits that SciPy keeps
        raise ArithmeticError
    while norm * scale > 0.25:
        scale, squarings = scale / 2, squarings + 1
    x = a * scale
    square, identity = x @ x, np.eye(len(x), dtype=x.dtype)
    cube = square @ x
    total = identity + (x + (square + cube / 12) / 11) / 10
    for k in (7, 4, 1):
        total = identity + (x + (square + cube @ total / (k + 2)) / (k + 1)) / k
    for _ in range(squarings):
        total = total @ total
    return total
