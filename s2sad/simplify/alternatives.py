"""Give statements a branch for each sort of value that a variable may hold.

water = store.step(water)   ->   if type(store) is Snow: water = store.step(water)
                                 else: water = store.step(water)
"""

from __future__ import annotations

from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.kinds import NOTHING, Box, Either, Inert, Kind, Known, Numeric
from s2sad.analysis.session import is_followed
from s2sad.simplify.loops import sources
from s2sad.simplify.rewrite import Rewrite

Sort = tuple[str, Any]

_MOST_REPEATED = 150  # statements; those that use the variable are repeated together up to this
_NONE = kinds.sort(kinds.NONE)
_ANY_SORT = (print, id, hasattr)


def split(x: Rewrite) -> bool:
    expected = x.lessons.mixed.get(x.span.site)
    if not (
        expected or any(isinstance(x.r.facts.kinds.get(v), Either) for v in ir.reads(x.statement))
    ):
        return False
    for operand, raises_on_none in _decisive(x):
        if not isinstance(operand, ir.Var):
            continue
        kind = x.kind(operand)
        if isinstance(kind, Either):
            if raises_on_none and kinds.NONE in kind.options:
                return _without_none(x, operand)
            if sort := next(filter(None, (_test_for(k, kind) for k in kind.options)), None):
                return branch(x, operand, sort)
        elif expected and kinds.sort(kind) == expected and not _is_narrowed(x, operand):
            return branch(x, operand, expected)
    return False


def _is_narrowed(x: Rewrite, var: ir.Var) -> bool:
    return ir.op_of(x.r.makers.get(var), "narrow") is not None


def _decisive(x: Rewrite) -> list[tuple[ir.Expr, bool]]:
    """The operands whose kinds decide what the statement does, and whether None would raise."""
    match x.statement:
        case ir.Loop(ir.Var() | ir.Op(), source):
            return [(one, True) for one in sources(source)]
        case ir.Store(ir.Op("attribute" | "index", (owner, *index)), value):
            is_array = isinstance(x.kind(owner), Numeric)
            return [(owner, True), *((part, False) for part in [*index, value] if is_array)]
        case ir.Assign(ir.Op(), source):
            return [(source, True)]
        case ir.Assign(_, ir.Op("attribute" | "index", (owner, *index), name)):
            is_dict = getattr(x.kind(owner), "cls", None) is dict
            return [
                (owner, not hasattr(None, name or "_")),
                *((i, False) for i in index if not is_dict),
            ]
        case ir.Assign(_, ir.Op("operator", operands, name)) if name not in _ANY_OPERANDS:
            others = [o for o in operands if not isinstance(x.kind(o), Either)]
            is_arithmetic = all(isinstance(x.kind(other), Numeric) for other in others)
            return [(operand, is_arithmetic and name not in ("eq", "ne")) for operand in operands]
        case ir.Assign(_, ir.Op("call", (callee, *args))):
            owner = callee.operands[0] if isinstance(callee, ir.Op) else callee
            kind = x.kind(owner)
            is_library = isinstance(kind, Known) and not _takes_anything(x, kind.value)
            leaves = ir.all_leaves(args)
            is_checked = callee == ir.Helper("rules.check_bound")
            counted = leaves if (is_library or isinstance(kind, Numeric)) and not is_checked else []
            return [(operand, False) for operand in [owner, *counted]]
    return []


_ANY_OPERANDS = ("is_", "is_not", "not_")


def _takes_anything(x: Rewrite, function: Any) -> bool:
    is_class = isinstance(function, type) and function.__module__ != "builtins"
    return is_class or is_followed(x.r, function) or any(function is other for other in _ANY_SORT)


def _test_for(option: Kind, kind: Kind) -> Sort | None:
    """The option's sort, if there is a test for it that leaves fewer options on each side."""
    if isinstance(option, Numeric) or (
        isinstance(option, Inert) and option.cls not in (str, range)
    ):
        return None
    sort = kinds.sort(option)
    sides = [kinds.narrowed(kind, sort, is_it) for is_it in (True, False)]
    is_view = isinstance(option, Box) and option.cls.__name__.startswith("dict_")
    return None if kind in sides or NOTHING in sides or is_view else sort


def _without_none(x: Rewrite, var: ir.Var) -> bool:
    """The statement raises for None, as it would have, so no test is needed."""
    present = x.emit(ir.Op("narrow", (var,), (_NONE, False)), var.hint)
    present.is_temp = False
    if isinstance(x.statement, ir.Loop):
        x.new.append(ir.Move(x.take_entry_move(), x.span))
    ir.rewrite_inputs(x.statement, lambda expr: present if expr is var else expr)
    x.new.append(x.statement)
    return True


def branch(x: Rewrite, var: ir.Var, sort: Sort) -> bool:
    """Later statements that use the variable come along."""
    block = x.block
    if isinstance(x.statement, ir.Loop):
        x.take_entry_move()
    size, last = 0, len(block) - isinstance(block[-1], ir.Move | ir.Return | ir.Raise)
    for position in range(x.position + 1, last):
        inside = list(ir.walk([block[position]]))
        size += len(inside)
        if size > _MOST_REPEATED:
            break
        if not isinstance(block[position], ir.Move) and any(var in ir.reads(s) for s in inside):
            x.end = position + 1
    stretch = block[x.start : x.end]
    members = dict.fromkeys(ir.walk(stretch))
    made = dict.fromkeys(one for statement in members for one in ir.defines(statement))
    kept = [one for one in made if any(user not in members for user in x.r.users[one])]
    arms = []
    for is_it in (True, False):
        narrowed = ir.Var(var.hint, is_temp=False)
        names: dict[ir.Expr, ir.Expr] = {var: narrowed}
        first = ir.Assign(narrowed, ir.Op("narrow", (var,), (sort, is_it)), x.span, True)
        body = ir.renamed(stretch, names)
        arms.append([first, *body, ir.Move([(one, names[one]) for one in kept], x.span)])
    x.new.append(ir.If(x.emit(ir.Op("is_a", (var,), sort), "is_it"), arms[0], arms[1], x.span))
    return True
