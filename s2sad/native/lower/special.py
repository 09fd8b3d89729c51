"""Any special function of SciPy's: its own code gives the value, and its rule the slope."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence
from typing import Any

from s2sad.native.lower import arrays, sequences
from s2sad.native.lower.arithmetic import literal_or, settle_promotion
from s2sad.native.lower.library.table import implements
from s2sad.native.lower.values import PYTHON, Index, Numeric
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.code import Value
from s2sad.native.scalar.plan import Lesson, Site
from s2sad.native.scalar.symbols import Symbol, SymbolicNamespace, as_symbol, foreign_call
from s2sad.native.scalar.terms import FLOAT64, Term, cast, constant, unknown_parts
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Constant, Elementwise, Primitive, Rule

_COST = 8  # in operations: more than any that is done again sooner than stored


def call(b: Builder, rule: Rule | None, name: str, args: Sequence[Any]) -> Numeric:
    if not isinstance(rule, Elementwise | Primitive | Constant):
        raise Declined(f"`{name}` has no loop kernel")
    operands = [sequences.as_numeric(b, x) for x in args]
    settle_promotion(b, operands)
    are_weak = [getattr(x, "form", None) is PYTHON for x in operands]
    site = b.calling_out

    def symbols_for(values: Sequence[Value]) -> list[Symbol]:
        return [Symbol((x.term,), weak) for x, weak in zip(values, are_weak, strict=True)]

    def element(index: Index) -> Value:
        values = [arrays.read_broadcast(b, x, index) for x in operands]
        symbols = symbols_for(values)
        out = foreign_call(name, symbols)
        varying = {i: x for i, x in enumerate(values) if x.term.dtype.kind == "f"}
        slope = functools.partial(_slope, rule, site, out, symbols)
        varying = {} if isinstance(rule, Constant) else varying
        return b.let(rule, out.parts[0], varying, slope, is_steep=True)

    foreign_call(name, symbols_for([b.leaf(x.dtype) for x in operands]))  # which may decline
    shape = arrays.broadcast(b, *(x.shape for x in operands))
    return arrays.computed(b, shape, FLOAT64, element, arrays.cost_of(*operands) + _COST)


def _slope(rule: Any, site: Site, out: Symbol, operands: list[Symbol], position: int) -> Term:
    """Only the reverse code knows which are needed, so one that has no formula is a lesson."""
    given = list(map(literal_or, operands))
    try:
        if isinstance(rule, Elementwise):
            found = rule.partial(position, SymbolicNamespace(), out, given)
        else:
            found = _pulled(rule, out, given, position)
        (term,) = as_symbol(found).parts
    except (Exception, Refusal) as error:
        raise Lesson(f"`{rule.name}` has no derivative in a kernel", {site: True}) from error
    leaves = {x.parts[0] for x in operands}
    if any(part.op == "checked" for part in unknown_parts(term, leaves.__contains__)):
        raise Lesson(
            f"`{rule.name}` has a derivative in a kernel only for some values", {site: True}
        )
    return cast(term, FLOAT64)


def _pulled(rule: Primitive, out: Symbol, operands: list[Any], position: int) -> Any:
    """What the pullback makes of a cotangent of one."""
    slots, one = rule.slots(len(operands), ()) or {}, Symbol((constant(1, FLOAT64),))
    for part in rule.pullbacks:
        for place, name in enumerate(part.wrt):
            if slots.get(name) == position:
                found = part.function(one, *[out] * part.reads_result, *operands)
                return found[place] if part.returns_tuple else found
    raise LookupError(position)


@implements("s2sad_rules.arrays.shaping.scipy_module")
def scipy_module(b: Builder, name: str, /, *values: Any) -> Any:
    return importlib.import_module(f"scipy.{name}")
