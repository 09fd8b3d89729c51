"""Decide, for any callee, how a call to it is followed.

In order: what s2sad restates itself, a rule, the callee's own source, and last an unseen call
that no differentiated value may reach.
"""

from __future__ import annotations

import dis
import functools
import logging
import operator
import types
from typing import Any

from s2sad_rules import registry
from s2sad_rules.errors import Refusal
from s2sad_rules.forms import bookkeeping, is_bookkeeping
from s2sad_rules.namespaces import field_of, finds_namespace, namespace
from s2sad_rules.runtime import attributes, operators
from s2sad_rules.runtime.builtins_ import MOVERS, MOVES, method_mover
from s2sad_rules.runtime.computing_builtins import HANDLERS, to_text
from s2sad_rules.runtime.foreign import any_tracked, call_foreign, call_unseen, describe
from s2sad_rules.runtime.items import only_moves, python_method
from s2sad_rules.runtime.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.reach import is_library, package_of, reachable
from s2sad_rules.runtime.rule_steps import apply_rule

_KNOWN: dict[Any, Handler] = {
    **MOVERS,
    **HANDLERS,
    **dict.fromkeys(operators.BINARY, operators.binary),
    **dict.fromkeys(operators.UNARY, operators.unary),
    **dict.fromkeys(operators.IN_PLACE, operators.in_place),
}
_BOUND = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)
_UNBOUND = (types.MethodDescriptorType, types.WrapperDescriptorType)
_HASHABLE = (type, types.FunctionType, types.BuiltinFunctionType, *_UNBOUND)


@bookkeeping
def route(callee: Any) -> Handler:
    if registry.override_of(callee):
        return _by_rule
    if isinstance(callee, _HASHABLE) or type(callee).__name__ == "_ArrayFunctionDispatcher":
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
    if isinstance(callee, types.FunctionType):
        if is_bookkeeping(callee):
            return MOVES
        return MOVES if package_of(callee.__globals__) == logging.__name__ else _python_function
    if isinstance(callee, _BOUND):
        return _route_method(callee)
    if isinstance(callee, _UNBOUND):
        return _route_unbound(callee)
    if isinstance(callee, type):
        return _route_class(callee)
    if type(callee) in _WRAPPERS:
        return _WRAPPERS[type(callee)]
    if hasattr(type(callee), "runs_as_source"):
        return _kernel
    if type(callee).__name__ == "_ArrayFunctionDispatcher":
        return _by_implementation
    return _callable_object if python_method(callee, "__call__") else call_foreign


def _route_method(callee: Any) -> Handler:
    owner = callee.__self__
    if isinstance(callee, types.MethodType):
        return _python_method
    if isinstance(owner, types.GeneratorType):
        return MOVES if only_moves(owner) else call_foreign
    if isinstance(owner, type):
        return method_mover(owner, callee.__name__) or call_foreign
    if owner is None or isinstance(owner, types.ModuleType) or _unbound(callee) is None:
        return call_foreign
    return _compiled_method


def _route_unbound(callee: Any) -> Handler:
    if callee.__name__ in ("__repr__", "__str__", "__format__"):
        return to_text
    if callee.__objclass__.__module__ == "numpy" or callee.__objclass__ in (float, complex):
        return _unbound_method_of_number
    return method_mover(callee.__objclass__, callee.__name__) or call_foreign


def _route_class(cls: type) -> Handler:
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


def _by_rule(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return apply_rule(memory, registry.name_of(callee) or "", callee, args, kwargs)


def _python_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.__func__, callee.__self__, *args, **kwargs)


def _compiled_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(_unbound(callee), callee.__self__, *args, **kwargs)


def _callable_object(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(python_method(callee, "__call__"), callee, *args, **kwargs)


def _method_of_number(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    owner, name = callee.__self__, callee.__name__
    if name == "__array_namespace__":
        return callee(*args, **kwargs)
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
    return call_foreign(memory, callee, args, kwargs)


def _partial(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.func, *callee.args, *args, **{**callee.keywords, **kwargs})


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


def _staticmethod(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.__func__, *args, **kwargs)


_WRAPPERS: dict[type, Handler] = {
    functools.partial: _partial,
    operator.itemgetter: _itemgetter,
    operator.attrgetter: _attrgetter,
    staticmethod: _staticmethod,
}


def _kernel(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return memory.call(callee.fallback, *args, **kwargs)


def _by_implementation(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """NumPy's compiled dispatcher, in front of a function that may have source."""
    within_reach = reachable(args, kwargs)
    if not any_tracked(memory, within_reach):
        return call_unseen(memory, callee, args, kwargs, within_reach)
    function = callee._implementation
    if not isinstance(function, types.FunctionType):
        return call_foreign(memory, callee, args, kwargs)
    return memory.call(function, *args, **kwargs)


def _python_function(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if _may_skip(callee):
        within_reach = reachable(callee, args, kwargs)
        if not any_tracked(memory, within_reach):
            return call_unseen(memory, callee, args, kwargs, within_reach)
    if callee.__code__.co_filename == "<string>":
        if args and (cls := attributes.dataclass_of(callee, args[0])):
            return attributes.initialise_dataclass(memory, cls, args, kwargs)
        if _only_moves_references(callee):
            return callee(*args, **kwargs)
    if memory.compiler is None:
        cause = f"{describe(callee)} was not known when this module was written"
        return call_foreign(memory, callee, args, kwargs, f"{cause} (`import s2sad` to compile it)")
    try:
        function, convention, arguments = memory.compiler(memory, callee, args, kwargs)
    except Refusal:
        within_reach = reachable(callee, args, kwargs)
        if _only_moves_references(callee):
            return callee(*args, **kwargs)
        if any_tracked(memory, within_reach):
            raise
        return call_unseen(memory, callee, args, kwargs, within_reach)
    return memory.run(function, convention, arguments)


@bookkeeping
def _may_skip(function: types.FunctionType) -> bool:
    """Our own runtime is always entered: scanning all that its arguments hold would be slow."""
    scope = function.__globals__
    return is_library(scope) and not package_of(scope).startswith("s2sad")


_MOVING_CODES = ("LOAD_FAST", "STORE_FAST", "LOAD_CONST", "LOAD_DEREF", "LOAD_GLOBAL", "RETURN_")
_MOVING_CODES += ("BUILD_TUPLE", "BUILD_LIST", "BUILD_CONST_KEY_MAP", "STORE_ATTR", "RESUME")
_MOVING_CODES += ("COPY", "POP_TOP", "NOP", "EXTENDED_ARG", "LOAD_SMALL_INT")


@bookkeeping
def _only_moves_references(function: types.FunctionType) -> bool:
    """For generated functions, which have no source. A named tuple's `__new__` is one."""
    if function.__globals__.get("_tuple_new") is tuple.__new__:
        return True
    return all(step.opname.startswith(_MOVING_CODES) for step in dis.get_instructions(function))
