"""Remove the objects that nothing reads, with the stores into them, and the copies left over.

tank = Tank(); tank.level = a; y = a * 2   ->   y = a * 2
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from s2sad import ir
from s2sad.analysis.actions import APPENDED, Facts
from s2sad.analysis.kinds import Box
from s2sad.ir.dead_code import remove_dead_code, remove_trivial_joins


class Families:
    """Variables that may hold the same new object, because control flow joins them."""

    def __init__(self, statements: Iterable[ir.Statement], made: Collection[ir.Expr]) -> None:
        self._parents: dict[ir.Expr, ir.Expr] = {}
        pairs = [pair for s in statements if isinstance(s, ir.Move) for pair in s.pairs]
        pairs = [pair for pair in pairs if pair[1] not in (ir.UNBOUND, ir.HALF_DONE)]
        for target, source in pairs:
            self._parents[self._root(source)] = self._root(target)
        self._members = {*made, *(target for target, _ in pairs)}
        self._exposed: set[ir.Expr] = set()
        self.expose(source for _, source in pairs if source not in self._members)

    def _root(self, var: ir.Expr) -> ir.Expr:
        while (parent := self._parents.get(var, var)) != var:
            self._parents[var] = var = self._parents.get(parent, parent)
        return var

    def expose(self, variables: Iterable[ir.Expr]) -> None:
        self._exposed.update(map(self._root, variables))

    def is_private(self, var: ir.Expr) -> bool:
        """Are this family's variables the only way to its objects?"""
        return var in self._members and self._root(var) not in self._exposed

    def may_meet(self, first: ir.Expr, second: ir.Expr) -> bool:
        is_apart = self.is_private(first) or self.is_private(second)
        return not is_apart or self._root(first) == self._root(second)


def tidy(facts: Facts) -> None:
    """The facts may be out of date, but for which statements make objects and store into them."""
    body = facts.function.body
    while True:
        propagate_copies(body)
        remove_trivial_joins(body)
        remove_dead_code(body)
        if not _remove_objects(facts):
            return


def propagate_copies(body: ir.Block) -> None:
    same: dict[ir.Expr, ir.Expr] = {}
    for statement in ir.walk(body):
        match statement:
            case ir.Assign(ir.Var() as var, ir.Var() | ir.UNBOUND as value) if (
                statement.is_removable
            ):
                first = same[var] = same.get(value, value)
                if isinstance(first, ir.Var) and first.is_temp and not var.is_temp:
                    first.hint, first.is_temp = var.hint, False
    if same:
        ir.substitute(body, same)


def _remove_objects(facts: Facts) -> bool:
    statements = list(ir.walk(facts.function.body))
    made: dict[ir.Expr, ir.Assign] = {}
    stores: dict[ir.Statement, ir.Expr] = {}
    for statement in statements:
        action = facts.actions.get(statement)
        is_new = bool(ir.op_of(statement, "new", "list", "tuple", "dict"))
        is_new |= bool(action and (action.fields is not None or action.copied))
        if is_new and isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Var):
            made[statement.target] = statement
        if action and action.slot and action.stored and _cannot_raise(facts, *action.slot):
            stores[statement] = _owner(statement)
    families = Families(statements, made)
    for statement in statements:
        reads = [] if isinstance(statement, ir.Move) else ir.reads(statement)
        if isinstance(owner := stores.get(statement), ir.Var):
            reads.remove(owner)
        families.expose(reads)
    read = {var for statement in statements for var in ir.reads(statement)}
    unused: set[ir.Statement] = {
        s
        for s, owner in stores.items()
        if families.is_private(owner) and read.isdisjoint(ir.defines(s))
    }
    spared = [s for var, s in made.items() if families.is_private(var) and not s.is_removable]
    for statement in spared:
        statement.is_removable = True
    ir.remove(facts.function.body, unused)
    return bool(unused or spared)


def _cannot_raise(facts: Facts, owner: ir.Expr, key: object) -> bool:
    is_list = isinstance(kind := facts.kinds.get(owner), Box) and kind.cls is list
    return (
        key is APPENDED or (key is not None and not is_list) or (is_list and isinstance(key, int))
    )


def _owner(store: ir.Statement) -> ir.Expr:
    """What `a.b = c`, `a.append(c)` or `object.__setattr__(a, "b", c)` stores into."""
    place = store.target if isinstance(store, ir.Store) else getattr(store, "value", None)
    assert isinstance(place, ir.Op)
    if place.kind != "call":
        return place.operands[0]
    callee = place.operands[0]
    is_method = isinstance(callee, ir.Op) and callee.detail == "append"
    return callee.operands[0] if isinstance(callee, ir.Op) and is_method else place.operands[1]
