"""Apply `ufunc.at` at run time: change the array in place, and record how to undo that."""

from __future__ import annotations

from typing import Any

from s2sad_rules.cotangents import unbroadcast
from s2sad_rules.forms import Update
from s2sad_rules.namespaces import is_inexact, namespace
from s2sad_rules.runtime import pushforwards
from s2sad_rules.runtime.memory import Args, Memory
from s2sad_rules.runtime.primitives import as_arrays
from s2sad_rules.runtime.tape import frozen, frozen_index


def apply_update(memory: Memory, rule: Update, callee: Any, args: Args) -> Any:
    array, index, *sources = args[0], frozen_index(args[1], args[0]), *frozen(list(args[2:]))
    is_active = is_inexact(array) and memory.holds_tracked(list(args))
    xp = namespace(array)
    operands = [as_arrays(xp, source, False) for source in sources]
    before = array[index].copy()
    result = memory.write(array, index, callee, *args)
    if not is_active:
        memory.record(memory.undo)
        return result

    def pullback() -> None:
        after, cotangent = array[index].copy(), memory[array][index].copy()
        memory.undo()
        kept, *parts = rule.function(cotangent, after, before, array, index, *operands)
        memory[array][index] = kept
        for source, operand, part in zip(sources, operands, parts, strict=True):
            memory.add(source, unbroadcast(part, operand))

    def pushforward() -> None:
        tangents = [as_arrays(xp, memory[value], False) for value in [array, *sources]]
        if rule.name in ("numpy.add.at", "numpy.subtract.at"):
            callee(tangents[0], index, *tangents[1:])
            return
        old = array.copy()
        old[index] = before
        memory.set(array, pushforwards.pushed_update(rule, old, index, operands, tangents, array))

    memory.track(array)
    memory.record(pullback, pushforward)
    return result
