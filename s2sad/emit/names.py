"""Name variables. Those that are never needed at once share a name, as the user's did."""

from __future__ import annotations

import collections
import itertools
import keyword
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from s2sad import ir

_REUSE_TRIES = 8


class Namer:
    """Hands out names that nothing else uses."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)

    def __call__(self, hint: str) -> str:
        name = next(name for name in _spellings(hint, 1) if name not in self.taken)
        self.taken.add(name)
        return name


def _spellings(hint: str, first_suffix: int) -> Iterator[str]:
    if hint.isidentifier() and not keyword.iskeyword(hint):
        yield hint
    stem = hint if hint.isidentifier() else "value"
    yield from (f"{stem}_{number}" for number in itertools.count(first_suffix))


def name_variables(
    parameters: list[ir.Var],
    body: ir.Block,
    outliving: Iterable[ir.Var],
    reserved: Collection[str],
    names: dict[ir.Var, str],
) -> None:
    """Add a function's variables to `names`. `outliving` ones are read after it returns."""
    statements = list(ir.walk(body))
    own = dict.fromkeys([*parameters, *(var for s in statements for var in ir.defines(s))])
    conflicts = _Conflicts(list(own))
    at_entry = conflicts.block(body, conflicts.bits(outliving))
    conflicts.define(parameters, at_entry | conflicts.bits(parameters))
    partners: dict[ir.Expr, list[Any]] = collections.defaultdict(list)
    for target, source in (p for s in statements if isinstance(s, ir.Move) for p in s.pairs):
        partners[target].append(source)
        partners[source].append(target)

    holders: dict[str, tuple[int, int]] = {}  # each name's variables, and their conflicts
    counts: collections.Counter[str] = collections.Counter()
    for var in sorted(own, key=lambda var: var.is_temp):
        if var in names:
            continue
        hint = _hint(var, names)
        shared = [names[other] for other in partners[var] if other in own and other in names]
        shared = [name for name in shared if name.startswith(hint)]
        bit, clashes = conflicts.bit[var], conflicts.of[var]
        stem = var.hint if var.copy_of and not var.adjoint_of else hint
        numbered = _spellings(stem, max(1, counts[hint] - _REUSE_TRIES))
        for name in itertools.chain(shared, [hint] * (stem != hint), numbered):
            members, theirs = holders.get(name, (0, 0))
            is_free = not (members & clashes or theirs & bit) or (
                hint == "_" and not conflicts.read & (bit | members)
            )
            if name not in reserved and is_free:
                counts[hint] += not members
                holders[name], names[var] = (members | bit, theirs | clashes), name
                break


def _hint(var: ir.Var, names: dict[ir.Var, str]) -> str:
    if var.adjoint_of:
        return "d_" + names.get(var.adjoint_of, var.adjoint_of.hint).lstrip("_")
    return names.get(var.copy_of, var.hint) if var.copy_of else var.hint


class _Conflicts:
    """Liveness over structured code, with sets of variables as the bits of integers."""

    def __init__(self, variables: list[ir.Var]) -> None:
        self.bit = {var: 1 << position for position, var in enumerate(variables)}
        self.of = dict.fromkeys(variables, 0)
        self.read = 0
        self._exposed: dict[ir.Loop, int] = {}

    def bits(self, variables: Iterable[ir.Var]) -> int:
        return sum({self.bit.get(var, 0) for var in variables})

    def define(self, variables: list[ir.Var], live: int) -> None:
        for var in variables:
            self.of[var] |= (live | self.bits(variables)) & ~self.bit[var]

    def block(self, block: ir.Block, live: int) -> int:
        """Given the variables that are live after a block, those that are live before it."""
        self.read |= live
        for statement in reversed(block):
            used, made = self.bits(ir.reads(statement)), ir.defines(statement)
            if isinstance(statement, ir.Try):
                # What the handler reads is needed all through the guarded block.
                handled = self.block(statement.orelse, live)
                live = self.block(statement.body[1:], live) | handled
                for inner in ir.walk(statement.body[:1]):
                    self.define(ir.defines(inner), handled)
                live = self.block(statement.body[:1], live) | handled
            elif isinstance(statement, ir.If):
                live = self.block(statement.body, live) | self.block(statement.orelse, live)
            elif isinstance(statement, ir.Loop):
                live = self.loop(statement, live)
            elif isinstance(statement, ir.With):
                live = self.block(statement.body, live)
            elif isinstance(statement, ir.Move):
                for target, source in statement.pairs:
                    self.define(
                        [target],
                        (
                            live
                            & ~self.bits(ir.variables(source) if isinstance(source, ir.Var) else [])
                        )
                        | self.bits(made),
                    )
                live &= ~self.bits(made)
            else:
                self.define(made, live)
                live = 0 if isinstance(statement, ir.Raise) else live & ~self.bits(made)
            live |= used
            self.read |= used
        return live

    def loop(self, loop: ir.Loop, after: int) -> int:
        targets = ir.defines(loop)
        tested = self.bits(ir.variables(loop.stop) + ir.variables(None if targets else loop.source))
        if loop not in self._exposed:
            self._exposed[loop] = self.block(loop.body, tested) & ~self.bits(targets)
        at_head = after | tested | self._exposed[loop]
        self.define(targets, self.block(loop.body, at_head))
        return at_head
