"""One call of a function whose rule is a `Primitive`, as both modes need it."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from s2sad_rules.arrays.namespaces import namespace
from s2sad_rules.runtime.memory.tape import frozen
from s2sad_rules.table.forms import Function, Primitive, Pullback, bookkeeping

Slot = int | str  # a position or a keyword
_SEQUENCES = (list, tuple, range)


class Application:
    """`given` has the arguments as they were passed, and `operands` has lists made arrays."""

    def __init__(
        self, rule: Primitive, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any
    ) -> None:
        for slot in self._note(rule, args, kwargs, result):
            self.operands[slot] = as_arrays(namespace(self.result), self.given[slot], rule.sequence)

    @bookkeeping
    def _note(
        self, rule: Primitive, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any
    ) -> list[Slot]:
        """Returns the operands that are still to be made arrays."""
        self.rule, self.result = rule, frozen(result)
        self.slots, self.varied, self._parts = layout(rule, len(args), tuple(kwargs))
        given: dict[Any, Any] = dict(enumerate(args), **kwargs)
        nested = []
        for slot, value in given.items():
            is_nested = isinstance(value, _SEQUENCES)
            if is_nested:
                given[slot] = frozen(value)
            if (is_nested or rule.sequence) and slot in self.varied:
                nested.append(slot)
        self.given, self.operands = given, given.copy()
        return nested

    def cotangents(self, cotangent: Any, wanted: Collection[Slot]) -> list[tuple[Slot, Any]]:
        """What the pullbacks give for these operands, before it is unbroadcast."""
        args, kwargs = _split(self.operands)
        found = []
        for part, places, served in self._parts:
            if served.isdisjoint(wanted):
                continue
            if part.reads_result:
                answers = part.function(cotangent, self.result, *args, **kwargs)
            else:
                answers = part.function(cotangent, *args, **kwargs)
            if not part.returns_tuple and type(places[0]) is not tuple:
                found.append((places[0], answers))
                continue
            for place, answer in zip(
                places, answers if part.returns_tuple else [answers], strict=True
            ):
                if isinstance(place, tuple):
                    found += [pair for pair in zip(place, answer, strict=True) if pair[0] in wanted]
                elif place in wanted:
                    found.append((place, answer))
        return found

    def again(self, callee: Function, replaced: Mapping[Slot, Any]) -> Any:
        """The same call with some other operands."""
        args, kwargs = _split({**self.operands, **replaced})
        return callee(*args, **kwargs)

    def with_own_pushforward(self, tangents: Mapping[Slot, Any]) -> Any:
        assert self.rule.pushforward
        named = {name: tangents[slot] for name, slot in self.slots.items() if slot in tangents}
        args, kwargs = _split(self.operands)
        return self.rule.pushforward(named, self.result, *args, **kwargs)


@functools.lru_cache(maxsize=4096)
def layout(
    rule: Primitive, count: int, keywords: tuple[str, ...]
) -> tuple[dict[str, Any], list[Slot], list[tuple[Pullback, list[Any], set[Slot]]]]:
    """For calls of one form: the parameters' slots, those that can vary, and each pullback's."""
    slots = rule.slots(count, keywords) or {}
    places = [(part, [slots.get(name) for name in part.wrt]) for part in rule.pullbacks]
    parts = [(part, own, set(_flat_slots(own))) for part, own in places]
    return slots, varied_slots(rule, slots), parts


@bookkeeping
def _split(operands: Mapping[Slot, Any]) -> tuple[list[Any], dict[str, Any]]:
    if len(operands) - 1 in operands:  # the last position, so there is no keyword
        return list(operands.values()), {}
    args = [value for slot, value in operands.items() if isinstance(slot, int)]
    return args, {slot: value for slot, value in operands.items() if isinstance(slot, str)}


@bookkeeping
def varied_slots(rule: Primitive, slots: dict[str, Any]) -> list[Slot]:
    return _flat_slots([slots.get(name) for part in rule.pullbacks for name in part.wrt])


@bookkeeping
def _flat_slots(places: list[Any]) -> list[Slot]:
    """A `*parameter` has a tuple of slots, and one that was not given has none."""
    spread = (place if isinstance(place, tuple) else [place] for place in places)
    return [slot for slots in spread for slot in slots if slot is not None]


def as_arrays(xp: Any, value: Any, is_sequence: bool) -> Any:
    if is_sequence:
        return [as_arrays(xp, item, False) for item in value]
    return xp.asarray(value) if isinstance(value, _SEQUENCES) else value
