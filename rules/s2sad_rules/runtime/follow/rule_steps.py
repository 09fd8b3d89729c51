"""Apply a rule at run time: call the function as the user did, and record its pullback."""

from __future__ import annotations

import functools
import inspect
from types import BuiltinFunctionType, MethodDescriptorType
from typing import Any

import numpy as np

from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.indexing import resident
from s2sad_rules.arrays.namespaces import (
    is_array,
    is_device_array,
    is_inexact,
    namespace,
)
from s2sad_rules.runtime.follow import placing, pushforwards
from s2sad_rules.runtime.follow.array_likes import (
    USUAL,
    call_with_objects,
    is_plain,
    is_subclass,
    odd_objects,
    rounds_object,
)
from s2sad_rules.runtime.follow.elementwise_steps import (
    add_broadcast,
    apply_elementwise,
    checked_numeric,
)
from s2sad_rules.runtime.follow.hooks import python_method
from s2sad_rules.runtime.follow.host_calls import call_on_host
from s2sad_rules.runtime.follow.items import set_item
from s2sad_rules.runtime.follow.object_arrays import holds_objects, packed
from s2sad_rules.runtime.follow.primitives import Application, Slot, layout
from s2sad_rules.runtime.follow.records import call_on_records
from s2sad_rules.runtime.follow.spellings import call_respelled, call_with_initial
from s2sad_rules.runtime.follow.update_steps import apply_update
from s2sad_rules.runtime.memory.layout import has_address, is_structured, owner_of
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import call_foreign, call_unseen, plainly, reaches_tracked
from s2sad_rules.runtime.unseen.texts import check_not_parsed_back
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Place, Refusal, current_place, mark_as_own
from s2sad_rules.table.forms import (
    Composite,
    Constant,
    Elementwise,
    Followed,
    Primitive,
    Refused,
    Update,
    bookkeeping,
)
from s2sad_rules.table.naming import describe

Outputs = dict[int | None, Any]  # by position in a result, or under None if it is the whole
_SEVERAL = (list, tuple)


def apply_rule(memory: Memory, name: str, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    rule = registry.rule_for(name, args, kwargs)
    if type(rule) is Primitive and (varies := _varies_if_usual(memory, args, kwargs)) is not None:
        return _primitive(memory, rule, callee, args, kwargs) if varies else callee(*args, **kwargs)
    if isinstance(rule, Followed):
        return rule.function(memory, callee, args, kwargs)
    if rule is None or isinstance(rule, Constant):
        target, rest, options = _split_out(callee, args, kwargs)
        if target is not None:
            return _call_into(memory, target, callee, rest, options)
    if rule is None or isinstance(rule, Refused):
        return _without_rule(memory, rule, callee, args, kwargs)
    is_observer = isinstance(rule, Constant) and not rounds_object(callee, args)
    given = [*args, *kwargs.values()]
    if not is_observer and not is_plain(given):
        return call_on_host(_with_objects, memory, callee, args, kwargs)
    run = callee
    if placing.is_placed(memory, args):
        run = placing.runner(memory, name, callee)
        if name.startswith(placing.ON_HOST):
            args = [placing.as_python_number(memory, arg) for arg in args]
        args, kwargs = _placed(memory, rule, args, kwargs)
        given = [*args, *kwargs.values()]
    if isinstance(rule, Constant):
        return run(*args, **kwargs)
    if isinstance(rule, Update):
        return apply_update(memory, rule, run, args)
    if not memory.holds_tracked(given):
        if isinstance(rule, Composite) and rule.writes:
            return call_unseen(memory, run, args, kwargs, [*args[:1], *kwargs.values()])
        result = run(*args, **kwargs)
        check_not_parsed_back(memory, result, args)
        return result
    if "initial" in kwargs and (found := call_with_initial(memory, callee, args, kwargs)):
        return found[0]
    if isinstance(rule, Composite):
        if memory.attempts and not rule.writes:
            return _composite_under_handler(memory, rule, run, args, kwargs)
        return memory.call(rule.function, *args, **kwargs)
    if isinstance(rule, Elementwise):
        return apply_elementwise(memory, rule, run, args)
    assert isinstance(rule, Primitive)
    return _primitive(memory, rule, run, args, kwargs)


@bookkeeping
def _varies_if_usual(memory: Memory, args: Args, kwargs: Kwargs) -> bool | None:
    """Is any argument differentiated? None unless all are the host's arrays, numbers or options."""
    if memory.place or memory.leaks.written or "initial" in kwargs:
        return None
    varies = False
    for value in (*args, *kwargs.values()) if kwargs else args:
        cls = type(value)
        if cls in USUAL or (cls is np.ndarray and value.dtype.kind in "fibc"):
            varies = varies or memory.is_tracked(value)
        elif cls in _SEVERAL and USUAL.issuperset(map(type, value)):
            varies = varies or memory.holds_tracked(value)
        else:
            return None
    return varies


def _composite_under_handler(
    memory: Memory, rule: Composite, callee: Any, args: Args, kwargs: Kwargs
) -> Any:
    """The user's handler gets the real function's error, and never one of the composite alone."""
    try:
        return memory.call(rule.function, *args, **kwargs)
    except Exception as error:
        if not any(map(callable, args)):  # a callback must not run twice
            plainly(callee, args, kwargs)
            mark_as_own(error)
        raise


def _placed(memory: Memory, rule: Any, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
    is_elementwise = isinstance(rule, Elementwise)
    if is_elementwise:
        args = [memory.call(np.asarray, a) if isinstance(a, list | tuple) else a for a in args]
    writes = isinstance(rule, Update) or getattr(rule, "writes", False)
    bring = placing.brought_to_target if writes else placing.brought_together
    args, kwargs = bring(memory, args, kwargs)
    has_index = isinstance(rule, Update) or (rule.name == "numpy.take" and len(args) > 1)
    if has_index and is_device_array(args[0]):
        args = [args[0], resident(args[1], args[0]), *args[2:]]
    return args, kwargs


def _without_rule(memory: Memory, rule: Any, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if any(map(is_structured, args[:1])) and (
        found := call_on_records(memory, callee, args, kwargs)
    ):
        return found[0]
    if isinstance(rule, Refused):
        cause = f"{describe(callee)} is not differentiable ({rule.reason})"
        return call_foreign(memory, callee, args, kwargs, cause)
    if found := call_respelled(memory, callee, args, kwargs):
        return found[0]
    options = "".join(f", {keyword}=" for keyword in kwargs)
    cause = f"{describe(callee)} has no rule for a call with {len(args)} arguments{options}"
    return call_foreign(memory, callee, args, kwargs, cause)


def _with_objects(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    found = call_with_objects(memory, callee, args, kwargs)
    if found := found or call_respelled(memory, callee, args, kwargs):
        return found[0]
    odd = type(odd_objects([*args, *kwargs.values()])[0]).__name__
    cause = f"{describe(callee)} is given a {odd} that s2sad cannot see into"
    return call_foreign(memory, callee, args, kwargs, cause)


@bookkeeping
def _split_out(callee: Any, args: Args, kwargs: Kwargs) -> tuple[Any, Args, Kwargs]:
    """The `out` argument of a call, if it has one, and the call without it."""
    if "out" in kwargs:
        target = kwargs["out"]
        target = target[0] if isinstance(target, tuple) and len(target) == 1 else target
        rest = {keyword: value for keyword, value in kwargs.items() if keyword != "out"}
        return (_NO_TARGET if target is None else target), args, rest
    if getattr(callee, "nout", 1) > 1 and len(args) == callee.nargs:
        return tuple(args[callee.nin :]), args[: callee.nin], kwargs
    if len(args) > 1 and len(args) - 1 == out_position(callee):
        return (_NO_TARGET if args[-1] is None else args[-1]), args[:-1], kwargs
    return None, args, kwargs


_NO_TARGET = object()
_OUT_IS_FOURTH = ("reduce", "accumulate", "sum", "prod", "mean", "std", "var", "cumsum", "cumprod")
# A ufunc reports a floating-point error only once it has written its whole result.
RAISED_AFTER_WRITING = (FloatingPointError, RuntimeWarning)


@functools.lru_cache(maxsize=1024)
def out_position(callee: Any) -> int | None:
    if hasattr(callee, "nin"):
        return int(callee.nin) if callee.nout == 1 else None
    try:
        parameters = list(inspect.signature(callee).parameters.values())
    except (TypeError, ValueError):  # before NumPy 2.4, compiled methods declare nothing
        is_compiled = isinstance(callee, (BuiltinFunctionType, MethodDescriptorType))
        return 3 if is_compiled and callee.__name__ in _OUT_IS_FOURTH else None
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return positional.index("out") if "out" in positional else None


def _call_into(memory: Memory, target: Any, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """`f(..., out=target)` is `target[...] = f(...)`."""
    if target is _NO_TARGET:
        return memory.call(callee, *args, **kwargs)
    if target is ...:  # asks for an array, even of no axes
        return memory.call(np.asanyarray, memory.call(callee, *args, **kwargs))
    targets = target if isinstance(target, tuple) else (target,)
    method = python_method(targets[0], "__array_ufunc__")
    if method and isinstance(callee, np.ufunc):
        return memory.call(method, targets[0], callee, "__call__", *args, out=targets, **kwargs)
    are_arrays = all(is_array(part) or is_subclass(part) for part in targets)
    if not are_arrays or not (memory.place or reaches_tracked(memory, target, args, kwargs)):
        return call_foreign(memory, callee, args, {**kwargs, "out": target})
    options = dict(kwargs)
    casting = options.pop("casting", "same_kind")
    is_elementwise = hasattr(callee, "nin") or callee.__name__ == "clip"
    mask = options.pop("where", True) if is_elementwise else True
    try:
        with np.errstate(all=None if mask is True else "ignore"):
            result = memory.call(callee, *args, **options)
    except RAISED_AFTER_WRITING:
        if isinstance(callee, np.ufunc) and set(np.geterr().values()) != {"ignore"}:
            with np.errstate(all="ignore"):
                _call_into(memory, target, callee, args, kwargs)
        raise
    pairs = list(zip(targets, result if isinstance(target, tuple) else [result], strict=True))
    if not all(np.can_cast(value.dtype, part.dtype, casting) for part, value in pairs):
        return call_foreign(memory, callee, args, {**kwargs, "out": target})
    for part, value in pairs:
        if mask is not True:
            value = memory.call(namespace(part).where, mask, value, part)
        set_item(memory, part, ..., value)
    return target


def _primitive(memory: Memory, rule: Primitive, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    result = callee(*args, **kwargs)
    if _is_converted_to_objects(rule, result):
        return _converted(memory, result, args[0])
    wanted, fresh = _what_varies(memory, rule, callee, args, kwargs, result)
    if fresh:
        call = Application(rule, args, kwargs, result)
        pull_back = functools.partial(_pull_back, memory, call, wanted, fresh, current_place(8))
        memory.track(*fresh.values())
        if memory.is_forward:
            memory.record(pull_back, functools.partial(_push, memory, call, wanted, fresh, callee))
        else:
            memory.record(pull_back)
    return result


def _pull_back(
    memory: Memory, call: Application, wanted: list[Slot], fresh: Outputs, caller: Place | None
) -> None:
    cotangent = _taken(memory, call, fresh)
    if cotangent is None:
        return
    try:
        pieces = call.cotangents(cotangent, wanted)
    except Refusal as refusal:
        refusal.places += [caller] if caller else []
        raise
    for slot, piece in pieces:
        given = call.given[slot]
        if not call.rule.sequence:
            add_broadcast(memory, given, call.operands[slot], piece)
        else:
            memory.add(given, namespace(given).stack(piece) if is_array(given) else piece)


def _taken(memory: Memory, call: Application, fresh: Outputs) -> Any:
    """The cotangent of a call's result, with zeros in the gaps; None if it has none at all."""
    if None in fresh and not memory.place:
        return memory.take_if_any(call.result)
    found = {position: memory.take_if_any(output) for position, output in fresh.items()}
    if all(cotangent is None for cotangent in found.values()):
        return None
    outputs = fresh.items() if None in fresh else enumerate(call.result)
    filled = [zeros_like(out) if found.get(at) is None else found[at] for at, out in outputs]
    if memory.place:
        filled = [placing.for_operands(d, list(call.operands.values())) for d in filled]
    return filled[0] if None in fresh else tuple(filled)


def _push(
    memory: Memory, call: Application, wanted: list[Slot], fresh: Outputs, callee: Any
) -> None:
    found = pushforwards.pushed(call, {slot: memory[call.given[slot]] for slot in wanted}, callee)
    for position, output in fresh.items():
        memory.set(output, found if position is None else found[position])


@bookkeeping
def _is_converted_to_objects(rule: Primitive, result: Any) -> bool:
    is_odd = type(result) is np.ndarray and result.dtype.kind in "OV"
    return is_odd and rule.name.endswith(("array", "astype"))


def _converted(memory: Memory, result: Any, source: Any) -> Any:
    """`result` holds the numbers of `source`, as objects or as records."""
    if holds_objects(result):
        return packed(memory, result, source)
    set_item(memory, result, ..., source)
    return result


@bookkeeping
def _what_varies(
    memory: Memory, rule: Primitive, callee: Any, args: Args, kwargs: Kwargs, result: Any
) -> tuple[list[Slot], Outputs]:
    """The differentiated arguments, and the results that need an adjoint of their own.

    One that is an input, or a view of one, has its adjoint already.
    """
    slots, varied, _ = layout(rule, len(args), tuple(kwargs))
    ignored = [*map(slots.get, rule.ignores)]
    wanted: list[Slot] = []
    owners = []
    for slot, value in [*enumerate(args), *kwargs.items()]:
        if slot in varied:
            owners.append(id(owner_of(value)))
        if slot not in ignored and memory.holds_tracked(value):
            if slot not in varied:
                raise Refusal(f"{describe(callee)} has no derivative in its argument {slot!r}")
            wanted.append(slot)
    fresh: Outputs = {}
    for position, output in enumerate(result) if isinstance(result, _SEVERAL) else [(None, result)]:
        if not is_inexact(output):
            checked_numeric(output, callee)
        elif not (
            id(owner_of(output)) in owners if has_address(output) else memory.is_tracked(output)
        ):
            fresh[position] = output
    return wanted, fresh
