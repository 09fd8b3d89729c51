"""Find the rules of a callee by the object itself, under whatever name it was imported."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from s2sad_rules.table.forms import Function, Primitive, Rule, bookkeeping, declared
from s2sad_rules.table.interpreter import fork_safe_lock

_FAMILIES = Path(__file__).parents[1] / "families"
_METHODS = (MethodType, BuiltinMethodType)
_lock = fork_safe_lock()
_names: dict[int, tuple[Any, str]] = {}  # the callee is kept so that its id stays its own
_overrides: dict[Any, tuple[Any, str]] = {}  # callees with rules of the user's
_found_in_scipy: set[str] = set()  # these need not be looked up again
_modules_seen = 0


@bookkeeping
def name_of(callee: Any) -> str | None:
    """The name that a callee's rules are declared under."""
    if len(sys.modules) != _modules_seen:
        refresh()
    if _overrides and (override := _overrides.get(_identity(callee))):
        return override[1]
    if found := _names.get(id(callee)):
        return found[1]
    owner = callee.__self__ if type(callee) in _METHODS else None
    if owner is not None and (found := _names.get(id(owner))):
        return f"{found[1]}.{callee.__name__}"
    return None


@bookkeeping
def rules_named(name: str | None) -> Sequence[Rule]:
    if len(sys.modules) != _modules_seen:
        refresh()
    return declared.get(name or "", ())


@bookkeeping
def rule_for(name: str | None, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Rule | None:
    """The first rule under `name` that accepts a call of this form."""
    for rule in rules_named(name):
        if rule.accepts(args, kwargs):
            return rule
    return None


def override(callee: Any, rule: Rule) -> None:
    """Make `rule` the only one for this callee. Its name must be new."""
    with _lock:
        declared[rule.name] = [rule]
        _overrides[_identity(callee)] = (callee, rule.name)


@bookkeeping
def override_of(callee: Any) -> Rule | None:
    found = _overrides.get(_identity(callee)) if _overrides else None
    return declared[found[1]][0] if found else None


@bookkeeping
def rule_count() -> int:
    """It changes whenever a rule is added or replaced."""
    return len(declared)


def has_overrides(instance: Any) -> bool:
    """Has it a method with a rule of the user's, which only the run time can tell from others?"""
    owners = [getattr(callee, "__self__", None) for callee, _ in _overrides.values()]
    return id(instance) in map(id, owners)


def _identity(callee: Any) -> Any:
    """A bound method is a new object each time that it is looked up."""
    return (id(callee.__self__), callee.__name__) if type(callee) in _METHODS else id(callee)


def function_named(name: str) -> Function | None:
    """The pullback or pushforward that emitted code calls as `rules.<name>`."""
    if found := _declared_function(name):
        return found
    refresh()
    return _declared_function(name)


def _declared_function(name: str) -> Function | None:
    for rules in list(declared.values()):  # another thread may be loading a family
        for rule in rules:
            if isinstance(rule, Primitive):
                for function in [rule.pushforward, *(part.function for part in rule.pullbacks)]:
                    if function and function.__name__ == name:
                        return function
    return None


def refresh() -> None:
    """Load the families, and learn the objects, of every library imported by now."""
    global _modules_seen
    with _lock:
        for family, library in families().items():
            if library is None or sys.modules.get(library):
                importlib.import_module(family)
        prefixes = [
            pair for pair in equivalent_prefixes() if pair[0].partition(".")[0] in sys.modules
        ]
        for name in declared:
            spellings = [] if name in _found_in_scipy else [name]
            spellings += [
                prefix + name.removeprefix(home)
                for prefix, home in prefixes
                if name.startswith(home)
            ]
            for spelling in spellings:
                _learn(spelling, name)
        _modules_seen = len(sys.modules)


@functools.cache
def families() -> dict[str, str | None]:
    """Each module of rules, with the library that the user must have imported for it to load."""
    found = {}
    for folder in pkgutil.iter_modules([str(_FAMILIES)]):
        for module in _modules_in(_FAMILIES / folder.name):
            library = folder.name if folder.name != "python" else module
            name = f"s2sad_rules.families.{folder.name}.{module}"
            found[name] = None if library == "numbers" else library
    return found


def _modules_in(folder: Path) -> Iterator[str]:
    for module in pkgutil.iter_modules([str(folder)]):
        if module.ispkg:
            yield from (f"{module.name}.{inner}" for inner in _modules_in(folder / module.name))
        else:
            yield module.name


def equivalent_prefixes() -> list[tuple[str, str]]:
    """Prefixes of libraries that repeat NumPy's or SciPy's functions, and so share their rules."""
    return [
        ("cupy.", "numpy."),
        ("cupy.ndarray.", "ndarray."),
        ("cupyx.scipy.", "scipy."),
        ("array_api_strict.", "numpy."),
        ("array_api_strict._fft.", "numpy.fft."),  # its extensions have no public module
        ("array_api_strict._linalg.", "numpy.linalg."),
        ("s2sad_rules.device.cupy_namespace.xp.", "numpy."),
    ]


def _learn(spelling: str, name: str) -> None:
    # Going through __dict__ imports no lazy submodule and raises no deprecation warning.
    root, *path = spelling.split(".")
    found: Any = np.ndarray if root == "ndarray" else sys.modules.get(root)
    for attribute in path:
        if isinstance(found, type):
            bases = map(vars, found.__mro__)
            found = next((members[attribute] for members in bases if attribute in members), None)
        elif isinstance(found, property):
            found = found.fget if attribute == "fget" else None
        else:
            found = getattr(found, "__dict__", {}).get(attribute)
    if isinstance(found, staticmethod | classmethod):
        found = found.__func__
    if found is not None:
        _names.setdefault(id(found), (found, name))
        if root == "scipy":
            _found_in_scipy.add(spelling)
