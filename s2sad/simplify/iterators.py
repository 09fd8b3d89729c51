"""Find the restated form of a builtin that makes an iterator, or that consumes one.

total = sum(map(f, xs))   ->   total = 0; for x in xs: total = total + f(x)
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis import containers, instances, kinds, numerics
from s2sad.analysis.kinds import Activity, Inert, Kind, Known, Made, Numeric, Tuple
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.frontend.resuming import resumable
from s2sad.simplify import arguments, restated
from s2sad.simplify.inlining import Callee, callee_of, our_callee, value_of
from s2sad.simplify.rewrite import Rewrite, class_of, identity

Restatement = tuple[Any, Args]

CHAINING = itertools.chain.from_iterable  # each look-up gives a new object
_ZIPS = {2: restated.zipped_2, 3: restated.zipped_3, 4: restated.zipped_4}
_BY_TURNS = {2: restated.by_turns_2, 3: restated.by_turns_3}
_PRODUCTS = {2: restated.product_2, 3: restated.product_3, 4: restated.product_4}
_WITH_FUNCTION = {
    map: restated.mapped,
    filter: restated.filtered,
    itertools.starmap: restated.star_mapped,
    itertools.takewhile: restated.taken_while,
}
_OF_ONE_SOURCE = {
    iter: restated.each,
    reversed: restated.backwards,
    itertools.pairwise: restated.paired,
    itertools.cycle: restated.cycled,
    CHAINING: restated.chained,
}
GAPS = {itertools.combinations: 1, itertools.combinations_with_replacement: 0}
READ_AT_ONCE = (itertools.product, itertools.permutations, *GAPS)
OUR_OWN = (restated.drained, restated.by_position)
MAKERS = {
    *OUR_OWN,
    *(*_WITH_FUNCTION, *_OF_ONE_SOURCE, *GAPS, zip, enumerate, itertools.chain),
    *(itertools.accumulate, itertools.islice, itertools.count, itertools.repeat),
    *(itertools.product, itertools.permutations),
}
CONSUMERS = {
    *(list, tuple, dict, set, sorted, sum, min, max, any, all),
    *(math.fsum, math.prod, functools.reduce, np.fromiter),
}
_ZERO, _ONE, _FALSE = ir.Literal(0), ir.Literal(1), ir.Literal(False)


def is_iterable(kind: Kind) -> bool:
    """Can a loop over it be followed, and does starting one run no code?"""
    is_array = isinstance(kind, Numeric) and kind.may_be_array
    return is_array or isinstance(kind, Made) or containers.items_of(kind) is not None


def is_sequence(kind: Kind) -> bool:
    return kinds.is_array(kind) or kind == Inert(range) or class_of(kind) in (list, tuple)


def generator_behind(
    x: Rewrite, call: ir.Op, is_pulled: bool = False
) -> tuple[Callee, Args, Kwargs] | None:
    """For the call that made a lazy iterator, the generator to inline and its arguments."""
    args, kwargs = ir.arguments(call)
    if callee := callee_of(x, call.operands[0]):
        return callee, args, kwargs
    if not (function := x.ask(call.operands[0], identity)):
        return None
    is_by_turns = is_pulled and function.value is zip
    found = (
        _by_turns(x, args, kwargs) if is_by_turns else restatement(x, function.value, args, kwargs)
    )
    if found and is_pulled and found[0] is restated.backwards:
        found = restated.last_to_first, found[1]
    return found and (our_callee(found[0]), found[1], {})


def restatement(x: Rewrite, function: Any, args: Args, kwargs: Kwargs) -> Restatement | None:
    """A generator function that yields what this call's iterator would, and its arguments."""
    given = [x.kind(arg) for arg in args]
    if function in OUR_OWN:
        return function, args
    if function is itertools.count and not kwargs and len(args) < 3:
        return restated.counted, [*args, *[_ZERO, _ONE][len(args) :]]
    if function is itertools.repeat and not kwargs and len(args) == 2:
        return restated.repeated, args
    sources = given[1:] if function in _WITH_FUNCTION else given[:1]
    if function in (zip, itertools.chain, itertools.product):
        sources = given
    if not sources or not all(map(is_iterable, sources)):
        return None
    if function is zip:
        return _zipped(x, args, kwargs)
    if function is itertools.product:
        return _product(x, args, kwargs)
    if function is enumerate and len(args) + len(kwargs) < 3 and kwargs.keys() <= {"start"}:
        return restated.enumerated, [*args, *kwargs.values(), _ZERO][:2]
    if function is itertools.accumulate and len(args) < 3 and kwargs.keys() <= {"func", "initial"}:
        combine = [*args[1:], kwargs.get("func", ir.Helper("operator.add"))][0]
        if "initial" not in kwargs or x.ask(kwargs["initial"], _is_none):
            return restated.accumulated, [args[0], combine]
        return restated.accumulated_from, [args[0], combine, kwargs["initial"]]
    return None if kwargs else _without_keywords(x, function, args, given)


def _is_none(kind: Kind) -> bool | None:
    return None if kind is kinds.UNKNOWN or isinstance(kind, kinds.Either) else kind == kinds.NONE


def _without_keywords(
    x: Rewrite, function: Any, args: Args, given: list[Kind]
) -> Restatement | None:
    if function is map and len(args) > 2:
        pairs = x.emit(ir.call("zip", *args[1:]), "items")
        return restated.star_mapped, [args[0], pairs]
    if function in _WITH_FUNCTION and len(args) == 2:
        test = ir.Helper("bool") if function is filter and x.ask(args[0], _is_none) else args[0]
        return _WITH_FUNCTION[function], [test, args[1]]
    if function in _OF_ONE_SOURCE and len(args) == 1:
        is_possible = function is not reversed or is_sequence(given[0])
        return (_OF_ONE_SOURCE[function], args) if is_possible else None
    if function is itertools.chain:
        return restated.chained, [ir.Op("tuple", tuple(x.atom(arg, "items") for arg in args))]
    if function is itertools.islice and len(args) in (2, 3):
        are_whole = all(x.ask(arg, kinds.is_integer) for arg in args[1:])
        return (restated.sliced, [args[0], *[_ZERO, *args[1:]][-2:]]) if are_whole else None
    is_of_pairs = len(args) == 2 and isinstance(args[1], ir.Literal) and args[1].value == 2
    if is_of_pairs and function in GAPS:
        return restated.later_pairs, [x.atom(args[0], "pool"), ir.Literal(GAPS[function])]
    if is_of_pairs and function is itertools.permutations:
        return restated.distinct_pairs, [x.atom(args[0], "pool")]
    return None


def _zipped(x: Rewrite, args: Args, kwargs: Kwargs) -> Restatement | None:
    lazy = [isinstance(x.kind(arg), Made) for arg in args]
    if not any(lazy) and len(args) in _ZIPS and kwargs.keys() <= {"strict"}:
        return _ZIPS[len(args)], [*args, kwargs.get("strict", _FALSE)]
    if kwargs or lazy not in ([True, False], [False, True]):
        return _by_turns(x, args, kwargs)
    if not x.ask(args[lazy[0]], is_sequence):
        return None
    return restated.zipped_lazy_first if lazy[0] else restated.zipped_lazy_second, args


def _by_turns(x: Rewrite, args: Args, kwargs: Kwargs) -> Restatement | None:
    """`zip`, with all but its first source asked for one item at a time."""
    is_lax = kwargs.keys() <= {"strict"} and not getattr(kwargs.get("strict", _FALSE), "value", 1)
    if not is_lax or len(args) not in _BY_TURNS or not x.lessons.may_pull:
        return None
    others = [x.emit(ir.call(ir.Literal(resumable), arg), "items") for arg in args[1:]]
    return _BY_TURNS[len(args)], [args[0], *others]


def _product(x: Rewrite, args: Args, kwargs: Kwargs) -> Restatement | None:
    count = x.ask(kwargs["repeat"], containers.slot_key) if "repeat" in kwargs else 1
    if not isinstance(count, int) or len(args) * count not in _PRODUCTS or len(kwargs) > 1:
        return None
    return _PRODUCTS[len(args) * count], [x.atom(arg, "pool") for arg in args] * count


def as_product(x: Rewrite, args: Args) -> bool:
    """`np.ndindex(m, n)` as the product of two ranges."""
    is_shape = len(args) == 1 and x.ask(args[0], _rank_of_shape) in _PRODUCTS
    if not is_shape and not (
        len(args) in _PRODUCTS and all(x.ask(n, kinds.is_integer) for n in args)
    ):
        return False
    maker = x.r.makers.get(args[0]) if is_shape else None
    is_of_array = maker and getattr(ir.op_of(maker, "attribute"), "detail", None) == "shape"
    ranges = []
    for size in (x.items(args[0]) or []) if is_shape else args:
        if not (is_of_array or (isinstance(size, ir.Literal) and size.value >= 0)):
            value_of(x, restated.check_size, size, ir.Helper("ValueError"))
        ranges.append(x.emit(ir.call("range", size), "positions"))
    return x.give(ir.call(ir.Literal(itertools.product), *ranges))


def _rank_of_shape(kind: Kind) -> int | None:
    is_shape = isinstance(kind, kinds.Tuple) and all(map(kinds.is_integer, kind.items))
    return len(kinds.children(kind)) if is_shape else None


def take_items_now(x: Rewrite, call: ir.Op, function: Any) -> bool:
    """These iterators read their sources when they are made, and not as they are run through."""
    args, kwargs = ir.arguments(call)
    count = len(args) if function is itertools.product else int(function in READ_AT_ONCE)
    are_fixed = [x.ask(arg, _is_fixed) for arg in args[:count]]
    if all(are_fixed):
        return False
    for i in (i for i, is_fixed in enumerate(are_fixed) if not is_fixed):
        args[i] = x.emit(ir.call("tuple", args[i]), "pool", is_removable=False)
    return x.give(ir.call(call.operands[0], *args, **kwargs))


def _is_fixed(kind: Kind) -> bool:
    return kind == Inert(range) or class_of(kind) is tuple


def consume(x: Rewrite, call: ir.Op, function: Any) -> bool:
    args, kwargs = ir.arguments(call)
    if function is functools.reduce:
        return not kwargs and _reduce(x, args)
    if function is dict and (kwargs or not args):
        table = ir.table({name: x.atom(value, name) for name, value in kwargs.items()})
        if not args:
            return x.give(table, is_removable=True)
        if len(args) > 1 or x.ask(args[0], class_of) is not dict:
            return False
        return x.give(value_of(x, restated.merged, args[0], x.emit(table, "changes")))
    if not args:
        is_empty = function in (list, tuple) and not kwargs
        return is_empty and x.give(ir.Op(function.__name__), is_removable=True)
    if function in (max, min) and len(args) > 1:
        return len(args) > 2 and not kwargs and _extreme(x, call.operands[0], args)
    source, kind = args[0], x.kind(args[0])
    if (
        instances.is_instance(kind)
        and hasattr(class_of(kind), "__iter__")
        and not isinstance(kind, Tuple)
    ):
        if function is dict:
            return False
    elif not is_iterable(kind):
        return False
    if function in (max, min) and kwargs.keys() == {"key"} and is_iterable(kind):
        if x.ask(kwargs["key"], _is_none) is not False:
            return False
        operands = (kwargs["key"], source, ir.Literal(function is max), *_when_empty(function))
        return x.give(value_of(x, restated.extreme_by, *operands))
    if function is sorted and len(args) == 1 and is_iterable(kind) and (how := _order(x, kwargs)):
        return x.give(value_of(x, restated.sorted_by, how[0], source, how[1]))
    if not kwargs and (found := _as_loop(x, call, function, args)):
        return found
    if isinstance(kind, Made) or (
        containers.items_of(kind) is None and not isinstance(kind, Numeric)
    ):
        items = value_of(x, restated.listed, source)
        if function is list:
            return x.give(items)
        if function is np.fromiter:
            return len(args) + len(kwargs) == 2 and x.give(
                ir.call(ir.Literal(np.array), items, *args[1:], **kwargs)
            )
        return x.give(ir.call(call.operands[0], items, *args[1:], **kwargs))
    return False


def _order(x: Rewrite, kwargs: Kwargs) -> tuple[ir.Expr, ir.Expr] | None:
    """The key function of a sort, if it has one, and whether it is reversed."""
    if not {"key"} <= kwargs.keys() <= {"key", "reverse"}:
        return None
    is_given = x.ask(kwargs["key"], _is_none) is False
    return (kwargs["key"], kwargs.get("reverse", _FALSE)) if is_given else None


def sort_in_place(x: Rewrite, call: ir.Op, owner: ir.Expr) -> bool:
    args, kwargs = ir.arguments(call)
    if args or x.ask(owner, class_of) is not list or not (how := _order(x, kwargs)):
        return False
    return x.give(value_of(x, restated.sort_by, how[0], owner, how[1]))


def _as_loop(x: Rewrite, call: ir.Op, function: Any, args: Args) -> bool:
    source, kind = args[0], x.kind(args[0])
    is_lazy = isinstance(kind, Made)
    is_followed = is_lazy or kinds.activity_of(kind) is Activity.ACTIVE or not kinds.is_plain(kind)
    if function in (sum, math.prod) and is_followed and len(args) <= 1 + (function is sum):
        fold, start = (restated.summed, _ZERO) if function is sum else (restated.multiplied, _ONE)
        return x.give(value_of(x, fold, source, [*args, start][1]))
    if len(args) > 1:
        return False
    if function in (any, all):
        return x.give(
            value_of(x, restated.any_true if function is any else restated.all_true, source)
        )
    if function is dict:
        return not issubclass(class_of(kind) or object, dict) and x.give(
            value_of(x, restated.tabled, source)
        )
    if function in (list, tuple) and isinstance(kind, Tuple):
        return x.give(ir.Op(function.__name__, tuple(x.items(source) or ())), is_removable=True)
    item = numerics.row_kind(kind) if isinstance(kind, Numeric) else containers.items_of(kind)
    if not isinstance(item, Numeric) or item.activity is not Activity.ACTIVE:
        return False
    if function in (max, min) and not item.may_be_array:
        if isinstance(kind, Tuple) and len(kind.items) > 1:
            return _extreme(x, call.operands[0], x.items(source) or [])
        fold_args = (call.operands[0], source, *_when_empty(function))
        return x.give(value_of(x, restated.folded_from_first, *fold_args))
    is_spread = arguments.is_star_source(x.statement)
    if function in (list, tuple) and isinstance(kind, Numeric) and not is_spread:
        items = value_of(x, restated.listed, source)
        return x.give(items if function is list else ir.call(call.operands[0], items))
    return False


def _when_empty(function: Any) -> Args:
    message = f"{function.__name__}() iterable argument is empty"
    return [ir.Helper("ValueError"), ir.Literal(message)]


def _extreme(x: Rewrite, function: ir.Expr, items: Args) -> bool:
    best = items[0]
    for item in items[1:-1]:
        best = x.emit(ir.call(function, best, item), "extreme", is_removable=False)
    return x.give(ir.call(function, best, items[-1]))


def _reduce(x: Rewrite, args: Args) -> bool:
    if len(args) not in (2, 3) or not is_iterable(x.kind(args[1])):
        return False
    if len(args) == 3:
        return x.give(value_of(x, restated.folded, *args))
    error = ir.Literal("reduce() of empty iterable with no initial value")
    return x.give(value_of(x, restated.folded_from_first, *args, ir.Helper("TypeError"), error))


def operator_name(kind: Kind) -> str | None:
    """The operator that a function of the `operator` module stands for."""
    function = kind.value if isinstance(kind, Known) else None
    name = getattr(function, "__name__", "")
    is_operator = name in _OPERATORS and getattr(operator, name) is function
    return name if is_operator else None


_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_OPERATORS = ("neg", *_BINARY, *(f"i{name}" for name in _BINARY))  # continuations are printed so
