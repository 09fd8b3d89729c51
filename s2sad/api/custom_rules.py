"""Derivatives that the user writes for a callable."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from s2sad.driver.versions import forget_versions
from s2sad_rules.arrays.cotangents import zeros_like
from s2sad_rules.arrays.namespaces import field_of, is_device_array, is_inexact, shape_of
from s2sad_rules.runtime.boundary import calls, results, reverse
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.follow.pushforwards import ones_like
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import any_tracked, call_unseen
from s2sad_rules.runtime.unseen.reach import reachable
from s2sad_rules.runtime.unseen.sealed import Lent, call_sealed
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Followed, Function, bookkeeping
from s2sad_rules.table.naming import describe

F = TypeVar("F", bound=Function)
_serial = itertools.count()
_LINEAR_WITHIN = 1e-3  # a rule may solve by iteration, in single precision


def register_vjp(target: Function) -> Callable[[F], F]:
    """Decorate `def rule(*args, **kwargs): return value, pullback` as the derivative of `target`.

    `pullback(cotangent)` returns a tuple with an entry for each positional argument, None for zero.
    Entries for parameters that a call leaves out or passes as constant keywords are ignored.
    It takes effect at once, also in gradient functions that have been called already.
    """
    return _registrar(target, "vjp")


def register_jvp(target: Function) -> Callable[[F], F]:
    """Decorate `def rule(primals, tangents): return value, tangent` as the derivative of `target`.

    Both are tuples with an entry for each positional argument; keywords are passed on. An argument
    that is constant has a tangent of zeros, or None if it holds no floats.
    """
    return _registrar(target, "jvp")


def _registrar(target: Function, mode: str) -> Callable[[F], F]:
    if not callable(target):
        raise TypeError(f"register_{mode} takes the function that the rule is for, not {target!r}")

    def register(rule: F) -> F:
        known = getattr(registry.override_of(target), "function", None)
        custom = known.__self__ if known else _Custom(target)
        setattr(custom, mode, rule)
        registry.override(target, Followed(f"custom.{next(_serial)}", custom.follow))
        forget_versions()
        return rule

    return register


@dataclass
class _Custom:
    """With a rule for one mode only, the other mode transposes it."""

    target: Function
    vjp: Any = None
    jvp: Any = None

    def follow(self, memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
        within_reach = reachable(callee, args, kwargs)
        if not any_tracked(memory, within_reach):
            return call_unseen(memory, callee, args, kwargs, within_reach)
        args, kwargs = self._by_position(memory, args, kwargs)
        lent = Lent(tuple(args))
        value = (self._forward if memory.is_forward else self._reverse)(
            memory, lent.private, kwargs
        )
        lent.give_back(memory, self.target)
        return value

    def _forward(self, memory: Memory, given: tuple[Any, ...], kwargs: Kwargs) -> Any:
        tangents = trees.mapped(lambda v: memory.read(v) if is_inexact(v) else None, given)
        value, tangent = call_sealed(memory, self._pushed, (given, tangents, kwargs), self.target)
        value = fresh(value)
        for _, output, part in self._checked(self.jvp or self.vjp, "tangent", value, tangent):
            memory.set(output, part)
        return value

    def _reverse(self, memory: Memory, given: tuple[Any, ...], kwargs: Kwargs) -> Any:
        inputs = trees.outline(given)
        value, pullback = call_sealed(memory, self._pulled, (given, kwargs), self.target)
        value = fresh(value)  # the rule may hand back its argument, or keep its result
        outputs = trees.outline(value)

        def run_pullback() -> None:
            arrived = {id(v): memory.take_if_any(v) for v in trees.leaves(outputs) if is_inexact(v)}
            if all(part is None for part in arrived.values()):
                return

            def cotangent(output: Any) -> Any:
                part = arrived.get(id(output))
                return zeros_like(output) if part is None and is_inexact(output) else fresh(part)

            for _, argument, part in self._cotangents(
                inputs, pullback(trees.mapped(cotangent, outputs))
            ):
                memory.add(argument, fresh(part))  # it may be the rule's work array

        memory.track(*trees.leaves(outputs))
        memory.record(run_pullback)
        return value

    def _pulled(self, given: tuple[Any, ...], kwargs: Kwargs) -> tuple[Any, Any]:
        if self.vjp:
            return self._pair(self.vjp, self.vjp(*given, **kwargs), "pullback")

        def linear(tangents: Any) -> tuple[Any, Any]:
            return self._pair(self.jvp, self.jvp(given, tangents, **kwargs), "tangent")

        call = calls.inner_call(linear, _ones(given))
        (value, image), transpose = reverse.value_and_pullback(call)

        def pullback(cotangent: Any) -> Any:
            (found,) = transpose((None, cotangent))
            self._check_linear(self.jvp, "register_vjp", image, cotangent, found)
            return found

        return value, pullback

    def _pushed(self, given: tuple[Any, ...], tangents: Any, kwargs: Kwargs) -> tuple[Any, Any]:
        if self.jvp:
            return self._pair(self.jvp, self.jvp(given, tangents, **kwargs), "tangent")
        inputs = trees.outline(given)
        directions = self._checked(self.vjp, "tangent", inputs, tangents)
        value, pullback = self._pulled(given, kwargs)

        def linear(cotangent: Any) -> list[Any]:
            found = {path: part for path, _, part in self._cotangents(inputs, pullback(cotangent))}
            return [found.get(path, zeros_like(v)) for path, v, _ in directions]

        parts = [part for _, _, part in directions]
        image, transpose = reverse.value_and_pullback(calls.inner_call(linear, _ones(value)))
        (tangent,) = transpose(parts)
        self._check_linear(self.vjp, "register_jvp", image, parts, tangent)
        return value, tangent

    @bookkeeping
    def _check_linear(self, rule: Function, other: str, image: Any, given: Any, found: Any) -> None:
        """A linear `L` has `<L(ones), given> = <ones, transpose(given)>`; a clipped one has not."""
        pairs = [(a, b) for _, a, b in results.paired(image, given, "tangent") if b is not None]
        terms = [(a, b) for a, b in pairs if is_inexact(a)]
        terms += [(-1.0, part) for part in trees.leaves(found) if is_inexact(part)]
        if any(is_device_array(part) for pair in terms for part in pair):
            return  # asking would wait for the device
        with np.errstate(all="ignore"):
            products = [np.real(np.conj(a) * b) for a, b in terms]
            gap, size = sum(map(np.sum, products)), sum(np.sum(np.abs(p)) for p in products)
        if abs(gap) > _LINEAR_WITHIN * size:
            cause = f"{self._named(rule)} is not linear in its derivatives, so it has no transpose"
            raise Refusal(cause, f"Give it a rule for this mode too, with {other}.")

    @bookkeeping
    def _by_position(self, memory: Memory, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """A rule accounts for the floats in positional arguments, and no others."""
        is_by_position = self.jvp and (memory.is_forward or not self.vjp) and _takes_two(self.jvp)
        if kwargs and (is_by_position or any_tracked(memory, reachable(kwargs))):
            try:
                bound = inspect.signature(self.target).bind(*args, **kwargs)
            except (TypeError, ValueError):
                pass
            else:
                bound.apply_defaults()
                args, kwargs = bound.args, bound.kwargs
        hidden = [leaf for leaf in trees.leaves(list(args)) if field_of(leaf) is None]
        if any_tracked(memory, reachable(self.target, hidden, kwargs)):
            cause = (
                f"a differentiated value reaches {describe(self.target)} where its rule cannot see"
            )
            raise Refusal(
                cause, "Pass it by position, alone or in a dict, list, tuple or dataclass."
            )
        return args, kwargs

    @bookkeeping
    def _pair(self, rule: Function, found: Any, second: str) -> tuple[Any, Any]:
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise TypeError(f"{self._named(rule)} must return a pair, (value, {second})")
        for leaf in trees.leaves(found[0]):
            results.varies(leaf)
        return found[0], found[1]

    @bookkeeping
    def _cotangents(self, given: tuple[Any, ...], found: Any) -> list[tuple[Any, Any, Any]]:
        rule = self.vjp or self.jvp
        most = max(len(given), _positional_count(self.vjp))
        if not isinstance(found, tuple | list) or not len(given) <= len(found) <= most:
            count = len(found) if isinstance(found, tuple | list) else f"a {type(found).__name__}"
            raise TypeError(
                f"the pullback of {self._named(rule)} must return a tuple of {len(given)} "
                f"cotangents, one for each positional argument, but it returned {count}"
            )
        return self._checked(rule, "cotangent", given, found[: len(given)])

    @bookkeeping
    def _checked(self, rule: Function, noun: str, values: Any, found: Any) -> list[Any]:
        """The path to each float value that has a derivative, the value, and the derivative."""
        try:
            paired = results.paired(values, found, noun)
        except TypeError as error:
            raise TypeError(f"in {self._named(rule)}, {error}") from None
        paired = [entry for entry in paired if is_inexact(entry[1]) and entry[2] is not None]
        for path, value, part in paired:
            if field_of(part) is None or shape_of(part) != shape_of(value):
                got = f"shape {shape_of(part)}" if field_of(part) else f"type {type(part).__name__}"
                raise ValueError(
                    f"{self._named(rule)} gave a {results.named(noun, path)} of {got}, "
                    f"for a value of shape {shape_of(value)}"
                )
        return paired

    def _named(self, rule: Function) -> str:
        code = getattr(rule, "__code__", None)
        where = f" ({code.co_filename}:{code.co_firstlineno})" if code else ""
        return f"the rule `{getattr(rule, '__name__', rule)}`{where} for {describe(self.target)}"


def _positional_count(rule: Any) -> int:
    return getattr(getattr(rule, "__code__", None), "co_argcount", 0)


def _takes_two(rule: Function) -> bool:
    """Is it `rule(primals, tangents)`, with no room for keywords?"""
    kinds = [parameter.kind for parameter in inspect.signature(rule).parameters.values()]
    return len(kinds) == 2 and inspect.Parameter.VAR_KEYWORD not in kinds


@bookkeeping
def _ones(tree: Any) -> Any:
    return trees.mapped(lambda leaf: ones_like(leaf) if is_inexact(leaf) else None, tree)
