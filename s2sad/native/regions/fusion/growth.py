"""Choose the statements of each region."""

from __future__ import annotations

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How
from s2sad.analysis.kinds import Activity, Numeric
from s2sad.native.arrays import graph
from s2sad.native.regions.fusion.operands import Unfusable
from s2sad.native.regions.fusion.outlining import has_local_callee, outline
from s2sad.native.regions.fusion.reading import GraphReader, keeps_nearly_all
from s2sad.native.regions.fusion.stretches import MAKERS, Stretch
from s2sad.native.scalar.chain import Input, Result, Step

_MOST_NODES = 96  # longer kernels take too long to compile
# Alone, each of these is one quick NumPy call, and so is its pullback.
_QUICK_ALONE = {"add", "subtract", "multiply", "negative", "sum", "mean", "contract"}


def fuse_stretch(stretch: Stretch) -> int:
    statements, made = stretch.statements, 0
    joinable = {s: nodes for s in statements if (nodes := _joinable_nodes(stretch, s)) is not None}
    position = len(statements)
    while (position := position - 1) >= 0:
        root = statements[position]
        if root not in joinable or not _can_be_root(stretch.facts, root, joinable[root]):
            continue
        members = _grow(stretch, position, joinable)
        if _is_worthwhile(stretch.facts, members, joinable) and (
            call := outline(stretch.facts, members)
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


def _joinable_nodes(stretch: Stretch, statement: ir.Statement) -> list[graph.Node] | None:
    action = stretch.facts.actions[statement]
    if action.writes or not (nodes := _nodes(stretch.facts, statement)):
        return None
    if has_local_callee(action) and not action.name.startswith("numpy."):
        return None
    if stretch.facts.may_meet_device:
        return nodes if all(map(graph.suits_device, nodes)) and _touches_array(action) else None
    is_sparse = action.how is How.READ and not _can_have_dense_gradient(stretch, action, nodes[0])
    return None if is_sparse else nodes


def _can_have_dense_gradient(stretch: Stretch, read: Action, node: graph.Node) -> bool:
    """A kernel gives a gradient for the whole array, which must not dwarf the part that is read."""
    assert isinstance(node, graph.Index)
    if all(map(keeps_nearly_all, node.parts)):
        return True
    array, facts = read.args[0], stretch.facts
    scope = ir.walk(stretch.loop.body if stretch.loop else facts.function.body)
    maker = next((s for s in scope if isinstance(s, ir.Assign) and array in ir.defines(s)), None)
    # A statement with no action yet is a kernel that has just been cut.
    is_made_here = maker is not None and (
        maker not in facts.actions or facts.actions[maker].how in MAKERS[1:]
    )
    is_gather = any(isinstance(part, Input) for part in node.parts)
    return is_made_here or (not stretch.loop and (is_gather or array in facts.function.parameters))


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
    stretch: Stretch, end: int, joinable: dict[ir.Statement, list[graph.Node]]
) -> list[ir.Statement]:
    """The root and the statements that feed only it. They move down to it, so past no write."""
    facts, root = stretch.facts, stretch.statements[end]
    members, wanted, size = [root], set(ir.reads(root)), len(joinable[root])
    if isinstance(joinable[root][0], graph.Fourier):
        return members
    for statement in reversed(stretch.statements[max(0, end - 4 * _MOST_NODES) : end]):
        action = facts.actions[statement]
        if not isinstance(statement, ir.Assign) or action.writes or action.is_opaque:
            break
        var, nodes = statement.target, joinable.get(statement)
        if not (nodes and isinstance(var, ir.Var) and var in wanted):
            continue
        is_chain = all(isinstance(node, Step) for node in nodes)
        if isinstance(nodes[0], graph.Fourier) or (facts.may_meet_device and not is_chain):
            continue
        if size + len(nodes) <= _MOST_NODES and all(user in members for user in stretch.users[var]):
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
