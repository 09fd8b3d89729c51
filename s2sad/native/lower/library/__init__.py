"""Library functions as forward code. They need no derivatives: that of the code is found later."""

from s2sad.native.lower.library import (
    axes,
    containers,
    creation,
    emitted,
    fourier,
    gamma,
    grids,
    iterators,
    lapack,
    linalg,
    lookups,
    padding,
    products,
    python,
    reductions,
    scattering,
    shapes,
)
from s2sad.native.lower.library.shapes import attribute
from s2sad.native.lower.library.table import IMPLEMENTATIONS, Implementation

__all__ = [
    "IMPLEMENTATIONS",
    "Implementation",
    "attribute",
    "axes",
    "containers",
    "creation",
    "emitted",
    "fourier",
    "gamma",
    "grids",
    "iterators",
    "lapack",
    "linalg",
    "lookups",
    "padding",
    "products",
    "python",
    "reductions",
    "scattering",
    "shapes",
]
