"""Take each loop that a kernel can run, with the statements around it, out into a region.

The neighbours come along so that the arrays and lists that a loop fills are mostly the region's
own. Whether a stretch can be compiled is found by lowering it for the usual dtypes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

from s2sad import ir
from s2sad.analysis.actions import Facts, Region, leads_to_itself
from s2sad.analysis.kinds import Kind

if TYPE_CHECKING:
    from s2sad.native.host.variants import Variant
    from s2sad.native.lower.control_flow import Unsupported

_NO_RESULT = ir.Literal(None)
_SUMMARY = "A loop nest that runs as one kernel"
_DEEPEST_CALL = 4  # helpers are searched for loops this far down


def cut_loops(facts: Facts) -> bool:
    """Returns whether a region was made. Loops that are left get their reasons in the facts."""
    return _Cutter(facts).block(facts.function.body)


class _Cutter:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def block(self, block: ir.Block) -> bool:
        """Make at most one region, since the facts are then out of date."""
        for seed in filter(_names_its_scope, filter(self.is_seed, block)):
            self.facts.uncompiled[seed] = "it makes a function, or uses a variable that one shares"
        if any(map(self.is_seed, block)):
            _sink_lists(block)
            is_closed = isinstance(block[-1], ir.Move | ir.Return | ir.Raise)
            among = ir.among_loops(block, self.facts.uncompiled)
            is_barrier = functools.partial(self.is_better_outside, among)
            stretches = _between(block[: len(block) - is_closed], is_barrier)
            for stretch in stretches:
                if not any(map(self.is_seed, stretch)) or self.is_left_to_callee(stretch):
                    continue
                usual = self.lowered(stretch)
                if loop := self.waiting_for_ranks(stretch, usual):
                    stretch = loop
                if usual.refusal is None or loop:
                    start = block.index(stretch[0])
                    block[start : start + len(stretch)] = [self.outlined(stretch, usual)]
                    return True
                stretches += _between(stretch, {self.obstacle(stretch, usual.refusal)}.__contains__)
        return any(self.block(inner) for statement in block for inner in ir.blocks(statement))

    def is_seed(self, statement: ir.Statement) -> bool:
        """Is it a loop that is still to be tried, or a call to a helper that loops or recurses?"""
        if isinstance(statement, ir.Loop):
            return statement not in self.facts.uncompiled
        action = self.facts.actions.get(statement)
        if not action or not action.followed or action.followed.region:
            return False
        has_loop = any(isinstance(s, ir.Loop) for _, s in _reached(self.facts, statement))
        return has_loop or self.starts_recursion(statement)

    def starts_recursion(self, statement: ir.Statement) -> bool:
        callee = getattr(self.facts.actions.get(statement), "followed", None)
        return callee is not None and callee is not self.facts and leads_to_itself(callee)

    def is_left_to_callee(self, stretch: ir.Block) -> bool:
        is_one_call = len(stretch) == 1 and not isinstance(stretch[0], ir.Loop)
        return is_one_call and not self.starts_recursion(stretch[0])

    def is_better_outside(self, among_loops: ir.Block, statement: ir.Statement) -> bool:
        """Is it a loop that has failed, or work that a kernel does only at small sizes?"""
        if isinstance(statement, ir.Loop) or self.starts_recursion(statement):
            return statement in self.facts.uncompiled
        if _names_its_scope(statement):
            return True
        if statement in among_loops:  # the lists that cross it would have to leave the kernel
            return False
        reached = _reached(self.facts, statement, enters_loops=False)
        names = (getattr(facts.actions.get(one), "name", "") for facts, one in reached)
        return any(name.endswith("einsum") or ".linalg." in name for name in names)

    def lowered(self, stretch: ir.Block) -> Variant:
        # These are slow to import, and most functions have no loop.
        from s2sad.native.host.variants import Variant
        from s2sad.native.lower.lowering import Source
        from s2sad.native.lower.paths import COUNT, trial_types

        results: Sequence[ir.Expr] = self.outputs(stretch) or [_NO_RESULT]
        source = Source(self.facts, self.inputs(stretch), stretch, results, needs_loop=True)
        usual = Variant(source, trial_types(self.facts.scope, has_long_lists=False), {})
        if usual.refusal and any(path[-1] == COUNT for path in usual.types):
            return Variant(source, trial_types(self.facts.scope, has_long_lists=True), {})
        return usual

    def waiting_for_ranks(self, stretch: ir.Block, usual: Variant) -> ir.Block:
        """A loop that cannot be tried before its arrays are there, and what starts it."""
        culprit = usual.refusal.trail[0] if usual.refusal and usual.refusal.trail else None
        if culprit is None or not usual.lacks_a_rank:
            return []
        end = stretch.index(culprit) + 1 + isinstance(culprit, ir.Move)
        start = end - 1
        while start and (isinstance(before := stretch[start - 1], ir.Move) or _makes_list(before)):
            start -= 1
        loop = stretch[end - 1]
        actions = (facts.actions.get(s) for facts, s in _reached(self.facts, loop))
        is_seen = not any(action is None or action.is_opaque for action in actions)
        return stretch[start:end] if is_seen and isinstance(loop, ir.Loop) else []

    def obstacle(self, stretch: ir.Block, refusal: Unsupported) -> ir.Statement:
        """The statement that keeps the stretch from being compiled."""
        culprit = (*refusal.trail, *filter(self.is_seed, stretch))[0]
        if isinstance(culprit, ir.Move):
            culprit = stretch[stretch.index(culprit) + 1]
        if isinstance(culprit, ir.Loop) or self.starts_recursion(culprit):
            self.facts.uncompiled[culprit] = str(refusal)
        return culprit

    def inputs(self, stretch: ir.Block) -> dict[ir.Var, Kind]:
        statements = list(ir.walk(stretch))
        own = {var for statement in statements for var in ir.defines(statement)}
        return {
            var: self.facts.actions[statement].seen[var]
            for statement in statements
            for var in ir.reads(statement)
            if var not in own
        }

    def outputs(self, stretch: ir.Block) -> list[ir.Var]:
        inside = dict.fromkeys(ir.walk(stretch))
        outside = (s for s in ir.walk(self.facts.function.body) if s not in inside)
        read = {var for statement in outside for var in ir.reads(statement)}
        return list(dict.fromkeys(var for s in inside for var in ir.defines(s) if var in read))

    def outlined(self, stretch: ir.Block, usual: Variant) -> ir.Assign:
        inputs, outputs = list(self.inputs(stretch)), self.outputs(stretch)
        span = next(filter(self.is_seed, stretch)).span
        for facts, inner in (pair for s in stretch for pair in _reached(self.facts, s)):
            if isinstance(inner, ir.Loop):  # a helper's loop may compile only along with its caller
                facts.uncompiled.pop(inner, None)
        parameters = {var: ir.Var(var.hint, is_temp=False) for var in inputs}
        body = [*stretch, ir.Return(_packed(outputs, _NO_RESULT), stretch[-1].span)]
        ir.substitute(body, parameters)
        function = ir.Function(f"{self.facts.function.name}_loop", list(parameters.values()), body)
        kernel = functools.partial(_kernel, {}, usual)
        region = Region(function, kernel, _summary(usual), reads_scope=True)
        target = _packed(outputs, ir.Var("_", is_temp=False))
        return ir.Assign(target, ir.call(ir.Literal(region), *inputs), span)


def _summary(variant: Variant) -> str:
    names = [] if variant.refusal else [f"`{name}`" for name in variant.call_outs]
    return f"{_SUMMARY}, and calls {', '.join(names)} in Python" if names else _SUMMARY


def _reached(
    facts: Facts, statement: ir.Statement, enters_loops: bool = True, depth: int = 0
) -> Iterator[tuple[Facts, ir.Statement]]:
    """The statement, those inside it, and those of the helpers that they call."""
    yield facts, statement
    if enters_loops or not isinstance(statement, ir.Loop):
        for inner in (inner for block in ir.blocks(statement) for inner in block):
            yield from _reached(facts, inner, enters_loops, depth)
    action = facts.actions.get(statement)
    if action and (callee := action.followed) and depth < _DEEPEST_CALL:
        for inner in callee.function.body:
            yield from _reached(callee, inner, enters_loops, depth + (not callee.region))


def _names_its_scope(statement: ir.Statement) -> bool:
    """Then it must stay in its function, even in a branch that the kernel would leave to Python."""
    ops = (op for inner in ir.walk([statement]) for op in ir.inputs(inner))
    return any(ir.is_op(op, "function", "variable") for op in ops)


def _makes_list(statement: ir.Statement) -> TypeGuard[ir.Assign]:
    return isinstance(statement, ir.Assign) and ir.is_op(statement.value, "list")


def _sink_lists(block: ir.Block) -> None:
    """Make each new list just before its first use, so that nothing parts it from its loop."""
    for maker in list(block):
        if not _makes_list(maker):
            continue
        if (
            any(isinstance(leaf, ir.Global) for leaf in ir.leaves(maker.value))
            or not maker.is_removable
        ):
            continue
        users = (s for s in block if any(maker.target in ir.reads(t) for t in ir.walk([s])))
        if isinstance(user := next(users, None), ir.Loop):
            block.remove(maker)
            place = block.index(user)
            block.insert(place - (place > 0 and isinstance(block[place - 1], ir.Move)), maker)


def _packed(variables: list[ir.Var], otherwise: ir.Expr) -> ir.Expr:
    if len(variables) > 1:
        return ir.Op("tuple", tuple(variables))
    return variables[0] if variables else otherwise


def _between(statements: ir.Block, is_barrier: Callable[[ir.Statement], bool]) -> list[ir.Block]:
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


def _kernel(
    nests: dict[Any, Any], usual: Variant, derivative: Any, fallback: Any, once: bool, scope: Any
) -> Any:
    """Each closure gets a kernel of its own, and they share what has been compiled."""
    from s2sad.native.regions.device_loops import LoopKernelOnHost
    from s2sad.native.regions.loop_kernel import LoopKernel, Nest

    if derivative not in nests:
        nests[derivative] = Nest(derivative, usual)
    kernel = LoopKernelOnHost if derivative.facts.may_meet_device else LoopKernel
    return kernel(nests[derivative], fallback, scope)
