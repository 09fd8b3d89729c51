"""The scalar code that a nest is lowered to: loops, branches, loads and stores around terms.

Terms are pure and never trap, so they may be computed anywhere below their leaves. Each leaf is
defined by one statement. A buffer is an integer term, the address of its header.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from s2sad.native.scalar.terms import DType, Term


@dataclass(eq=False)
class Value:
    """A term with a history. Equal terms can have different derivatives, as at a tie."""

    term: Term
    depth: int = 0  # of the block that defines it


@dataclass(eq=False)
class Let:
    target: Value
    operands: dict[int, Value]  # those that have a partial derivative, by position
    partial: Callable[[int], Term]
    selects: bool = False  # a zero partial stops even a NaN cotangent
    is_steep: bool = False  # a partial can be infinite where the value is not


@dataclass(eq=False)
class Load:
    target: Value
    buffer: Term
    offset: Term
    in_shadow: bool = False  # the shadow holds the buffer's adjoint

    @property
    def dtype(self) -> DType:
        return self.target.term.dtype


class Write(enum.Enum):
    FILL = "the first value of this element"
    REPLACE = "a new value"
    ADD = "an amount to add"


@dataclass(eq=False)
class Store:
    value: Value
    buffer: Term
    offset: Term
    how: Write
    in_shadow: bool = False

    @property
    def dtype(self) -> DType:
        return self.value.term.dtype


class Matrix(NamedTuple):
    buffer: Term
    offset: Term
    down: Term
    across: Term
    in_shadow: bool = False

    def shadow(self) -> Matrix:
        return self._replace(in_shadow=True)

    def transposed(self) -> Matrix:
        return self._replace(down=self.across, across=self.down)


@dataclass(eq=False)
class Product:
    """`result += left @ right`. The reverse code reads both factors, so neither may change."""

    dtype: DType
    sizes: tuple[Term, Term, Term]  # rows, inner length, columns
    left: Matrix
    right: Matrix
    result: Matrix
    may_wait: bool = field(default=False, kw_only=True)  # until `end_waiting` is called

    def into_left(self) -> Product:
        """What it adds to the shadow of that factor."""
        (m, k, n), right = self.sizes, self.right.transposed()
        return Product(self.dtype, (m, n, k), self.result.shadow(), right, self.left.shadow())

    def into_right(self) -> Product:
        (m, k, n), left = self.sizes, self.left.transposed()
        return Product(self.dtype, (k, m, n), left, self.result.shadow(), self.right.shadow())


@dataclass(eq=False)
class SparseProduct(Product):
    """As in sparse.h. Its sizes are the rows, the entries for each, and the number of vectors."""

    pattern: Term
    roles: tuple[str, str, str]  # "entries", "rows" and "columns", in the order of the matrices

    def into_left(self) -> Product:
        left, result = self.result.shadow(), self.left.shadow()
        return replace(self, left=left, result=result, roles=self.roles[::-1])

    def into_right(self) -> Product:
        (first, second, third), right = self.roles, self.result.shadow()
        return replace(self, right=right, result=self.right.shadow(), roles=(first, third, second))


@dataclass(eq=False)
class Solve(Product):
    """`right = -inverse(left) @ right` in place, for a triangle. The `result` is `right` too."""

    is_lower: bool

    def into_right(self) -> Product:
        shadow, left = self.right.shadow(), self.left.transposed()
        return replace(self, left=left, right=shadow, result=shadow, is_lower=not self.is_lower)


@dataclass(eq=False)
class Transform:
    """A Fourier transform, unscaled and in place, of a buffer that nothing has read yet."""

    buffer: Term  # the real parts, and then the imaginary ones
    sizes: tuple[Term, Term, Term]  # the middle axis is transformed
    is_inverse: bool
    in_shadow: bool = False


@dataclass(eq=False)
class Allocate:
    buffer: Term
    size: Term  # in bytes
    is_zeroed: bool


@dataclass(eq=False)
class Resize:
    """Give a buffer at least this size. Its data may move, so `target` is a new name for it."""

    target: Term
    buffer: Term
    size: Term


@dataclass(eq=False)
class Shelved:
    """The buffer's address is stored or loaded. It may be any of those that have this `place`."""

    buffer: Term
    place: Term


@dataclass(eq=False)
class Pin:
    """The code is right only if nothing is written to the buffer from here on."""

    buffer: Term
    reason: str
    remedy: Hashable = None  # a site in the plan, where a note does away with the need


@dataclass(eq=False)
class Check:
    """The kernel gives up unless the condition holds."""

    condition: Term
    reason: str
    remedy: Hashable = None  # as for a `Pin`


@dataclass(eq=False)
class Call:
    """A call to runtime.h."""

    target: Term | None
    function: str
    args: tuple[Term, ...]
    is_local: bool = False  # it uses only buffers that were made for it, so any thread may make it


@dataclass(eq=False)
class External:
    """Python has filled `outputs` from `inputs`, and keeps the pullback under `ticket`."""

    number: int  # of the call-out
    ticket: Term
    inputs: tuple[Term, ...]
    outputs: tuple[Term, ...]


@dataclass(eq=False)
class Block:
    statements: list[Statement] = field(default_factory=list)
    is_arm: bool = False
    # A forward block ends by putting these on the tape, and its mirror starts by taking them off.
    taped: list[Term] = field(default_factory=list)
    # What the forward block computes whichever arms it takes. Its mirror does so at most once.
    mirrored: frozenset[Term] = frozenset()


@dataclass(eq=False)
class Join:
    result: Value
    sources: tuple[Value, ...]  # one for each arm


@dataclass(eq=False)
class Branch:
    test: Term
    arms: tuple[Block, ...]
    joins: list[Join]


@dataclass(eq=False)
class Carried:
    inside: Value
    start: Value
    following: Value
    result: Value


@dataclass(eq=False)
class Fold:
    combine: str  # "sum", "max" or "min". Only sums have derivatives.
    item: Value
    result: Value


@dataclass(eq=False)
class Loop:
    """At most `count` passes. With `going`, which is tested before each, `trips` counts them.

    A flat loop has no loop inside it, and its passes carry nothing and may run in any order.
    """

    counter: Term
    count: Term
    body: Block
    is_flat: bool = False
    carried: list[Carried] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    going: Term | None = None
    trips: Term | None = None
    is_written_by_user: bool = False  # and not part of a library function
    is_parallel: bool = False  # it runs over independent elements, as a flat one does


@dataclass(eq=False)
class Routine:
    """A body that enters itself. Its `folds` sum over all the calls."""

    parameters: list[Value] = field(default_factory=list)
    body: Block = field(default_factory=Block)
    results: list[Value] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)


@dataclass(eq=False)
class Enter:
    """The body lies in the outermost call, and reads what is defined before that."""

    routine: Routine
    arguments: list[Value]
    targets: list[Value]
    is_outermost: bool


Statement = (
    Let | Load | Store | Product | Transform | Allocate | Resize | Shelved | Pin | Check | Call
    | External | Branch | Loop | Enter
)  # fmt: skip


def blocks(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, Branch):
        return statement.arms
    if isinstance(statement, Enter):
        return (statement.routine.body,) * statement.is_outermost
    return (statement.body,) if isinstance(statement, Loop) else ()


def walk(block: Block) -> Iterator[Statement]:
    for statement in block.statements:
        yield statement
        for inner in blocks(statement):
            yield from walk(inner)


def merges(statement: Statement) -> Iterator[tuple[Value, Value]]:
    """Each value at which control flow joins, paired with each of its sources."""
    if isinstance(statement, Branch):
        yield from ((join.result, source) for join in statement.joins for source in join.sources)
    elif isinstance(statement, Loop):
        for one in statement.carried:
            yield from [(one.inside, one.start), (one.inside, one.following)]
            yield one.result, one.inside
    elif isinstance(statement, Enter):
        yield from zip(statement.routine.parameters, statement.arguments, strict=True)
        yield from zip(statement.targets, statement.routine.results, strict=True)
