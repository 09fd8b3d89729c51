"""Derivatives that the user writes for a callable."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from s2sad.versions import forget_versions
from s2sad_rules import registry
from s2sad_rules.cotangents import zeros_like
from s2sad_rules.errors import Refusal
from s2sad_rules.forms import Followed, Function, bookkeeping
from s2sad_rules.namespaces import field_of, is_inexact, shape_of
from s2sad_rules.runtime import boundary, results, trees
from s2sad_rules.runtime.foreign import any_tracked, call_unseen, describe
from s2sad_rules.runtime.identity import fresh
from s2sad_rules.runtime.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.pushforwards import ones_like
from s2sad_rules.runtime.reach import reachable
from s2sad_rules.runtime.sealed import call_sealed

F = TypeVar("F", bound=Function)
_serial = itertools.count()


def register_vjp(target: Function) -> Callable[[F], F]:
    """Decorate `def rule(*args, **kwargs): return value, pullback` as the derivative of `target`.

    `pullback(cotangent)` returns a tuple with an entry for each positional argument, None for zero.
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
        given = trees.outline(tuple(args))
        if not memory.is_forward:
            return self._reverse(memory, given, kwargs)
        tangents = trees.mapped(lambda v: memory.read(v) if is_inexact(v) else None, given)
        value, tangent = call_sealed(memory, self._pushed, (given, tangents, kwargs), callee)
        value = fresh(value)
        for _, output, part in self._checked(self.jvp or self.vjp, "tangent", value, tangent):
            memory.set(output, part)
        return value

    def _reverse(self, memory: Memory, given: tuple[Any, ...], kwargs: Kwargs) -> Any:
        value, pullback = call_sealed(memory, self._pulled, (given, kwargs), self.target)
        value = fresh(value)  # the rule may hand back its argument, or keep its result
        outputs = trees.outline(value)

        def run_pullback() -> None:
            cotangent = trees.mapped(lambda v: memory.take(v) if is_inexact(v) else None, outputs)
            for _, argument, part in self._cotangents(given, pullback(fresh(cotangent))):
                memory.add(argument, fresh(part))  # it may be the rule's work array

        memory.track(*trees.leaves(outputs))
        memory.record(run_pullback)
        return value

    def _pulled(self, given: tuple[Any, ...], kwargs: Kwargs) -> tuple[Any, Any]:
        if self.vjp:
            return self._pair(self.vjp, self.vjp(*given, **kwargs), "pullback")

        def linear(tangents: Any) -> tuple[Any, Any]:
            return self._pair(self.jvp, self.jvp(given, tangents, **kwargs), "tangent")

        call = boundary.inner_call(linear, _ones(given))
        (value, _), pullback = boundary.value_and_pullback(call)
        return value, lambda cotangent: pullback((None, cotangent))[0]

    def _pushed(self, given: tuple[Any, ...], tangents: Any, kwargs: Kwargs) -> tuple[Any, Any]:
        if self.jvp:
            return self._pair(self.jvp, self.jvp(given, tangents, **kwargs), "tangent")
        value, pullback = self._pulled(given, kwargs)

        def linear(cotangent: Any) -> list[Any]:
            found = {path: part for path, _, part in self._cotangents(given, pullback(cotangent))}
            return [found.get(path, zeros_like(v)) for path, v, _ in directions]

        directions = self._checked(self.vjp, "tangent", given, tangents)
        _, transpose = boundary.value_and_pullback(boundary.inner_call(linear, _ones(value)))
        return value, transpose([part for _, _, part in directions])[0]

    @bookkeeping
    def _by_position(self, memory: Memory, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """A rule accounts for the floats in positional arguments, and no others."""
        if any_tracked(memory, reachable(kwargs)):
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
        if not isinstance(found, tuple | list) or len(found) != len(given):
            count = len(found) if isinstance(found, tuple | list) else f"a {type(found).__name__}"
            raise TypeError(
                f"the pullback of {self._named(rule)} must return a tuple of {len(given)} "
                f"cotangents, one for each positional argument, but it returned {count}"
            )
        return self._checked(rule, "cotangent", given, found)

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


@bookkeeping
def _ones(tree: Any) -> Any:
    return trees.mapped(lambda leaf: ones_like(leaf) if is_inexact(leaf) else None, tree)
