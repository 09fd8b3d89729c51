"""Decide how the reverse code gets each forward term: off the tape, from memory, or by working.

A term that steers the reverse code, as a position or a condition does, never depends on memory
that the caller could have changed, so the forward code's checks hold for it too.
"""

from __future__ import annotations

import collections

from s2sad.native.lower.lowering import Lowered
from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block
from s2sad.native.scalar.terms import Term, in_order, is_library_call, unknown_parts

Path = tuple[Block, ...]


class Saver:
    def __init__(self, lowered: Lowered) -> None:
        self._depth_of = lowered.builder.depth_of
        self._needs: list[tuple[Term, Path, bool]] = []
        self._counters: set[Term] = set()
        self._loads: dict[Term, code.Load] = {}
        self._saved: dict[Block, dict[Term, None]] = collections.defaultdict(dict)
        self._at_hand: dict[tuple[Block, bool], set[Term]] = collections.defaultdict(set)
        self._family = lowered.aliasing.family
        self._reloaded: set[code.Load] = set()
        self.reread: set[Term] = set()  # the families of buffers that the reverse code reads
        computed = []
        for statement in code.walk(lowered.body):
            if isinstance(statement, code.Loop):
                self._counters.add(statement.counter)
            elif isinstance(statement, code.Let):
                computed.append(statement.target.term)
            elif isinstance(statement, code.Load) and lowered.aliasing.is_stable(statement):
                self._loads[statement.target.term] = statement
        self._slow = {t for t in in_order(computed) if is_library_call(t) and t.op != "nobuffer"}

    def need(self, term: Term, path: Path, steers: bool) -> None:
        self._needs.append((term, path, steers))

    def supply(self, mirrors: dict[Block, Block]) -> None:
        """Fill in each block's tape, and start each mirror with the loads that it repeats."""
        needs = self._needs[::-1]
        for term, path, steers in sorted(needs, key=lambda n: not self._is_lost(n[0], n[2])):
            self._provide(term, path, steers)
        for forward, mirror in mirrors.items():
            forward.taped = mirror.taped = list(self._saved[forward])
            computed = (s.target.term for s in forward.statements if isinstance(s, code.Let))
            mirror.mirrored = frozenset(computed)
            mirror.statements[:0] = [s for s in forward.statements if s in self._reloaded]

    def _is_lost(self, term: Term, steers: bool) -> bool:
        """Must it be saved, if anything that is worked out again needs it?"""
        if term.op == "load":
            is_reloadable = term in self._loads and term.dtype.kind == "f" and not steers
            return term not in self._counters and not is_reloadable
        return term in self._slow or (steers and any(arg.dtype.kind == "f" for arg in term.args))

    def _home(self, term: Term, path: Path) -> Block:
        """Where the reverse code computes it: outside the loops that leave it alone."""
        depth = self._depth_of(term)
        while depth + 1 < len(path) and path[depth + 1].is_arm:
            depth += 1
        return path[depth]

    def _provide(self, term: Term, path: Path, steers: bool) -> None:
        lost: dict[Term, None] = {}
        loads: dict[Term, None] = {}

        def is_settled(part: Term) -> bool:
            if part.op == "constant" or part in self._counters:
                return True
            if any(part in self._saved[b] or part in self._at_hand[b, steers] for b in path):
                return True
            if self._is_lost(part, steers):
                lost[part] = None
            elif part in self._loads:
                loads[part] = None
            return part in lost or part in loads

        parts = unknown_parts(term, is_settled)
        home = self._home(term, path)
        if sum(self._home(part, path) is home for part in lost) > 1:
            self._saved[home][term] = None
            return
        for part in lost:
            self._saved[self._home(part, path)][part] = None
        for part in loads:
            self._reload(self._loads[part], path[: self._depth_of(part) + 1])
        self._at_hand[path[-1], steers].update(parts)

    def _reload(self, load: code.Load, path: Path) -> None:
        self._reloaded.add(load)
        self.reread.add(self._family(load.buffer))
        self._at_hand[path[-1], False].add(load.target.term)
        self._provide(load.buffer, path, steers=True)
        self._provide(load.offset, path, steers=True)
