"""From `file.py:function`, `--wrt` and `--args` to a function and a call of it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2sad.api.gradients import Gradient
from s2sad.cli.output import Failure
from s2sad.cli.shipping import Target
from s2sad.driver.assumptions import parameter_names
from s2sad_rules.runtime.boundary.calls import as_differentiable, has_source
from s2sad_rules.runtime.unseen.reach import is_library
from s2sad_rules.table.errors import Place, keep_source, origins


@contextlib.contextmanager
def users_code(doing: str) -> Iterator[None]:
    """What the user's code prints stays out of our output, and its errors become one message."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except Failure:
        raise
    except (Exception, SystemExit) as error:
        raise Failure(f"{doing} failed{_where(error)}: {type(error).__name__}: {error}") from None


def _where(error: BaseException) -> str:
    lines = [
        f" at {frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if os.path.isfile(frame.f_code.co_filename) and not is_library(frame.f_globals)
    ]
    return lines[-1] if lines else ""


def find_target(text: str, wrt: str | None, examples: str | None) -> Target:
    location, _, path = text.rpartition(":")
    if not location or not all(part.isidentifier() for part in path.split(".")):
        raise Failure(f"{text!r} is not a target: use file.py:function or package.module:function")
    module = _load(location)
    function, chosen = _function_at(module, path, location)
    if wrt is not None:
        listed = map(str.strip, wrt.split(","))
        chosen = [int(choice) if choice.isdecimal() else choice for choice in listed]
    try:
        names = list(dict.fromkeys(parameter_names(function, chosen)))
    except TypeError as error:
        raise Failure(error) from None
    given = None if examples is None else _evaluate(examples, module, function)
    return Target(path.replace(".", "_"), function, names, given)


def positional_call(target: Target) -> tuple[Callable[..., Any], list[Any], tuple[int, ...]]:
    """The call that `--args` describes, as a function, its arguments and the varied positions."""
    assert target.examples
    args, kwargs = target.examples
    bound = inspect.signature(target.function, follow_wrapped=False).bind(*args, **kwargs)
    bound.apply_defaults()
    function, count, keywords = target.function, len(bound.args), list(bound.kwargs)

    def with_keywords(*given: Any) -> Any:
        return function(*given[:count], **dict(zip(keywords, given[count:], strict=True)))

    names = list(bound.arguments)
    positions = [count + keywords.index(n) if n in keywords else names.index(n) for n in target.wrt]
    given = [*bound.args, *bound.kwargs.values()]
    for position, name in zip(positions, target.wrt, strict=True):
        try:
            given[position] = as_differentiable(given[position], name)
        except TypeError as error:
            raise Failure(error) from None
    return with_keywords if keywords else function, given, tuple(positions)


def _function_at(
    module: ModuleType, path: str, location: str
) -> tuple[FunctionType, Sequence[int | str]]:
    """The function, and the parameters that vary unless `--wrt` names others."""
    *owners, name = path.split(".")
    try:
        owner: Any = functools.reduce(getattr, owners, module)
        found = getattr(owner, name)
    except AttributeError:
        raise Failure(f"{location} has no `{path}`{_choices(module)}") from None
    member = inspect.getattr_static(owner, name, None)
    takes_self = isinstance(owner, type) and isinstance(member, FunctionType)
    chosen: Sequence[int | str] = [int(takes_self)]
    if isinstance(found, Gradient):
        found, chosen = found.definition()
        if not has_source(found):
            raise Failure(f"`{path}` is a gradient already; name the function behind it")
    elif not callable(found) or isinstance(found, type):
        raise Failure(f"`{path}` is a {type(found).__name__}, not a function")
    elif not has_source(found) or _is_wrapper(found):
        found = _caller_of(found, path, module)
    return found, chosen


def _is_wrapper(function: FunctionType) -> bool:
    """Does a decorator's `*args` hide the names of its parameters?"""
    takes_any = bool(function.__code__.co_flags & inspect.CO_VARARGS)
    return takes_any and hasattr(function, "__wrapped__")


def _choices(module: ModuleType) -> str:
    names = [
        name
        for name, value in vars(module).items()
        if isinstance(value, FunctionType) and value.__module__ == module.__name__
    ]
    return f"; it has {', '.join(names[:12])}{', ...' * (len(names) > 12)}" if names else ""


def _caller_of(callee: Any, path: str, module: ModuleType) -> FunctionType:
    """A plain function that calls a bound method, a partial, an object or a decorated function."""
    try:
        parameters = list(inspect.signature(callee).parameters.values())
    except ValueError:
        raise Failure(f"`{path}` has no signature; call it from a function of your own") from None
    bare = inspect.Signature([p.replace(annotation=p.empty, default=p.empty) for p in parameters])
    passed = [
        f"{p.name}={p.name}" if p.kind is p.KEYWORD_ONLY else str(p)
        for p in bare.parameters.values()
    ]
    name, file = path.replace(".", "_"), f"<{module.__name__}:{path}>"
    text = f"def {name}{bare}:\n    return {path}({', '.join(passed)})\n"
    keep_source(file, text)
    behind = inspect.unwrap(getattr(callee, "func", callee))
    if code := getattr(behind, "__code__", None) or getattr(behind.__call__, "__code__", None):
        origins[file] = dict.fromkeys((1, 2), Place(code.co_filename, code.co_firstlineno, path))
    defined: dict[str, FunctionType] = {}
    exec(compile(text, file, "exec", dont_inherit=True), vars(module), defined)
    caller, optional = defined[name], [p for p in parameters if p.default is not p.empty]
    caller.__defaults__ = tuple(p.default for p in optional if p.kind is not p.KEYWORD_ONLY)
    caller.__kwdefaults__ = {p.name: p.default for p in optional if p.kind is p.KEYWORD_ONLY}
    return caller


def _load(location: str) -> ModuleType:
    is_file = location.lower().endswith(".py") or "/" in location or os.sep in location
    if is_file and not Path(location).is_file():
        raise Failure(f"there is no file {location}")
    if location.endswith(".ipynb"):
        raise Failure("a notebook is not a module; move the function to a .py file")
    settings = sys.argv, sys.dont_write_bytecode
    # A script must not read our options, and cached bytecode could outlive an edit in that second.
    sys.argv, sys.dont_write_bytecode = [location], True
    try:
        with users_code(f"importing {location}"):
            if is_file:
                return _load_file(Path(location).resolve())
            sys.path.insert(0, os.getcwd())
            return importlib.import_module(location)
    finally:
        sys.argv, sys.dont_write_bytecode = settings


def _load_file(file: Path) -> ModuleType:
    """Import it under the name that the written module will use for it."""
    root, parts = file.parent, [file.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    name = ".".join(parts).removesuffix(".__init__")
    sys.path[:0] = [str(root), os.getcwd()]
    if len(parts) > 1:
        return importlib.import_module(name)
    if getattr(loaded := sys.modules.get(name), "__file__", None) == str(file):
        assert loaded
        return loaded
    loader = importlib.machinery.SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        loader.exec_module(module)
    except ImportError as error:
        if "relative import" not in str(error):
            raise
        remedy = "add an __init__.py beside it, or name it as package.module"
        raise Failure(f"{file.name} has a relative import: {remedy}") from None
    return module


def _evaluate(
    examples: str, module: ModuleType, function: FunctionType
) -> tuple[Sequence[Any], dict[str, Any]]:
    """The arguments, written as in a call."""
    with users_code(f"--args {examples!r}"):
        args, kwargs = eval(f"(lambda *a, **k: (a, k))({examples}\n)", {"np": np, **vars(module)})
    signature = inspect.signature(function, follow_wrapped=False)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Failure(f"--args does not fit {function.__name__}{signature}: {error}") from None
    return args, kwargs
