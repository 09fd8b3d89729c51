"""What either mode makes of a function."""

from __future__ import annotations

from dataclasses import dataclass, field

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Facts


@dataclass(eq=False)
class Derivative:
    """`forward` ends by returning the value, and `backward`, given `seeds`, the cotangents.

    In forward mode there is no `backward`: `forward` takes `seeds` too, and returns tangents.
    """

    facts: Facts
    is_forward_mode: bool = False
    forward: ir.Block = field(default_factory=list)
    seeds: list[ir.Var] = field(default_factory=list)
    backward: ir.Block = field(default_factory=list)
    mirrors: dict[ir.Loop, ir.Loop] = field(default_factory=dict)
    # The two statements that log each write and undo it, and the array's sites.
    logs: list[tuple[ir.Statement, ir.Statement, kinds.Sites]] = field(default_factory=list)
    # For plain forward mode: the parameters whose tangents it takes, and the items of the result
    # whose tangents it returns. None stands for the whole.
    moving: tuple[int, ...] | None = None
    moved: tuple[int | None, ...] = ()
    takes_memory: bool = True  # until it is finished and found not to
