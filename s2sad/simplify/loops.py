"""Give a loop over a generator or over a few unlike items the form of plain statements.

for q in trajectory(p): loss += q    ->   the generator's body, with `loss += q` at its yield
for layer in (conv, norm): ...       ->   the loop's body for `conv`, then for `norm`
"""

from __future__ import annotations

from collections.abc import Callable

import gast

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.heap import entry, keys_of
from s2sad.analysis.kinds import UNKNOWN, Box, Either, Kind, Known, Made, Tuple
from s2sad.analysis.observers import is_resumer
from s2sad.frontend.expressions import CELL, CONTENTS
from s2sad.frontend.lower import STOPPED
from s2sad.frontend.resuming import resume
from s2sad.frontend.syntax import own_nodes
from s2sad.simplify import inlining, iterators, objects, restated
from s2sad.simplify.rewrite import MustPull, Rewrite, class_of, length

Values = dict[ir.Expr, ir.Expr]
Pass = list[tuple[ir.Expr, ir.Expr, Kind]]  # each variable of a loop's header, its value and kind

MOST_PASSES = 16
# How many statements a loop may become: where its items' kinds would be lost, or else would not.
_ROOM_IF_NEEDED, _ROOM_IF_USEFUL = 1200, 100


def sources(header: ir.Expr) -> list[ir.Expr]:
    """What a loop takes its items from, inside any `zip`, `enumerate` and `reversed`."""
    if not isinstance(header, ir.Op):
        return [header]
    args, _ = ir.arguments(header)
    return [source for arg in args for source in sources(arg)]


def expand_loop(x: Rewrite, loop: ir.Loop, is_fresh: Callable[[ir.Assign], bool]) -> bool:
    """`is_fresh` tells whether an iterator is made anew for each time that the loop starts."""
    given = {source: x.kind(source) for source in sources(loop.source)}
    for source in given:
        if new := _iterator_of(x, source):
            pairs = x.take_entry_move()
            return _with_header(x, pairs, loop, loop.target, _swapped(loop.source, source, new), [])
    if not any(isinstance(kind, Made) for kind in given.values()):
        return _unroll(x, loop)
    makers: dict[ir.Expr, ir.Assign] = {}
    for source, kind in given.items():
        if isinstance(kind, Made):
            maker = kind.maker
            if not (isinstance(maker, ir.Assign) and _is_only_user(x, maker, source)):
                return False
            if not is_fresh(maker):
                return False
            makers[source] = maker
    if not isinstance(loop.source, ir.Op):
        return _inline_generator(x, loop, makers[loop.source])
    for source, maker in makers.items():
        if (sequence := _all_at_once(x, loop, maker)) is not None:
            header = _swapped(loop.source, source, sequence)
            return _with_header(x, x.take_entry_move(), loop, loop.target, header, [])
    return _take_header_apart(x, loop)


def with_iterators(x: Rewrite, call: ir.Op) -> bool:
    """Give `zip` and its kin what an object's `__iter__` returns, or the tuple behind that."""
    first = 1 + (x.kind(call.operands[0]) == Known(map))
    for position, source in list(enumerate(call.operands))[first:]:
        maker = getattr(x.kind(source), "maker", None)
        found: ir.Expr | None
        if not (found := _iterator_of(x, source, is_looped=False)) and not (
            isinstance(maker, ir.Assign)
            and maker in x.block
            and _is_only_user(x, maker, source)
            and (found := _tuple_behind(x, maker))
        ):
            continue
        operands = (*call.operands[:position], found, *call.operands[position + 1 :])
        return x.give(ir.Op("call", operands, call.detail))
    return False


def _iterator_of(x: Rewrite, source: ir.Expr, is_looped: bool = True) -> ir.Expr | None:
    """For an instance, or a generator that is resumed, a source that is closer to a plain loop."""
    if method := objects.method(x, source, "__iter__"):
        has_next = hasattr(class_of(x.kind(source)), "__next__")
        if has_next and not x.lessons.may_pull:
            return None
        source = x.emit(ir.call(ir.Literal(method), source), "items", is_removable=False)
        if not has_next:
            return source
    elif not (is_looped and is_resumer(x.kind(source))):
        return None
    return x.emit(ir.call(ir.Literal(restated.drained), source), "items")


def _is_only_user(x: Rewrite, maker: ir.Assign, source: ir.Expr) -> bool:
    if maker.target is not source or not isinstance(source, ir.Var):
        return False
    users = [u for u in x.r.users[source] if not ir.op_of(u, "assume")]
    return users == [x.statement]


def _tuple_behind(x: Rewrite, maker: ir.Assign) -> ir.Expr | None:
    match maker.value:
        case ir.Op("call", (callee, items)) if x.kind(callee) == Known(iter):
            if isinstance(x.kind(items), Tuple):
                maker.is_removable = True
                return x.atom(items, "items")
    return None


def _swapped(header: ir.Expr, old: ir.Expr, new: ir.Expr) -> ir.Expr:
    """Only the first mention changes, as each makes an iterator of its own."""
    waiting = [new]
    return ir.rewrite(header, lambda e: waiting.pop() if waiting and e == old else e)


def _all_at_once(x: Rewrite, loop: ir.Loop, maker: ir.Assign) -> ir.Expr | None:
    """A sequence that serves as well as an iterator, which does nothing but hand out its items."""
    assert isinstance(maker.value, ir.Op) and maker.target
    if items := _tuple_behind(x, maker):
        return items
    found = inlining.callee_of(x, maker.value.operands[0])
    busy = (gast.Call, gast.For, gast.While, gast.Assign, gast.AugAssign, gast.BinOp)
    if found and not any(isinstance(node, busy) for node in gast.walk(found.definition.node)):
        is_written = any(not isinstance(s, ir.Assign | ir.Move) for s in ir.walk(loop.body))
        return None if is_written else inlining.value_of(x, restated.listed, maker.target)
    return None


def _with_header(
    x: Rewrite,
    starts: list[tuple[ir.Var, ir.Expr]],
    loop: ir.Loop,
    target: ir.Expr | None,
    source: ir.Expr,
    first: ir.Block,
) -> bool:
    x.new += [
        ir.Move(starts, x.span),
        ir.Loop(target, source, first + loop.body, loop.stop, x.span),
    ]
    return True


def _take_header_apart(x: Rewrite, loop: ir.Loop) -> bool:
    """Make the `zip` or `enumerate` an iterator of its own, which can be inlined in turn."""
    unpacking: ir.Block = []

    def made(source: ir.Expr) -> ir.Expr:
        if not isinstance(source, ir.Op):
            return source
        operands = (source.operands[0], *map(made, source.operands[1:]))
        return x.emit(ir.Op("call", operands, source.detail), "items", is_removable=False)

    def flat(pattern: ir.Expr | None) -> ir.Expr | None:
        if not isinstance(pattern, ir.Op):
            return pattern
        parts = tuple(flat(part) or part for part in pattern.operands)
        unpacking.insert(0, ir.Assign(ir.Op("tuple", parts), whole := ir.Var("item"), x.span))
        return whole

    return _with_header(
        x, x.take_entry_move(), loop, flat(loop.target), made(loop.source), unpacking
    )


def _one_pass(loop: ir.Loop, names: Values) -> tuple[ir.Block, Values, ir.Expr | None]:
    """A copy of the body, the values that it leaves the loop's variables, and its `stop`."""
    advance = ir.final_move(loop.body)
    body = ir.renamed(loop.body[:-1] if advance else loop.body, names)
    ends: Values = {var: names.get(end, end) for var, end in (advance.pairs if advance else [])}
    return body, ends, loop.stop and ends.get(loop.stop, names.get(loop.stop, loop.stop))


def _inline_generator(x: Rewrite, loop: ir.Loop, maker: ir.Assign) -> bool:
    """The loop's variables go through cells, which are turned back into variables later."""
    call = maker.value
    assert isinstance(call, ir.Op) and isinstance(loop.target, ir.Var)
    if call.kind != "call" or _always_raises(loop):
        return False
    if (found := iterators.generator_behind(x, call)) is None:
        return False
    callee, args, kwargs = found
    if x.lessons.may_pull and _resumes(loop) and _count_yields(callee) > 1:
        raise MustPull(Made(maker))  # each copy of the body would have another generator in it

    def cell(hint: str, value: ir.Expr) -> ir.Op:
        place = ir.attribute(x.emit(CELL, f"{hint}_cell"), CONTENTS)
        x.new.append(ir.Store(place, value, x.span))
        return place

    cells = {var: cell(var.hint, start) for var, start in x.take_entry_move()}
    stopped = loop.stop and cell("stop", ir.Literal(False))
    if isinstance(stopped, ir.Op):
        callee.outer[STOPPED] = stopped.operands[0]
    if (inlined := inlining.body_of(x, callee, args, kwargs)) is None:
        return False

    def at_yield(value: ir.Expr) -> ir.Block:
        assert isinstance(loop.target, ir.Var)
        fetched = [ir.Assign(loop.target, value, x.span, is_removable=True)]
        fetched += [ir.Assign(var, place, x.span, True) for var, place in cells.items()]
        names: Values = {}
        first = ir.renamed(list(fetched), names)
        body, ends, stop = _one_pass(loop, names)
        stores = [ir.Store(cells[var], ends[var], x.span) for var in cells if var in ends]
        return [
            *first,
            *body,
            *stores,
            *([ir.Store(stopped, stop, x.span)] if stopped and stop else []),
        ]

    for block in ir.all_blocks(inlined[0]):
        for statement in list(block):
            if op := ir.op_of(statement, "yield"):
                position = block.index(statement)
                block[position : position + 1] = at_yield(op.operands[0])
    x.new += [*inlined[0], *(ir.Assign(var, place, x.span, True) for var, place in cells.items())]
    maker.is_removable = True
    return True


def _resumes(loop: ir.Loop) -> bool:
    read = ir.all_leaves(ir.all_inputs(loop.body))
    return any(getattr(leaf, "value", None) is resume for leaf in read)


def _count_yields(generator: inlining.Callee) -> int:
    nodes = own_nodes(generator.definition.node.body)
    return sum(isinstance(node, gast.Yield | gast.YieldFrom) for node in nodes)


def _unroll(x: Rewrite, loop: ir.Loop) -> bool:
    assert loop.target
    passes = _passes(x, loop.source, loop.target)
    if passes is None or len(passes) > MOST_PASSES or _always_raises(loop):
        return False
    size = len(passes) * sum(1 for _ in ir.walk(loop.body))
    columns = [[kind for _, _, kind in column] for column in zip(*passes, strict=True)]
    if size > max(map(_room, columns), default=_ROOM_IF_USEFUL) or not _is_own(x, loop, columns):
        return False
    starts = x.take_entry_move()

    def written_out(rest: list[Pass], values: Values) -> tuple[ir.Block, Values]:
        block: ir.Block = []
        for position, one in enumerate(rest):
            names = dict(values)
            fetches = [s for var, value, _ in one for s in _fetch(var, value, x.span)]
            block += ir.renamed(fetches, names)
            body, ends, stop = _one_pass(loop, names)
            block, values = block + body, {**values, **ends}
            if stop and rest[position + 1 :]:
                later, last = written_out(rest[position + 1 :], values)
                joined = {var: ir.Var(var.hint, var.is_temp) for var, _ in starts}
                moves = [
                    ir.Move([(joined[v], side[v]) for v in joined], x.span)
                    for side in (values, last)
                ]
                return [*block, ir.If(stop, [moves[0]], [*later, moves[1]], x.span)], dict(
                    joined.items()
                )
        return block, values

    block, values = written_out(passes, dict(starts))
    x.new += [*block, *(ir.Assign(var, values[var], x.span, True) for var, _ in starts)]
    return True


def _always_raises(loop: ir.Loop) -> bool:
    return any(isinstance(statement, ir.Raise) for statement in loop.body)


def _fetch(var: ir.Expr, value: ir.Expr, span: ir.Span) -> ir.Block:
    """An entry of a dict is read in a statement of its own, as its pass starts."""
    if isinstance(value, ir.Op) and value.kind == "tuple":
        load = ir.Assign(item := ir.Var("item"), value.operands[1], span, True)
        return [load, ir.Assign(var, ir.Op("tuple", (value.operands[0], item)), span, True)]
    return [ir.Assign(var, value, span, True)]


def _is_lost(column: list[Kind]) -> bool:
    """Would one variable for all of these know less than is needed of each?"""
    if len(column) > 1 and any(isinstance(p, Known) for kind in column for p in kinds.parts(kind)):
        return len(set(column)) > 1
    return (
        any(
            part is UNKNOWN or isinstance(part, Either | Made) or getattr(part, "rank", 0) is None
            for part in kinds.parts(kinds.join_all(column))
        )
        and UNKNOWN not in column
    )


def _room(column: list[Kind]) -> int:
    return _ROOM_IF_NEEDED if _is_lost(column) else _ROOM_IF_USEFUL


def _is_own(x: Rewrite, loop: ir.Loop, columns: list[list[Kind]]) -> bool:
    """Is there anything to gain? A tuple that is made here need then never hold what varies."""
    if any(map(_is_lost, columns)) or not columns:
        return True
    makers = (x.r.makers.get(source) for source in sources(loop.source))
    return any(
        maker
        and x.r.facts.actions[maker].fields
        and kinds.is_more_than_constants(x.kind(maker.target or ir.UNBOUND))
        for maker in makers
    )


def _passes(x: Rewrite, source: ir.Expr, target: ir.Expr) -> list[Pass] | None:
    """What the header's variables are in each pass, if the number of passes is known."""
    if not isinstance(source, ir.Op):
        found = _items(x, source)
        return None if found is None else [[(target, value, kind)] for value, kind in found]
    function, (args, kwargs) = x.kind(source.operands[0]), ir.arguments(source)
    if function == Known(reversed):
        inner = _passes(x, args[0], target)
        return None if inner is None else inner[::-1]
    assert isinstance(target, ir.Op)
    if function == Known(enumerate):
        start = [*args[1:], *kwargs.values(), ir.Literal(0)][0]
        inner = _passes(x, args[0], target.operands[1]) if isinstance(start, ir.Literal) else None
        if inner is None or not isinstance(start, ir.Literal):
            return None
        counts = (ir.Literal(start.value + i) for i in range(len(inner)))
        return [
            [(target.operands[0], n, kinds.INT), *one] for n, one in zip(counts, inner, strict=True)
        ]
    parts = [_passes(x, arg, pattern) for arg, pattern in zip(args, target.operands, strict=True)]
    known = [part for part in parts if part is not None]
    if len(known) < len(parts) or len(set(map(len, known))) > 1:
        return None
    return [[one for side in sides for one in side] for sides in zip(*known, strict=True)]


def _items(x: Rewrite, source: ir.Expr) -> list[tuple[ir.Expr, Kind]] | None:
    kind = x.kind(source)
    if isinstance(kind, Tuple):
        x.ask(source, length)
        return [(ir.item(source, position), item) for position, item in enumerate(kind.items)]
    table, view = source, "keys"
    match getattr(x.r.makers.get(source), "value", None):
        case ir.Op("call", (ir.Op("attribute", (owner,), "keys" | "values" | "items" as name),)):
            table, view, kind = owner, name, x.kind(owner)
    if not isinstance(kind, Box) or (keys := x.ask(table, keys_of)) is None:
        return None
    if table is not source:
        x.r.makers[source].is_removable = True
    found: list[tuple[ir.Expr, Kind]] = []
    for key in keys:
        name, value = ir.Literal(key), ir.item(table, key)
        if view == "items":
            pair = ir.Op("tuple", (name, value))
            found.append((pair, Tuple((Known(key), entry(kind, key)))))
        else:
            found.append((name, Known(key)) if view == "keys" else (value, entry(kind, key)))
    return found
