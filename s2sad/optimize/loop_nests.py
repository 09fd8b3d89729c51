"""Take each loop that a kernel can run, with the statements around it, out into a region.

The neighbours come along so that the arrays and lists that a loop fills are mostly the region's
own. Whether a stretch can be compiled is found by lowering it for the usual dtypes.
"""

from __future__ import annotations

from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Facts, Region
from s2sad.analysis.kinds import NOTHING, Kind
from s2sad.native.chain import Declined

_SUMMARY = "A loop nest that runs as one kernel"


def cut_loops(facts: Facts) -> bool:
    """Returns whether a region was made. Loops that are left get their reasons in the facts."""
    body = facts.function.body
    if facts.may_meet_device or not any(isinstance(s, ir.Loop) for s in ir.walk(body)):
        return False
    return _Cutter(facts).block(body)


class _Cutter:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def block(self, block: ir.Block) -> bool:
        """Make at most one region, since the facts are then out of date."""
        is_closed = bool(block) and isinstance(block[-1], ir.Move | ir.Return | ir.Raise)
        stretches = _between(block[: len(block) - is_closed], self.is_better_outside)
        while stretches:
            stretch = stretches.pop(0)
            loops = [
                s for s in stretch if isinstance(s, ir.Loop) and s not in self.facts.uncompiled
            ]
            if not loops:
                continue
            if obstacle := self.obstacle(stretch):
                stretches[:0] = _between(stretch, {obstacle}.__contains__)
            else:
                start = block.index(stretch[0])
                block[start : start + len(stretch)] = [self.outlined(stretch)]
                return True
        return any(self.block(inner) for statement in block for inner in ir.blocks(statement))

    def is_better_outside(self, statement: ir.Statement) -> bool:
        """Is it a loop that has failed, or work that a library may do quicker than a kernel?"""
        if isinstance(statement, ir.Loop):
            return statement in self.facts.uncompiled
        return any(self.has_product(self.facts, s) for s in ir.walk([statement]))

    def has_product(self, facts: Facts, statement: ir.Statement, depth: int = 0) -> bool:
        action = facts.actions.get(statement)
        if action and action.followed and depth < 4:
            inner = ir.walk(action.followed.function.body)
            return any(self.has_product(action.followed, s, depth + 1) for s in inner)
        name = action.name if action else ""
        ranks = [getattr(action.seen.get(arg), "rank", 0) for arg in action.args] if action else []
        is_matrix_product = name.endswith(("matmul", "dot", "einsum")) and 1 not in ranks
        return is_matrix_product or ".linalg." in name

    def obstacle(self, stretch: ir.Block) -> ir.Statement | None:
        """The statement that keeps the stretch from being compiled."""
        from s2sad.native.nests.lowering import Source, try_lowering  # slow to import

        try:
            try_lowering(Source(self.facts, self.inputs(stretch), stretch, self.outputs(stretch)))
        except Declined as refusal:
            loops = [statement for statement in stretch if isinstance(statement, ir.Loop)]
            culprit: ir.Statement = getattr(refusal, "trail", loops)[0]
            if isinstance(culprit, ir.Move):
                culprit = stretch[stretch.index(culprit) + 1]
            if isinstance(culprit, ir.Loop):
                self.facts.uncompiled[culprit] = str(refusal)
            return culprit
        return None

    def inputs(self, stretch: ir.Block) -> dict[ir.Var, Kind]:
        statements = list(ir.walk(stretch))
        own = {var for statement in statements for var in ir.defines(statement)}
        read = (var for statement in statements for var in ir.reads(statement) if var not in own)
        return {var: self.facts.kinds.get(var, NOTHING) for var in read}

    def outputs(self, stretch: ir.Block) -> list[ir.Var]:
        inside = dict.fromkeys(ir.walk(stretch))
        outside = (s for s in ir.walk(self.facts.function.body) if s not in inside)
        read = {var for statement in outside for var in ir.reads(statement)}
        return list(dict.fromkeys(var for s in inside for var in ir.defines(s) if var in read))

    def outlined(self, stretch: ir.Block) -> ir.Assign:
        inputs, outputs = list(self.inputs(stretch)), self.outputs(stretch)
        span = next(statement.span for statement in stretch if isinstance(statement, ir.Loop))
        parameters = {var: ir.Var(var.hint, is_temp=False) for var in inputs}
        results = [ir.Var(var.hint, is_temp=False) for var in outputs]
        body = [*stretch, ir.Return(_packed(outputs, ir.Literal(None)), stretch[-1].span)]
        ir.substitute(body, parameters)
        inside = set(ir.walk(body))
        outside = [s for s in ir.walk(self.facts.function.body) if s not in inside]
        renamed: dict[Any, ir.Expr] = dict(zip(outputs, results, strict=True))
        for statement in outside:
            ir.rewrite_inputs(
                statement, lambda e: renamed.get(e, e) if isinstance(e, ir.Var) else e
            )
        function = ir.Function(f"{self.facts.function.name}_loop", list(parameters.values()), body)
        region = Region(function, _kernel_maker(), _SUMMARY, reads_scope=True)
        target = _packed(results, ir.Var("_", is_temp=False))
        return ir.Assign(target, ir.call(ir.Literal(region), *inputs), span)


def _packed(variables: list[ir.Var], otherwise: ir.Expr) -> ir.Expr:
    if len(variables) > 1:
        return ir.Op("tuple", tuple(variables))
    return variables[0] if variables else otherwise


def _between(statements: ir.Block, is_barrier: Any) -> list[ir.Block]:
    """The stretches between barriers. The `Move` that starts a loop stays with that loop."""
    stretches: list[ir.Block] = [[]]
    for statement in statements:
        if not is_barrier(statement):
            stretches[-1].append(statement)
            continue
        if stretches[-1] and isinstance(stretches[-1][-1], ir.Move):
            stretches[-1].pop()
        stretches.append([])
    return stretches


def _kernel_maker() -> Any:
    nests = {}

    def kernel(derivative: Any, fallback: Any, once: bool, scope: Any) -> Any:
        from s2sad.native.nests.kernel import Kernel, Nest

        if derivative not in nests:
            nests[derivative] = Nest(derivative)
        return Kernel(nests[derivative], fallback, scope)

    return kernel
