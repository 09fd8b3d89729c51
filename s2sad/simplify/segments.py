"""Cut each `for ... in checkpointed(steps)` into about sqrt(len(steps)) recomputed calls."""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts
from s2sad.ir.dead_code import remove_dead_code, remove_trivial_joins
from s2sad_rules import checkpointed


def cut_checkpointed_loops(facts: Facts, is_forward_mode: bool) -> bool:
    """Returns whether one was found, so that the facts must be found again."""
    body = facts.function.body
    calls = {
        s.target: s
        for s in ir.walk(body)
        if isinstance(s, ir.Assign) and _is_marker(facts.actions[s], s.value)
    }
    if not calls:
        return False
    remove_trivial_joins(body)
    remove_dead_code(body)
    for block in ir.all_blocks(body):
        for position, loop in enumerate(block):
            if isinstance(loop, ir.Loop) and loop.source in calls and _can_move(loop):
                call = calls[loop.source]
                assert isinstance(call.value, ir.Op)
                steps = call.value.operands[1]
                assert isinstance(call.target, ir.Var)
                call.target.hint = "steps"
                call.value = steps if _is_sliceable(facts, steps) else ir.call("list", steps)
                facts.has_checkpoints = True
                if not is_forward_mode:  # which keeps nothing anyway
                    _cut(facts, block, position)
                return True
    return False


def _is_marker(action: Action, value: ir.Expr) -> bool:
    if not isinstance(value, ir.Op) or value.kind != "call" or len(value.operands) != 2:
        return False
    return action.seen.get(value.operands[0]) == kinds.Known(checkpointed)


def _is_sliceable(facts: Facts, steps: ir.Expr) -> bool:
    kind = facts.kinds.get(steps)
    return isinstance(kind, kinds.Numeric) or getattr(kind, "cls", None) in (range, tuple)


def _can_move(loop: ir.Loop) -> bool:
    """Variables that are kept by name belong to the function that the loop is in."""
    exprs = ir.subexpressions(ir.all_inputs(loop.body))
    if any(ir.is_op(expr, "variable", "function") for expr in exprs):
        return False
    return loop.stop is None or loop.stop in ir.joined(loop.body)


def _cut(facts: Facts, block: ir.Block, position: int) -> None:
    loop, entry = block[position], block[position - 1]
    assert isinstance(loop, ir.Loop)
    span, steps, carried = loop.span, loop.source, ir.joined(loop.body)
    made = set(ir.all_defined([loop]))
    read = dict.fromkeys(ir.all_reads(loop.body))
    passed = {var: _like(var) for var in carried if var in read}
    free = [var for var in read if var not in made]
    part = ir.Var("steps", is_temp=False)
    segment = ir.Function(
        f"{facts.function.name}_segment",
        [part, *passed.values(), *free],
        [
            ir.Move([(var, passed.get(var, ir.UNBOUND)) for var in carried], span),
            ir.Loop(loop.target, part, loop.body, loop.stop, span),
            ir.Return(ir.Op("tuple", tuple(carried)), span),
        ],
    )

    before: ir.Block = []
    inside: ir.Block = []

    def made_in(where: ir.Block, hint: str, value: ir.Expr, is_temp: bool = True) -> ir.Var:
        where.append(ir.Assign(var := ir.Var(hint, is_temp), value, span))
        return var

    count = made_in(before, "count", ir.call("len", steps), is_temp=False)
    root = made_in(before, "root", ir.operator("pow", count, ir.Literal(0.5)))
    length = made_in(
        before,
        "length",
        ir.operator("add", made_in(before, "whole", ir.call("int", root)), ir.Literal(1)),
        False,
    )
    starts = made_in(before, "starts", ir.call("range", ir.Literal(0), count, length))
    start = ir.Var("first", is_temp=False)
    end = made_in(inside, "end", ir.operator("add", start, length))
    piece = made_in(
        inside, "steps", ir.Op("index", (steps, ir.Op("slice", (start, end, ir.Literal(None)))))
    )
    results = [_like(var) for var in carried]
    call = ir.call(ir.Literal(segment), piece, *passed, *free)
    inside.append(ir.Assign(ir.Op("tuple", tuple(results)) if results else ir.Var("_"), call, span))
    inside.append(ir.Move(list(zip(carried, results, strict=True)), span))
    block[position] = ir.Loop(start, starts, inside, loop.stop, span)
    if isinstance(entry, ir.Move):
        # What is not yet assigned has no kind, and a call that is given it would seem never to run.
        if any(var in passed and source == ir.UNBOUND for var, source in entry.pairs):
            unbound = made_in(before, "unbound", ir.attribute(ir.Helper("rules"), "UNBOUND"))
            entry.pairs = [
                (v, unbound if v in passed and s == ir.UNBOUND else s) for v, s in entry.pairs
            ]
        position -= 1
    block[position:position] = before


def _like(var: ir.Var) -> ir.Var:
    return ir.Var(var.hint, is_temp=False)
