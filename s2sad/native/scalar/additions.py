"""Turn a load, a sum and a store of one element into one addition, as in `force[j] -= pull`.

The pass then does not read the array, so it depends on no other pass that adds to it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from s2sad.native.scalar import code
from s2sad.native.scalar.aliasing import Aliasing
from s2sad.native.scalar.code import Block, Value, Write
from s2sad.native.scalar.independence import read_by
from s2sad.native.scalar.terms import Term, in_order


class _Update(NamedTuple):
    block: Block
    load: code.Load
    total: code.Let
    store: code.Store
    amount: code.Let


def fold_additions(body: Block, aliasing: Aliasing) -> bool:
    """Gives whether the code has changed."""
    statements = list(code.walk(body))
    loops = (s for s in statements if isinstance(s, code.Loop) and s.is_written_by_user)
    inner = (
        block for loop in loops for s in [loop, *code.walk(loop.body)] for block in code.blocks(s)
    )
    updates = [one for block in dict.fromkeys(inner) for one in _updates(block, aliasing)]
    if not updates:
        return False
    replaced = {s for one in updates for s in (one.total, one.store)}
    kept = [*(s for s in statements if s not in replaced), *(one.amount for one in updates)]
    used = set(in_order(term for statement in kept for term in _terms_of(statement)))
    totals = [one.total for one in updates]
    updates = [x for x in updates if x.load.target.term not in used and totals.count(x.total) == 1]
    for block, load, total, store, amount in updates:
        block.statements.remove(load)
        block.statements[block.statements.index(total)] = amount
        store.value, store.how = amount.target, Write.ADD
    return bool(updates)


def _updates(block: Block, aliasing: Aliasing) -> Iterator[_Update]:
    current: dict[tuple[Term, Term], code.Load] = {}  # what nothing has overwritten since
    lets: dict[Value, code.Let] = {}
    for statement in block.statements:
        match statement:
            case code.Load(_, buffer, offset):
                current[buffer, offset] = statement
            case code.Let(target):
                lets[target] = statement
            case code.Store(value, buffer, offset, how):
                load, total = current.get((buffer, offset)), lets.get(value)
                if load and total and how is Write.REPLACE and (amount := _amount(load, total)):
                    yield _Update(block, load, total, statement, amount)
                current = {x: y for x, y in current.items() if _are_apart(y, statement, aliasing)}
            case code.Branch() | code.Loop() if not any(
                map(_writes, code.walk(Block([statement])))
            ):
                pass
            case _ if not isinstance(statement, code.Check | code.Allocate | code.Pin):
                current = {}


def _writes(statement: code.Statement) -> bool:
    return not isinstance(statement, code.Let | code.Load | code.Check | code.Branch | code.Loop)


def _amount(load: code.Load, total: code.Let) -> code.Let | None:
    """What the total adds to the element. Its slopes are the total's."""
    term, own = total.target.term, [i for i, x in total.operands.items() if x is load.target]
    if term.op not in ("+", "-") or len(own) != 1:
        return None
    first, second = term.args
    if first is load.target.term:
        amount = second if term.op == "+" else -second
    elif second is load.target.term and term.op == "+":
        amount = first
    else:
        return None
    slopes = [total.partial(i) for i in [*own, *total.operands]]
    if not slopes[0].is_constant(1) or any(slope.op != "constant" for slope in slopes):
        return None
    others = {i: x for i, x in total.operands.items() if i not in own}
    return code.Let(Value(amount, total.target.depth), others, total.partial)


def _are_apart(load: code.Load, store: code.Store, aliasing: Aliasing) -> bool:
    if load.buffer is not store.buffer:
        return aliasing.family(load.buffer) is not aliasing.family(store.buffer)
    (base, shift), (other_base, other_shift) = _split(load.offset), _split(store.offset)
    return base is other_base and shift != other_shift


def _split(offset: Term) -> tuple[Term | None, int]:
    """What varies in it, and the constant that is added."""
    if offset.op == "+" and offset.args[1].op == "constant":
        return offset.args[0], offset.args[1].value
    return (None, offset.value) if offset.op == "constant" else (offset, 0)


def _terms_of(statement: code.Statement) -> list[Term]:
    found = [*read_by(statement), *(source.term for _, source in code.merges(statement))]
    match statement:
        case code.Let(target, operands):
            found += [target.term, *(operand.term for operand in operands.values())]
        case code.Call(args=args):
            found += args
    return found
