"""Note that a rule has met repeated eigenvalues or singular values.

There the derivative of their vectors lacks a part, however smooth the whole function is: a slope
has been multiplied by a gap of zero. The rule leaves that part out, and the derivative call that
is running makes up for it, as `runtime.boundary.limits` describes.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

import numpy as np

from s2sad_rules.arrays.matrices import unless
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.table.errors import Place, current_place
from s2sad_rules.table.forms import bookkeeping

REPEATED = "eigenvalues or singular values repeat"
REMEDY = (
    "If only the values matter, use `eigvalsh`, `eigvals` or `svdvals`. Otherwise break the tie."
)

_listening: ContextVar[tuple[Ties, ...]] = ContextVar("listening", default=())


class Ties:
    """A block that answers for the ties within it. Those of an inner block are its own too."""

    were_met = False
    place: Place | None = None

    @bookkeeping
    def __enter__(self) -> Ties:
        self._token = _listening.set((*_listening.get(), self))
        return self

    @bookkeeping
    def __exit__(self, *error: Any) -> None:
        _listening.reset(self._token)


def noting_ties(is_tied: Array, derivative: Array) -> Array:
    """The derivative of a stack. A device cannot be asked, so its flagged matrices get NaN."""
    if namespace(derivative) is np and _report(is_tied):
        return derivative
    return unless(is_tied, derivative, f"{REPEATED}, so their vectors have no derivative", REMEDY)


@bookkeeping
def _report(is_tied: Array) -> bool:
    """Returns whether any block listens."""
    listeners = _listening.get()
    if np.any(is_tied):
        for ties in listeners:
            ties.were_met = True
            ties.place = ties.place or current_place()
    return bool(listeners)
