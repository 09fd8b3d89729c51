"""What the compiler hands to the native back end: elementwise steps, then perhaps a reduction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from s2sad_rules.table.forms import Elementwise

Pullback = Callable[[Any], tuple[Any, ...]]


@dataclass(frozen=True)
class Input:
    position: int


@dataclass(frozen=True)
class Result:
    step: int


@dataclass(frozen=True)
class Literal:
    value: bool | int | float | complex
    # Python finds 1 == 1.0 and 0.0 == -0.0, but they make different chains.
    _spelling: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spelling", repr(self.value))


Operand = Input | Result | Literal


@dataclass(frozen=True)
class Step:
    rule: Elementwise
    operands: tuple[Operand, ...]


@dataclass(frozen=True)
class Reduction:
    name: str  # "sum", "mean", "max" or "min"
    axis: int | tuple[int, ...] | None
    keepdims: bool


@dataclass(frozen=True)
class Chain:
    """The result is the last step, reduced. `wrt` lists the inputs that get a gradient."""

    steps: tuple[Step, ...]
    reduction: Reduction | None
    wrt: tuple[int, ...]


class Declined(Exception):
    """This call is left to the emitted Python. The message says why."""
