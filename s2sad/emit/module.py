"""Write a module that runs without the compiler."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.analysis.kinds import Kind, Outside
from s2sad.analysis.signatures import Describer, kind_of
from s2sad.emit.imports import Imports
from s2sad.emit.program import Program, Unit
from s2sad.emit.settings import computed_defaults, is_chosen_at_import
from s2sad.emit.unused import mark_unused
from s2sad.frontend import syntax
from s2sad.frontend.scope import MISSING
from s2sad.frontend.source import definition_of
from s2sad_rules.runtime.boundary.expectations import FIELD_WORDS, name_of
from s2sad_rules.runtime.boundary.shipped import FORMAT
from s2sad_rules.runtime.memory.memory import Convention
from s2sad_rules.runtime.unseen.reach import is_library, package_of
from s2sad_rules.table import registry

# The codes are of layout, and of idioms that mirror the user's; none of them finds a mistake here.
_HEADER = '''"""Derivatives of {listed}, written by `s2sad transform`."""

# Run that command again to change this file: any edit, a formatter's too, fails `--check`.
# fmt: off
# ruff: noqa: B020, B023, B905, E501, E731, I001, PLR1704, PLR1716, RUF100, SIM108'''
_COMPILER_IF_INSTALLED = """with contextlib.suppress(ImportError):
    __import__("s2sad")  # it transforms the callees that are known only at run time"""


@dataclass(frozen=True)
class Export:
    """One of the user's functions, and the emitted function behind its three entry points."""

    name: str
    function: FunctionType
    wrt: list[str]
    is_forward_mode: bool
    has_custom_rules: bool
    arguments: tuple[Kind, ...]
    convention: Convention
    units: list[Unit]  # the entry point first


def public_names(name: str, is_forward_mode: bool) -> list[str]:
    endings = ["jvp"] if is_forward_mode else ["vjp", "grad", "value_and_grad"]
    return [f"{name}_{ending}" for ending in endings]


def module_text(program: Program, exports: list[Export], needs_compiler: bool) -> str:
    imports = Imports(program)
    for unit in program.units:
        imports.bind_free_names(unit)
        mark_unused(unit.node)
    sections = []
    for export in exports:
        handle = program.namer(f"_{export.name}")
        entry_points = _forward_entry_point if export.is_forward_mode else _reverse_entry_points
        sections += entry_points(export, handle, imports)
        if export.has_custom_rules:
            imports.for_effect(export.function, "it registers derivative rules")
        sections += ["\n".join(text for text, _ in unit.lines()) for unit in export.units]
        sections.append(_handle(export, handle, program.helpers["rules"], imports))

    listed = ", ".join(f"`{export.name}`" for export in exports)
    header = [_HEADER.format(listed=listed)]
    if needs_compiler:
        header += [*imports.groups("import contextlib"), _COMPILER_IF_INSTALLED]
    else:
        header += imports.groups()
    header.append(f"S2SAD_FORMAT = {FORMAT}")
    return "\n\n\n".join(["\n\n".join(header), *sections]) + "\n"


class _Spelled(str):
    """Text that `inspect.Signature` prints as it is."""

    def __repr__(self) -> str:
        return str(self)


def _signature(function: FunctionType, imports: Imports) -> inspect.Signature:
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return inspect.Signature(
        [p.replace(annotation=p.empty, default=_default(function, p, imports)) for p in parameters]
    )


def _forward_entry_point(export: Export, handle: str, imports: Imports) -> list[str]:
    signature = _signature(export.function, imports)
    (name,), binder = public_names(export.name, True), imports.program.namer(f"{handle}_arguments")
    has_keywords = any(p.kind >= p.KEYWORD_ONLY for p in signature.parameters.values())
    keywords = ", **keywords" * has_keywords
    summary = f"The value of `{export.name}`, and its tangent along {', '.join(export.wrt)}."
    body = f"return {handle}.jvp({binder}(*primals{keywords}), tangents, len(primals))"
    return [
        f'def {name}(primals, tangents{keywords}):\n    """{summary}"""\n    {body}',
        f"def {binder}{signature}:\n    return [{', '.join(signature.parameters)}]",
    ]


def _reverse_entry_points(export: Export, handle: str, imports: Imports) -> list[str]:
    signature = _signature(export.function, imports)
    passed, varied = ", ".join(signature.parameters), ", ".join(export.wrt)
    bodies = [
        (f"The value of `{export.name}`, and its pullback to {varied}.", f"vjp({passed})"),
        (
            f"The gradient of `{export.name}` with respect to {varied}.",
            f"value_and_grad({passed})[1]",
        ),
        (f"The value of `{export.name}`, and its gradient.", f"value_and_grad({passed})"),
    ]
    return [
        f'def {name}{signature}:\n    """{summary}"""\n    return {handle}.{call}'
        for name, (summary, call) in zip(public_names(export.name, False), bodies, strict=True)
    ]


def _default(function: FunctionType, parameter: inspect.Parameter, imports: Imports) -> Any:
    value = parameter.default
    if value is parameter.empty:
        return value
    if _is_literal(value) and parameter.name not in computed_defaults(definition_of(function)):
        return value
    if parameter.kind is parameter.KEYWORD_ONLY:
        return _Spelled(f"{imports.spelling_of(function)}.__kwdefaults__[{parameter.name!r}]")
    code = function.__code__
    position = code.co_varnames.index(parameter.name) - code.co_argcount
    return _Spelled(f"{imports.spelling_of(function)}.__defaults__[{position}]")


def _is_literal(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_literal, value))
    try:
        return type(value) not in (list, dict, set) and ast.literal_eval(repr(value)) == value
    except (ValueError, SyntaxError):
        return False


def _handle(export: Export, handle: str, rules: str, imports: Imports) -> str:
    entry, convention = export.units[0], export.convention
    # The places of comparisons are paths on this machine.
    kept = {name: value for name, value in vars(convention).items() if name != "comparisons"}
    settings = ", ".join(f"{name}={value!r}" for name, value in kept.items())
    expected = dict(
        zip(entry.definition.parameters, map(expectation, export.arguments), strict=True)
    )
    lines = [f"{entry.name},", f"{rules}.Convention({settings}),", "format=S2SAD_FORMAT,"]
    lines += [f"wrt={export.wrt!r},", "expects={"]
    lines += [*(f"    {name!r}: {value!r}," for name, value in expected.items()), "},"]
    if data := _data_read(export, imports):
        lines += ["expects_globals=[", *(f"    {line}," for line in data), "],"]
    return "\n".join([f"{handle} = {rules}.Transformed(", *(f"    {line}" for line in lines), ")"])


def _data_read(export: Export, imports: Imports) -> list[str]:
    found = {}
    for unit in export.units:
        inlined = unit.derivative.facts.inlined if unit.derivative else ()
        parts = [dataclasses.replace(unit, definition=d, scope=scope) for d, scope in inlined]
        read = [(p, *found) for p in [unit, *parts] if p.derivative for found in _users_data(p)]
        for part, path, value in read:
            expected = expectation(portable_kind(value, Outside(None)))
            if expected != "any":
                spelled = ".".join([imports.way_to(part, path[0]), *path[1:]])
                found[spelled] = f"({spelled!r}, lambda: {spelled}, {expected!r})"
        for spelled, value in _baked_defaults(unit, imports) if unit in export.units[1:] else ():
            found[spelled] = f"({spelled!r}, lambda: {spelled}, {('equals', value)!r})"
    return list(found.values())


def _baked_defaults(unit: Unit, imports: Imports) -> Iterator[tuple[str, Any]]:
    """A helper's callers pass these as literals, though its module computes them."""
    function = unit.scope.function
    if is_library(function.__globals__) or unit.definition is not definition_of(function):
        return
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    for name in sorted(computed_defaults(unit.definition)):
        if _is_literal(value := parameters[name].default):
            yield "".join(_default(function, parameters[name], imports)), value


def _users_data(unit: Unit) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Taken from the source, since a test such as `LIMIT is None` leaves no trace once decided."""
    definition = unit.definition
    if package_of(unit.scope.function.__globals__) == "s2sad_rules":
        return
    outside = syntax.free_names(definition.node) - definition.rebindable
    for node in syntax.own_nodes(definition.node.body):
        if (path := syntax.dotted_path(node)) and path[0] in outside:
            value = unit.scope.value(path)
            is_code = isinstance(value, ModuleType) or inspect.isroutine(value)
            is_code |= isinstance(value, type | np.ufunc) or bool(registry.name_of(value))
            if value is MISSING or value is getattr(builtins, path[0], MISSING):
                continue
            home = vars(unit.scope.value(path[:-1])) if path[1:] else None
            if is_code:
                if is_chosen_at_import(home or unit.scope.function.__globals__, path[-1]):
                    yield path, value
            elif home is None or not is_library(home):
                yield path, value


def portable_kind(value: Any, site: Outside, is_varied: bool = False) -> Kind:
    """What a written module may assume of a value. A lambda has no name to check it by."""
    signature = Describer(knows_closures=False)(value, lambda _: is_varied)
    return kinds.portable(kind_of(signature, site))


def expectation(kind: Kind) -> Any:
    """A kind in the words that `s2sad_rules` checks."""
    if isinstance(kind, kinds.Numeric) or (isinstance(kind, kinds.Inert) and kind.fields):
        fields = " or ".join(word for field, word in FIELD_WORDS.items() if field in kind.fields)
        if isinstance(kind, kinds.Inert):
            return f"{fields} dtype"
        form = "array" if kind.is_array else "value" if kind.may_be_array else "scalar"
        return f"{fields} {form}" + (
            f" of rank {kind.rank}" if kind.may_be_array and kind.rank is not None else ""
        )
    if isinstance(kind, kinds.Inert):
        return kind.cls.__name__
    if isinstance(kind, kinds.Known):
        return "None" if kind.value is None else ("is", name_of(kind.value))
    if isinstance(kind, kinds.Tuple):
        return (kind.cls.__name__, [expectation(item) for item in kind.items])
    if isinstance(kind, kinds.Box):
        return (kind.cls.__name__, {key: expectation(item) for key, item in kind.entries})
    return "any"
