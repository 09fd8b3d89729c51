"""The reverse of each operation that has a rule, or that reads or writes an array."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action
from s2sad.analysis.finiteness import is_plain_power
from s2sad.analysis.kinds import Numeric
from s2sad.analysis.numerics import is_basic_index
from s2sad.differentiate import symbols
from s2sad.differentiate.accumulate import Cotangents
from s2sad.differentiate.increments import Increment
from s2sad.differentiate.symbols import Symbol, SymbolicNamespace
from s2sad_rules.table.forms import Elementwise, Primitive, Pullback
from s2sad_rules.table.linearity import linearity

_EVERYTHING = ir.Literal(...)


def elementwise(
    c: Cotangents, action: Action, var: ir.Var, cotangent: Symbol, is_visible: bool
) -> None:
    out = c.values.symbol(var)
    if c.values.squares.under_root(action):
        half = symbols.chain(cotangent, 0.5, is_masked=False)
        part = symbols.apply("rules.over_norm", half, symbols.conjugate(out))
        c.add_projected(action.args[0], part, is_broadcast=False)
    else:
        _splice(c, action, var, out, cotangent, is_visible)


def _splice(
    c: Cotangents, action: Action, result: ir.Expr, out: Symbol, cotangent: Symbol, is_visible: bool
) -> None:
    rule: Elementwise = action.rule
    varying = [i for i in sorted(rule.partials) if action.varies(action.args[i])]
    operands = c.values.rule_operands(action, out)
    if result in c.values.steep:  # even an integer may be the zero that has to stop an infinity
        operands = [replace(x, is_finite=False) if isinstance(x, Symbol) else x for x in operands]
        is_visible = False
    is_masked = not is_visible or (rule.singular and not is_plain_power(action))
    shapes = c.values.shapes(result) | cotangent.shapes
    is_square = rule.name == "numpy.multiply" and action.args[0] is action.args[1]
    varying = varying[:1] if is_square else varying
    if len(varying) > 1:
        cotangent = c.settled(result, cotangent)
    xp = SymbolicNamespace(symbols.math_module(action), is_host=not c.facts.may_meet_device)
    for position in varying:
        operand = action.args[position]
        partial = rule.partial(position, xp, out, operands)
        partial = 2 * partial if is_square else partial
        is_broadcast = c.values.shapes(operand) != shapes
        covered = cotangent.shapes | getattr(partial, "shapes", frozenset())
        is_enough = covered == shapes or not (covered or is_broadcast)
        given = cotangent if is_enough else c.full(result, cotangent)
        given = symbols.conjugate(given) if rule.conjugates else given
        if rule.selects and isinstance(partial, Symbol):
            part = symbols.apply("rules.select", given, symbols.conjugate(partial))
        else:
            part = symbols.chain(given, partial, is_masked)
        keeps_field = _keeps_field(action, position)
        c.add_projected(operand, part, is_broadcast=is_broadcast, keeps_field=keeps_field)


def _keeps_field(action: Action, position: int) -> bool:
    """If this operand is real, are the result and the partial real too?"""
    others = [action.seen[arg] for i, arg in enumerate(action.args) if i != position]
    if any(getattr(other, "may_be_complex", True) for other in others):
        return False
    library, _, function = action.name.rpartition(".")
    if function == "pow":
        return is_plain_power(action) and not getattr(others[0], "may_vary", True)
    return library in ("numpy", "operator") and function not in ("imag", "angle")


def primitive(c: Cotangents, action: Action, var: ir.Var, cotangent: Symbol) -> None:
    if not (_sum_of_all(c, action, cotangent) or _real_product(c, action, var, cotangent)):
        _call_pullbacks(c, action, var, c.full(var, cotangent))


def several(c: Cotangents, action: Action, results: ir.Op, found: list[Symbol | None]) -> None:
    if any(cotangent is not None for cotangent in found):
        filled = [c.full(*pair).expr for pair in zip(results.operands, found, strict=True)]
        _call_pullbacks(c, action, results, Symbol(ir.Op("tuple", tuple(filled))))


def collect(c: Cotangents, action: Action, var: ir.Var, cotangent: Symbol) -> None:
    """`np.array(items)` or `np.stack(items)`: each item gets its part."""
    rule: Primitive = action.rule
    items, parts = action.args[0], c.full(var, cotangent).expr
    if rule.sequence:
        given = {name: c.values.saved(expr) for name, expr in action.kwargs.items()}
        name = f"rules.{rule.pullbacks[0].function.__name__}"
        parts = ir.call(name, parts, *map(c.values.saved, action.args), **given)
    c.effect(ir.call("memory.add", items, parts))


def _call_pullbacks(c: Cotangents, action: Action, var: ir.Expr, cotangent: Symbol) -> None:
    rule: Primitive = action.rule
    slots, given = action.parameter_slots, action.given
    parts = [(part, _patterns(part, slots, given)) for part in rule.pullbacks]
    wanted = [
        (p, patterns) for p, patterns in parts if any(map(action.varies, ir.all_leaves(patterns)))
    ]
    cotangent = c.settled(var, cotangent) if len(wanted) > 1 else cotangent
    involved = [*kinds.parts(action.result), *action.seen.values()]
    is_complex = any(getattr(kind, "may_be_complex", False) for kind in involved)
    for part, patterns in wanted:
        shaped = {
            leaf for leaf in ir.all_leaves(patterns) if rule.linear and isinstance(leaf, ir.Var)
        }

        def read(expr: ir.Expr, shaped: set[ir.Var] = shaped) -> ir.Expr:
            if isinstance(expr, ir.Op):
                return replace(expr, operands=tuple(map(read, expr.operands)))
            if not (isinstance(expr, ir.Var) and expr in shaped):
                return c.values.saved(expr)
            is_shape_enough = isinstance(action.seen[expr], Numeric) and linearity(rule, slots)
            return c.values.typed_like(expr) if is_shape_enough else c.values.address(expr)

        result = [c.values.saved(var)] if part.reads_result else []
        keywords = {name: read(expr) for name, expr in action.kwargs.items()}
        name = f"rules.{part.function.__name__}"
        call = ir.call(name, cotangent.expr, *result, *map(read, action.args), **keywords)
        pattern = ir.Op("tuple", tuple(patterns)) if part.returns_tuple else patterns[0]
        for leaf, expr in _distributed(c, action, pattern, call):
            shapes = c.values.shapes(leaf)
            c.add_projected(leaf, Symbol(expr, shapes, is_complex), is_broadcast=rule.broadcasts)


def _patterns(part: Pullback, slots: dict[str, Any], given: dict[Any, ir.Expr]) -> list[ir.Expr]:
    """The operand, or display of operands, for each cotangent that a pullback returns."""
    return [
        ir.Op("tuple", tuple(given[one] for one in slot))
        if isinstance(slot := slots.get(name), tuple)
        else given.get(slot, ir.Literal(None))
        for name in part.wrt
    ]


def _distributed(
    c: Cotangents, action: Action, pattern: ir.Expr, value: ir.Expr
) -> list[tuple[ir.Expr, ir.Expr]]:
    """Unpack a value that is nested like `pattern`, and pair each varying operand with its part."""
    if not isinstance(pattern, ir.Op):
        return [(pattern, value)]
    pairs: list[tuple[ir.Expr, ir.Expr]] = []

    def target(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Op):
            return ir.Op("tuple", expr.operands)
        if not action.varies(expr):
            return ir.Var("_", is_temp=False)
        pairs.append((expr, c.name_for(expr)))
        return pairs[-1][1]

    c.emit(ir.Assign(ir.rewrite(pattern, target), value, is_removable=True))
    return pairs


def _sum_of_all(c: Cotangents, action: Action, cotangent: Symbol) -> bool:
    """Its cotangent is the same at every entry, and is spread only if something needs that."""
    if action.rule.name != "numpy.sum" or len(action.args) != 1 or action.kwargs:
        return False
    c.add(action.args[0], cotangent)
    return True


def _real_product(c: Cotangents, action: Action, var: ir.Var, cotangent: Symbol) -> bool:
    """`@` on real vectors and matrices."""
    operands = [action.seen.get(arg) for arg in action.args]
    ranks = tuple(k.rank for k in operands if isinstance(k, Numeric) and k.fields == {"f"})
    if action.rule.name != "numpy.matmul" or action.kwargs or ranks not in _PRODUCTS:
        return False
    cotangent = c.full(var, cotangent)
    d = (c.settled(var, cotangent) if all(map(action.varies, action.args)) else cotangent).expr
    parts = _PRODUCTS[ranks](d, *map(c.values.saved, action.args))
    for operand, part in zip(action.args, parts, strict=True):
        if action.varies(operand):
            c.add(operand, c.as_cotangent(operand, part))
    return True


def _transposed(matrix: ir.Expr) -> ir.Expr:
    return ir.attribute(matrix, "T")


def _at(left: ir.Expr, right: ir.Expr) -> ir.Expr:
    return ir.operator("matmul", left, right)


def _outer(left: ir.Expr, right: ir.Expr) -> ir.Expr:
    column = ir.Op("tuple", (ir.Op("slice", (ir.Literal(None),) * 3), ir.Literal(None)))
    return ir.operator("mul", ir.Op("index", (left, column)), right)


_PRODUCTS: dict[tuple[int | None, ...], Any] = {
    (1, 1): lambda d, a, b: (ir.operator("mul", d, b), ir.operator("mul", d, a)),
    (2, 1): lambda d, a, b: (_outer(d, b), _at(d, a)),
    (1, 2): lambda d, a, b: (_at(b, d), _outer(a, d)),
    (2, 2): lambda d, a, b: (_at(d, _transposed(b)), _at(_transposed(a), d)),
}


def gather(c: Cotangents, action: Action, var: ir.Var, cotangent: Symbol) -> None:
    """`np.array([[a, b], [c, d]])`: each operand gets its entry."""
    is_uniform = not cotangent.shapes
    cotangent = c.settled(var, cotangent)

    def visit(expr: ir.Expr, path: tuple[int, ...]) -> None:
        if isinstance(expr, ir.Op):
            for position, item in reversed(list(enumerate(expr.operands))):
                visit(item, (*path, position))
        elif action.varies(expr):
            index = (
                ir.Op("tuple", tuple(map(ir.Literal, path))) if path[1:] else ir.Literal(path[0])
            )
            entry = Symbol(ir.Op("index", (cotangent.expr, index)), c.values.shapes(expr))
            part = cotangent if is_uniform else replace(entry, is_complex=cotangent.is_complex)
            c.add_projected(expr, part, is_broadcast=False)

    visit(action.args[0], ())


def read(c: Cotangents, action: Action, array: ir.Expr, index: ir.Expr, cotangent: Symbol) -> None:
    buffer = c.buffer(array)
    # The array API standard does not assign through `None`.
    adds_axes = kinds.has_device(action.seen.get(array, kinds.NONE)) and any(
        action.seen.get(part) == kinds.NONE for part in getattr(index, "operands", [index])
    )
    if is_basic_index(action, index) and not adds_axes:
        c.update(ir.Op("index", (buffer, c.values.saved(index))), cotangent)
    else:
        c.effect(ir.call("rules.add_at", buffer, c.values.saved(index), cotangent.expr))


def write(c: Cotangents, action: Action) -> None:
    """What was overwritten loses its cotangent, and the value that was written gains it."""
    array, index, value = action.args
    buffer, place = c.buffer(array), c.values.saved(index)
    entry = ir.Op("index", (buffer, place))
    if not action.varies(value):
        c.emit(ir.Store(entry, ir.Literal(0)))
        return
    parts = ir.index_parts(index)
    target = c.values.kind(array)
    is_element = len(parts) == target.rank and all(
        kinds.is_integer(action.seen.get(p)) for p in parts
    )
    if is_element and not c.facts.may_meet_device:
        taken = c.assign(value, entry)
        c.emit(ir.Store(entry, ir.Literal(0)))
    else:
        taken = c.assign(value, ir.call("rules.take_at", buffer, place), is_pure=False)
    is_exact = is_element and not c.values.shapes(value)
    shapes = frozenset() if is_exact else c.values.shapes(value) | {taken}
    part = Symbol(taken, shapes, target.may_be_complex)
    c.add_projected(value, part, is_broadcast=not is_exact)


def increment(c: Cotangents, action: Action, found: Increment) -> None:
    """What was added gains the cotangent of its place, and the place keeps it."""
    array, index, _ = action.args
    operand, target = found.operand, c.values.kind(array)
    if not c.facts.actions[found.total].varies(operand):
        return
    assert found.read.target
    entry: ir.Expr = ir.Op("index", (c.buffer(array), c.values.saved(index)))
    if c.values.kind(found.read.target).may_be_array or c.facts.may_meet_device:
        entry = ir.call("rules.detached", entry)
    shapes = c.values.shapes(found.read.target)
    part = Symbol(c.assign(operand, entry), shapes, target.may_be_complex)
    is_broadcast = c.values.shapes(operand) != shapes
    c.add_projected(operand, part if found.operator == "add" else -part, is_broadcast=is_broadcast)


def update(c: Cotangents, action: Action, operator: str) -> None:
    """`array += operand`, once the array holds its old contents again."""
    array, operand = action.args
    buffer = c.buffer(array)
    if operator in ("add", "sub"):
        if action.varies(operand):
            added = c.as_cotangent(array, c.assign(array, ir.method(buffer, "copy")))
            is_broadcast = c.values.shapes(operand) != c.values.shapes(array)
            c.add_projected(
                operand, added if operator == "add" else -added, is_broadcast=is_broadcast
            )
        return
    taken = c.assign(array, ir.call("rules.take_at", buffer, _EVERYTHING), is_pure=False)
    out = c.values.combined(operator, array, operand)
    _splice(c, action, array, out, c.as_cotangent(array, taken), is_visible=False)
