"""What a SciPy routine leaves in an argument that it was allowed to overwrite."""

from __future__ import annotations

import numpy as np

from s2sad_rules.errors import Refusal
from s2sad_rules.forms import pullback
from s2sad_rules.namespaces import Array


@pullback("s2sad_rules.spellings.scrap", wrt="array")
def scrap_pullback(cotangent: Array, array: Array, contents: Array) -> Array:
    if np.any(cotangent != 0):
        cause = "the result depends on an array that this call was allowed to overwrite"
        raise Refusal(cause, "Leave out the `overwrite_` option.")
    return cotangent
