"""What a SciPy routine leaves in an argument that it was allowed to overwrite."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import pullback, pushforward


# Released modules know the pullback by this name.
@pullback("s2sad_rules.runtime.follow.spellings.overwritten_contents", wrt="array")
def scrap_pullback(cotangent: Array, array: Array, contents: Array) -> Array:
    if np.any(cotangent != 0):
        cause = "the result depends on an array that this call was allowed to overwrite"
        raise Refusal(cause, "Leave out the `overwrite_` option.")
    return cotangent


@pushforward("s2sad_rules.runtime.follow.spellings.overwritten_contents")
def overwritten_contents_pushforward(
    tangents: Any, result: Array, array: Array, contents: Array
) -> Array:
    """Forward mode cannot tell whether it will be read."""
    return np.full_like(result, np.nan)
