"""Take each array expression out into a region for `jit=True`.

A region is a statement together with those that feed only it. It is called like a helper, and is
differentiated like one too. That emitted Python is what runs wherever its kernel cannot.
"""

from __future__ import annotations

import collections
import copy
from dataclasses import dataclass, replace
from typing import Any

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import INT, Activity, Known, Numeric, activity_of
from s2sad.native import Graph, Kernel, KernelWithMemory, graph
from s2sad.native.chain import Input, Result, Step
from s2sad.optimize.graphs import (
    COPY,
    ArrayRegion,
    GraphReader,
    Unfusable,
    keeps_nearly_all,
    updated_array,
)

_MOST_NODES = 96  # longer kernels take too long to compile
_MAKERS = (How.PLAIN, How.ELEMENTWISE, How.PRIMITIVE, How.READ, How.CALL)
# Alone, each of these is one quick NumPy call, and so is its pullback.
_QUICK_ALONE = {"add", "subtract", "multiply", "negative", "sum", "mean", "contract"}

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
    return sum(map(_outline_updates, blocks)) > 0 or sum(map(_fuse_block, blocks)) > 0


def _outline_updates(block: _Block) -> int:
    """An update of an array that has no other name becomes a call that gives a new array."""
    facts, statements = block.facts, block.statements
    positions = {statement: position for position, statement in enumerate(statements)}
    makers = {s.target: s for s in statements if isinstance(s, ir.Assign)}
    renamed = []
    for update, end in positions.items():
        action = facts.actions[update]
        array = updated_array(update, action)
        if (
            facts.may_meet_device
            or array not in makers
            or any(map(block.users.get, ir.defines(update)))
        ):
            continue
        maker = makers[array]
        is_active = any(map(activity_of, action.seen.values()))
        if is_active and _is_new(facts, maker) and _is_unshared(block, array, positions, end):
            if call := _outline_update(facts, array, update):
                statements[end] = call
                renamed.append((maker, positions[maker], end))
    for maker, start, end in renamed:
        array, maker.target = maker.target, ir.Var(_name(maker.target), is_temp=False)
        ir.substitute(statements[start : end + 1], {array: maker.target})
    return len(renamed)


def _is_new(facts: Facts, maker: ir.Statement) -> bool:
    action = facts.actions[maker]
    is_own = getattr(action.result, "sites", None) == {maker} and maker not in facts.shared
    return action.how in _MAKERS and is_own and not action.is_opaque


def _is_unshared(
    block: _Block,
    array: ir.Var,
    positions: dict[ir.Statement, int],
    end: int,
    is_view: bool = False,
) -> bool:
    """Is it only computed with before `end`, and is each view of it finished with by then?"""
    for user in block.users[array]:
        owner = user if user in positions else _enclosing(block, user)
        if owner is None or positions[owner] > end:
            if is_view:
                return False
        elif positions[owner] < end:
            action = block.facts.actions[user]
            if (
                not isinstance(user, ir.Assign)
                or user is not owner
                or not _only_computes(user, action)
            ):
                return False
            views = ir.defines(user) if array in action.aliases else []
            if not all(_is_unshared(block, view, positions, end, True) for view in views):
                return False
    return True


def _enclosing(block: _Block, inner: ir.Statement) -> ir.Statement | None:
    return next((s for s in block.statements if inner in ir.walk([s])), None)


def _only_computes(statement: ir.Assign, action: Action) -> bool:
    is_known = action.rule or ir.is_op(statement.value, "index") or action.result == INT
    return bool(is_known) and action.how in _MAKERS[:-1] and not (action.escapes or action.writes)


def _outline_update(facts: Facts, array: ir.Var, update: ir.Statement) -> ir.Assign | None:
    reader, working = GraphReader(facts), ir.Var(array.hint, is_temp=False)
    try:
        reader.read(update)
    except Unfusable:
        return None
    node, inner = reader.nodes[-1], copy.copy(update)
    if isinstance(node, graph.Scatter) and isinstance(inner, ir.Assign):
        operands = getattr(inner.value, "operands", ())[1:]
        inner = ir.Assign(None, ir.call(f"xp.{node.ufunc}.at", *operands), update.span)
    ir.substitute([inner], {array: working})
    made = ir.Assign(working, ir.call(COPY.replace("numpy", "xp"), array), update.span)
    body: ir.Block = [made, inner, ir.Return(working, update.span)]
    call = _region_call(facts, reader, body, gives_array=True, is_update=True)
    return ir.Assign(array, call, update.span)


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
    if all(map(keeps_nearly_all, node.parts)):
        return True
    array, facts = read.args[0], block.facts
    scope = ir.walk(block.loop.body if block.loop else facts.function.body)
    maker = next((s for s in scope if isinstance(s, ir.Assign) and array in ir.defines(s)), None)
    is_made_here = maker is not None and facts.actions[maker].how in _MAKERS[1:]
    is_gather = any(isinstance(part, Input) for part in node.parts)
    return is_made_here or (not block.loop and (is_gather or array in facts.function.parameters))


def _touches_array(action: Action) -> bool:
    return any(getattr(kind, "may_be_array", False) for kind in action.seen.values())


def _can_be_root(facts: Facts, statement: ir.Statement, nodes: list[graph.Node]) -> bool:
    action = facts.actions[statement]
    is_active = isinstance(action.result, Numeric) and action.result.activity is Activity.ACTIVE
    return is_active and not action.aliases and not _is_view(nodes[-1])


def _is_view(node: graph.Node) -> bool:
    if isinstance(node, graph.Index):
        return not any(isinstance(part, Input | Result) for part in node.parts)
    return isinstance(node, graph.Transpose | graph.Fill) or (
        isinstance(node, graph.Fit) and node.how != "check"
    )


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
    body: ir.Block = []
    same: dict[ir.Expr | None, ir.Expr] = {}
    for member in members:
        action = facts.actions[member]
        assert isinstance(member, ir.Assign)
        if (update := _in_place(action)) and action.args[0] not in reader.inputs:
            same[member.target] = same.get(action.args[0], action.args[0])
            body.append(update)
        else:
            body.append(_self_contained(member, action))
    body.append(ir.Return(root.target, root.span))
    ir.substitute(body, same)
    gives_array = getattr(facts.actions[root].result, "is_array", False)
    return ir.Assign(root.target, _region_call(facts, reader, body, gives_array), root.span)


def _in_place(action: Action) -> ir.Statement | None:
    """An update as it was written, which needs no copy in the region that makes its array."""
    if not action.callee or not getattr(action.callee.region, "is_update", False):
        return None
    function = action.callee.function
    made, update = function.body[0], copy.copy(function.body[1])
    given = dict(zip(function.parameters, action.args, strict=True))
    ir.substitute([update], given | {ir.defines(made)[0]: action.args[0]})
    return update


def _region_call(
    facts: Facts, reader: GraphReader, body: ir.Block, gives_array: bool, is_update: bool = False
) -> ir.Op:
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

    region = ArrayRegion(
        function, kernel, "An array expression that runs as one kernel", is_update=is_update
    )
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
