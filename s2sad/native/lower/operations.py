"""Choose how a kernel applies a function: by its own code, by the rule's source, or by Python."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, Protocol

from s2sad.analysis.signatures import GENERATORS
from s2sad.native.lower import arrays, call_outs, calls, complex_numbers, messages, restated, sparse
from s2sad.native.lower.exchange import Effect
from s2sad.native.lower.fixing import make_constant_for
from s2sad.native.lower.lists import GrowingList
from s2sad.native.lower.memory_order import following, is_in_c_order
from s2sad.native.lower.outside import Outer
from s2sad.native.lower.restated.table import RESTATED, restates
from s2sad.native.lower.values import Array, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE
from s2sad.native.scalar.plan import Retry
from s2sad_rules.arrays.cholesky import tangent_by_solves
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Composite

Args = list[Any]
Kwargs = dict[str, Any]

# What a stand-in raises when it is used as the real value could not be either.
MISUSES = (TypeError, ValueError, AttributeError, ArithmeticError, LookupError)
_TAKE_OUT = {
    f"{home}.{name}"
    for home in ("numpy", "ndarray")
    for name in ("dot", "matmul", "einsum", "outer", "sum", "mean", "cumsum", "max", "min", "take")
}
_RULE_CODE = ("s2sad_rules.families.", "s2sad_rules.arrays.", f"{restated.__name__}.")
restates("s2sad_rules.arrays.cholesky.cholesky_tangent")(tangent_by_solves)


class CallingFrame(Protocol):
    b: Builder

    @property
    def is_among_loops(self) -> bool: ...

    def inline_rule(self, function: FunctionType, args: Args, kwargs: Kwargs) -> Any: ...


def apply(
    caller: CallingFrame,
    callee: Any,
    args: Args,
    kwargs: Kwargs,
    natively: Callable[[], Any] | None = None,
) -> Any:
    """The first way that works. `natively` stands in for the kernel's own code, if it is given."""
    b = caller.b
    if type(owner := getattr(callee, "__self__", None)) in GENERATORS:  # `np.random.rand`
        callee, args = calls.Method(type(owner), callee.__name__), [owner, *args]
    is_inside = caller.is_among_loops or any(isinstance(x, GrowingList) for x in args)
    effect = messages.effect_of(callee, args, kwargs)
    if effect is Effect.TEXT and (text := messages.known_text(callee, args, kwargs)) is not None:
        return text
    if is_inside and effect:
        return call_outs.perform(b, effect, callee, args, kwargs)
    if is_inside and call_outs.seeds(callee):
        return call_outs.seed(b, callee, args, kwargs)
    if callee == calls.Method(list, "append") and isinstance(args[0], Outer):
        return call_outs.append_outside(b, *args)
    if is_inside and sparse.handles(callee, args):
        return sparse.call(b, callee, args, kwargs)
    if kwargs.get("out") is not None and calls.name_of(callee) in _TAKE_OUT:
        others = {key: value for key, value in kwargs.items() if key != "out"}
        return _put_in(b, kwargs["out"], apply(caller, callee, args, others))
    if b.plan.get(b.calling_out):
        if not call_outs.is_possible(b, callee, args, kwargs):
            raise Declined(f"`{calls.name_of(callee)}` has no loop kernel at this size")
        return call_outs.compute(b, callee, args, kwargs)
    return _first_way(caller, callee, args, kwargs, natively, is_inside, own_code_fails=False)


def _first_way(
    caller: CallingFrame,
    callee: Any,
    args: Args,
    kwargs: Kwargs,
    natively: Callable[[], Any] | None,
    is_inside: bool,
    own_code_fails: bool,
) -> Any:
    """A way that fails after it has given code is skipped in the next attempt."""
    b, name, source = caller.b, calls.name_of(callee), None
    site, is_restated = b.calling_out, ("restated", b.place, name)
    own_code_fails = own_code_fails or bool(b.plan.get(is_restated))
    before = b.place, len(b.open[-1].block.statements)
    try:
        if natively:
            return natively()
        if is_inside and (source := _source_of(callee, args, kwargs, own_code_fails)):
            if source not in RESTATED.values():
                return caller.inline_rule(source, args, kwargs)
            with b.restatement():
                return following(name, args, caller.inline_rule(source, args, kwargs), False)
        if name.startswith("cmath."):
            args = [complex_numbers.widened(b, x) for x in args]
        is_complex = complex_numbers.is_involved([*args, *kwargs.values()])
        return (complex_numbers if is_complex else calls).call(b, callee, args, kwargs)
    except (Declined, *MISUSES) as refusal:
        is_clean = before == (b.place, len(b.open[-1].block.statements))
        may_restate = _accepts(RESTATED.get(name), args, kwargs) and not (source or own_code_fails)
        if make_constant_for(b, refusal) or not is_inside:
            raise
        if may_restate and is_clean:
            return _first_way(caller, callee, args, kwargs, natively, True, own_code_fails=True)
        if b.plan.has_changed or not (
            may_restate or call_outs.is_possible(b, callee, args, kwargs)
        ):
            raise
    if is_clean:
        return call_outs.compute(b, callee, args, kwargs)
    b.plan.note(is_restated if may_restate else site)
    raise Retry


def _put_in(b: Builder, out: Any, result: Any) -> View:
    """Some of these functions are strict about `out`, so all are taken to be."""
    if not (isinstance(out, Array) and isinstance(result, Array) and is_in_c_order(out)):
        raise Declined("`out=` is not a real array in C order")
    view = arrays.writable(b, out)
    if (view.dtype, len(view.shape), view.strides[-1]) != (result.dtype, len(result.shape), ONE):
        raise Declined("`out=` is unlike the result")
    for sizes in zip(view.shape, result.shape, strict=True):
        arrays.equal_size(b, *sizes)
    arrays.assign(b, view, result)
    return view


def _accepts(function: Callable[..., Any] | None, args: Args, kwargs: Kwargs) -> bool:
    try:
        return function is not None and bool(inspect.signature(function).bind(*args, **kwargs))
    except TypeError:
        return False


def _source_of(callee: Any, args: Args, kwargs: Kwargs, own_code_fails: bool) -> Any:
    """The Python that a composite is written in, or a helper that composites use."""
    if _accepts(calls.implementation_of(callee), [None, *args], kwargs) and not own_code_fails:
        return None
    if _accepts(RESTATED.get(name := calls.name_of(callee)), args, kwargs):
        return RESTATED[name]
    rules = registry.rules_named(name)
    rule = registry.rule_for(name, args, kwargs)
    function = rule.function if isinstance(rule, Composite) else None if rules else callee
    if isinstance(function, FunctionType) and function.__module__.startswith(_RULE_CODE):
        return function
    return None
