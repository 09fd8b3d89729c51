"""`grad`, `value_and_grad`, `vjp`, `jvp` and `source`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, Literal, ParamSpec, TypeVar, overload

import numpy as np

from s2sad.api import devices, loops, nesting, pickling
from s2sad.api.derived import take_name
from s2sad.api.highlighting import Source
from s2sad.driver.entry import Argnums, Entry, as_tuple
from s2sad.driver.pipeline import Options
from s2sad.driver.shortcut import Shortcut, shortcut_for
from s2sad.driver.whole_entry import WholeEntry
from s2sad_rules.arrays.namespaces import field_of, is_device_array
from s2sad_rules.runtime.boundary import forward, reverse
from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.solvers.nesting import is_followed
from s2sad_rules.table.errors import UnsupportedError
from s2sad_rules.table.forms import Function, bookkeeping

P = ParamSpec("P")
R = TypeVar("R")
FORWARD = Options(is_entry=True, is_forward_mode=True)
_SLOPE = Options(is_entry=True, is_forward_mode=True, is_slope=True)


def of_loss(jit: bool, has_aux: bool) -> Options:
    """The options for a function that is pulled back once, from a real scalar."""
    return Options(jit, is_single_use=True, is_entry=True, seeded=(0,) if has_aux else None)


class Gradient:
    """The gradient of a function, called as that function is."""

    def __init__(
        self,
        function: Function,
        argnums: Argnums,
        has_aux: bool,
        jit: bool,
        with_value: bool,
        device: Any = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"expected a function to differentiate, not {type(function).__name__}")
        self._settings = (argnums, has_aux, jit, with_value, devices.device_name(device))
        self._entry = WholeEntry(function, argnums, of_loss(jit, has_aux))
        self._shortcut: Shortcut | None = None
        is_bare = not (has_aux or with_value or isinstance(argnums, tuple | list))
        self._slope = Entry(function, argnums, _SLOPE) if is_bare else None
        take_name(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._result(*self._computed(args, kwargs))

    def _computed(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        _, has_aux, jit, _, device = self._settings
        if device:
            return devices.value_and_gradients(device, self._entry, args, kwargs, has_aux)
        if jit and not is_followed() and (found := self._entry.whole_gradients(args, kwargs)):
            return found
        if (shortcut := self._shortcut) and not kwargs and shortcut.fits(args):
            return shortcut.value_and_gradients(args)
        call, version = self._entry.prepared(args, kwargs)
        if not (kwargs or has_aux):
            self._shortcut = shortcut_for(self._entry, args, call, version)
        return reverse.value_and_gradients(call, has_aux)

    def _result(self, value: Any, gradients: Any) -> Any:
        argnums, has_aux, _, with_value, _ = self._settings
        gradient = tuple(gradients) if isinstance(argnums, (tuple, list)) else gradients[0]
        if with_value:
            return value, gradient
        return (gradient, value[1]) if has_aux else gradient

    def _as_one_step(self, memory: Memory, args: Any, kwargs: Any) -> list[Any] | None:
        """The result of a call inside another derivative. None if that must follow its code."""
        argnums, has_aux, _, _, device = self._settings
        if (
            is_followed()
            or memory.is_forward
            or memory.is_watched
            or memory.place
            or has_aux
            or device
        ):
            return None
        slope = Entry(self._entry.callee, argnums, nesting.SLOPE_OF_A_LOSS).prepare(args, kwargs)
        if not nesting.is_plain_code(slope):
            return None
        compute = functools.partial(self._computed, args, kwargs)
        return [self._result(*nesting.as_one_step(memory, slope, compute))]

    @bookkeeping
    def __get__(self, instance: Any, owner: type | None = None) -> Gradient:
        """As a method it differentiates the bound method, so positions skip `self`."""
        function = self._entry.callee
        if instance is None:
            return self._unbound
        return Gradient(MethodType(function, instance), *self._settings)

    @functools.cached_property
    def _unbound(self) -> Gradient:
        argnums, others = self._settings[0], self._settings[1:]
        shifted = [n + 1 if isinstance(n, int) and n >= 0 else n for n in as_tuple(argnums)]
        chosen = tuple(shifted) if isinstance(argnums, tuple | list) else shifted[0]
        return Gradient(self._entry.callee, chosen, *others)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._entry.callee)

    @property
    def __wrapped__(self) -> FunctionType:
        """The emitted function, which is what `inspect.getsource` then shows."""
        try:
            entry = self._entry.stand_in or self._entry
            return entry.current().loaded.function_for(entry.function)
        except (TypeError, UnsupportedError) as error:  # doctest and others probe with `hasattr`
            raise AttributeError(f"there is no emitted function: {error}") from None

    def _repr_html_(self) -> str | None:
        return source(self)._repr_html_() if hasattr(self, "__wrapped__") else None

    @functools.cached_property
    def undecorated(self) -> FunctionType:
        """Where `pickle` finds the function once `@grad` has taken its name."""
        return pickling.copy_within(self._entry.callee, "undecorated")

    def definition(self) -> tuple[Function, tuple[int | str, ...]]:
        """The function that is differentiated, and its chosen arguments."""
        return self._entry.callee, self._entry.chosen

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduced(Gradient, self._entry.callee, *self._settings)

    def __repr__(self) -> str:
        name = "value_and_grad" if self._settings[3] else "grad"
        return f"<s2sad.{name} of {self._entry.callee!r}>"


def _gradient(function: Any, *settings: Any) -> Any:
    if function is None:
        return lambda function: Gradient(function, *settings)
    return Gradient(function, *settings)


@overload
def grad(
    f: Callable[P, Any],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    jit: bool = False,
    device: Any = None,
) -> Callable[P, Any]: ...
@overload
def grad(
    *, argnums: Argnums = 0, has_aux: bool = False, jit: bool = False, device: Any = None
) -> Callable[[Callable[P, Any]], Callable[P, Any]]: ...
@bookkeeping
def grad(
    f: Any = None,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    jit: bool = False,
    device: Any = None,
) -> Any:
    """A function with the signature of `f` that returns its gradient. Also a decorator.

    `argnums` is a position, a parameter's name, or a tuple of them, which gives a tuple. With
    `has_aux`, `f` returns `(loss, aux)` and the result is `(gradient, aux)`. `jit=True` compiles
    loops and array expressions to C, and changes results only by rounding. With
    `device="cuda"`, NumPy arguments go to that GPU and results come back as NumPy's.
    """
    return _gradient(f, argnums, has_aux, jit, False, device)


@overload
def value_and_grad(
    f: Callable[P, R],
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    jit: bool = False,
    device: Any = None,
) -> Callable[P, tuple[R, Any]]: ...
@overload
def value_and_grad(
    *, argnums: Argnums = 0, has_aux: bool = False, jit: bool = False, device: Any = None
) -> Callable[[Callable[P, R]], Callable[P, tuple[R, Any]]]: ...
@bookkeeping
def value_and_grad(
    f: Any = None,
    argnums: Argnums = 0,
    *,
    has_aux: bool = False,
    jit: bool = False,
    device: Any = None,
) -> Any:
    """Like `grad`, but the result is `(value, gradient)`, or `((value, aux), gradient)`."""
    return _gradient(f, argnums, has_aux, jit, True, device)


def vjp(
    f: Callable[..., R],
    *args: Any,
    argnums: Argnums | None = None,
    jit: bool = False,
    device: Any = None,
) -> tuple[R, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args)` and its pullback, which maps a cotangent to a tuple of the arguments' cotangents.

    All arguments are chosen unless `argnums` says otherwise. The pullback can be called many
    times, also after the arguments or the value have been changed.
    """
    chosen = tuple(range(len(args))) if argnums is None else argnums
    entry = Entry(f, chosen, Options(jit, is_entry=True))
    if name := devices.device_name(device):
        return devices.value_and_pullback(name, entry, args)
    return reverse.value_and_pullback(entry.prepare(args, {}))


def jvp(
    f: Callable[..., R], primals: Sequence[Any], tangents: Sequence[Any], *, jit: bool = False
) -> tuple[R, Any]:
    """`f(*primals)` and its derivative in the direction `tangents`, by forward mode.

    Each tangent is shaped like its argument, or is None for one that stays constant.
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("primals and tangents must be tuples, with an item for each argument")
    if len(primals) != len(tangents):
        raise TypeError(f"there are {len(primals)} primals but {len(tangents)} tangents")
    chosen = tuple([i for i, tangent in enumerate(tangents) if _moves(primals[i], tangent)])
    call = Entry(f, chosen, FORWARD).prepare(tuple(primals), {})
    call = loops.with_kernels(call) if jit else call
    return forward.value_and_tangent(call, [tangents[i] for i in chosen])


@bookkeeping
def _moves(primal: Any, tangent: Any) -> bool:
    """A count or an index with a tangent of zeros stays what it is."""
    is_whole = field_of(primal) in ("b", "i") and not is_device_array(tangent)
    return tangent is not None and not (
        is_whole and type(tangent) is not float and not np.any(tangent)
    )


def source(
    g: Function, *example_args: Any, mode: Literal["reverse", "forward"] = "reverse"
) -> Source:
    """The emitted Python for a gradient function, or for `grad` of a plain one.

    Example arguments give the version for their kinds; the function is not run. Without them it is
    the version of the latest call, or before any call the one that serves all kinds. With
    `mode="forward"` it is the code that `jvp` runs for the same arguments. After a call, the
    user's functions that were transformed only as they were called follow.
    """
    entry = entry_of(g, example_args, mode)
    texts = dict.fromkeys([entry.current().loaded.text, *entry.compiler.reached])
    return Source("\n\n# Transformed when it was called:\n".join(texts))


def entry_of(g: Function, example_args: tuple[Any, ...], mode: str = "reverse") -> WholeEntry:
    if mode not in ("reverse", "forward"):
        raise ValueError(f'mode must be "reverse" or "forward", not {mode!r}')
    entry: WholeEntry = (g if isinstance(g, Gradient) else grad(g))._entry  # type: ignore[attr-defined]
    if mode == "forward":
        entry = WholeEntry(entry.callee, entry.chosen, FORWARD)
    if example_args:
        entry.prepare(example_args, {})
    return entry.stand_in or entry
