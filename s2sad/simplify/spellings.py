"""Restate NumPy's other spellings of an operation as the one that has a rule.

np.maximum(h, 0, out=h)   ->   h[...] = np.maximum(h, 0)
np.r_[0, flux, 0]         ->   np.hstack((0, flux, 0), dtype=np.result_type(0, flux, 0))
"""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.kinds import Box, Inert, Kind, Known, Numeric, Tuple
from s2sad.analysis.numerics import Args
from s2sad.simplify.rewrite import Rewrite, class_of
from s2sad_rules.arrays import namespaces, shaping
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Elementwise, is_bookkeeping

_EVERYTHING = ir.Literal(...)


def without_out(x: Rewrite, call: ir.Op, function: Any) -> bool:
    """For a real result into real floats, a cast that NumPy always allows."""
    if not isinstance(function, np.ufunc) or x.r.facts.may_meet_device:
        return False
    args, kwargs = ir.arguments(call)
    given = [*args, *kwargs.values()]
    if len(given) != function.nin + 1 or function.nout != 1 or kwargs.keys() - {"out"}:
        return False
    *operands, out = given
    rule = registry.rule_for(registry.name_of(function), operands, {})
    if not isinstance(rule, Elementwise) or not x.ask(out, _is_real_array):
        return False
    if not all(x.ask(operand, _is_real) for operand in operands):
        return False
    result = x.emit(ir.call(call.operands[0], *operands), function.__name__, is_removable=False)
    x.new.append(ir.Store(ir.Op("index", (out, _EVERYTHING)), result, x.span))
    return x.give(out)


def with_lists(x: Rewrite, call: ir.Op, function: Any) -> bool:
    """NumPy reads a deque as it does a list."""
    is_numpy = str(registry.name_of(function)).startswith("numpy.")
    if not is_numpy or len(call.operands) < 2 or class_of(x.kind(call.operands[1])) is not deque:
        return False
    callee, queue, *rest = call.operands
    x.ask(queue, class_of)
    items = x.emit(ir.call("list", queue), "items")
    return x.give(ir.Op("call", (callee, items, *rest), call.detail))


def with_both_bounds(x: Rewrite, call: ir.Op) -> bool:
    """`np.clip(x, low, None)`. For floats, an infinite bound changes neither values nor dtype."""
    callee, *args = call.operands
    are_open = [isinstance(arg, ir.Literal) and arg.value is None for arg in args]
    if len(args) != 3 or sum(are_open) != 1 or not x.ask(args[0], _is_float):
        return False
    args[are_open.index(True)] = ir.Literal(math.inf if are_open[2] else -math.inf)
    return x.give(ir.call(callee, *args))


def _is_float(kind: Kind) -> bool:
    return isinstance(kind, Numeric) and kind.fields == {"f"}


def _is_real(kind: Kind) -> bool:
    return isinstance(kind, Numeric) and not kind.may_be_complex


def _is_real_array(kind: Kind) -> bool:
    return isinstance(kind, Numeric) and kind.is_array and kind.fields == {"f"}


def divided(x: Rewrite, args: Args) -> bool:
    """`divmod` of real numbers."""
    if len(args) != 2 or not all(x.ask(arg, _is_real) for arg in args):
        return False
    parts = {"quotient": "floordiv", "remainder": "mod"}
    pair = [x.emit(ir.operator(op, *args), name, is_removable=False) for name, op in parts.items()]
    return x.give(ir.Op("tuple", tuple(pair)), is_removable=True)


def joined(x: Rewrite, joiner: ir.Expr, index: ir.Expr) -> bool:
    """`np.r_` of scalars and vectors, and `np.c_` of vectors and matrices."""
    kind = x.kind(joiner)
    if kind not in (Known(np.r_), Known(np.c_)) or not ir.is_op(index, "tuple"):
        return False
    assert isinstance(index, ir.Op)
    ranks = (0, 1) if kind == Known(np.r_) else (1, 2)
    if x.r.facts.may_meet_device or not all(x.ask(p, _rank) in ranks for p in index.operands):
        return False
    if kind == Known(np.c_):
        return x.give(ir.call("xp.column_stack", index))
    dtype = x.emit(ir.call("xp.result_type", *index.operands), "dtype")
    return x.give(ir.call("xp.hstack", index, dtype=dtype))


def _rank(kind: Kind) -> int | None:
    return kind.rank if isinstance(kind, Numeric) else None


def on_the_host(x: Rewrite, function: Any, args: Args) -> bool:
    """The helpers of composites, which come to little where no device is in play."""
    if x.r.facts.may_meet_device or not args:
        return False
    if function is shaping.as_array:
        is_array = x.ask(args[0], kinds.is_array)
        return x.give(args[0] if is_array else ir.call("xp.asarray", args[0]))
    if function is namespaces.shape_of:
        rank = x.ask(args[0], _rank_of_shape)
        return rank is not None and x.give(
            ir.attribute(args[0], "shape") if rank else ir.Op("tuple")
        )
    if getattr(function, "__module__", None) != shaping.__name__ or not is_bookkeeping(function):
        return False
    values = [x.ask(arg, _constant) for arg in args]
    found = None if None in values else _spelled(function(*(value[0] for value in values if value)))
    return found is not None and x.give(found, is_removable=True)


def _rank_of_shape(kind: Kind) -> int | None:
    return 0 if isinstance(kind, Box | Tuple | Inert) else _rank(kind)


def _constant(kind: Kind) -> list[Any] | None:
    """The one value of this kind, in a list."""
    if isinstance(kind, Tuple):
        items = [_constant(item) for item in kind.items]
        return None if None in items else [tuple(item[0] for item in items if item)]
    value = getattr(kind, "value", None)
    return [value] if kind == kinds.NONE or type(value) in (int, bool) else None


def _spelled(value: Any) -> ir.Expr | None:
    if not isinstance(value, tuple | slice):
        return ir.Literal(value) if value is None or value is ... or type(value) is int else None
    is_slice = isinstance(value, slice)
    given = (value.start, value.stop, value.step) if isinstance(value, slice) else value
    parts = [_spelled(part) for part in given]
    return (
        None
        if None in parts
        else ir.Op("slice" if is_slice else "tuple", tuple(filter(None, parts)))
    )
