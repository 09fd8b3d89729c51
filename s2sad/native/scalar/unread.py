"""Find the forward work whose result nothing reads, such as a formula that only gives a slope."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable

from s2sad.native.scalar import code
from s2sad.native.scalar.independence import read_by
from s2sad.native.scalar.terms import Term, unknown_parts


def unread_work(body: code.Block, is_reread: Callable[[Term], bool]) -> set[code.Statement]:
    """Products and array loops. The reverse code has its own, so their buffers must still exist."""
    statements = list(code.walk(body))
    made = {s.buffer for s in statements if isinstance(s, code.Allocate)}
    blocks = [body, *(inner for s in statements for inner in code.blocks(s))]
    needed = [term for block in blocks for term in block.taped if term not in made]
    needed += filter(is_reread, made)
    sources: dict[Term, list[Term]] = collections.defaultdict(list)
    for statement in statements:
        needed += [source.term for _, source in code.merges(statement)]
        match statement:
            case code.Load(target, buffer, offset):
                sources[target.term].append(buffer)
                needed.append(offset)
            case code.Store(value, buffer, offset) if buffer in made:
                sources[buffer].append(value.term)
                needed.append(offset)
            case code.Product(result=result) if result.buffer in made:
                sources[result.buffer] += read_by(statement)
            case code.Allocate(size=size):
                needed.append(size)
            case code.Call(args=given) | code.External(inputs=given):
                needed += given
            case code.Shelved(buffer):
                needed.append(buffer)
            case _:
                needed += read_by(statement)
    unread = made - _closure(needed, sources)

    def is_idle(statement: code.Statement) -> bool:
        match statement:
            case code.Store(buffer=buffer) | code.Product(result=code.Matrix(buffer)):
                return buffer in unread
            case code.Loop(body=inner, is_parallel=True, folds=[]) if not inner.taped:
                return all(type(s) in (code.Let, code.Load) or is_idle(s) for s in inner.statements)
        return False

    return set(filter(is_idle, statements))


def _closure(roots: Iterable[Term], sources: dict[Term, list[Term]]) -> set[Term]:
    found: set[Term] = set()
    waiting = list(roots)
    while waiting:
        found.update(parts := unknown_parts(waiting.pop(), found.__contains__))
        waiting += [source for part in parts for source in sources.get(part, ())]
    return found
