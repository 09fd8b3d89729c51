"""Note that a rule has met repeated eigenvalues, or other values at which it has no derivative.

At a tie the derivative of the vectors lacks a part, however smooth the whole function is: a slope
has been multiplied by a gap of zero. The rule leaves that part out, and the derivative call that
is running makes up for it, as `runtime.boundary.limits` describes.

To ask a device is to wait for it, so what it has met is read once, when the derivative is done.
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, is_cupy_array, namespace
from s2sad_rules.arrays.residence import filled, to_host
from s2sad_rules.table.errors import Place, Refusal, current_place
from s2sad_rules.table.forms import bookkeeping

REPEATED = "eigenvalues or singular values repeat"
REMEDY = (
    "If only the values matter, use `eigvalsh`, `eigvals` or `svdvals`. Otherwise break the tie."
)
_TIED = (f"{REPEATED}, so their vectors have no derivative", REMEDY)

_listening: ContextVar[tuple[Ties, ...]] = ContextVar("listening", default=())


class Ties:
    """A block that answers for the ties within it. Those of an inner block are its own too."""

    were_met = False
    place: Place | None = None
    # By cause and remedy, a device's flag that may be set, and the first line that could set it.
    _doubts: dict[tuple[str, str], tuple[Array, Place | None]] | None = None

    @bookkeeping
    def __enter__(self) -> Ties:
        self._token = _listening.set((*_listening.get(), self))
        return self

    @bookkeeping
    def __exit__(self, cls: Any, *error: Any) -> None:
        try:
            if self._doubts and not cls:
                self._settle(self._doubts)
        finally:
            _listening.reset(self._token)

    @bookkeeping
    def doubt(self, flags: Array, cause: str, remedy: str) -> None:
        self._doubts = self._doubts or {}
        flag, place = flags.any(), current_place()
        if earlier := self._doubts.get((cause, remedy)):
            flag, place = flag | earlier[0], earlier[1]
        self._doubts[cause, remedy] = flag, place

    def _settle(self, doubts: dict[tuple[str, str], tuple[Array, Place | None]]) -> None:
        flags = [flag for flag, _ in doubts.values()]
        for key, is_set in zip(doubts, to_host(namespace(flags[0]).stack(flags)), strict=True):
            if is_set and key == _TIED:
                _report(doubts[key][1])
            elif is_set:
                raise Refusal(*key, doubts[key][1])


class ReverseTies(Ties):
    """That of a gradient. Any tangent within it is part of a higher derivative."""


def is_in_reverse_mode() -> bool:
    return any(isinstance(ties, ReverseTies) for ties in _listening.get())


def is_directly_in_reverse_mode() -> bool:
    """With no call of forward mode in between, whose tangent the user would see."""
    listeners = _listening.get()
    return bool(listeners) and isinstance(listeners[-1], ReverseTies)


def noting_ties(is_tied: Array, derivative: Array) -> Array:
    """The derivative of a stack, which lacks a part for each flagged matrix."""
    is_noted = (
        _is_reported(is_tied) if namespace(derivative) is np else _is_put_off(is_tied, *_TIED)
    )
    return derivative if is_noted else unless(is_tied, derivative, *_TIED)


def unless(is_undefined: Array, derivative: Array, cause: str, remedy: str) -> Array:
    """The derivative, refused if any flag is set. There is one flag for it, or for each matrix."""
    if getattr(is_undefined, "device", "cpu") == "cpu":  # a batch on the host can be asked
        if np.any(is_undefined):
            raise Refusal(cause, remedy)
        return derivative
    _is_put_off(is_undefined, cause, remedy)
    flags = is_undefined[..., None, None] if is_undefined.ndim else is_undefined
    return namespace(derivative).where(flags, filled(derivative, (), np.nan), derivative)


@bookkeeping
def _is_put_off(flags: Array, cause: str, remedy: str) -> bool:
    """Leave a device's flags to the innermost block, if there is one."""
    listeners = _listening.get() if is_cupy_array(flags) else ()
    if listeners:
        listeners[-1].doubt(flags, cause, remedy)
    return bool(listeners)


@bookkeeping
def _is_reported(is_tied: Array) -> bool:
    if np.any(is_tied):
        _report(current_place())
    return bool(_listening.get())


def _report(place: Place | None) -> None:
    for ties in _listening.get():
        ties.were_met, ties.place = True, ties.place or place
