"""Spell out `*` and `**`, so that each argument and each item is an operand of its own.

f(*pair, **options)   ->   f(pair[0], pair[1], rate=options["rate"])
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from s2sad import ir
from s2sad.analysis import containers, kinds
from s2sad.analysis.heap import keys_of
from s2sad.analysis.kinds import NOTHING, Box, Kind, Known, Numeric, Tuple
from s2sad.simplify import restated
from s2sad.simplify.inlining import value_of
from s2sad.simplify.rewrite import Rewrite, class_of, length

Defaults = Mapping[str, Callable[[], ir.Expr]]
Keywords = list[tuple[str | None, ir.Expr]]


def has_stars(op: ir.Op) -> bool:
    return ir.has_star(op.operands) or (op.kind == "call" and None in op.detail)


def _call(callee: ir.Expr, args: list[ir.Expr], keywords: Keywords) -> ir.Op:
    values = [value for _, value in keywords]
    return ir.Op("call", (callee, *args, *values), tuple(name for name, _ in keywords))


def spread_known(x: Rewrite, op: ir.Op) -> bool:
    """Where kinds give the length of a `*` operand, or the keys of a `**` one."""
    args, keywords = ir.argument_lists(op) if op.kind == "call" else (list(op.operands), [])
    spread: list[ir.Expr] = []
    for arg in args:
        source = arg.operands[0] if isinstance(arg, ir.Op) and arg.kind == "star" else None
        items = x.items(source) if source and isinstance(x.kind(source), Tuple) else None
        spread += [arg] if items is None else items
    named: Keywords = []
    for name, value in keywords:
        if name is None and keys_of(x.kind(value)) is not None:
            keys = x.ask(value, keys_of) or ()
            named += [(key, x.emit(ir.item(value, key), key)) for key in keys]
        else:
            named.append((name, value))
    names = [name for name, _ in named if name]
    if (spread, named) == (args, keywords) or len(set(names)) < len(names):
        return False
    if not all(name.isidentifier() for name in names):
        return False
    if op.kind == "call":
        return x.give(_call(op.operands[0], spread, named))
    return x.give(ir.Op(op.kind, tuple(spread)), is_removable=True)


def spread_to_fit(
    x: Rewrite,
    call: ir.Op,
    positional: Sequence[str],
    named: Sequence[str],
    defaults: Defaults,
) -> bool:
    """Where the parameters of the callee leave only one way for the call to be right."""
    args, keywords = ir.argument_lists(call)
    given = {name for name, _ in keywords}
    stars = [i for i, arg in enumerate(args) if ir.is_op(arg, "star")]
    tables = [value for name, value in keywords if name is None]
    if len(stars) + len(tables) != 1:
        return False
    if tables:
        wanted = [name for name in [*positional[len(args) :], *named] if name not in given]
        found = _entries(x, tables[0], wanted, defaults)
        rest = [pair for pair in keywords if pair[0]]
        return found is not None and x.give(_call(call.operands[0], args, rest + found))
    open_ = [name for name in positional if name not in given]
    count = len(open_) - len(args) + 1
    is_open_ended = not defaults.keys().isdisjoint(open_)
    if count < 1 or (is_open_ended and (keywords or stars[0] < len(args) - 1)):
        return False
    return _unpack_early(x, call, stars[0], open_[stars[0] : stars[0] + count], defaults)


def spread_to_match(x: Rewrite, call: ir.Op) -> bool:
    """`xs, ys = np.meshgrid(*axes)`, for a callee that gives as many results as it is given."""
    match [user for var in ir.defines(x.statement) for user in x.r.users[var]] or [x.statement]:
        case [ir.Assign(ir.Op() as pattern) as user] if not has_stars(pattern):
            is_next = user in x.block[x.position : x.position + 2] and user.value in (
                call,
                *ir.defines(x.statement),
            )
            names = [f"operand_{k}" for k in range(len(pattern.operands))]
            return is_next and None not in call.detail and spread_to_fit(x, call, names, (), {})
    return False


def _entries(x: Rewrite, table: ir.Expr, names: list[str], defaults: Defaults) -> Keywords | None:
    if x.ask(table, class_of) is not dict:
        return None
    lists = (names, [name for name in names if name not in defaults])
    allowed, required = (ir.Op("tuple", tuple(map(ir.Literal, part))) for part in lists)
    x.emit(ir.call("rules.check_keywords", table, allowed, required), "_", is_removable=False)
    found: Keywords = []
    for name in names:
        value = ir.item(table, name)
        if name in defaults:
            value = ir.method(table, "get", ir.Literal(name), x.atom(defaults[name](), name))
        found.append((name, x.emit(value, name)))
    return found


def _unpack_early(
    x: Rewrite, call: ir.Op, position: int, names: Sequence[str], defaults: Defaults
) -> bool:
    """Lowering has put `items = tuple(source)` before each `*items`. That becomes the unpacking."""
    star = call.operands[1 + position]
    assert isinstance(star, ir.Op)
    maker = x.r.makers.get(star.operands[0])
    if not maker or not is_star_source(maker) or maker not in x.block:
        return False
    assert isinstance(maker.value, ir.Op)
    source = maker.value.operands[1]
    kind = x.kind(source)
    if not (isinstance(kind, Numeric) or (isinstance(kind, Box) and kind.cls in (list, tuple))):
        return False
    items: tuple[ir.Expr, ...] = tuple(ir.Var(name, is_temp=False) for name in names)
    x.start = x.block.index(maker)
    if defaults.keys().isdisjoint(names):
        x.new.append(ir.Assign(ir.Op("tuple", items), source, maker.span))
    else:
        items = _items_or_defaults(x, source, names, defaults)
    x.new += x.block[x.start + 1 : x.position]
    operands = (*call.operands[: 1 + position], *items, *call.operands[2 + position :])
    return x.give(ir.Op("call", operands, call.detail))


def _items_or_defaults(
    x: Rewrite, source: ir.Expr, names: Sequence[str], defaults: Defaults
) -> tuple[ir.Expr, ...]:
    counts = (sum(name not in defaults for name in names), len(names))
    value_of(x, restated.check_count, source, *map(ir.Literal, counts), ir.Helper("TypeError"))
    return tuple(
        value_of(x, restated.item_or, source, ir.Literal(i), x.atom(defaults[name](), name))
        if name in defaults
        else x.emit(ir.item(source, i), name)
        for i, name in enumerate(names)
    )


def transposed(x: Rewrite, call: ir.Op) -> bool:
    """`times, values = zip(*rows)`, perhaps through `map`. Only unpacking is sure to take all."""
    if call.detail or len(call.operands) != 2 or not _is_unpacked(x, x.statement):
        return False
    (rows,) = ir.variables(call.operands[1])
    if not (count := x.ask(rows, _length_of_rows)):
        return False
    value_of(x, restated.check_any, rows, ir.Literal(count))
    columns = [value_of(x, restated.column, rows, ir.Literal(i)) for i in range(count)]
    return x.give(ir.Op("tuple", tuple(columns)), is_removable=True)


def _length_of_rows(kind: Kind) -> int | None:
    return length(containers.items_of(kind) or NOTHING) if isinstance(kind, Box) else None


def _is_unpacked(x: Rewrite, maker: ir.Statement) -> bool:
    match [user for var in ir.defines(maker) for user in x.r.users[var]]:
        case [ir.Assign(ir.Op() as pattern, ir.Var())]:
            return not has_stars(pattern)
        case [ir.Assign(ir.Var(), ir.Op("call", (ir.Global() as callee, _, _))) as user]:
            return x.kind(callee) == Known(map) and _is_unpacked(x, user)
    return False


def is_star_source(statement: ir.Statement) -> bool:
    value = getattr(statement, "value", None)
    return isinstance(value, ir.Op) and value.operands[:1] == (ir.Helper("tuple"),)


def unpack_around_star(x: Rewrite, pattern: ir.Op, source: ir.Expr) -> bool:
    """`first, *rest = values`, for a tuple or an array."""
    targets = list(pattern.operands)
    star = next(i for i, target in enumerate(targets) if ir.is_op(target, "star"))
    after, kind = len(targets) - star - 1, x.kind(source)
    rest: ir.Expr
    if (length(kind) or 0) >= len(targets) - 1 and (items := x.items(source)) is not None:
        end = len(items) - after
        values, rest = items[:star] + items[end:], ir.Op("list", tuple(items[star:end]))
    elif isinstance(kind, Numeric) and kind.activity and x.ask(source, kinds.is_array):
        positions = x.emit(ir.call("range", x.emit(ir.call("len", source), "count")), "positions")
        check = ir.rewrite(pattern, lambda e: ir.Var("_", False) if isinstance(e, ir.Var) else e)
        x.new.append(ir.Assign(check, positions, x.span))  # it raises if there are too few
        values = [ir.item(source, i) for i in [*range(star), *range(-after, 0)]]
        part = ir.Op("slice", tuple(map(ir.Literal, (star or None, -after or None, None))))
        rest = ir.call("list", x.emit(ir.Op("index", (source, part)), "part"))
    else:
        return False
    values.insert(star, rest)
    for target, value in zip(targets, values, strict=True):
        x.new.append(ir.Assign(ir.variables(target)[0], value, x.span, is_removable=True))
    return True


def combine_displays(x: Rewrite, op: ir.Op) -> bool:
    """`[a] + [b]` and `[a] * 3` as displays."""
    left, right = op.operands
    if not (isinstance(left, ir.Op) and left.kind in ir.DISPLAYS):
        return False
    if op.detail == "add" and isinstance(right, ir.Op) and right.kind == left.kind:
        return x.give(ir.Op(left.kind, left.operands + right.operands), is_removable=True)
    count = containers.slot_key(x.kind(right)) if isinstance(right, ir.Literal) else None
    if op.detail != "mul" or not isinstance(count, int) or not 0 < count <= _MOST_REPEATS:
        return False
    items = tuple(x.atom(item, "item") for item in left.operands)
    return x.give(ir.Op(left.kind, items * count), is_removable=True)


_MOST_REPEATS = 8
