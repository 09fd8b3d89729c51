"""List the comparisons of a function that may hide a slope, in terms of its inputs.

There are two sorts: an input that is tested for equality, and one that goes into a test of order
but on no path into the result. The second leaves out `x if x > 0 else 0`, which is simply flat.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import SEARCHES, Action, Facts
from s2sad_rules.runtime.follow.comparing import EQUALITIES, ORDERS, TINY, TRUTHS
from s2sad_rules.runtime.memory.comparisons import Comparison, Path
from s2sad_rules.table.errors import HOME, Place

Node = ir.Expr | Path
Edges = dict[Node, list[Node]]

_OPERATORS = {"lt": "less", "le": "less", "gt": "greater", "ge": "greater"}
_OPERATORS |= {"eq": "equal", "ne": "not_equal", "not_": "all"}
_KEEP_VALUES = ("float", "array", "asarray", "atleast_1d", "astype", "copy", "ravel", "reshape")
_KEEP_ZEROS = ("absolute", "negative", "square", "norm")  # and give no other zeros
# These are zero where their first operand is, and a product is zero where either is.
_PASS_ZEROS = {"sin", "tan", "sinh", "tanh", "arcsin", "arctan", "sqrt", "expm1", "log1p"}
_GATHERING = ("add", "subtract", "sum", "mean", "max", "min")  # these, where all that they take is
_PASS_ZEROS |= {*_GATHERING[2:], "divide", "power", "real", "imag", "conjugate"}
_PRODUCTS = ("multiply", "matmul", "dot")
SIDE = "side"  # names the temporaries with which a second derivative picks the side of a kink
_LENGTH = 1000  # stands for any length, where two indices are compared


class _Tie(NamedTuple):
    place: Place
    subject: Node
    against: Any
    is_whole: bool
    branches: Sequence[ir.If] | bool = False  # that it picks; for a callee's, `is_left_out`


@dataclass
class _Summary:
    to_result: set[Path] = field(default_factory=set)
    to_effects: set[Path] = field(default_factory=set)
    ordered: dict[Path, Place] = field(default_factory=dict)
    ties: list[Comparison] = field(default_factory=list)


def find_comparisons(facts: Facts) -> tuple[Comparison, ...]:
    summary = _summarise(facts, {})
    assert summary
    used = summary.to_result | summary.to_effects
    if getattr(facts.summary.result, "fields", None) == {"b"}:  # its caller does the deciding
        used |= summary.ordered.keys()
    thresholds = [
        Comparison(place, path)
        for path, place in summary.ordered.items()
        if not any(_overlap(path, other) for other in used)
    ]
    return tuple(dict.fromkeys([*summary.ties, *thresholds]))


def _summarise(facts: Facts, known: dict[Facts, _Summary | None]) -> _Summary | None:
    """None while it is being made, as for a recursive call."""
    if facts not in known:
        known[facts] = None
        known[facts] = _Flow(facts, known).summary()
    return known[facts]


class _Flow:
    def __init__(self, facts: Facts, known: dict[Facts, _Summary | None]) -> None:
        self.facts, self.known = facts, known
        self.statements = [s for s in ir.walk(facts.function.body) if s in facts.actions]
        self.users = ir.users(facts.function.body)
        self.makers = {s.target: s for s in self.statements if isinstance(s, ir.Assign)}
        self.paths: dict[Node, Path] = {
            parameter: Path(position)
            for position, parameter in enumerate(facts.function.parameters)
        }
        self.sources: Edges = collections.defaultdict(list)  # what each value is computed from
        self.copies: Edges = collections.defaultdict(list)  # ... without arithmetic
        self.zeros: Edges = collections.defaultdict(list)  # ... so that a zero stays one
        self.gathered: set[Node] = set()  # zero only if all of its `zeros` are
        self.results: list[Node] = []
        self.effects: list[Node] = []
        self.ordered: list[tuple[Place, Node]] = []
        self.ties: list[_Tie] = []
        branches = [s for s in self.statements if isinstance(s, ir.If) and s.span]
        # A test that only guards a `raise` picks no formula.
        self.checks = {_statement_of(s) for s in branches if any(map(ir.raises, ir.blocks(s)))}

    def summary(self) -> _Summary:
        for statement in self.statements:
            self.visit(statement, self.facts.actions[statement])
        summary = _Summary(self.inputs(self.results), self.inputs(self.effects))
        for place, node in self.ordered:
            for path in sorted(self.inputs([node]), key=repr):
                summary.ordered.setdefault(path, place)
        for place, node, against, is_whole, branches in self.ties:
            edges = self.zeros if isinstance(against, int | float) and not against else self.copies
            copied = self.inputs([node], self.copies)
            paths = sorted(self.inputs([node], edges), key=repr)
            needs_all = edges is self.zeros and bool(self.gathered & self.behind(node, edges=edges))
            for path in paths:
                if against is None:  # it is not known whether they are equal
                    summary.ordered.setdefault(path, place)
                    continue
                is_left_out = path in copied and self.is_left_out(path, branches)
                how = (is_whole or needs_all, is_left_out, tuple(paths) * needs_all)
                summary.ties.append(Comparison(place, path, against, *how))
        return summary

    def is_left_out(self, path: Path, branches: Sequence[ir.If] | bool) -> bool:
        def uses(arm: ir.Block) -> bool:
            acting = (s for s in ir.walk(arm) if s in self.facts.actions and self.computes(s))
            read = (leaf for s in acting for leaf in self.varying_leaves(s))
            return any(_overlap(path, other) for other in self.inputs(read, self.copies))

        if isinstance(branches, bool):
            return branches
        return any(uses(branch.body) != uses(branch.orelse) for branch in branches)

    def computes(self, statement: ir.Statement) -> bool:
        """Does a derivative go through it, as it does not through a test or a message?"""
        is_passed_on = isinstance(statement, ir.Move | ir.Store)
        return is_passed_on or bool(kinds.activity_of(self.facts.actions[statement].result))

    def varying_leaves(self, statement: ir.Statement) -> list[ir.Expr]:
        seen = self.facts.actions[statement].seen
        leaves = ir.all_leaves(ir.inputs(statement))
        return [leaf for leaf in leaves if kinds.activity_of(seen.get(leaf, kinds.NONE))]

    def branches_of(self, test: ir.Statement) -> list[ir.If]:
        """Those that it decides by itself, perhaps through `not`."""
        if isinstance(test, ir.If):
            return [test]
        users = (user for var in ir.defines(test) for user in self.users[var])
        return [
            branch
            for user in users
            if isinstance(user, ir.If)
            or getattr(getattr(user, "value", None), "detail", None) == "not_"
            for branch in self.branches_of(user)
        ]

    def inputs(self, nodes: Iterable[Node], edges: Edges | None = None) -> set[Path]:
        edges = self.sources if edges is None else edges
        return {path for node in self.behind(*nodes, edges=edges) if (path := self.path(node))}

    def behind(self, *nodes: Node, edges: Edges) -> set[Node]:
        """These, and all that they stem from, back to the inputs."""
        seen, waiting = set(), list(nodes)
        for node in waiting:
            if node not in seen:
                seen.add(node)
                waiting += [] if self.path(node) else edges[node]
        return seen

    def path(self, node: Node) -> Path | None:
        if isinstance(node, ir.Global):
            kind = self.facts.kinds[node]
            is_input = kinds.activity_of(kind) or isinstance(kind, kinds.Box)
            return Path(node.path[0]) if is_input and len(node.path) == 1 else None
        return node if isinstance(node, Path) else self.paths.get(node)

    def visit(self, statement: ir.Statement, action: Action) -> None:
        read = self.varying_leaves(statement)
        match statement:
            case ir.Assign():
                self.assignment(statement, action, read)
            case ir.Store(target):
                self.effects += read
                for edges in (self.copies, self.zeros):
                    edges[next(ir.leaves(target), target)] += read
            case ir.Move(pairs):
                for var, source in pairs:
                    self.link([var], [x for x in ir.leaves(source) if x in read], is_copy=True)
            case ir.Loop():
                for one in self.facts.sources[statement]:
                    if path := self.path(one.iterable):
                        self.paths[one.item] = path._replace(is_exact=False)
                    self.link([one.item], list(ir.leaves(one.iterable)), is_copy=True)
            case ir.If(test) if read and action.varies(test):
                self.note_tie(statement, test, 0, is_whole=False)
            case ir.Return():
                self.results += read

    def link(self, targets: Iterable[ir.Expr], sources: list[Any], is_copy: bool) -> None:
        for target in targets:
            self.sources[target] += sources
            self.copies[target] += sources * is_copy
            self.zeros[target] += sources * is_copy

    def assignment(self, statement: ir.Assign, action: Action, read: list[ir.Expr]) -> None:
        targets = ir.defines(statement)
        if self.is_projection(statement, action) or self.is_test(statement, action, read):
            return
        if action.name == SEARCHES and (place := self.place(statement)):
            self.ordered += [(place, leaf) for leaf in read]
        if _function(action) == "real_if_close" and (place := self.place(statement)):
            self.ties += [
                _Tie(place, path, 0, False) for path in sorted(self.inputs(read), key=repr)
            ]
        if (callee := action.followed) and (summary := _summarise(callee, self.known)):
            self.call(targets, action, callee, summary)
            return
        if kinds.activity_of(action.result):
            is_computed = action.rule is not None and _function(action) not in _KEEP_VALUES
            is_operator = ir.is_op(statement.value, "operator")
            self.link(targets, read, is_copy=not (is_computed or is_operator or action.is_opaque))
            for target in targets:
                self.zeros[target] += _zero_factors(action)
            self.gathered.update(targets * (_function(action) in _GATHERING))
        is_unused = not any(self.users[var] for var in targets)
        if action.writes or (is_unused and action.escapes and action.result != kinds.TEXT):
            self.effects += read
            self.link(read[:1], read[1:], is_copy=True)  # as by `append`

    def is_projection(self, statement: ir.Assign, action: Action) -> bool:
        """If the statement only takes a part of an input, note its path."""
        target, value = statement.target, statement.value
        if isinstance(value, ir.Op) and value.kind == "narrow":  # the same value, better known
            value = value.operands[0]
        if not isinstance(value, ir.Op):
            if not (path := self.path(value)):
                return False
            parts = target.operands if isinstance(target, ir.Op) else []
            is_spread = ir.has_star(parts)
            for position, var in enumerate(ir.defines(statement)):
                self.paths[var] = _below(path, None if is_spread else position) if parts else path
            return True
        is_part = value.kind == "index" or (value.kind == "attribute" and action.rule is None)
        if not is_part or not isinstance(target, ir.Var) or action.followed:
            return False
        if not (path := self.path(value.operands[0])):
            return False
        is_number = isinstance(action.seen.get(value.operands[0]), kinds.Numeric)
        if value.kind == "attribute" and is_number:  # such as its shape
            return False
        key = value.detail if value.kind == "attribute" else _literal_key(value.operands[1], action)
        self.paths[target] = _below(path, key)
        return True

    def is_test(self, statement: ir.Assign, action: Action, read: list[ir.Expr]) -> bool:
        """If the statement compares, note what."""
        value = statement.value
        is_operator = isinstance(value, ir.Op) and value.kind == "operator"
        name = _OPERATORS.get(value.detail, "") if is_operator else _function(action)  # type: ignore[union-attr]
        sides = list(value.operands if is_operator else action.args)[:2]  # type: ignore[union-attr]
        if name in ORDERS:
            self.note_order(statement, sides if name.startswith("less") else sides[::-1], read)
        elif name in TRUTHS and sides and action.varies(sides[0]):
            self.note_tie(statement, sides[0], 0, TRUTHS[name])
        elif name in EQUALITIES and len(sides) == 2 and sides[0] is not sides[1]:
            is_whole = EQUALITIES[name] or self.is_reduced(statement, name)
            for subject, other in (sides, sides[::-1]):
                is_paired = other in read and not (self.path(subject) and self.path(other))
                if subject in read and not is_paired:
                    self.note_tie(statement, subject, self.counterpart(other), is_whole)
        return name in ORDERS or name in TRUTHS or name in EQUALITIES

    def is_reduced(self, statement: ir.Assign, name: str) -> bool:
        """Is it `all(a == b)` or `any(a != b)`?"""
        users = [user for var in ir.defines(statement) for user in self.users[var]]
        wanted = "any" if name == "not_equal" else "all"
        return all(_function(self.facts.actions[user]) == wanted for user in users)

    def counterpart(self, other: ir.Expr) -> Any:
        """A number or a path; None if only the run time knows it."""
        value = getattr(other, "value", getattr(self.facts.kinds.get(other), "value", None))
        if isinstance(other, ir.Global):
            value = self.facts.scope.value(other.path)
        if isinstance(value, int | float | complex):
            return value
        return Path(other.path[0]) if isinstance(other, ir.Global) else self.path(other)

    def note_order(self, statement: ir.Assign, sides: list[ir.Expr], read: list[ir.Expr]) -> None:
        """`sides` has the smaller first."""
        if not (place := self.place(statement)):
            return
        self.ordered += [(place, leaf) for leaf in read]
        bound, size = self.counterpart(sides[1]), self.makers.get(sides[0])
        is_size = size is not None and _function(self.facts.actions[size]) in ("absolute", "norm")
        if is_size and isinstance(bound, float) and 0 < bound <= TINY:
            self.note_tie(statement, sides[0], 0, is_whole=False)

    def note_tie(self, test: ir.Statement, subject: ir.Expr, against: Any, is_whole: bool) -> None:
        while against == 0 and (maker := self.makers.get(subject)):
            action = self.facts.actions[maker]
            name, varying = _function(action), list(filter(action.varies, action.args))
            if len(varying) != 1 or name not in (*_KEEP_ZEROS, "subtract"):
                break
            subject, is_whole = varying[0], is_whole or name == "norm"
            if name == "subtract":
                against = self.counterpart(action.args[action.args[0] is subject])
        if place := self.place(test):
            self.ties.append(_Tie(place, subject, against, is_whole, self.branches_of(test)))

    def place(self, statement: ir.Statement) -> Place | None:
        """None for a comparison that is none of the user's business."""
        if not statement.span or _statement_of(statement) in self.checks:
            return None
        if any(var.is_temp and var.hint == SIDE for var in ir.defines(statement)):
            return None
        place = self.facts.definition.place_of(statement.span)
        return None if place.file.startswith(HOME) else place

    def call(self, targets: list[ir.Var], action: Action, callee: Facts, summary: _Summary) -> None:
        def outside(*paths: Path) -> list[Node]:
            return [node for path in paths for node in self.outside(path, action, callee)]

        self.link(targets, outside(*summary.to_result), is_copy=False)
        self.effects += outside(*summary.to_effects)
        for path, place in summary.ordered.items():
            self.ordered += [(place, node) for node in outside(path)]
        for place, subject, against, *how, others in summary.ties:
            if others:
                self.gathered.add(whole := ir.Var("gathered"))
                self.zeros[whole] = outside(*others)
                self.ties.append(_Tie(place, whole, against, *how))
                continue
            if isinstance(against, Path):
                (given, *_) = [*outside(against), ir.UNBOUND]
                against = given if isinstance(given, Path) else self.counterpart(given)
            self.ties += [_Tie(place, node, against, *how) for node in outside(subject)]

    def outside(self, path: Path, action: Action, callee: Facts) -> list[Node]:
        """What a callee's input is to this function."""
        if isinstance(path.root, str) and callee.scope != self.facts.scope:
            return [path._replace(root=(callee.scope.function, path.root))]
        if not isinstance(path.root, int):
            return [path]
        given = action.args[path.root]
        if not (start := self.path(given)):
            return list(ir.leaves(given))
        for key in [*path.keys, *[None] * (not path.is_exact)]:
            start = _below(start, key)
        return [start]


def _function(action: Action) -> str:
    return str(getattr(action.rule, "name", "")).rpartition(".")[2]


def _zero_factors(action: Action) -> list[ir.Expr]:
    """The varying operands that make the result zero, if they are."""
    name, varying = _function(action), list(filter(action.varies, action.args))
    if name in (*_KEEP_ZEROS, *_PASS_ZEROS):
        return list(filter(action.varies, action.args[:1]))
    return (
        varying if name in _PRODUCTS or (name in ("add", "subtract") and len(varying) == 2) else []
    )


def _statement_of(statement: ir.Statement) -> Any:
    return statement.span and statement.span._replace(line=0)


def _literal_key(index: ir.Expr, action: Action) -> Any:
    """An integer, a string, or the bounds of a slice; None for any other index."""
    parts = index.operands if isinstance(index, ir.Op) else [index]
    values = [getattr(action.seen.get(part), "value", ...) for part in parts]
    if ir.is_op(index, "slice"):
        are_known = [
            type(value) is int or action.seen.get(part) == kinds.NONE
            for part, value in zip(parts, values, strict=True)
        ]
        return tuple(values) if all(are_known) and values[2] != 0 else None
    return values[0] if not isinstance(index, ir.Op) and type(values[0]) in (int, str) else None


def _below(path: Path, key: Any) -> Path:
    if key is None or not path.is_exact:
        return path._replace(is_exact=False)
    return path._replace(keys=(*path.keys, key))


def _overlap(first: Path, second: Path) -> bool:
    if first.root != second.root:
        return False
    for ours, theirs in zip(first.keys, second.keys, strict=False):
        if isinstance(ours, str) or isinstance(theirs, str):
            if ours != theirs:
                return not (isinstance(ours, str) and isinstance(theirs, str))
        elif ours != theirs:
            return not _positions(ours).isdisjoint(_positions(theirs))
    return True


def _positions(key: Any) -> set[int]:
    return set(range(_LENGTH)[slice(*key)]) if type(key) is tuple else {key % _LENGTH}
