"""`scipy.fft`: NumPy's transforms under other parameter names.

`overwrite_x` is left out, since it lets a transform destroy its input.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.numpy import fft
from s2sad_rules.families.numpy.fft import Norm
from s2sad_rules.table.forms import pullback


def _declare(name: str, default_axes: Any = None) -> None:
    numpys = getattr(fft, f"{name}_pullback")

    def along_axis(
        d_out: Array,
        x: Array,
        n: Any = None,
        axis: int = -1,
        norm: Norm = None,
        *,
        workers: Any = None,
    ) -> Array:
        return numpys(d_out, x, n, axis, norm)

    def along_axes(
        d_out: Array,
        x: Array,
        s: Any = None,
        axes: Any = default_axes,
        norm: Norm = None,
        *,
        workers: Any = None,
    ) -> Array:
        return numpys(d_out, x, s, axes, norm)

    function: Any = along_axis if name.endswith("fft") else along_axes
    function.__name__ = f"scipy_{name}_pullback"
    pullback(f"scipy.fft.{name}", wrt="x", linear=True)(function)


for _name in ("fft", "ifft", "rfft", "irfft"):
    _declare(_name)
    _declare(f"{_name}2", (-2, -1))
    _declare(f"{_name}n")
_declare("hfft")
_declare("ihfft")
