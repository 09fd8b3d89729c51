"""Read a parameter out of its dict or object once, before the loop that needs it.

Its cotangent is then summed in a variable, and handed to memory once.

    for t in steps: y *= par["k"]   ->   k = par["k"]; for t in steps: y *= k
"""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis import instances
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.heap import keys_of
from s2sad.analysis.kinds import Box, Numeric, Tuple


def hoist_loads(facts: Facts) -> bool:
    """Returns whether any load has moved."""
    has_moved = False
    for block in reversed(ir.all_blocks(facts.function.body)):  # inner loops first
        for loop in [statement for statement in block if isinstance(statement, ir.Loop)]:
            if loads := _take_fixed_loads(facts, loop):
                position = block.index(loop)
                position -= ir.final_move(block[:position]) is not None
                block[position:position] = loads
                has_moved = True
    return has_moved


def _take_fixed_loads(facts: Facts, loop: ir.Loop) -> ir.Block:
    inside = {statement: facts.actions[statement] for statement in ir.walk([loop])}
    if any(action.is_opaque for action in inside.values()):
        return []
    stored = {action.slot[1] for action in inside.values() if action.slot and action.stored}
    own = {var for statement in inside for var in ir.defines(statement)}
    loads: ir.Block = []
    for statement, action in inside.items():
        if action.how is not How.LOAD or not action.slot or action.stored or None in stored:
            continue
        is_fixed = action.slot[1] not in stored and own.isdisjoint(ir.reads(statement))
        if is_fixed and _is_there(action, statement in loop.body):
            loads.append(statement)
            own.difference_update(ir.defines(statement))
    ir.remove(loop.body, loads)
    return loads


def _is_there(load: Action, is_in_every_pass: bool) -> bool:
    """A load that now runs sooner, and perhaps for nothing, must not raise."""
    assert load.slot
    owner, key = load.seen[load.slot[0]], load.slot[1]
    if not isinstance(load.result, Numeric | Box | Tuple):
        return False
    if isinstance(owner, Tuple):
        return True
    is_attribute = isinstance(owner, Box) and instances.is_instance(owner) and not owner.is_shelved
    return is_in_every_pass if is_attribute else key in (keys_of(owner) or ())
