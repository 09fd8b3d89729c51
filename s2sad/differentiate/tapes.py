"""Give each mirrored loop a tape with just the values that its reversed passes read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from s2sad import ir
from s2sad.analysis.actions import Facts
from s2sad.differentiate.derivative import Derivative


def add_tapes(derivative: Derivative) -> None:
    """Inner loops get their tapes first."""
    kept = set(ir.walk(derivative.backward))
    mirrors = {loop: mirror for loop, mirror in derivative.mirrors.items() if mirror in kept}
    _visit(derivative.facts, derivative.forward, mirrors)


def _visit(facts: Facts, block: ir.Block, mirrors: dict[ir.Loop, ir.Loop]) -> None:
    result: ir.Block = []
    for statement in block:
        for inner in ir.blocks(statement):
            _visit(facts, inner, mirrors)
        if isinstance(statement, ir.Loop) and statement in mirrors:
            result += _add_tape(facts, statement, mirrors[statement])
        result.append(statement)
    block[:] = result


def _add_tape(facts: Facts, loop: ir.Loop, mirror: ir.Loop) -> ir.Block:
    """Returns the statements that must come before the loop."""
    made = dict.fromkeys(ir.all_defined([loop]))
    read = set(ir.all_reads(mirror.body))
    saved = [var for var in made if var in read]
    needed = {var for expr in ir.all_inputs(mirror.body) for var in needed_whole(expr)}
    pushed = [var if var in needed else _outlined(facts, var) for var in saved]
    copies = {var: ir.Var(var.hint, is_temp=False, copy_of=var) for var in saved}
    ir.substitute(mirror.body, copies)

    tape = ir.Var("tape", is_temp=False)
    mirror.target = _entry(list(copies.values())) if saved else ir.Var("_", is_temp=False)
    mirror.source = ir.call("reversed", tape)
    push = ir.Assign(
        None, ir.method(tape, "append", _entry(pushed) if saved else ir.Literal(None)), loop.span
    )
    loop.body.insert(_first_chance(loop.body, set(saved)), push)

    before: ir.Block = [ir.Assign(tape, ir.Op("list"), loop.span)]
    always = {*ir.defines(loop), *_always_defined(loop.body)}
    if sometimes := [var for var in saved if var not in always]:
        before.append(ir.Move([(var, ir.Literal(None)) for var in sometimes], loop.span))
    return before


def needed_whole(expr: ir.Expr) -> Iterator[ir.Var]:
    """The variables of which more than the shape is read."""
    if isinstance(expr, ir.Var):
        yield expr
    elif isinstance(expr, ir.Op):
        is_shape = expr.kind == "like" and not expr.detail and isinstance(expr.operands[0], ir.Var)
        for operand in () if is_shape else expr.operands:
            yield from needed_whole(operand)


def _outlined(facts: Facts, var: ir.Var) -> ir.Expr:
    """An array that is kept for its shape alone need not keep its data."""
    kind = facts.kinds.get(var)
    return ir.call("rules.outline", var) if getattr(kind, "may_be_array", False) else var


def _entry(variables: Sequence[ir.Expr]) -> ir.Expr:
    return variables[0] if len(variables) == 1 else ir.Op("tuple", tuple(variables))


def _first_chance(body: ir.Block, saved: set[ir.Var]) -> int:
    """Pushing early lets a variable be assigned its next value under the same name."""
    inside = body[:-1] if ir.final_move(body) else body
    makers = [
        position
        for position, statement in enumerate(inside)
        if any(not saved.isdisjoint(ir.defines(inner)) for inner in ir.walk([statement]))
    ]
    return makers[-1] + 1 if makers else 0


def _always_defined(statements: ir.Block) -> set[ir.Var]:
    found: set[ir.Var] = set()
    for statement in statements:
        if isinstance(statement, ir.If):
            found |= _always_defined(statement.body) & _always_defined(statement.orelse)
        elif isinstance(statement, ir.With):
            found |= _always_defined(statement.body)
        elif not isinstance(statement, ir.Loop):
            found.update(ir.defines(statement))
    return found
