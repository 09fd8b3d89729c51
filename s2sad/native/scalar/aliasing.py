"""Which buffers may be the same one, and which loads no later store can spoil."""

from __future__ import annotations

import collections
import itertools
from typing import NamedTuple

from s2sad.native.scalar import code
from s2sad.native.scalar.code import Block, Write
from s2sad.native.scalar.terms import Term


class _Place(NamedTuple):
    position: int
    loops: tuple[code.Statement, ...]  # and routines


class Aliasing:
    """`roots` are the buffers as they were made or given. The others are names that joins gave."""

    def __init__(self, body: Block, roots: set[Term]) -> None:
        self._roots = roots
        self._positions = itertools.count()
        self._places: dict[code.Statement | Term, _Place] = {}
        self._parents: dict[Term, Term] = {}
        self._visit(body, ())
        self._writes: dict[Term, list[code.Store]] = collections.defaultdict(list)
        statements = list(code.walk(body))
        for store in statements:
            if isinstance(store, code.Store) and store.how is not Write.FILL:
                self._writes[self.family(store.buffer)].append(store)
        self.shelved = {self.family(s.place) for s in statements if isinstance(s, code.Shelved)}
        self.broken_pins = [
            pin for pin in statements if isinstance(pin, code.Pin) and not self.is_stable(pin)
        ]

    def _visit(self, block: Block, loops: tuple[code.Statement, ...]) -> None:
        for statement in block.statements:
            start = self._places[statement] = _Place(next(self._positions), loops)
            is_loop = isinstance(statement, code.Loop | code.Enter)
            for inner in code.blocks(statement):
                self._visit(inner, (*loops, statement) if is_loop else loops)
            end = _Place(next(self._positions), loops)
            for merged, source in code.merges(statement):
                self._places[merged.term] = end
                if source.term.op == "load":  # as every buffer is, but the one that stands for none
                    self._unite(merged.term, source.term)
            match statement:
                case code.Loop(carried=carried):
                    self._places.update((one.inside.term, start) for one in carried)
                case code.Enter(routine, is_outermost=True):
                    self._places.update((one.term, start) for one in routine.parameters)
                case code.Resize(target, buffer):
                    self._places[target] = start
                    self._unite(target, buffer)
                case code.Shelved(buffer, place) if buffer.op == "load":
                    self._unite(buffer, place)
                case code.Load(target=loaded):
                    self._places[loaded.term] = start
                case code.Allocate(buffer=target) | code.Call(Term() as target):
                    self._places[target] = start

    def family(self, buffer: Term) -> Term:
        """One buffer that stands for all that this one may be."""
        while (parent := self._parents.get(buffer, buffer)) is not buffer:
            buffer = parent
        return buffer

    def _unite(self, first: Term, second: Term) -> None:
        self._parents[self.family(first)] = self.family(second)

    def is_written(self, root: Term) -> bool:
        stores = self._writes[self.family(root)]
        return any(store.buffer is root or store.buffer not in self._roots for store in stores)

    def is_stable(self, access: code.Load | code.Pin) -> bool:
        """Does the buffer still hold, when the region ends, what it holds here?"""
        stores = self._writes[self.family(access.buffer)]
        return not any(self._spoils(store, access) for store in stores)

    def _spoils(self, store: code.Store, access: code.Load | code.Pin) -> bool:
        here, there, outer_loops = self._places[access], self._places[store], 0
        if store.buffer in self._roots:
            # It writes to the latest buffer from one statement, which no earlier name can have.
            made = self._places[store.buffer]
            is_other = access.buffer in self._roots and access.buffer is not store.buffer
            if is_other:
                return False
            if access.buffer is not store.buffer and code.Enter in map(type, made.loops):
                return True  # a call further in may have been given it
            if self._places[access.buffer].position < made.position:
                return False
            outer_loops = len(made.loops)
        shared_loops = len(set(here.loops) & set(there.loops))
        return here.position < there.position or shared_loops > outer_loops
