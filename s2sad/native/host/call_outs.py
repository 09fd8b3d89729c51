"""Python's side of the calls that a kernel hands back, and of their pullbacks.

The kernel may still give up, and the emitted Python then starts afresh. So draws can be taken back,
and nothing is printed or logged until the kernel has finished.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2sad.native.host.addresses import address_of, array_at
from s2sad.native.host.pullbacks import Differentiated, Pullback, leaves_of
from s2sad.native.lower.exchange import CallOut, Effect, Operand
from s2sad.native.lower.mixed_numbers import number_of
from s2sad.native.lower.outside import Handle
from s2sad.native.lower.paths import OTHER, Path, Type, common_type, type_of
from s2sad.native.lower.values import Kept
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.plan import Lesson
from s2sad_rules.arrays.cotangents import project
from s2sad_rules.table.errors import Refusal, UnsupportedError
from s2sad_rules.table.forms import Primitive

Array = NDArray[Any]

_GLOBAL_GENERATOR = np.random.rand.__self__  # type: ignore[attr-defined]


class Caller:
    """What one launch calls: with the number of a call-out, or in reverse with `~ticket`."""

    def __init__(
        self,
        call_outs: Sequence[CallOut],
        differentiated: Mapping[int, Differentiated],
        fetch: Callable[[Path], Any],
    ) -> None:
        self._call_outs, self._differentiated = call_outs, differentiated
        self._fetch = functools.cache(fetch)
        self.exchange: Any = None  # the integers that the two sides pass each other
        self._kept: list[Any] = []  # by ticket
        self._results: list[Array] = []  # the kernel copies them as soon as it has control again
        self._states: dict[Any, Any] = {}
        self._messages: list[Callable[[], Any]] = []

    def __call__(self, number: int) -> None:
        if number < 0:
            self._pull(*self._kept[~number])
            return
        call_out = self._call_outs[number]
        try:
            self._call(call_out, self._differentiated.get(number))
        except Declined:
            raise
        except (Exception, Refusal, UnsupportedError) as error:
            raise Declined(f"{call_out.location}: a call raises {error!r}") from error

    def __enter__(self) -> None:
        """If the block gives up, the draws so far are taken back."""

    def __exit__(self, cls: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, Declined):
            self._take_back()

    def _take_back(self) -> None:
        for generator, state in self._states.items():
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = state
            else:
                generator.set_state(state)

    def show_messages(self) -> None:
        for show in self._messages:
            show()
        self._messages.clear()

    def _call(self, call_out: CallOut, differentiated: Differentiated | None) -> None:
        values, ticket = self._operands(call_out), len(self._kept)
        args = [self._filled(argument, values) for argument in call_out.arguments[0]]
        kwargs = {key: self._filled(x, values) for key, x in call_out.arguments[1].items()}
        if call_out.effect is Effect.DRAW:
            self._note_state(args[0])
        elif call_out.effect is Effect.SEED:
            self._note_state(_GLOBAL_GENERATOR)
        if differentiated:
            sources = [values[operand] for operand in differentiated.wanted]
            result, pullback = differentiated.call(args, kwargs, sources)
        else:
            function, given = call_out.bound(args)
            if call_out.effect is Effect.DEFERRED:
                self._messages.append(functools.partial(function, *given, **kwargs))
                return
            result = function(*given, **kwargs)
        words = [ticket]
        if call_out.effect in (Effect.TEXT, Effect.GENERATOR, Effect.SEED):
            self._kept.append(result)
        else:
            leaves = _checked_leaves(call_out, result, values)
            self._results = [np.asarray(leaf, order="C") for leaf in leaves]
            for array in self._results:
                words += (address_of(array), *array.shape)
        self.exchange[: len(words)] = words
        if differentiated:
            made = [(x.shape, x.dtype) for x in self._results if x.dtype.kind in "fc"]
            read = [(getattr(values[x], "shape", ()), x.dtype) for x in differentiated.wanted]
            self._kept.append((pullback, made, read))

    def _operands(self, call_out: CallOut) -> dict[Any, Any]:
        values: dict[Any, Any] = {}
        at, words = 0, self.exchange
        for one in call_out.passed:
            if isinstance(one, Kept):
                values[one], at = self._kept[words[at]], at + 1
            elif one.rank:
                address, *shape = words[at : at + 1 + one.rank]
                values[one], at = array_at(address, shape, one.dtype).copy(), at + 1 + one.rank
            else:
                number = array_at(words[at], (), one.dtype).item()
                values[one], at = number_of(number, words[at + 1], one.dtype), at + 2
        return values

    def _filled(self, argument: Any, values: Mapping[Any, Any]) -> Any:
        match argument:
            case Operand():
                return list(values[argument]) if argument.is_list else values[argument]
            case Kept():
                return values[argument]
            case Handle(path):
                return self._fetch(path)
            case list():
                return [self._filled(item, values) for item in argument]
            case tuple():
                return tuple.__new__(type(argument), [self._filled(x, values) for x in argument])
        return argument

    def _note_state(self, generator: Any) -> None:
        if generator not in self._states:
            is_modern = isinstance(generator, np.random.Generator)
            state = generator.bit_generator.state if is_modern else generator.get_state(False)
            self._states[generator] = state

    def _pull(self, pullback: Pullback, made: list[Any], read: list[Any]) -> None:
        addresses = iter(self.exchange[: len(made) + len(read)])
        cotangents = [array_at(next(addresses), *layout).copy()[()] for layout in made]
        # A result that is not used must not bring in a slope that is not finite.
        if any(x.flat[0] or x.any() for x in cotangents if x.size):
            for layout, found in zip(read, pullback(cotangents), strict=True):
                shadow = array_at(next(addresses), *layout)
                shadow += project(found, shadow)


def tentatively(caller: Caller | None) -> contextlib.AbstractContextManager[None]:
    return caller or _NOTHING_TO_TAKE_BACK


_NOTHING_TO_TAKE_BACK = contextlib.nullcontext()


def _checked_leaves(call_out: CallOut, result: Any, values: Mapping[Any, Any]) -> list[Any]:
    """The numbers and arrays in a result, which must be as the kernel's code expects."""
    found, leaves = _type_of(result), leaves_of(result)
    if found != call_out.result:
        general = _common_type(call_out.result, found)
        if not call_out.is_learnt and _but_for_order(found) != _but_for_order(call_out.result):
            general = found
        if general != call_out.result:
            reason = f"{call_out.location}: what `{call_out.name}` gives varies"
            raise Declined(reason) if general == OTHER else Lesson(reason, {call_out.site: general})
    if not isinstance(call_out.rule, Primitive) and any(
        np.may_share_memory(leaf, value) for leaf in leaves for value in values.values()
    ):
        raise Declined(f"{call_out.location}: `{call_out.name}` gives a view")
    return leaves


def _but_for_order(kind: Type) -> Type:
    return (*kind[:2], *map(_but_for_order, kind[2])) if kind[0] == "tuple" else kind[:3]


def _type_of(result: Any) -> Type:
    if isinstance(result, tuple):
        return ("tuple", type(result), tuple(map(_type_of, result)))
    return type_of(result)


def _common_type(first: Type, second: Type) -> Type:
    if first[:2] == second[:2] and first[0] == "tuple" and len(first[2]) == len(second[2]):
        items = tuple(map(_common_type, first[2], second[2]))
        return OTHER if OTHER in items else (*first[:2], items)
    return common_type(first, second)
