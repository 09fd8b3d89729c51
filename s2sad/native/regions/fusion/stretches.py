"""The blocks of a function, each with what the search for regions must know of its surroundings."""

from __future__ import annotations

from dataclasses import dataclass

from s2sad import ir
from s2sad.analysis.actions import Facts, How

MAKERS = (How.PLAIN, How.ELEMENTWISE, How.PRIMITIVE, How.READ, How.CALL)
Users = dict[ir.Var, list[ir.Statement]]


@dataclass
class Stretch:
    facts: Facts
    statements: ir.Block
    users: Users
    loop: ir.Loop | None  # the innermost one around it


def stretches_of(facts: Facts) -> list[Stretch]:
    users = ir.users(facts.function.body)
    stretches = [Stretch(facts, facts.function.body, users, None)]
    for stretch in stretches:
        for statement in stretch.statements:
            loop = statement if isinstance(statement, ir.Loop) else stretch.loop
            stretches += [Stretch(facts, inner, users, loop) for inner in ir.blocks(statement)]
    return stretches
