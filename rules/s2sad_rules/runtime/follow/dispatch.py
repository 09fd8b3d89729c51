"""Decide, for any callee, how a call to it is followed.

In order: what s2sad restates itself, a rule, the callee's own source, and last an unseen call
that no differentiated value may reach.
"""

from __future__ import annotations

import functools
import operator
import sys
import types
import weakref
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import ARRAY_FUNCTION, field_of, finds_namespace, namespace
from s2sad_rules.runtime.follow import (
    array_likes,
    attributes,
    caching,
    comparing,
    computing_builtins,  # noqa: F401 - these fill HANDLERS
    copying,
    evaluating,  # noqa: F401
    items,
    operators,
    printing,
    threads,
)
from s2sad_rules.runtime.follow.builtins_ import MOVERS, MOVES, method_mover
from s2sad_rules.runtime.follow.elementwise_steps import with_shortcut
from s2sad_rules.runtime.follow.hooks import SHOWING, class_member, gaps_in, python_method
from s2sad_rules.runtime.follow.items import only_moves
from s2sad_rules.runtime.follow.object_arrays import UFUNCS
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.follow.restating import BY_PACKAGE, HANDLERS
from s2sad_rules.runtime.follow.rule_steps import apply_rule
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import (
    FEW_OBJECTS,
    call_foreign,
    call_unseen,
    only_constants,
    plainly,
)
from s2sad_rules.runtime.unseen.reach import is_compiled_class, package_of, source_function
from s2sad_rules.table import registry
from s2sad_rules.table.forms import Elementwise, bookkeeping, declared, is_bookkeeping

_KNOWN: dict[Any, Handler] = {
    **MOVERS,
    **HANDLERS,
    **printing.PRINTERS,
    **dict.fromkeys(operators.BINARY, operators.binary),
    **dict.fromkeys(operators.UNARY, operators.unary),
    **dict.fromkeys(operators.IN_PLACE, operators.in_place),
}
_BY_STANDARD_PACKAGE: dict[str, Handler] = {
    "logging": printing.log,
    "ctypes": call_foreign,
    **dict.fromkeys(threads.PACKAGES, threads.call_meeting),
}
_BOUND = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)
_UNBOUND = (types.MethodDescriptorType, types.WrapperDescriptorType)
_HASHABLE = (type, types.FunctionType, types.BuiltinFunctionType, *_UNBOUND)


_MOST_REMEMBERED = 8192


class _Routes:
    """The handlers of callees that outlive a call. A new module or rule may change any of them."""

    def __init__(self) -> None:
        self.by_identity: dict[int, tuple[Handler, Any]] = {}  # the callee keeps its id its own
        self.edition = 0


_routes = _Routes()


@bookkeeping
def route(callee: Any) -> Handler:
    if _routes.edition != len(sys.modules) + len(declared):
        _routes.by_identity, _routes.edition = {}, len(sys.modules) + len(declared)
    if known := _routes.by_identity.get(id(callee)):
        return known[0]
    if handler := _route_of_usual_method(callee):
        return handler
    handler = _find_route(callee)
    if _is_lasting(callee) and len(_routes.by_identity) < _MOST_REMEMBERED:
        if rule := _elementwise_rule(callee, handler):
            handler = with_shortcut(rule, handler)
        handler = comparing.watched(callee, handler)
        _routes.by_identity[id(callee)] = (handler, callee)
    return handler


def _route_of_usual_method(callee: Any) -> Handler | None:
    """A bound method is a new object each time, so the commonest have a short way."""
    if type(callee) is types.MethodType:
        is_usual = field_of(callee.__self__) is None and not registry.name_of(callee)
        return _python_method if is_usual else None
    if type(callee) is not types.BuiltinMethodType or registry.override_of(callee):
        return None
    if type(callee.__self__) in attributes.BUILTIN_OWNERS:
        member = vars(type(callee.__self__)).get(callee.__name__)
        if type(member) is types.MethodDescriptorType:
            return MOVES if route(member) is MOVES else _builtin_method
    return None if field_of(callee.__self__) is None else _method_of_number


def _is_lasting(callee: Any) -> bool:
    """Remembering a closure or a bound method would keep its data alive. A class can be edited."""
    cls = type(callee)
    if cls is types.FunctionType:
        return "<" not in callee.__code__.co_qualname
    if cls is types.BuiltinFunctionType:
        return callee.__self__ is None or type(callee.__self__) is types.ModuleType
    if cls is type:
        return is_compiled_class(callee)
    return cls is np.ufunc or cls in _UNBOUND or cls is ARRAY_FUNCTION


def _elementwise_rule(callee: Any, handler: Handler) -> Elementwise | None:
    name = None
    if handler is _by_rule:
        name = registry.name_of(callee)
    elif handler in (operators.binary, operators.unary):
        name = f"operator.{callee.__name__}"
    rule = next(iter(registry.rules_named(name)), None)
    return rule if isinstance(rule, Elementwise) else None


def _find_route(callee: Any) -> Handler:
    if registry.override_of(callee):
        return _by_rule
    if type(callee) is types.FunctionType:
        return _KNOWN.get(callee) or _route_function(callee)
    if type(callee) is not getattr(callee, "__class__", None):  # a proxy may do more than it seems
        return _callable_object if python_method(callee, "__call__") else call_foreign
    if isinstance(callee, _HASHABLE) or type(callee) is ARRAY_FUNCTION:
        try:
            return _KNOWN[callee]
        except (KeyError, TypeError):
            pass
    if finds_namespace(callee):
        return _namespace
    if isinstance(callee, _BOUND) and field_of(callee.__self__) is not None:
        return _method_of_number
    if registry.rules_named(registry.name_of(callee)):
        return _by_rule
    if isinstance(callee, type):
        return _route_class(callee)
    if isinstance(callee, _BOUND):
        return _route_method(callee)
    if isinstance(callee, _UNBOUND):
        return _route_unbound(callee)
    if type(callee) in _WRAPPERS:
        return _WRAPPERS[type(callee)]
    if hasattr(type(callee), "runs_as_source"):
        return _kernel
    if hasattr(type(callee), "_as_one_step"):
        return _inner_gradient
    if type(callee) is ARRAY_FUNCTION:
        return _by_implementation
    if source_function(callee):
        return _by_source_function
    if isinstance(callee, weakref.ref):
        return _callable_object if python_method(callee, "__call__") else MOVES
    has_rule = registry.name_of(_call_method(callee))
    return _callable_object if has_rule or python_method(callee, "__call__") else call_foreign


@bookkeeping
def _call_method(callee: Any) -> Any:
    return class_member(type(callee).__mro__, "__call__")


def _route_function(function: types.FunctionType) -> Handler:
    if finds_namespace(function):
        return _namespace
    if (name := registry.name_of(function)) and registry.rules_named(name):
        return _by_rule
    if is_bookkeeping(function):
        return MOVES
    package = package_of(function.__globals__)
    if package in BY_PACKAGE and not str(function.__module__).startswith(package):
        return call_function  # the package's decorator, around a function from elsewhere
    return BY_PACKAGE.get(package) or _BY_STANDARD_PACKAGE.get(package, call_function)


def _route_method(callee: Any) -> Handler:
    owner = callee.__self__
    if isinstance(callee, types.MethodType):
        return _python_method
    if isinstance(owner, types.GeneratorType):
        return MOVES if only_moves(owner) else call_foreign
    if isinstance(owner, type) and _unbound(callee) is None:
        if callee.__name__ in ("__class_getitem__", "__init_subclass__"):
            return MOVES
        return method_mover(owner, callee.__name__) or call_foreign
    if owner is None or isinstance(owner, types.ModuleType) or _unbound(callee) is None:
        return call_foreign
    return _compiled_method


def _route_unbound(callee: Any) -> Handler:
    cls, name = callee.__objclass__, callee.__name__
    if name in SHOWING:
        return printing.to_default_text
    if cls is np.ndarray or issubclass(cls, np.generic) or cls in (float, complex):
        return _unbound_method_of_number
    if name in _BY_PROTOCOL and (name != "__next__" or cls.__module__ == "builtins"):
        return _by_protocol
    if cls.__module__ in threads.PACKAGES:
        return threads.call_meeting
    return method_mover(cls, name) or call_foreign


def _route_class(cls: type) -> Handler:
    if handler := BY_PACKAGE.get(str(cls.__module__).partition(".")[0]):
        return handler
    if python_method(cls, "__call__"):
        return _callable_object
    written = [cls.__new__, cls.__init__]  # type: ignore[misc]
    if any(isinstance(part, types.FunctionType) for part in written):
        return attributes.construct
    if issubclass(cls, BaseException):
        return MOVES
    base = next(base for base in cls.__mro__ if base in MOVERS)
    return MOVERS[base] if written == [base.__new__, base.__init__] else call_foreign  # type: ignore[misc]


@bookkeeping
def _unbound(method: Any) -> Any:
    """The compiled method behind a bound one, which `super()` may have found past an override."""
    for cls in type(method.__self__).__mro__:
        member = cls.__dict__.get(method.__name__)
        if isinstance(member, _UNBOUND) and member.__get__(method.__self__, cls) == method:
            return member
    return None


def _namespace(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return namespace(*args)


_BY_PROTOCOL = ("__get__", "__next__", "__call__")


def _by_protocol(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if callee.__name__ == "__get__":
        return attributes.bind(memory, *args)
    if callee.__name__ == "__next__":
        return memory.call(next, *args)
    if python_method(args[0], "__call__"):  # it has come here through `super()`
        if handler := _WRAPPERS.get(callee.__objclass__):
            return handler(memory, args[0], args[1:], kwargs)
        return call_foreign(memory, callee, args, kwargs)
    return memory.call(*args, **kwargs)


def _by_rule(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return apply_rule(memory, registry.name_of(callee) or "", callee, args, kwargs)


def _python_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    function = callee.__func__
    return memory.route(function)(memory, function, (callee.__self__, *args), kwargs)


def _builtin_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    owner = callee.__self__
    member = getattr(type(owner), callee.__name__)
    return memory.route(member)(memory, member, (owner, *args), kwargs)


def _compiled_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(_unbound(callee), callee.__self__, *args, **kwargs)


def _callable_object(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(_call_method(callee), callee, *args, **kwargs)


def _method_of_number(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    owner, name = callee.__self__, callee.__name__
    if name == "__array_function__":
        return _undispatched(memory, *args)
    if name == "__array_namespace__":
        return callee(*args, **kwargs)
    if name in ("setflags", *SHOWING):
        return printing.to_default_text(memory, callee, args, kwargs)
    if name in ("__copy__", "__deepcopy__"):
        return copying.shallow_copy(memory, owner)
    if name == "view" and isinstance(owner, (np.ndarray, np.generic)):
        return array_likes.view(memory, owner, *args, **kwargs)
    if name.startswith("__") and (spelled := _operator_named(name)):
        operands = (
            [*args, owner] if name != f"__{spelled.__name__.rstrip('_')}__" else [owner, *args]
        )
        return memory.call(spelled, *operands)
    return apply_rule(memory, f"ndarray.{name}", getattr(type(owner), name), [owner, *args], kwargs)


@bookkeeping
def _operator_named(name: str) -> Any:
    spellings = [name, name.replace("__r", "__", 1)]
    builtins = {"__float__": float, "__len__": len, "__iter__": iter}
    found = (builtins.get(s) or operator.__dict__.get(s) for s in spellings)
    return next((f for f in found if f in _KNOWN), None)


def _unbound_method_of_number(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if args and field_of(args[0]) is not None:
        return memory.call(getattr(args[0], callee.__name__), *args[1:], **kwargs)
    if args and isinstance(args[0], np.ndarray):
        return _method_of_subclass(memory, callee, args, kwargs)
    return call_foreign(memory, callee, args, kwargs)


def _method_of_subclass(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """One of `ndarray`'s own methods, on a subclass or on an array of objects."""
    owner, name = args[0], callee.__name__
    if name == "__getitem__":
        return items.read_from_subclass(memory, owner, args[1])
    if name in ("__array_finalize__", "__array_wrap__", "__len__", "setflags"):
        return plainly(callee, args, kwargs)
    if name == "__array_function__":
        return _undispatched(memory, *args[1:])
    if python_method(owner, "__array_ufunc__") and (found := _as_ufunc(memory, name, args)):
        return found[0]
    data = array_likes.data_of(owner)
    if field_of(data) is None or only_constants(memory, args, kwargs, most=FEW_OBJECTS):
        return call_foreign(memory, callee, args, kwargs)
    if name == "__array_ufunc__":
        return memory.call(getattr(args[1], args[2]), *args[3:], **kwargs)
    others = [array_likes.converted(memory, arg, False) for arg in args[1:]]
    on_data = memory.call(getattr(data, name), *others, **kwargs)
    if on_data is None or (on_data is data and name.startswith("__i")):
        return None if on_data is None else owner
    return array_likes.with_derivative(memory, on_data, callee, args, kwargs)


def _undispatched(memory: Memory, function: Any, classes: Any, args: Args, kwargs: Kwargs) -> Any:
    """`ndarray.__array_function__`: NumPy's own implementation, whatever the operands ask for."""
    if not all(issubclass(cls, np.ndarray) for cls in classes):
        return NotImplemented
    implementation = function._implementation
    if isinstance(implementation, types.FunctionType):
        return memory.call(implementation, *args, **kwargs)
    on_data = memory.call(function, *array_likes.converted(memory, args, False), **kwargs)
    if on_data is None:
        return None
    return array_likes.with_derivative(memory, on_data, implementation, args, kwargs)


def _as_ufunc(memory: Memory, name: str, args: Args) -> list[Any]:
    """An operator of `ndarray` only calls a ufunc, which a subclass may take over."""
    spelled = _operator_named(name) if name.startswith("__") else None
    if in_place := operators.IN_PLACE.get(spelled):
        return [memory.call(UFUNCS[in_place], *args, out=args[:1])] if in_place in UFUNCS else []
    if spelled not in UFUNCS:
        return []
    is_reflected = name != f"__{spelled.__name__}__"
    return [memory.call(UFUNCS[spelled], *(args[::-1] if is_reflected else args))]


def _partial(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    bound, rest = list(callee.args), list(args)
    for gap in gaps_in(callee):
        if not rest:
            return callee(*args)  # too few, for which it raises its own error
        bound[gap] = rest.pop(0)
    return memory.call(callee.func, *bound, *rest, **{**callee.keywords, **kwargs})


@bookkeeping
def _settings(getter: Any) -> Any:
    return getter.__reduce__()[1]


def _itemgetter(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    found = [memory.call(operator.getitem, *args, key) for key in _settings(callee)]
    return found[0] if len(found) == 1 else tuple(found)


def _attrgetter(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    found = []
    for path in _settings(callee):
        (value,) = args
        for name in path.split("."):
            value = memory.call(getattr, value, name)
        found.append(value)
    return found[0] if len(found) == 1 else tuple(found)


def _methodcaller(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    maker, settings = plainly(callee.__reduce__, [], {})
    name, *given = list(getattr(maker, "args", [])) + list(settings)
    return memory.call(memory.call(getattr, *args, name), *given, **getattr(maker, "keywords", {}))


def _generic_alias(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.__origin__, *args, **kwargs)


def _staticmethod(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.__func__, *args, **kwargs)


_WRAPPERS: dict[type, Handler] = {
    functools.partial: _partial,
    operator.itemgetter: _itemgetter,
    operator.attrgetter: _attrgetter,
    operator.methodcaller: _methodcaller,
    staticmethod: _staticmethod,
    types.GenericAlias: _generic_alias,
    type(functools.cmp_to_key(max)): MOVES,
    caching.CACHED: caching.call_cached,
}


def _kernel(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.fallback, *args, **kwargs)


def _inner_gradient(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    found = callee._as_one_step(memory, args, kwargs)
    return _callable_object(memory, callee, args, kwargs) if found is None else found[0]


def _by_implementation(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """NumPy's compiled dispatcher, in front of a function that may have source."""
    if constants := only_constants(memory, args, kwargs):
        return call_unseen(memory, callee, args, kwargs, constants)
    function = callee._implementation
    if not isinstance(function, types.FunctionType):
        return call_foreign(memory, callee, args, kwargs)
    return memory.call(function, *args, **kwargs)


def _by_source_function(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A function that Numba has compiled. Constants still get its speed."""
    if constants := only_constants(memory, args, kwargs, callee):
        return call_unseen(memory, callee, args, kwargs, constants)
    function: Any = source_function(callee)
    if hasattr(callee, "signature") and hasattr(callee, "nin"):
        if callee.signature is not None:
            return call_foreign(memory, callee, args, kwargs)
        function = plainly(np.vectorize, [function], {})
    return memory.call(function, *args, **kwargs)
