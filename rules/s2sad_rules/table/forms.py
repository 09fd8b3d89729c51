"""The forms a derivative rule can take, and the decorators that declare them.

Rules are declared by dotted name: "numpy.sum", "math.exp", "operator.mul", "numpy.add.at", and
"ndarray.sum" or "ndarray.T" for a method or attribute of any array or scalar, whose receiver is
the first argument. A name may have several rules; a call uses the first that accepts it, and a
call that none accepts is refused. docs/writing-rules.md has the full contract.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


@dataclass(eq=False)
class Rule:
    """What every rule says about its function. The first declared name is the rule's own."""

    name: str

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return True


@dataclass(eq=False)
class Elementwise(Rule):
    """A broadcasting function of positional operands, given by its partial derivatives."""

    arity: int
    # For each operand, the function that gives its partial and its place in that function's
    # tuple (None when it returns the partial alone). An operand that is left out has none.
    partials: dict[int, tuple[Function, int | None]] = field(default_factory=dict)
    singular: bool = False  # a partial can be infinite where the result is finite
    selects: bool = False  # a zero partial means "not chosen", and stops even a NaN cotangent
    conjugates: bool = False  # the result varies with the conjugate of the operand
    passes_nan_from: tuple[int, ...] = ()  # operands that, when not finite, make the result so too
    may_alias: bool = False  # the result can be the operand, or a view of it

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return len(args) == self.arity and not kwargs

    def partial(self, position: int, xp: Any, out: Any, operands: Sequence[Any]) -> Any:
        function, place = self.partials[position]
        found = function(xp, out, *operands)
        return found if place is None else found[place]


@dataclass(eq=False)
class Pullback:
    """One function of a primitive's rule: `function(cotangent, [result,] *args, **kwargs)`."""

    function: Function
    wrt: tuple[str, ...]
    returns_tuple: bool

    @cached_property
    def reads_result(self) -> bool:
        return list(inspect.signature(self.function).parameters)[1] == "result"

    @cached_property
    def signature(self) -> inspect.Signature:
        parameters = list(inspect.signature(self.function).parameters.values())
        return inspect.Signature(parameters[2 if self.reads_result else 1 :])


@dataclass(eq=False)
class Primitive(Rule):
    """A function that runs as the user called it, with pullbacks written by hand."""

    pullbacks: list[Pullback] = field(default_factory=list)
    linear: bool = False  # the pullbacks read only shape and dtype of the `wrt` arguments
    broadcasts: bool = False  # the pullbacks leave unbroadcasting to the caller
    view: Literal["never", "maybe", "always"] = "never"  # does the result share an argument's data
    sequence: bool = False  # the `wrt` argument is a sequence of arrays; so is its cotangent
    several: bool = False  # the result can be a tuple or list; its cotangent then is a tuple
    varying: bool = False  # values or sizes decide the result's rank or whether it is complex
    passes_nan: bool = False  # an entry that is not finite always makes some of the result so too
    ignores: tuple[str, ...] = ()  # parameters of which the function reads only shape and dtype
    pushforward: Function | None = None  # forward mode, where transposing the pullbacks falls short

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        form = (len(args), tuple(kwargs))
        return self._slots.get(form) is not None or self.slots(*form) is not None

    def ignored_slots(self, count: int, keywords: tuple[str, ...]) -> list[Any]:
        slots = self.slots(count, keywords) or {}
        return [slots[name] for name in self.ignores if name in slots]

    def slots(self, count: int, keywords: tuple[str, ...]) -> dict[str, Any] | None:
        """For each parameter, the position or keyword that a call of this form gives it by."""
        form = (count, keywords)
        if form not in self._slots:
            self._slots[form] = _bind(self.pullbacks[0].signature, count, keywords)
        return self._slots[form]

    @cached_property
    def _slots(self) -> dict[tuple[int, tuple[str, ...]], dict[str, Any] | None]:
        return {}


@dataclass(eq=False)
class Composite(Rule):
    """A function written again as plain array code, which s2sad differentiates like any other."""

    function: Function
    writes: bool = False  # it changes its first argument
    varying: bool = False  # as for `Primitive`

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return _can_be_called(self.function, len(args), tuple(kwargs))


@cache
def _can_be_called(function: Function, count: int, keywords: tuple[str, ...]) -> bool:
    return _bind(inspect.signature(function), count, keywords) is not None


@dataclass(eq=False)
class Update(Rule):
    """`update(array, index, values)` that changes `array[index]` alone, as `ufunc.at` does.

    `function(after, before, keys, rows)` gives the partials that `arrays.buckets` describes.
    If `linear`, `function(cotangent)` maps the array's, gathered at `index`, to that of `values`.
    """

    function: Function
    linear: bool = False
    selects: bool = False  # as for `Elementwise`

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return len(args) == 3 and not kwargs


@dataclass(eq=False)
class Followed(Rule):
    """`function(memory, callee, args, kwargs)` makes the call itself, at run time.

    For callees that take objects or functions. It gets every call, of constants too.
    """

    function: Function


@dataclass(eq=False)
class Constant(Rule):
    """A function without side effects whose derivative is zero, such as `argmax` or `shape`."""

    arity: int | None = None
    varying: bool = False
    may_alias: bool = False  # as for `Elementwise`

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return self.arity in (None, len(args) + len(kwargs))


@dataclass(eq=False)
class Refused(Rule):
    """A function that differentiated values must not reach."""

    reason: str


declared: dict[str, list[Rule]] = {}


def _bind(
    signature: inspect.Signature, count: int, keywords: tuple[str, ...]
) -> dict[str, Any] | None:
    try:
        return dict(signature.bind(*range(count), **{k: k for k in keywords}).arguments)
    except TypeError:
        return None


def _declare(names: Sequence[str], rule: Rule) -> None:
    for name in names:
        declared.setdefault(name, []).append(rule)


def elementwise(*names: str, wrt: int | None = None, **traits: Any) -> Callable[[F], F]:
    """Declare `def partials(xp, out, *operands)`: one partial, or a tuple with one per operand.

    With `wrt`, the function gives that operand's partial alone, and further declarations under
    the same names give the others. The body is also run on symbols, to splice it into emitted
    Python and C, so it may use only operators and `xp` functions, and branch only on literals.
    """

    def declare(function: F) -> F:
        arity = function.__code__.co_argcount - 2
        known = declared.get(names[0], [])
        rule = next((r for r in known if isinstance(r, Elementwise) and r.arity == arity), None)
        if rule is None:
            rule = Elementwise(names[0], arity, **traits)
            _declare(names, rule)
        if wrt is not None or arity == 1:
            rule.partials[wrt or 0] = (function, None)
        else:
            rule.partials.update({i: (function, i) for i in range(arity)})
        return function

    return declare


def stepwise(*names: str, arity: int = 1) -> None:
    """Declare an elementwise function that is flat between its jumps, such as `floor` or `<`."""
    _declare(names, Elementwise(names[0], arity))


def pullback(*names: str, wrt: str | tuple[str, ...], **traits: Any) -> Callable[[F], F]:
    """Declare `def f_pullback(cotangent, [result,] <the parameters of f>)`.

    It returns the cotangent of the parameter `wrt`, or a tuple if `wrt` is one. Further
    declarations under the same names, with the same parameters, serve other parameters.
    """

    def declare(function: F) -> F:
        many = isinstance(wrt, tuple)
        part = Pullback(function, wrt if isinstance(wrt, tuple) else (wrt,), many)
        last = declared.get(names[0], [None])[-1]
        if isinstance(last, Primitive) and last.pullbacks[0].signature == part.signature:
            last.pullbacks.append(part)
        else:
            _declare(names, Primitive(names[0], [part], **traits))
        return function

    return declare


def pushforward(name: str) -> Callable[[F], F]:
    """Declare `def f_pushforward(tangents, result, <the parameters of f>)`, after the pullbacks.

    `tangents` has one for each given parameter that has a pullback, by name. It is optional.
    """

    def declare(function: F) -> F:
        rule = declared[name][-1]
        assert isinstance(rule, Primitive)
        rule.pushforward = function
        return function

    return declare


def composite(*names: str, writes: bool = False, varying: bool = False) -> Callable[[F], F]:
    """Declare a function with the same parameters and result, built from others."""

    def declare(function: F) -> F:
        _declare(names, Composite(names[0], function, writes, varying))
        return function

    return declare


def update(*names: str, **traits: Any) -> Callable[[F], F]:
    """Declare the derivative of an in-place indexed update; see `Update`."""

    def declare(function: F) -> F:
        _declare(names, Update(names[0], function, **traits))
        return function

    return declare


def followed(*names: str) -> Callable[[F], F]:
    """Declare how a call is followed at run time; see `Followed`."""

    def declare(function: F) -> F:
        _declare(names, Followed(names[0], function))
        return function

    return declare


def constant(*names: str, arity: int | None = None, varying: bool = False) -> None:
    """Declare functions whose derivative is zero and whose result shares no argument's data."""
    for name in names:
        _declare([name], Constant(name, arity, varying))


def refused(*names: str, reason: str) -> None:
    for name in names:
        _declare([name], Refused(name, reason))


def bookkeeping(function: F) -> F:
    """Mark a helper that only inspects values or moves references, so it always runs as it is."""
    function.__dict__["_s2sad_bookkeeping"] = True
    return function


def is_bookkeeping(function: Any) -> bool:
    return "_s2sad_bookkeeping" in getattr(function, "__dict__", ())
