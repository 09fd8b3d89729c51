"""The statements that analysis has found to make, copy, test or change an instance."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action
from s2sad.analysis.instances import is_instance
from s2sad.native.lower import joins, objects, operators
from s2sad.native.lower.inputs import Inputs
from s2sad.native.lower.library.emitted import is_array
from s2sad.native.lower.objects import Object, Record
from s2sad.native.lower.outside import OneOfSeveral
from s2sad.native.lower.values import Complex, Fields, Maybe, Numeric, OneOf, present, python_number
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import FALSE, TRUE
from s2sad.native.scalar.terms import Term

Sort = tuple[str, Any]


def handles(action: Action) -> bool:
    if action.fields is not None or action.copied:
        return is_instance(action.result)
    place = action.tested or (action.stored and action.slot)
    return bool(place) and is_instance(action.seen.get(place[0], kinds.UNKNOWN))  # type: ignore[index]


def perform(b: Builder, action: Action, evaluate: Callable[[ir.Expr], Any]) -> Any:
    made = action.result
    if action.fields is not None and isinstance(made, kinds.Tuple | kinds.Box):
        fields = {name: evaluate(value) for name, value in action.fields.items()}
        if isinstance(made, kinds.Tuple):
            return tuple.__new__(made.cls, fields.values())
        return objects.new(b, made.cls, fields)
    source, name = action.tested or action.slot or (action.copied or ir.UNBOUND, "")
    if not isinstance(owner := present(b, evaluate(source)), Object):
        raise Declined("it changes or copies an object that was made outside")
    if action.copied:
        return _copy(b, owner, action.seen[source])
    if action.tested:
        return python_number(b, objects.has(owner, name))
    assert action.stored
    objects.put(b, owner, name, evaluate(action.stored))
    return None


def _copy(b: Builder, source: Object, kind: kinds.Kind) -> Object:
    assert isinstance(kind, kinds.Box)
    names = source.names if isinstance(source, Fields) else [name for name, _ in kind.entries]
    return objects.new(b, source.cls, {str(name): objects.get(source, str(name)) for name in names})


def attribute(b: Builder, given: Inputs, owner: Object, name: str, kind: kinds.Kind) -> Any:
    """Its own, or else its class's."""
    if hasattr(getattr(owner.cls, name, property), "__get__"):
        return objects.get(owner, name)
    return joins.when(
        b,
        objects.has(owner, name),
        lambda: objects.get(owner, name),
        lambda: given.read((owner.cls, ("attribute", name)), kind),
    )


def is_a(b: Builder, value: Any, sort: Sort) -> Term:
    how, what = sort
    if how == "object" and what.value is None:
        return operators.is_none(b, value)
    if isinstance(value, Maybe) and value.absent is None:
        return value.is_present & is_a(b, value.value, sort)
    value = present(b, value)
    if value is None:
        return FALSE
    if how == "array" and isinstance(value, Numeric | Complex):
        return is_array(b, getattr(value, "real", value)).term  # type: ignore[no-any-return]
    if how == "object":
        return operators.are_one(b, value, what.value)
    if how == "class" and isinstance(value, Record | OneOfSeveral):
        return value.has_class(what)
    if how == "class" and isinstance(value, Fields | str):
        return TRUE if getattr(value, "cls", str) is what else FALSE
    if isinstance(value, tuple) and how in ("class", "length"):
        sorts = [("class", type(value)), ("length", len(value) if type(value) is tuple else None)]
        return TRUE if sort in sorts else FALSE
    if how == "class" and isinstance(value, OneOf) and set(map(type, value.options)) == {what}:
        return TRUE
    raise Declined("it has a variable that holds values of several sorts")


def narrowed(value: Any, sort: Sort, is_it: bool) -> Any:
    is_by_class = sort[0] == "class" and isinstance(value, Record | OneOfSeveral)
    return value.narrowed(sort[1], is_it) if is_by_class else value
