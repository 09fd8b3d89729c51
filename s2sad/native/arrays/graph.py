"""What the compiler hands to the native back end: an array expression with one result."""

from __future__ import annotations

from dataclasses import dataclass
from types import EllipsisType

from s2sad.native.scalar.chain import (
    Chain,
    Declined,
    Input,
    Literal,
    Operand,
    Reduction,
    Result,
    Step,
)

# A part of an index. Operands are integer arrays; the rest is written out in the source.
Part = Input | Result | int | slice | EllipsisType | None

_CHAIN_ENDINGS = ("sum", "mean", "max", "min")
# Their formulas leave masking to Python by stopping at a NaN, and a device cannot stop.
_MASKED = ("s2sad_rules.times", "s2sad_rules.select", "s2sad_rules.over")


@dataclass(frozen=True, eq=False)
class Index:
    source: Operand
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Transpose:
    source: Operand
    axes: tuple[int, ...] | None


@dataclass(frozen=True)
class Fill:
    """An array with the shape and dtype of `like`."""

    like: Operand
    value: Literal


@dataclass(frozen=True)
class Reduce:
    """A function along axes, named as in `composites.ALONG_AXES`."""

    source: Operand
    reduction: Reduction
    ddof: int = 0


@dataclass(frozen=True, eq=False)
class Scatter:
    """A copy of `into` after `ufunc.at(copy, parts, values)`, or else `copy[parts] = values`."""

    ufunc: str | None
    into: Operand
    parts: tuple[Part, ...]
    values: Operand


@dataclass(frozen=True)
class Buckets:
    """`s2sad.scatter` along the first axis. It needs `size` or `into`."""

    op: str
    values: Operand
    index: Operand
    size: Input | Literal | None
    into: Operand | None


@dataclass(frozen=True)
class Histogram:
    """`np.bincount`, for a `size` that no index reaches."""

    index: Operand
    weights: Operand
    size: Input | Literal


@dataclass(frozen=True)
class Contract:
    """`np.einsum`, where one operand or the result has every label: more would be for BLAS."""

    operands: tuple[Operand, ...]
    labels: tuple[str, ...]
    result: str


@dataclass(frozen=True)
class Fit:
    """`source` spread over `like`, or real if that is, or checked to have its shape and dtype."""

    how: str  # "spread", "real_like" or "check"
    source: Operand
    like: Operand


@dataclass(frozen=True)
class Fourier:
    """A complex transform of the only input. It is always a graph's only node."""

    is_inverse: bool
    axes: tuple[int, ...] | None
    norm: str | None


Node = (
    Step
    | Index
    | Transpose
    | Fill
    | Fit
    | Reduce
    | Contract
    | Scatter
    | Buckets
    | Histogram
    | Fourier
)


def suits_device(node: Node) -> bool:
    if isinstance(node, Reduce):
        return node.reduction.name in _CHAIN_ENDINGS
    return isinstance(node, Step) and node.rule.name not in _MASKED


@dataclass(frozen=True)
class Graph:
    """The result is the last node. No node gives a Python number.

    `wrt` lists the inputs that get a gradient. A result with no axes is a NumPy scalar unless
    `gives_array` is set.
    """

    nodes: tuple[Node, ...]
    wrt: tuple[int, ...] = ()
    gives_array: bool = False

    @property
    def sizes(self) -> list[int]:
        """The inputs whose values decide a shape."""
        given = (node.size for node in self.nodes if isinstance(node, Buckets | Histogram))
        return [size.position for size in given if isinstance(size, Input)]

    def as_chain(self) -> Chain:
        """The form that a device runs."""
        *rest, last = self.nodes
        ending = None
        if isinstance(last, Reduce) and last.source == Result(len(rest) - 1):
            ending = last.reduction
        nodes = rest if ending else self.nodes
        steps = tuple(node for node in nodes if isinstance(node, Step))
        if len(steps) < len(nodes) or not all(map(suits_device, self.nodes)):
            raise Declined("a device kernel holds only elementwise steps and one reduction")
        return Chain(steps, ending, self.wrt)
