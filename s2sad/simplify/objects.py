"""Turn what classes do behind the scenes into plain calls, which can then be inlined.

Tank(a)     ->   tank = object.__new__(Tank); Tank.__init__(tank, a)
u + v       ->   Vector.__add__(u, v)
tank.level  ->   Tank.level.fget(tank)
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from s2sad import ir
from s2sad.analysis import containers, instances, kinds
from s2sad.analysis.heap import entry, keys_of
from s2sad.analysis.kinds import NOTHING, UNKNOWN, Box, Kind, Known, Numeric
from s2sad.analysis.linking import as_literal, defaults_of
from s2sad.analysis.numerics import Args, Kwargs, is_in_place, pure_name
from s2sad.analysis.signatures import is_plain_class, is_users_class
from s2sad.simplify import arguments, inlining
from s2sad.simplify.rewrite import Assumption, Rewrite, call_with, class_of, identity
from s2sad_rules.runtime.follow.hooks import PLACEHOLDER
from s2sad_rules.runtime.follow.operators import REFLECTED

SPECIAL: dict[Any, str] = {abs: "__abs__", len: "__len__", float: "__float__", iter: "__iter__"}


def method(x: Rewrite, owner: ir.Expr, name: str) -> FunctionType | None:
    """A special method of an instance, if it can be followed."""
    kind = x.kind(owner)
    if not instances.is_instance(kind):
        return None
    member, _ = x.r.session.member(class_of(kind) or object, name)
    if not isinstance(member, FunctionType) or not inlining.known_callee(x, member):
        return None
    x.ask(owner, class_of)
    return member


def call_special(x: Rewrite, name: str, owner: ir.Expr, *args: ir.Expr) -> bool:
    function = method(x, owner, name)
    return function is not None and x.give(ir.call(ir.Literal(function), owner, *args))


def operate(x: Rewrite, name: str, operands: Args) -> bool:
    if len(operands) == 1:
        return name != "not_" and call_special(x, f"__{name}__", *operands)
    left, right = operands
    if name in ("is_", "is_not", "in", "not in"):
        return False
    pure = (pure_name(name) if is_in_place(name) else name).rstrip("_")
    own = [f"__{name.rstrip('_')}__", f"__{pure}__"]
    mirror = f"__{REFLECTED[pure]}__" if pure in REFLECTED else f"__r{pure}__"
    first, second = class_of(x.kind(left)), class_of(x.kind(right))
    if first and second and first is not second and issubclass(second, first):
        return False  # Python may ask the subclass first
    if first and (found := next((n for n in own if hasattr(first, n)), None)):
        x.ask(right, functools.partial(_is_subclass, first))
        function = method(x, left, found)
    else:
        function = method(x, right, mirror)
        left, right = right, (function and second and _given_way(x, left, second)) or left
        if not (
            function
            and second
            and (first or right is not operands[0] or x.ask(right, kinds.is_python_number))
        ):
            return False
    if function is None:
        return False
    result = x.emit(ir.call(ir.Literal(function), left, right), "result", is_removable=False)
    may_decline = "NotImplemented" in function.__code__.co_names
    x.assume(result, Assumption(functools.partial(_is_result, may_decline), True, NOTHING))
    return x.give(result)


def _is_subclass(base: type, kind: Kind) -> bool:
    classes = [class_of(option) for option in kinds.options(kind)]
    return kind is UNKNOWN or any(c and c is not base and issubclass(c, base) for c in classes)


def _is_result(may_decline: bool, kind: Kind) -> bool:
    is_unsure = may_decline and kind is UNKNOWN
    return not is_unsure and Known(NotImplemented) not in kinds.options(kind)


def _given_way(x: Rewrite, number: ir.Expr, cls: type) -> ir.Expr | None:
    """A NumPy scalar hands itself to an object that is no sequence as a Python number."""
    kind = x.kind(number)
    if not isinstance(kind, Numeric) or kind.forms == {"python"} or x.r.facts.may_meet_device:
        return None
    if any(name.startswith(("__array", "__getitem__", "__len__")) for name in dir(cls)):
        return None
    is_real = x.ask(number, lambda k: kinds.is_scalar(k) and k.fields == {"f"})
    return x.emit(ir.call("float", number), "factor") if is_real else None


def read_attribute(x: Rewrite, owner: ir.Expr, name: str) -> bool:
    """A property."""
    kind = x.kind(owner)
    if found := _inherited(x, owner, name):
        member, owner = found
    elif instances.is_instance(kind):
        member, _ = x.r.session.member(class_of(kind) or object, name)
    else:
        return False
    callee = inlining.known_callee(x, member.fget) if isinstance(member, property) else None
    if not callee or not (found or inlining.is_worth_inlining(x, callee, [owner], {})):
        return False
    x.ask(owner, class_of)
    return x.give(ir.call(ir.Literal(member.fget), owner))


def set_attribute(x: Rewrite, owner: ir.Expr, name: str, value: ir.Expr) -> bool:
    """A property's setter, or the class's own `__setattr__`."""
    kind = x.kind(owner)
    if not instances.is_instance(kind):
        return False
    cls = class_of(kind) or object
    if isinstance(x.r.session.member(cls, "__setattr__")[0], FunctionType):
        return call_special(x, "__setattr__", owner, ir.Literal(name), value)
    member, _ = x.r.session.member(cls, name)
    if not isinstance(member, property) or not inlining.known_callee(x, member.fset):
        return False
    x.ask(owner, class_of)
    return x.give(ir.call(ir.Literal(member.fset), owner, value))


def _inherited(x: Rewrite, proxy: ir.Expr, name: str) -> tuple[Any, ir.Expr] | None:
    """What `super().name` finds, and the instance."""
    maker = x.maker_of(proxy)
    if not maker or maker.kind != "call" or x.kind(maker.operands[0]) != Known(super):
        return None
    after, cls = x.ask(maker.operands[1], identity), x.ask(maker.operands[2], class_of)
    if not after or not cls or after.value not in cls.__mro__:
        return None
    return x.r.session.member(cls, name, after.value)[0], maker.operands[2]


def call_method(x: Rewrite, call: ir.Op, owner: ir.Expr, name: str) -> bool:
    kind = x.kind(owner)
    if found := _inherited(x, owner, name):
        member, owner = found
        if member is object.__init__:
            return len(call.operands) == 1 and x.give(ir.Literal(None))
        if member is object.__setattr__:
            return x.give(call_with(ir.Helper("object.__setattr__"), call, owner))
        return _call_member(x, call, member, owner, x.ask(owner, class_of))
    if isinstance(kind, Known) and isinstance(kind.value, type) and is_users_class(kind.value):
        member, _ = x.r.session.member(kind.value, name)
        x.ask(owner, identity)
        return _call_member(x, call, member, None, kind.value)
    if not instances.is_instance(kind):
        return _on_dict(x, call, owner, name)
    cls, is_hidden = x.ask(owner, functools.partial(_class_and_hiding, name))
    member, _ = x.r.session.member(cls or object, name)
    if name == "_replace" and cls and issubclass(cls, tuple):
        return _replaced(x, cls, owner, call)
    if is_hidden or isinstance(member, property) or name in getattr(cls, "_fields", ()):
        x.new.clear()
        return x.give(call_with(x.emit(ir.attribute(owner, name), name, is_removable=False), call))
    if isinstance(member, FunctionType) and not arguments.has_stars(call):
        callee, (args, kwargs) = inlining.known_callee(x, member), ir.arguments(call)
        is_lazy = callee and callee.is_generator
        if not callee or not (
            is_lazy or inlining.is_worth_inlining(x, callee, [owner, *args], kwargs)
        ):
            return False
    return _call_member(x, call, member, owner, cls)


def _class_and_hiding(name: str, kind: Kind) -> tuple[type | None, bool]:
    return class_of(kind), isinstance(kind, Box) and entry(kind, name) is not NOTHING


def _call_member(x: Rewrite, call: ir.Op, member: Any, owner: ir.Expr | None, cls: Any) -> bool:
    function = getattr(member, "__func__", member)
    if not inlining.known_callee(x, function):
        return False
    leading = [owner] if owner and member is function else []
    if isinstance(member, classmethod):
        leading = [ir.Literal(cls)]
    return x.give(call_with(ir.Literal(function), call, *leading))


def _on_dict(x: Rewrite, call: ir.Op, owner: ir.Expr, name: str) -> bool:
    """`get`, where the keys are known."""
    args = list(call.operands[1:])
    if name != "get" or call.detail or not 0 < len(args) < 3 or keys_of(x.kind(owner)) is None:
        return False
    if not isinstance(key := x.ask(args[0], containers.slot_key), str):
        return False
    is_there = key in (x.ask(owner, keys_of) or ())
    missing = [*args, ir.Literal(None)][1]
    return x.give(ir.item(owner, key) if is_there else missing, is_removable=True)


def update_by_keywords(x: Rewrite, call: ir.Op, owner: ir.Expr) -> bool:
    args, kwargs = ir.arguments(call)
    if len(args) > 1 or x.ask(owner, class_of) is not dict:
        return False
    if args:
        x.emit(ir.method(owner, "update", *args), "_", is_removable=False)
    x.new += [ir.Store(ir.item(owner, name), value, x.span) for name, value in kwargs.items()]
    return x.give(ir.Literal(None))


def call_object(x: Rewrite, call: ir.Op) -> bool:
    """A bound method, a `partial`, or an instance with `__call__`."""
    callee = call.operands[0]
    cls = class_of(x.kind(callee))
    if cls not in (MethodType, functools.partial):
        function = method(x, callee, "__call__")
        return function is not None and x.give(call_with(ir.Literal(function), call, callee))
    x.ask(callee, class_of)
    if cls is MethodType:
        function_, owner = (
            x.emit(ir.attribute(callee, n), "self") for n in ("__func__", "__self__")
        )
        return x.give(call_with(function_, call, owner))
    found = x.ask(callee, _bound_keywords)
    if found is None or None in call.detail:
        return False
    inner, given, table = (x.emit(ir.attribute(callee, n), n) for n in ("func", "args", "keywords"))
    names = tuple(name for name in found if name not in call.detail)
    values = tuple(x.emit(ir.item(table, name), name) for name in names)
    new = call_with(inner, call, ir.Op("star", (given,)))
    return x.give(ir.Op("call", (*new.operands, *values), (*call.detail, *names)))


def _bound_keywords(kind: Kind) -> tuple[str, ...] | None:
    """None too if a `functools.Placeholder` may stand among the positional arguments."""
    if not isinstance(kind, Box):
        return None
    bound = kinds.parts(entry(kind, "args")) if PLACEHOLDER is not None else ()
    has_gaps = any(part is UNKNOWN or part == Known(PLACEHOLDER) for part in bound)
    return None if has_gaps else keys_of(entry(kind, "keywords"))


def construct(x: Rewrite, call: ir.Op, cls: Any) -> bool:
    if not is_users_class(cls) and not hasattr(cls, "_fields"):
        return False
    if (names := instances.record_fields(x.r, cls)) is not None:
        return _complete_record(x, call, cls, names)
    if not is_plain_class(cls) or inspect.isabstract(cls):
        return False
    initialiser, _ = x.r.session.member(cls, "__init__")
    if instances.has_generated_initialiser(x.r, cls):
        return _initialise_dataclass(x, call, cls)
    is_empty = initialiser is object.__init__ and len(call.operands) == 1
    if not is_empty and not inlining.known_callee(x, initialiser):
        return False
    made = _new(x, call, cls)
    if not is_empty:
        x.emit(call_with(ir.Literal(initialiser), call, made), "_", is_removable=False)
    return True


def _new(x: Rewrite, call: ir.Op, cls: type) -> ir.Expr:
    named = call.operands[0] if isinstance(call.operands[0], ir.Global) else ir.Literal(cls)
    x.give(ir.Op("new", (named,)), is_removable=True)
    (made,) = ir.defines(x.new[-1])
    if made.is_temp:
        made.hint, made.is_temp = cls.__name__.lower(), False
    return made


def _parameters(
    x: Rewrite, cls: Any
) -> tuple[list[str], list[str], dict[str, Callable[[], ir.Expr]]]:
    """A generated constructor's positional and keyword parameters, and its defaults."""
    function = cls.__new__ if issubclass(cls, tuple) else cls.__init__
    code = function.__code__
    names = list(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount])
    fields = getattr(cls, "__dataclass_fields__", {})

    def default(name: str) -> ir.Expr:
        factory = getattr(fields.get(name), "default_factory", dataclasses.MISSING)
        if factory is dataclasses.MISSING:
            return inlining.default_of(x, function, name)
        return x.emit(ir.call(ir.Literal(factory)), name, is_removable=False)

    defaults = {name: functools.partial(default, name) for name in defaults_of(function)}
    return names[: code.co_argcount - 1], names[code.co_argcount - 1 :], dict(defaults)


def _bound(x: Rewrite, call: ir.Op, cls: type) -> Kwargs | None:
    """The operand for each parameter of a generated constructor, defaults included."""
    positional, named, defaults = _parameters(x, cls)
    args, kwargs = ir.arguments(call)
    given = {**dict(zip(positional, args, strict=False)), **kwargs}
    every = {*positional, *named}
    if (
        len(given) != len(args) + len(kwargs)
        or not every - defaults.keys() <= given.keys() <= every
    ):
        return None
    return {name: x.atom(given.get(name) or defaults[name](), name) for name in positional + named}


def _complete_record(x: Rewrite, call: ir.Op, cls: type, names: list[str]) -> bool:
    if arguments.has_stars(call):
        return arguments.spread_to_fit(x, call, *_parameters(x, cls))
    is_complete = len(call.operands) - 1 == len(names)
    if is_complete and not any(isinstance(operand, ir.Op) for operand in call.operands[1:]):
        return False
    given = _bound(x, call, cls)
    return given is not None and x.give(ir.call(call.operands[0], **given))


def _initialise_dataclass(x: Rewrite, call: ir.Op, cls: Any) -> bool:
    if arguments.has_stars(call):
        return arguments.spread_to_fit(x, call, *_parameters(x, cls))
    if (given := _bound(x, call, cls)) is None:
        return False
    made, fields = _new(x, call, cls), dataclasses.fields(cls)
    for field in fields:
        value = given.get(field.name)
        if value is None and field.default_factory is not dataclasses.MISSING:
            value = x.emit(
                ir.call(ir.Literal(field.default_factory)), field.name, is_removable=False
            )
        elif value is None and field.default is not dataclasses.MISSING:
            value = as_literal(field.default)
            if value is None:
                return False
        if value is not None and cls.__dataclass_params__.frozen:
            store = ir.call(
                "object.__setattr__", made, ir.Literal(field.name), x.atom(value, "item")
            )
            x.emit(store, "_", is_removable=False)
        elif value is not None:
            x.new.append(ir.Store(ir.attribute(made, field.name), x.atom(value, "item"), x.span))
    if hasattr(cls, "__post_init__"):
        stored = {field.name for field in fields}
        extras = [given[name] for name in cls.__dataclass_fields__ if name in given.keys() - stored]
        x.emit(ir.method(made, "__post_init__", *extras), "_", is_removable=False)
    return True


def replace_fields(x: Rewrite, call: ir.Op) -> bool:
    """`dataclasses.replace`."""
    args, _ = ir.arguments(call)
    cls = x.ask(args[0], class_of) if len(args) == 1 and not arguments.has_stars(call) else None
    if cls is None or not instances.has_generated_initialiser(x.r, cls):
        return False
    positional, named, _ = _parameters(x, cls)
    is_plain = {*positional, *named} == {field.name for field in dataclasses.fields(cls)}
    return is_plain and _replaced(x, cls, args[0], call)


def as_display(x: Rewrite, owner: ir.Expr, has_keys: bool) -> bool:
    """`dataclasses.asdict` or `astuple`, where the fields are scalars, which neither copies."""
    cls = x.ask(owner, _class_of_scalars)
    if cls is None:
        return False
    names = [field.name for field in dataclasses.fields(cls)]
    fields = {name: x.emit(ir.attribute(owner, name), name) for name in names}
    display = ir.table(fields) if has_keys else ir.Op("tuple", tuple(fields.values()))
    return x.give(display, is_removable=True)


def _class_of_scalars(kind: Kind) -> Any:
    if not isinstance(kind, Box) or not dataclasses.is_dataclass(kind.cls):
        return None
    found = [entry(kind, field.name) for field in dataclasses.fields(kind.cls)]
    are_scalars = all(kinds.is_text(k) or not getattr(k, "may_be_array", True) for k in found)
    return kind.cls if are_scalars else None


def _replaced(x: Rewrite, cls: Any, owner: ir.Expr, call: ir.Op) -> bool:
    if issubclass(cls, tuple) and (
        instances.record_fields(x.r, cls) is None or len(call.operands) - 1 > len(call.detail)
    ):
        return False
    positional, named, _ = _parameters(x, cls)
    _, changes = ir.arguments(call)
    if not changes.keys() <= {*positional, *named}:
        return False
    fields = {n: changes.get(n) or x.emit(ir.attribute(owner, n), n) for n in positional + named}
    return x.give(ir.call(ir.Literal(cls), **fields))


def by_name(x: Rewrite, function: Any, args: Args) -> bool:
    """`getattr` and `setattr` with a name that is known."""
    if len(args) < 2 or not isinstance(name := x.ask(args[1], containers.slot_key), str):
        return False
    if not name.isidentifier() or isinstance(args[0], ir.Op):
        return False
    if function is setattr and len(args) == 3:
        x.new.append(ir.Store(ir.attribute(args[0], name), x.atom(args[2], name), x.span))
        return x.give(ir.Literal(None))
    if function is getattr and len(args) == 2:
        return x.give(ir.attribute(args[0], name))
    if function is not getattr or not instances.has_attribute(x.r, args[0], name):
        return False
    x.ask(args[0], class_of)
    is_there = x.emit(ir.call("hasattr", *args[:2]), "is_there")
    found, chosen = ir.Var(name), ir.Var(name)
    load = ir.Assign(found, ir.attribute(args[0], name), x.span)
    arms = [ir.Move([(chosen, value)], x.span) for value in (found, x.atom(args[2], name))]
    x.new.append(ir.If(is_there, [load, arms[0]], [arms[1]], x.span))
    return x.give(chosen)
