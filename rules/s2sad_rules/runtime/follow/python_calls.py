"""Calls to Python functions: transformed if they have source and a differentiated value is near."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from types import CodeType, FunctionType
from typing import Any

from s2sad_rules.runtime.follow import attributes
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import (
    FEW_OBJECTS,
    call_exposed,
    call_foreign,
    call_unseen,
    only_constants,
)
from s2sad_rules.runtime.unseen.reach import home_of, is_installed, is_library
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping
from s2sad_rules.table.naming import describe

_MOVING_CODES = (
    *("LOAD_FAST", "STORE_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "LOAD_DEREF", "LOAD_GLOBAL"),
    *("BUILD_TUPLE", "BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP", "DICT_MERGE", "STORE_ATTR"),
    *("RETURN_VALUE", "RETURN_CONST", "RESUME", "COPY", "SWAP", "POP_TOP", "NOP", "EXTENDED_ARG"),
    *("IS_OP", "POP_JUMP", "JUMP_FORWARD", "TO_BOOL", "NOT_TAKEN", "PRECALL", "KW_NAMES"),
    *("PUSH_NULL", "LIST_EXTEND", "LIST_TO_TUPLE", "CALL"),
)
# Their functions only pass a call on to the object, so following one is quicker than a long scan.
_FORWARDING_MODULES = ("collections", "collections.abc", "contextlib", "functools", "weakref")
# So do these parts of `inspect`, which decorators use at each call.
_ARGUMENT_CHECKS = ("Signature.", "BoundArguments.", "Parameter.", "isclass")


def call_function(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    most = _worth_scanning(memory, callee, args)
    if most and (constants := only_constants(memory, args, kwargs, callee, most=most)):
        return call_unseen(memory, callee, args, kwargs, constants)
    return call_source(memory, callee, args, kwargs)


def call_source(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if callee.__code__.co_filename == "<string>":
        if args and (cls := attributes.dataclass_of(callee, args[0])):
            return attributes.initialise_dataclass(memory, cls, args, kwargs)
        if mover := _as_mover(memory, callee, args):
            return mover(*args, **kwargs)
    if memory.compiler is None:
        cause = f"{describe(callee)} was not known when this module was written"
        return call_foreign(memory, callee, args, kwargs, f"{cause} (`import s2sad` to compile it)")
    try:
        function, convention, arguments = memory.compiler(memory, callee, args, kwargs)
    except Refusal as refusal:
        failure = refusal.with_traceback(None)
    else:
        return memory.run(function, convention, arguments)
    if mover := _as_mover(memory, callee, args):
        return mover(*args, **kwargs)
    if constants := only_constants(memory, args, kwargs, callee):
        return call_unseen(memory, callee, args, kwargs, constants)
    if _runs_later(callee):
        raise failure
    return call_exposed(memory, callee, args, kwargs, failure)


@bookkeeping
def _worth_scanning(memory: Memory, function: FunctionType, args: Args) -> int:
    """How many objects to look at, in the hope that the call has only constants and can be skipped.

    Our own runtime is always entered: scanning all that its arguments hold would be slow.
    """
    scope = function.__globals__
    if not is_library(scope) or any(map(memory.owns_tracked_data, args)):
        return 0
    module = str(scope.get("__name__"))
    if module.startswith("s2sad") and not module.startswith("s2sad.testing"):
        return 0
    if module.startswith("numpy.") and any(map(_leads_into_package, args)):
        return FEW_OBJECTS
    is_check = module == "inspect" and function.__code__.co_qualname.startswith(_ARGUMENT_CHECKS)
    return FEW_OBJECTS if is_check or module in _FORWARDING_MODULES else sys.maxsize


def _leads_into_package(value: Any) -> bool:
    """A scan would then cover much of that package, which takes longer than NumPy's thin code."""
    home = home_of(value)
    return is_installed(home) and not is_library(home)


@bookkeeping
def _runs_later(function: FunctionType) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


@bookkeeping
def _as_mover(memory: Memory, function: Any, args: Args) -> Any:
    """A function without source that only moves references and calls globals, which are followed.

    Wrappers that keep a signature are generated so, and a named tuple's `__new__`.
    """
    code, scope = function.__code__, function.__globals__
    if scope.get("_tuple_new") is tuple.__new__:
        return function
    found = _callees_and_stores(code)
    if found is None or (found[1] and any(attributes.has_setter(a, found[1]) for a in args)):
        return None
    if not found[0]:
        return function
    names = {**function.__builtins__, **scope}
    followed = {n: functools.partial(memory.attempt, names[n]) for n in found[0] if n in names}
    copy = FunctionType(
        code, {**scope, **followed}, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@functools.lru_cache(maxsize=1024)
def _callees_and_stores(code: CodeType) -> tuple[list[str], list[str]] | None:
    steps = list(dis.get_instructions(code))
    names = [step.opname for step in steps]
    if not all(name.startswith(_MOVING_CODES) for name in names):
        return None
    is_spreading = "LIST_EXTEND" in names or "CALL_FUNCTION_EX" in names
    if is_spreading and not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        return None
    # The low bit of the argument marks a global that is loaded in order to be called.
    callees = [s.argval for s in steps if s.opname == "LOAD_GLOBAL" and (s.arg or 0) & 1]
    calls = [name for name in names if name.startswith("CALL") and "INTRINSIC" not in name]
    stores = [step.argval for step in steps if step.opname == "STORE_ATTR"]
    return (callees, stores) if len(callees) == len(calls) else None
