"""Library functions as forward code. They need no derivatives: that of the code is found later."""

from s2sad.native.nests.library import (
    creation,
    emitted,
    gamma,
    linalg,
    products,
    python,
    reductions,
    shapes,
)
from s2sad.native.nests.library.shapes import attribute
from s2sad.native.nests.library.table import IMPLEMENTATIONS, Implementation

__all__ = [
    "IMPLEMENTATIONS",
    "Implementation",
    "attribute",
    "creation",
    "emitted",
    "gamma",
    "linalg",
    "products",
    "python",
    "reductions",
    "shapes",
]
