"""For a second derivative, let the tangent choose the side of each kink that is hit exactly.

A smooth function is often written through a kink, as `norm(w)**2` and a Huber loss are. Its
Hessian times `v` is that of the piece which `x + h * v` enters. A function with a kink is
homogeneous around it, so that piece's slope is the function's own slope at its operands' tangents.

The compiler writes these same steps into explicit code, so each is made through a `Step`.
"""

from __future__ import annotations

import contextlib
import contextvars
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import field_of, is_complex, namespace
from s2sad_rules.arrays.tangents import tangent_of
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.table import registry
from s2sad_rules.table.forms import bookkeeping

Step = Callable[..., Any]  # takes a name such as "xp.where", and that function's arguments

MAGNITUDES = frozenset(
    [
        *("numpy.absolute", "numpy.hypot", "numpy.std", "math.hypot", "math.dist"),
        *("numpy.linalg.norm", "numpy.linalg.vector_norm", "numpy.linalg.matrix_norm"),
        "scipy.linalg.norm",
    ]
)
CHOICES = frozenset(
    ["numpy.maximum", "numpy.minimum", "numpy.fmax", "numpy.fmin", "numpy.clip", "max", "min"]
)
EXTREMES = frozenset(["numpy.max", "numpy.min"])
KINKED = MAGNITUDES | CHOICES | EXTREMES
_ELEMENTWISE = CHOICES | {"numpy.absolute", "numpy.hypot", "math.hypot", "math.dist"}


class Kink(NamedTuple):
    """One call of a function with a kink. `level` is its result, with any reduced axes kept."""

    name: str
    operands: Sequence[Any]
    result: Any
    level: Any


@bookkeeping
def operand_count(name: str, args: Sequence[Any], kwargs: Kwargs) -> int:
    """How many of the leading arguments are operands; 0 for a call that is left as it is."""
    if name in EXTREMES:
        return int(len(args) <= 2 and kwargs.keys() <= {"axis", "keepdims"})
    return len(args) * (not kwargs) if name in _ELEMENTWISE else min(len(args), 1)


def level_of(step: Step, name: str, result: Any, args: Sequence[Any], kwargs: Kwargs) -> Any:
    if name not in EXTREMES or not (args[1:] or "axis" in kwargs):
        return result
    fixed = step("rules.with_slope", args[0], 0.0)
    return step(name.replace("numpy", "xp"), fixed, *args[1:], **{**kwargs, "keepdims": True})


def ties(step: Step, kink: Kink) -> Any:
    """True where the kink is hit."""
    if kink.name in MAGNITUDES:
        return step("operator.eq", kink.result, 0)
    first, *others = kink.operands
    if kink.name in EXTREMES:
        winners = step("xp.sum", step("operator.eq", first, kink.level))
        return step("operator.gt", winners, step("xp.size", kink.result))
    tied = step("operator.eq", first, others[0])
    return step("operator.or_", tied, step("operator.eq", first, others[1])) if others[1:] else tied


def at_tangent(step: Step, operand: Any) -> Any:
    """The operand's tangent, differentiated as the operand."""
    return step("rules.with_slope", step("rules.tangent_of", operand), operand)


def on_the_tangents_side(step: Step, kink: Kink, tied: Any, again: Callable[..., Any]) -> Any:
    """The result, with the slope of that side. `again` makes the call with other operands."""
    if kink.name in MAGNITUDES:
        moved = again([at_tangent(step, operand) for operand in kink.operands])
        return step("rules.with_slope", kink.result, step("xp.where", tied, moved, kink.result))
    contenders = []
    for operand in kink.operands:
        far = step("xp.where", step("operator.gt", operand, kink.level), math.inf, -math.inf)
        is_winner = step("operator.eq", operand, kink.level)
        rank = step("xp.where", is_winner, step("rules.tangent_of", operand), far)
        contenders.append(step("rules.with_slope", rank, operand))
    return step("rules.with_slope", kink.result, again(contenders))


_met = contextvars.ContextVar[list[bool] | None]("kinks_met", default=None)


@contextlib.contextmanager
def watching_for_kinks() -> Iterator[list[bool]]:
    """Gives a list that is empty unless a kink is hit. Without tangents no side can be chosen."""
    met: list[bool] = []
    token = _met.set(met)
    try:
        yield met
    finally:
        _met.reset(token)


@bookkeeping
def note_kink() -> None:
    if (met := _met.get()) is not None:
        met[:] = [True]


@bookkeeping
def route(callee: Any) -> Handler:
    """`dispatch.route`, for a gradient that will be differentiated along a direction."""
    is_method = field_of(getattr(callee, "__self__", None)) is not None
    name = f"ndarray.{callee.__name__}" if is_method else registry.name_of(callee)
    rules = registry.rules_named(name)
    name = callee.__name__ if callee is max or callee is min else rules[0].name if rules else ""
    return partial(_call_kinked, name, is_method) if name in KINKED else dispatch.route(callee)


def _call_kinked(
    name: str, is_method: bool, memory: Memory, callee: Any, args: Args, kwargs: Kwargs
) -> Any:
    result = dispatch.route(callee)(memory, callee, args, kwargs)
    given = [callee.__self__, *args] if is_method else list(args)
    places = _operand_places(memory, name, given, kwargs, result)
    if not places:
        return result
    step = partial(_step, memory, namespace(result))
    operands = [_as_array(step, given[place]) for place in places]
    kink = Kink(name, operands, result, level_of(step, name, result, given, kwargs))
    tied = ties(step, kink)
    if not step("xp.any", tied):
        return result

    def again(others: list[Any]) -> Any:
        for place, other in zip(places, others, strict=True):
            given[place] = other
        function = getattr(given.pop(0), callee.__name__) if is_method else callee
        return dispatch.route(function)(memory, function, given, kwargs)

    note_kink()
    return on_the_tangents_side(step, kink, tied, again)


@bookkeeping
def _operand_places(
    memory: Memory, name: str, given: list[Any], kwargs: Kwargs, result: Any
) -> list[int]:
    places = [i for i in range(operand_count(name, given, kwargs)) if given[i] is not None]
    operands = [given[place] for place in places]
    are_numbers = all(field_of(x) or type(x) in (list, tuple) for x in operands)
    if not are_numbers or field_of(result) is None or not memory.holds_tracked(operands):
        return []
    is_ordered = not is_complex(result) and (name not in CHOICES or 2 <= len(places) <= 3)
    return places if is_ordered else []


def _as_array(step: Step, operand: Any) -> Any:
    return step("xp.asarray", operand) if type(operand) in (list, tuple) else operand


def _step(memory: Memory, xp: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    function = _named(xp, name)
    return dispatch.route(function)(memory, function, args, kwargs)


@bookkeeping
def _named(xp: Any, name: str) -> Any:
    home, _, own = name.partition(".")
    if home == "rules":
        return with_slope if own == "with_slope" else tangent_of
    return getattr(xp if home == "xp" else operator, own)
