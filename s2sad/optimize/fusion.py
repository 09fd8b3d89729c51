"""Take each array expression out into a region for `jit=True`.

A region is a statement together with those that feed only it. It is called like a helper, and is
differentiated like one too. That emitted Python is what runs wherever its kernel cannot.
"""

from __future__ import annotations

import collections
from dataclasses import dataclass, replace
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How, Region
from s2sad.analysis.kinds import Activity, Known, Numeric, activity_of
from s2sad.native import Graph, Kernel, KernelWithMemory, graph
from s2sad.native.chain import Input, Result, Step
from s2sad.optimize.graphs import GraphReader, Unfusable
from s2sad_rules.forms import Update

_MOST_NODES = 96  # longer kernels take too long to compile
_MAKERS = (How.PLAIN, How.ELEMENTWISE, How.PRIMITIVE, How.READ, How.CALL)
# Alone, each of these is one quick NumPy call, and so is its pullback.
_QUICK_ALONE = {"add", "subtract", "multiply", "negative", "sum", "mean", "dot"}

Users = dict[ir.Var, list[ir.Statement]]


@dataclass
class _Block:
    facts: Facts
    statements: ir.Block
    users: Users
    loop: ir.Loop | None  # the innermost one around it


def fuse(facts: Facts) -> bool:
    """Returns whether any region was made."""
    users: Users = collections.defaultdict(list)
    for statement in ir.walk(facts.function.body):
        for var in ir.reads(statement):
            users[var].append(statement)
    blocks = [_Block(facts, facts.function.body, users, None)]
    for block in blocks:
        for statement in block.statements:
            loop = statement if isinstance(statement, ir.Loop) else block.loop
            blocks += [_Block(facts, inner, users, loop) for inner in ir.blocks(statement)]
    return sum(map(_outline_scatters, blocks)) > 0 or sum(map(_fuse_block, blocks)) > 0


def _outline_scatters(block: _Block) -> int:
    """`ufunc.at` on an array that nothing has seen yet becomes a call that gives a new one."""
    facts, made = block.facts, 0
    unseen: dict[ir.Expr, ir.Assign] = {}
    for position, statement in enumerate(block.statements):
        action = facts.actions[statement]
        if isinstance(statement, ir.Assign) and isinstance(action.rule, Update):
            assert isinstance(statement.value, ir.Op)
            _, array, *others = statement.value.operands
            is_alone = all(array not in ir.leaves(other) for other in others)
            is_active = any(map(activity_of, action.seen.values()))
            is_wanted = is_active and not facts.may_meet_device and not _is_used(block, statement)
            if array in unseen and is_alone and is_wanted and _nodes(facts, statement):
                block.statements[position] = _outline_scatter(facts, unseen[array], statement)
                made += 1
        for var in (var for inner in ir.walk([statement]) for var in ir.reads(inner)):
            unseen.pop(var, None)
        if isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Var):
            is_array = isinstance(action.result, Numeric) and action.result.is_array
            is_new = getattr(action.result, "sites", None) == {statement}
            if action.how in _MAKERS and is_array and is_new and not action.is_opaque:
                unseen[statement.target] = statement
    return made


def _is_used(block: _Block, statement: ir.Statement) -> bool:
    return any(block.users[var] for var in ir.defines(statement))


def _outline_scatter(facts: Facts, maker: ir.Assign, update: ir.Assign) -> ir.Assign:
    array, reader = maker.target, GraphReader(facts)
    assert isinstance(array, ir.Var) and isinstance(update.value, ir.Op)
    reader.read(update)
    (node,) = reader.nodes
    assert isinstance(node, graph.Scatter)
    copy = ir.Var(array.hint, is_temp=False)
    body: ir.Block = [
        ir.Assign(copy, ir.method(array, "copy", ir.Literal("K")), update.span),
        ir.Assign(
            None, ir.call(f"xp.{node.ufunc}.at", copy, *update.value.operands[2:]), update.span
        ),
        ir.Return(copy, update.span),
    ]
    call = ir.Assign(array, _region_call(facts, reader, body, gives_array=True), update.span)
    maker.target = ir.Var(array.hint, is_temp=False)
    ir.substitute([call], {array: maker.target})
    return call


def _fuse_block(block: _Block) -> int:
    statements, made = block.statements, 0
    joinable = {s: nodes for s in statements if (nodes := _joinable_nodes(block, s)) is not None}
    position = len(statements)
    while (position := position - 1) >= 0:
        root = statements[position]
        if root not in joinable or not _can_be_root(block.facts, root, joinable[root]):
            continue
        members = _grow(block, position, joinable)
        if _is_worthwhile(block.facts, members, joinable) and (
            call := _outline(block.facts, members)
        ):
            statements[position] = call
            statements[:position] = [s for s in statements[:position] if s not in members]
            position -= len(members) - 1
            made += 1
    return made


def _nodes(facts: Facts, statement: ir.Statement) -> list[graph.Node] | None:
    reader = GraphReader(facts)
    try:
        reader.read(statement)
    except Unfusable:
        return None
    return reader.nodes


def _joinable_nodes(block: _Block, statement: ir.Statement) -> list[graph.Node] | None:
    action = block.facts.actions[statement]
    if action.writes or not (nodes := _nodes(block.facts, statement)):
        return None
    if _local_callee(action) and not action.name.startswith("numpy."):
        return None
    if block.facts.may_meet_device:
        return nodes if all(map(_suits_device, nodes)) and _touches_array(action) else None
    is_sparse = action.how is How.READ and not _can_have_dense_gradient(block, action, nodes[0])
    return None if is_sparse else nodes


def _suits_device(node: graph.Node) -> bool:
    is_ending = isinstance(node, graph.Reduce) and node.reduction.name in graph.CHAIN_ENDINGS
    return is_ending or isinstance(node, Step)


def _can_have_dense_gradient(block: _Block, read: Action, node: graph.Node) -> bool:
    """A kernel gives a gradient for the whole array, which must not dwarf the part that is read."""
    assert isinstance(node, graph.Index)
    if all(map(_keeps_nearly_all, node.parts)):
        return True
    array, facts = read.args[0], block.facts
    scope = ir.walk(block.loop.body if block.loop else facts.function.body)
    maker = next((s for s in scope if isinstance(s, ir.Assign) and array in ir.defines(s)), None)
    is_made_here = maker is not None and facts.actions[maker].how in _MAKERS[1:]
    is_gather = any(isinstance(part, Input) for part in node.parts)
    return is_made_here or (not block.loop and (is_gather or array in facts.function.parameters))


def _keeps_nearly_all(part: graph.Part) -> bool:
    if isinstance(part, slice):
        return (part.start or 0) >= 0 and (part.stop is None or part.stop < 0)
    return part is None or part is ...


def _touches_array(action: Action) -> bool:
    return any(getattr(kind, "may_be_array", False) for kind in action.seen.values())


def _can_be_root(facts: Facts, statement: ir.Statement, nodes: list[graph.Node]) -> bool:
    action = facts.actions[statement]
    is_active = isinstance(action.result, Numeric) and action.result.activity is Activity.ACTIVE
    return is_active and not action.aliases and not _is_view(nodes[-1])


def _is_view(node: graph.Node) -> bool:
    if isinstance(node, graph.Index):
        return not any(isinstance(part, Input | Result) for part in node.parts)
    return isinstance(node, graph.Transpose | graph.Fill)


def _grow(
    block: _Block, end: int, joinable: dict[ir.Statement, list[graph.Node]]
) -> list[ir.Statement]:
    """The root and the statements that feed only it. They move down to it, so past no write."""
    facts, root = block.facts, block.statements[end]
    members, wanted, size = [root], set(ir.reads(root)), len(joinable[root])
    if isinstance(joinable[root][0], graph.Fourier):
        return members
    for statement in reversed(block.statements[max(0, end - 4 * _MOST_NODES) : end]):
        action = facts.actions[statement]
        if not isinstance(statement, ir.Assign) or action.writes or action.is_opaque:
            break
        var, nodes = statement.target, joinable.get(statement)
        if not (nodes and isinstance(var, ir.Var) and var in wanted):
            continue
        is_chain = all(isinstance(node, Step) for node in nodes)
        if isinstance(nodes[0], graph.Fourier) or (facts.may_meet_device and not is_chain):
            continue
        if size + len(nodes) <= _MOST_NODES and all(user in members for user in block.users[var]):
            members.append(statement)
            wanted.update(ir.reads(statement))
            size += len(nodes)
    return members[::-1]


def _is_worthwhile(
    facts: Facts, members: list[ir.Statement], joinable: dict[ir.Statement, list[graph.Node]]
) -> bool:
    actions = [facts.actions[member] for member in members]
    if len(members) == 1 and (actions[0].callee or facts.may_meet_device):
        return False
    work = [
        node
        for member, action in zip(members, actions, strict=True)
        for node in joinable[member]
        if _touches_array(action) and not _is_view(node)
    ]
    return len(work) > 1 or any(_short_name(node) not in _QUICK_ALONE for node in work)


def _short_name(node: graph.Node) -> str:
    if isinstance(node, Step):
        return node.rule.name.removeprefix("numpy.")
    return node.reduction.name if isinstance(node, graph.Reduce) else type(node).__name__.lower()


def _outline(facts: Facts, members: list[ir.Statement]) -> ir.Assign | None:
    root, reader = members[-1], GraphReader(facts)
    assert isinstance(root, ir.Assign) and root.target is not None
    try:
        found = [reader.read(member) for member in members]
    except Unfusable:
        return None
    if found[-1] != Result(len(reader.nodes) - 1):
        return None
    body: ir.Block = [_self_contained(member, facts.actions[member]) for member in members]
    gives_array = getattr(facts.actions[root].result, "is_array", False)
    call = _region_call(facts, reader, [*body, ir.Return(root.target, root.span)], gives_array)
    return ir.Assign(root.target, call, root.span)


def _region_call(facts: Facts, reader: GraphReader, body: ir.Block, gives_array: bool) -> ir.Op:
    parameters = {arg: ir.Var(_name(arg), is_temp=False) for arg in reader.inputs}
    ir.substitute(body, {**reader.literals, **parameters})
    function = ir.Function(f"{facts.function.name}_kernel", list(parameters.values()), body)
    whole = Graph(len(parameters), tuple(reader.nodes), gives_array=gives_array)

    def kernel(derivative: Any, fallback: Any, once: bool) -> Kernel:
        summary, arguments = derivative.facts.summary, derivative.facts.arguments
        resident = [i for i in sorted(summary.resident) if activity_of(arguments[i])]
        varying = replace(whole, wrt=(*summary.returns, *resident))
        if derivative.takes_memory:
            return KernelWithMemory(varying, fallback, once, resident)
        return Kernel(varying, fallback, once)

    region = Region(function, kernel, "An array expression that runs as one kernel")
    return ir.call(ir.Literal(region), *reader.inputs)


def _local_callee(action: Action) -> bool:
    """Is the function reached through a local variable, as in `xp.sin(x)`?"""
    return any(
        isinstance(leaf, ir.Var) and isinstance(kind, Known) and _is_code(kind.value)
        for leaf, kind in action.seen.items()
    )


def _is_code(value: Any) -> bool:
    return not (value is None or value is ... or isinstance(value, str))


def _self_contained(member: ir.Statement, action: Action) -> ir.Assign:
    """A kernel takes only data, so a function from a local variable is spelled by its name."""
    assert isinstance(member, ir.Assign)
    value = member.value
    if _local_callee(action):
        value = ir.call(action.name.replace("numpy", "xp", 1), *action.args, **action.kwargs)
    return ir.Assign(member.target, value, member.span)


def _name(operand: ir.Expr) -> str:
    return operand.path[-1] if isinstance(operand, ir.Global) else getattr(operand, "hint", "value")
