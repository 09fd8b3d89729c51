"""Resolve operations on numbers and arrays to their rules."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds, sampling
from s2sad.analysis.actions import Action, How
from s2sad.analysis.kinds import UNKNOWN, Activity, Kind, Numeric
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import literal_kind
from s2sad_rules.device import is_from_usable_cupy
from s2sad_rules.runtime.follow.comparing import EQUALITIES
from s2sad_rules.runtime.follow.placing import ON_HOST
from s2sad_rules.runtime.follow.primitives import varied_slots
from s2sad_rules.runtime.follow.rule_steps import out_position
from s2sad_rules.table import registry
from s2sad_rules.table.forms import (
    Composite,
    Constant,
    Elementwise,
    Followed,
    Primitive,
    Refused,
    Rule,
    Update,
)

Args = list[ir.Expr]
Kwargs = dict[str, ir.Expr]

_FOLDED = ("add", "sub", "mul", "truediv", "neg")
_POWERS = ("operator.pow", "builtins.pow")
ARRAY_MAKERS = ("numpy.array", "numpy.asarray")
_DOWNLOADS = ("cupy.asnumpy", "ndarray.get")
_DEVICE, _HOST = frozenset(["device"]), frozenset(["host"])


def apply_rule(r: Resolver, name: str, callee: Any, args: Args, kwargs: Kwargs) -> Action:
    """A call to the function declared as `name`."""
    action = apply_known_rule(r, name, registry.rule_for(name, args, kwargs), callee, args, kwargs)
    is_power = name in _POWERS and isinstance(action.result, Numeric)
    if is_power and r.session.expects_real_powers and turns_complex(action, map(r.kind, args)):
        assert isinstance(action.result, Numeric)
        action.result = replace(action.result, fields=action.result.fields - {"c"})
        action.must_be_real = r.session.has_real_powers = True
    return action


def turns_complex(power: Action, operands: Iterable[Kind]) -> bool:
    """In Python, a negative float to a fractional power is complex."""
    given = [power.result, *operands]
    return [getattr(kind, "may_be_complex", False) for kind in given] == [True, False, False]


def apply_known_rule(
    r: Resolver, name: str, rule: Rule | None, callee: Any, args: Args, kwargs: Kwargs
) -> Action:
    given = [*args, *kwargs.values()]
    if isinstance(rule, Followed):
        return r.opaque(*given)
    position = out_position(callee) if callee and len(args) > 1 else None
    has_out = "out" in kwargs or (position is not None and position < len(args))
    is_plain = all(kinds.is_plain(r.kind(expr)) for expr in given)
    if isinstance(rule, Constant) and not has_out and not is_plain:
        if name.removeprefix("numpy.") in EQUALITIES:  # the run time must see a tie
            return r.step(UNKNOWN, *given)
        return Action(How.PLAIN, UNKNOWN)
    if rule is None or isinstance(rule, Refused) or has_out or not is_plain:
        will_be_refused = not has_out and is_plain and r.activity(*given) is Activity.ACTIVE
        if will_be_refused and isinstance(rule, Refused):
            return replace(
                r.opaque(*given), refusal=f"`{name}` is not differentiable ({rule.reason})"
            )
        will_be_refused = will_be_refused and not registry.rules_named(name)
        return replace(
            r.opaque(*given),
            refusal=f"`{name}` has no derivative rule" if will_be_refused else None,
        )
    if isinstance(rule, Update) or (isinstance(rule, Composite) and rule.writes):
        if not args or not isinstance(r.kind(args[0]), Numeric):
            return r.opaque(*given)
        action = r.written(r.step(kinds.NONE, *given), args[0], *given[1:])
        return replace(action, rule=rule)

    result = _result_kind(r, name, rule, args, kwargs)
    if result is None:
        # Even for constants: the run time must check text that may hold a differentiated value.
        is_harmless = not r.activity(*given)
        return replace(r.opaque(*given), is_opaque=not is_harmless, rule=rule)
    result, aliases = _as_unpacked(r, result), _aliased(r, rule, args, kwargs)
    activity = r.activity(*_differentiable(rule, args, kwargs))
    if activity and isinstance(result, Numeric) and _takes_integer_type(r, given, result):
        result, activity = replace(result, fields=result.fields | {"f"}), Activity.UNCERTAIN
    if is_from_usable_cupy(callee) and (name in ARRAY_MAKERS or not r.sites(*given)):
        r.session.note_device()  # it makes a device array out of host data
    result = kinds.with_origin(result, r.here | r.sites(*aliases), activity)
    result = placed(r, result, [] if name in _DOWNLOADS else given)
    action = Action(How.PLAIN, result, rule, name, args, kwargs, aliases=aliases)
    reads_device = name.startswith(ON_HOST) and any(kinds.has_device(r.kind(e)) for e in args)
    if reads_device or needs_moving(r, result, given):
        return replace(r.step(result, *given), aliases=aliases, rule=rule)
    if kinds.activity_of(result) is Activity.CONSTANT:
        return action
    if activity is Activity.ACTIVE and (how := _static_form(r, name, action)):
        is_view = isinstance(rule, Primitive) and rule.view == "always" and _are_arrays(r, aliases)
        collected = [e for e in ir.all_leaves(given) if isinstance(r.kind(e), kinds.COMPOUND)]
        action.how, action.is_view, action.escapes = how, is_view, collected
        return action
    return replace(r.step(result, *given), aliases=aliases, rule=rule, name=name)


def _as_unpacked(r: Resolver, result: Kind) -> Kind:
    """Where the statement unpacks a list of results, it has as many as it has targets."""
    target = getattr(r.site, "target", None)
    if not (isinstance(r.site, ir.Assign) and isinstance(target, ir.Op)):
        return result
    if isinstance(result, kinds.Box):
        return kinds.Tuple((kinds.join_all(kinds.children(result)),) * len(target.operands))
    return result


def _takes_integer_type(r: Resolver, given: Args, result: Numeric) -> bool:
    """Is a varying value cast to the type of another, whose being integer is only a guess?"""
    is_named = any(isinstance(r.kind(expr), kinds.Known) for expr in given)  # as `astype(int)`
    return result.fields == {"i"} and len(given) > 1 and not is_named


def _differentiable(rule: Rule, args: Args, kwargs: Kwargs) -> Args:
    if isinstance(rule, Elementwise):
        return [args[position] for position in rule.partials]
    ignored = rule.ignored_slots(len(args), tuple(kwargs)) if isinstance(rule, Primitive) else []
    given = [expr for slot, expr in [*enumerate(args), *kwargs.items()] if slot not in ignored]
    return [] if isinstance(rule, Constant) else given


def _are_arrays(r: Resolver, exprs: Args) -> bool:
    """False if there are none: a view of a scalar is a new array."""
    given = [r.kind(expr) for expr in exprs]
    return bool(given) and all(map(kinds.is_array, given))


def _aliased(r: Resolver, rule: Rule, args: Args, kwargs: Kwargs) -> Args:
    given = [*args, *kwargs.values()]
    if isinstance(rule, Primitive):
        by_slot: dict[Any, ir.Expr] = {**dict(enumerate(args)), **kwargs}
        slots = varied_slots(rule, rule.slots(len(args), tuple(kwargs)) or {})
        given = [] if rule.view == "never" else [by_slot[slot] for slot in slots]
    elif not (isinstance(rule, Composite) or getattr(rule, "may_alias", False)):
        given = []
    return [expr for expr in given if getattr(r.kind(expr), "may_be_array", False)]


def _static_form(r: Resolver, name: str, action: Action) -> How | None:
    """How the call's pullback can be written out, if it can."""
    rule, args, kwargs = action.rule, action.args, action.kwargs
    if not all(isinstance(kind, Numeric) for kind in _results(r, action.result)):
        return None
    if isinstance(rule, Elementwise):
        return How.ELEMENTWISE if all(isinstance(r.kind(arg), Numeric) for arg in args) else None
    if not isinstance(rule, Primitive):
        return None
    by_slot, varied = action.given, varied_slots(rule, action.parameter_slots)
    ignored = rule.ignored_slots(len(args), tuple(kwargs))
    options = [expr for slot, expr in by_slot.items() if slot not in [*varied, *ignored]]
    if r.activity(*options) or not all(kinds.is_frozen(r.kind(expr)) for expr in options):
        return None
    if r.session.has_device and rule.name == "numpy.take" and not _are_arrays(r, args[1:2]):
        return None  # the run time uploads the indices, once for both passes
    operands = [by_slot[slot] for slot in varied]
    if name in ARRAY_MAKERS and ir.is_op(operands[0], *ir.DISPLAYS) and "ndmin" not in kwargs:
        are_numbers = all(isinstance(r.kind(leaf), Numeric) for leaf in ir.leaves(operands[0]))
        return How.GATHER if are_numbers and not r.session.has_device else None
    is_maker = name in ARRAY_MAKERS and "ndmin" not in kwargs
    is_first = varied == [0] and not (rule.sequence and rule.pullbacks[0].reads_result)
    if (is_maker or rule.sequence) and is_first and _is_collection(r, operands[0], is_maker):
        return How.COLLECT
    if rule.sequence:
        if not all(isinstance(expr, ir.Op) and expr.kind in ir.DISPLAYS for expr in operands):
            return None
        operands = [item for expr in operands if isinstance(expr, ir.Op) for item in expr.operands]
    is_simple = all(isinstance(r.kind(e), Numeric | kinds.Known) for e in operands)
    return How.PRIMITIVE if is_simple else None


def _results(r: Resolver, result: Kind) -> list[Kind]:
    """Several count one by one, if the statement unpacks them."""
    target = getattr(r.site, "target", None)
    fits = isinstance(result, kinds.Tuple) and len(getattr(target, "operands", ())) == len(
        result.items
    )
    return kinds.children(result) if fits and ir.is_op(target, "tuple") else [result]


def _is_collection(r: Resolver, operand: ir.Expr, may_nest: bool) -> bool:
    """Is it a list or tuple of numbers that no longer changes? Their adjoints are in memory."""
    kind = r.kind(operand)
    if isinstance(operand, ir.Op) or r.facts.may_meet_device or r.session.is_forward_mode:
        return False
    inside = list(kinds.parts(kind))[1:] if may_nest else kinds.children(kind)
    nests = (kinds.Tuple, kinds.Box) if may_nest else ()
    are_numbers = all(isinstance(part, (Numeric, *nests)) for part in inside)
    return isinstance(kind, kinds.Tuple | kinds.Box) and kinds.is_frozen(kind) and are_numbers


def _result_kind(r: Resolver, name: str, rule: Rule, args: Args, kwargs: Kwargs) -> Kind | None:
    given = [r.kind(arg) for arg in args]
    options = {keyword: r.kind(expr) for keyword, expr in kwargs.items()}
    if (folded := _fold(name, given)) is not None:
        return folded
    varying = getattr(rule, "varying", False)
    result = sampling.result_kind(name, given, options, varying)
    if name in _POWERS and isinstance(result, Numeric):
        return _power_kind(result, *given)
    everything = kinds.Tuple((*given, *options.values()))
    is_single = isinstance(rule, Elementwise) or (isinstance(rule, Primitive) and not rule.several)
    if result is None and is_single and sampling.can_sample(everything) and "dtype" not in kwargs:
        numbers = [part for part in kinds.parts(everything) if isinstance(part, Numeric)]
        return sampling.vague(kinds.INEXACT.union(*(number.fields for number in numbers)))
    return result


def _fold(name: str, given: list[Kind]) -> Kind | None:
    """Arithmetic on literals, which lets a kernel see `1j * np.pi` as one number."""
    values = [getattr(kind, "value", None) for kind in given if isinstance(kind, Numeric)]
    root, _, operation = name.partition(".")
    if root != "operator" or operation not in _FOLDED or len(values) < len(given) or None in values:
        return None
    try:
        return literal_kind(getattr(operator, operation)(*values))
    except ArithmeticError:
        return None


def _power_kind(result: Numeric, base: Kind, exponent: Kind) -> Numeric:
    """In Python, `(-1.0) ** 0.5` is complex and `2 ** -1` is a float."""
    if not (isinstance(base, Numeric) and isinstance(exponent, Numeric)):
        return result
    if "python" not in base.forms & exponent.forms:
        return result
    is_whole = not exponent.may_vary or (
        exponent.value is not None and exponent.value.real % 1 == 0
    )
    is_positive = isinstance(base.value, int | float) and base.value >= 0
    extra = "" if is_whole or is_positive else "c"
    is_natural = isinstance(exponent.value, int) and exponent.value >= 0
    return replace(result, fields=result.fields | set(extra + ("" if is_natural else "f")))


def placed(r: Resolver, result: Kind, given: Args) -> Kind:
    """A result lives on a device if an operand does."""
    numbers = [p for expr in given for p in kinds.parts(r.kind(expr)) if isinstance(p, Numeric)]
    homes = [number.homes for number in numbers]
    # A device scalar may still be the Python number that it started as, and pull nothing over.
    meets_host = any("host" in home for home in homes)
    is_sure = any(n.homes == _DEVICE and (n.is_array or not meets_host) for n in numbers)
    where = _DEVICE if is_sure else _DEVICE | _HOST if r.session.has_device else _HOST

    def change(kind: Kind) -> Kind:
        if not isinstance(kind, Numeric) or kind.forms == {"python"}:
            return kind
        is_host_scalar = not kind.may_be_array and not any(
            home and "device" in home for home in homes
        )
        return replace(kind, homes=frozenset() if is_host_scalar else where)

    return kinds.mapped(result, change)


def needs_moving(r: Resolver, result: Kind, given: Args) -> bool:
    """With a device in play, only the run time can place arrays that may be on the host."""
    if not r.session.has_device:
        return False
    involved = [result, *map(r.kind, given)]
    return any("host" in getattr(p, "homes", ()) for kind in involved for p in kinds.parts(kind))


def augment(r: Resolver, name: str, target: ir.Expr, operand: ir.Expr) -> Action:
    """`target += operand` as an expression, before it is known to be a write or a rebinding."""
    kind = r.kind(target)
    assert isinstance(kind, Numeric)
    action = apply_rule(r, f"operator.{pure_name(name)}", None, [target, operand], {})
    if not kind.may_be_array or action.is_opaque:
        return action
    same = replace(kind, forms=frozenset(["array"]), value=None)
    result = same if kind.is_array else kinds.join(same, action.result)
    step = replace(r.step(result, target, operand), aliases=[target])
    return r.written(step, target, operand)


def update_in_place(r: Resolver, store: ir.Store) -> Action:
    """`array += operand`."""
    assert store.operator
    args = [store.target, store.value]
    rule = registry.rule_for(f"operator.{store.operator}", args, {})
    is_static = isinstance(rule, Elementwise) and isinstance(r.kind(store.value), Numeric)
    return _write(r, Action(How.WRITE, rule=rule, args=args), store.target, store.value, is_static)


def write_items(r: Resolver, array: ir.Expr, index: ir.Expr, value: ir.Expr) -> Action:
    is_static = _is_simple_index(r, index) and isinstance(r.kind(value), Numeric)
    parts = list(kinds.parts(r.kind(index)))
    is_on_device = kinds.has_device(r.kind(array))
    if is_on_device:
        is_static &= not all(kinds.is_integer(p) or isinstance(p, kinds.Tuple) for p in parts)
    if is_on_device or r.session.links_everything:  # of repeated writes, a device keeps any one
        is_static &= not any(
            getattr(p, "may_be_array", False) or getattr(p, "cls", None) is list for p in parts
        )
    return _write(r, Action(How.WRITE, args=[array, index, value]), array, value, is_static)


def _write(r: Resolver, action: Action, array: ir.Expr, value: ir.Expr, is_static: bool) -> Action:
    if not all(kinds.is_plain(r.kind(arg)) for arg in action.args):
        return r.opaque(*action.args)
    may_truncate = "i" in getattr(r.kind(array), "fields", "") and r.activity(value)
    is_uncertain = may_truncate or r.activity(value) is Activity.UNCERTAIN
    if not is_static or is_uncertain or needs_moving(r, kinds.NONE, action.args):
        action = r.step(kinds.NONE, *action.args)
    return r.written(action, array, value)


def _is_simple_index(r: Resolver, index: ir.Expr) -> bool:
    kind = r.kind(index)
    return kinds.is_frozen(kind) and not any(map(kinds.is_text, kinds.parts(kind)))


def read_items(r: Resolver, array: ir.Expr, index: ir.Expr) -> Action:
    source, position = r.kind(array), r.kind(index)
    assert isinstance(source, Numeric)
    if not kinds.is_plain(position):
        return r.opaque(array, index)
    parts = (
        position.items
        if isinstance(position, kinds.Tuple) and position.cls is tuple
        else [position]
    )
    outline = sampling.result_kind("operator.getitem", [source, _at_zero(position)], {}, False)
    if not isinstance(outline, Numeric):
        outline = sampling.vague(source.fields)
    outline = replace(outline, fields=source.fields, forms=outline.forms - {"python"})
    is_basic = all(isinstance(p, kinds.Inert | kinds.Known) or kinds.is_integer(p) for p in parts)
    is_fancy = any(isinstance(p, Numeric) and p.is_array and p.rank for p in parts)
    aliases = [array] if outline.may_be_array and not is_fancy else []
    result = kinds.with_origin(outline, r.here | r.sites(*aliases), source.activity)
    result = placed(r, result, [array])
    is_view = is_basic and outline.is_array and source.is_array and kinds.Inert(range) not in parts
    # On a device an element is a view, and the run time copies it as NumPy would.
    is_element_view = "device" in source.homes and not outline.is_array
    if is_element_view or needs_moving(r, result, [array, index]) or _needs_sync(source, position):
        return replace(r.step(result, array, index), aliases=aliases)
    if source.activity is Activity.CONSTANT:
        return Action(How.PLAIN, result, aliases=aliases, is_view=is_view)
    may_index_scalar = not source.is_array and all(isinstance(p, kinds.Known) for p in parts)
    if source.activity is Activity.ACTIVE and _is_simple_index(r, index) and not may_index_scalar:
        return Action(How.READ, result, args=[array, index], aliases=aliases, is_view=is_view)
    return replace(r.step(result, array, index), aliases=aliases)


def _needs_sync(array: Numeric, position: Kind) -> bool:
    """A list is uploaded and a mask is counted. The run time does that once for both passes."""
    return "device" in array.homes and any(
        getattr(part, "cls", None) in (list, range) or "b" in getattr(part, "fields", "")
        for part in kinds.parts(position)
    )


def _is_basic_part(kind: kinds.Kind | None) -> bool:
    if isinstance(kind, Numeric):
        return not kind.may_be_array or (kind.fields == {"b"} and not kinds.has_device(kind))
    return isinstance(kind, kinds.Known) or kind == kinds.Inert(slice)


def is_basic_index(action: Action, index: ir.Expr) -> bool:
    """Does the index name no position twice? One that the user did not write is an integer."""
    parts = ir.index_parts(index)
    return all(
        ir.is_op(p, "slice")
        or (not isinstance(p, ir.Op) and _is_basic_part(action.seen.get(p, kinds.INT)))
        for p in parts
    )


def _at_zero(index: Kind) -> Kind:
    return kinds.mapped(index, lambda part: literal_kind(0) if kinds.is_integer(part) else part)


def row_kind(array: Numeric) -> Numeric:
    """The kind of an array's items, as iteration and unpacking give them."""
    if array.rank == 1:
        homes = array.homes - _HOST
        return Numeric(array.fields, frozenset(["scalar"]), 0, array.activity, homes=homes)
    forms = frozenset(["array"] if array.rank else ["array", "scalar"])
    return replace(array, forms=forms, rank=(array.rank and array.rank - 1) or None, value=None)


def pure_name(in_place: str) -> str:
    """The operator that an in-place one computes, such as `add` for `iadd`."""
    name = in_place[1:]
    return f"{name}_" if name in ("and", "or") else name


def is_in_place(name: str) -> bool:
    return name.startswith("i") and name not in ("in", "is_", "is_not", "invert")


def _first_is_larger(xp: Any, out: Any, x: Any, y: Any) -> tuple[Any, Any]:
    return ~(y > x), y > x


def _first_is_smaller(xp: Any, out: Any, x: Any, y: Any) -> tuple[Any, Any]:
    return ~(y < x), y < x


def choose_extreme(r: Resolver, function: Any, args: Args) -> Action:
    """Python's `max` or `min` of two scalars, which hands back one of them: the first at a tie."""
    partials = _first_is_larger if function is max else _first_is_smaller
    rule = Elementwise(function.__name__, 2, {0: (partials, 0), 1: (partials, 1)}, selects=True)
    result = kinds.join(*map(r.kind, args))
    how = {Activity.CONSTANT: How.PLAIN, Activity.ACTIVE: How.ELEMENTWISE}.get(r.activity(*args))
    return Action(how, result, rule, args=args) if how else r.step(result, *args)
