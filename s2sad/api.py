"""`grad`, `value_and_grad`, `vjp` and `source`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, overload

from s2sad import assumptions
from s2sad.pipeline import Options
from s2sad.versions import RunTimeCompiler, Version, entry_version, generic_version
from s2sad_rules.errors import Place, Refusal
from s2sad_rules.forms import bookkeeping
from s2sad_rules.runtime import boundary
from s2sad_rules.runtime.boundary import Call, Slot

Argnums = int | str | tuple[int | str, ...]
Function = Callable[..., Any]


class Gradient:
    """The gradient of a function, called as that function is."""

    def __init__(
        self, function: Function, argnums: Argnums, has_aux: bool, jit: bool, with_value: bool
    ) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
        self._settings = (argnums, has_aux, jit, with_value)
        self._entry = _Entry(function, argnums, Options(jit, True, True, has_aux))
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, name, getattr(function, name, getattr(type(function), name, None)))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        argnums, has_aux, _, with_value = self._settings
        value, gradients = boundary.value_and_gradients(self._entry.prepare(args, kwargs), has_aux)
        gradient = gradients if isinstance(argnums, tuple | list) else gradients[0]
        if with_value:
            return value, gradient
        return (gradient, value[1]) if has_aux else gradient

    @bookkeeping
    def __get__(self, instance: Any, owner: type | None = None) -> Gradient:
        """As a method it differentiates the bound method, so positions skip `self`."""
        function = self._entry.callee
        if instance is None:
            return self._unbound
        return Gradient(MethodType(function, instance), *self._settings)

    @functools.cached_property
    def _unbound(self) -> Gradient:
        argnums, *others = self._settings
        shifted = [n + 1 if isinstance(n, int) and n >= 0 else n for n in _as_tuple(argnums)]
        chosen = tuple(shifted) if isinstance(argnums, tuple | list) else shifted[0]
        return Gradient(self._entry.callee, chosen, *others)  # type: ignore[arg-type]

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._entry.callee)

    @property
    def __wrapped__(self) -> FunctionType:
        """The emitted function, which is what `inspect.getsource` then shows."""
        version = self._entry.current()
        return version.loaded.function_for(self._entry.function)

    def definition(self) -> tuple[Function, tuple[int | str, ...]]:
        """The function that is differentiated, and its chosen arguments."""
        return self._entry.callee, self._entry.chosen

    def __reduce__(self) -> tuple[Any, ...]:
        return Gradient, (self._entry.callee, *self._settings)

    def __repr__(self) -> str:
        name = "value_and_grad" if self._settings[3] else "grad"
        return f"<s2sad.{name} of {self._entry.callee!r}>"


def _as_tuple(argnums: Argnums) -> tuple[int | str, ...]:
    return tuple(argnums) if isinstance(argnums, tuple | list) else (argnums,)


class _Entry:
    """Finds the chosen arguments of each call, and the version that fits it."""

    @bookkeeping
    def __init__(self, callee: Function, argnums: Argnums, options: Options) -> None:
        self.callee, self.options = callee, options
        self.chosen = _as_tuple(argnums)
        if not all(isinstance(n, str) or type(n) is int for n in self.chosen):
            raise TypeError(f"argnums must be positions or parameter names, not {argnums!r}")
        self.compiler = RunTimeCompiler(Options(options.jit, options.is_single_use))
        self.function: Any = callee
        self.receiver: tuple[Any, ...] = ()
        if isinstance(callee, MethodType):
            self.function, self.receiver = callee.__func__, (callee.__self__,)
        elif isinstance(call := getattr(type(callee), "__call__", None), FunctionType):  # noqa: B004
            self.function, self.receiver = call, (callee,)
        self.latest: Version | None = None

    @bookkeeping
    def place(self) -> Place:
        code = getattr(self.function, "__code__", None)
        if code is not None and not isinstance(self.callee, Gradient):
            return Place(code.co_filename, code.co_firstlineno, code.co_name)
        caller = next(
            f for f in inspect.stack(0) if "s2sad" not in f.frame.f_globals.get("__name__", "")
        )
        return Place(caller.filename, caller.lineno, caller.function)

    def prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        given, named, slots = self._locate(args, kwargs)
        for slot in slots:
            holder: Any = named if isinstance(slot, str) else given
            holder[slot] = boundary.as_differentiable(holder[slot], slot)
        return self._call(given, named, slots)

    @bookkeeping
    def _locate(self, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any], list[Slot]]:
        slots: list[Any] = list(self.chosen)
        if not all(type(slot) is int and 0 <= slot < len(args) for slot in slots):
            args, kwargs, slots = _bind(self.callee, args, kwargs, slots)
        if len(slots) > 1 and len(set(slots)) < len(slots):
            raise TypeError(f"argnums names an argument twice: {self.chosen!r}")
        return list(args), dict(kwargs), slots

    @bookkeeping
    def _call(self, args: list[Any], kwargs: dict[str, Any], slots: list[Slot]) -> Call:
        function, skipped = self.function, len(self.receiver)
        count = function.__code__.co_argcount - skipped if boundary.has_source(function) else 0
        if not all(isinstance(slot, int) and slot < count for slot in slots) or not slots:
            return Call(self.callee, args, kwargs, slots, self.place, self.compiler)
        positions: list[Any] = [int(slot) + skipped for slot in slots]
        try:
            version, given = entry_version(
                function, [*self.receiver, *args], kwargs, positions, self.options
            )
        except Refusal as refusal:
            raise refusal.as_error(self.place()) from None
        self.latest = version
        emitted = (version.loaded.function_for(function), version.convention)
        return Call(function, list(given), {}, positions, self.place, self.compiler, emitted)

    def current(self) -> Version:
        """The latest call's version, or before any call the one that serves all kinds."""
        if self.latest:
            return self.latest
        if not boundary.has_source(self.function) or self.function.__globals__ is globals():
            raise TypeError(
                f"{self.callee!r} is followed as it runs, and has no emitted source of its own"
            )
        names = assumptions.parameter_names(self.function, self.chosen, len(self.receiver))
        try:
            return generic_version(self.function, names, self.options)
        except Refusal as refusal:
            raise refusal.as_error(self.place()) from None


def _bind(
    callee: Function, args: Any, kwargs: Any, chosen: list[Any]
) -> tuple[Any, Any, list[Slot]]:
    """Find arguments that are chosen by name or from the end, passed by keyword, or left out."""
    try:
        signature = inspect.signature(callee)
    except ValueError:
        signature = inspect.signature(lambda *args, **kwargs: None)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    parameters = signature.parameters.values()
    positional = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    slots: list[Slot] = []
    for choice in chosen:
        if isinstance(choice, int) and -len(args) <= choice < len(bound.args):
            slots.append(choice + len(args) if choice < 0 else choice)
        elif choice in positional or choice in bound.kwargs:
            slots.append(positional.index(choice) if choice in positional else choice)
        else:
            name = getattr(callee, "__name__", "the function")
            raise TypeError(f"argnums has {choice!r}, but {name}{signature} has no such argument")
    return bound.args, bound.kwargs, slots


def _gradient(function: Any, argnums: Argnums, has_aux: bool, jit: bool, with_value: bool) -> Any:
    if function is None:
        return lambda function: Gradient(function, argnums, has_aux, jit, with_value)
    return Gradient(function, argnums, has_aux, jit, with_value)


@overload
def grad(
    f: Function, argnums: Argnums = 0, *, has_aux: bool = False, jit: bool = False
) -> Function: ...
@overload
def grad(
    *, argnums: Argnums = 0, has_aux: bool = False, jit: bool = False
) -> Callable[[Function], Function]: ...
@bookkeeping
def grad(f: Any = None, argnums: Argnums = 0, *, has_aux: bool = False, jit: bool = False) -> Any:
    """A function with the signature of `f` that returns its gradient. Also a decorator.

    `argnums` is a position, a parameter's name, or a tuple of them, which gives a tuple. With
    `has_aux`, `f` returns `(loss, aux)` and the result is `(gradient, aux)`. `jit=True` compiles
    elementwise chains to native code, and changes results only by rounding.
    """
    return _gradient(f, argnums, has_aux, jit, with_value=False)


@overload
def value_and_grad(
    f: Function, argnums: Argnums = 0, *, has_aux: bool = False, jit: bool = False
) -> Function: ...
@overload
def value_and_grad(
    *, argnums: Argnums = 0, has_aux: bool = False, jit: bool = False
) -> Callable[[Function], Function]: ...
@bookkeeping
def value_and_grad(
    f: Any = None, argnums: Argnums = 0, *, has_aux: bool = False, jit: bool = False
) -> Any:
    """Like `grad`, but the result is `(value, gradient)`, or `((value, aux), gradient)`."""
    return _gradient(f, argnums, has_aux, jit, with_value=True)


def vjp(
    f: Function, *args: Any, argnums: Argnums | None = None, jit: bool = False
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args)` and its pullback, which maps a cotangent to a tuple of the arguments' cotangents.

    All arguments are chosen unless `argnums` says otherwise. The pullback can be called many
    times, also after the arguments or the value have been changed.
    """
    chosen = tuple(range(len(args))) if argnums is None else argnums
    return boundary.value_and_pullback(
        _Entry(f, chosen, Options(jit, is_entry=True)).prepare(args, {})
    )


def source(g: Function, *example_args: Any) -> str:
    """The emitted Python for a gradient function, or for `grad` of a plain one.

    Example arguments give the version for their kinds; the function is not run. Without them it is
    the version of the latest call, or before any call the one that serves all kinds.
    """
    entry = (g if isinstance(g, Gradient) else grad(g))._entry  # type: ignore[attr-defined]
    if example_args:
        entry.prepare(example_args, {})
    return str(entry.current().loaded.text)
