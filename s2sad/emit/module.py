"""Write a module that runs without the compiler."""

from __future__ import annotations

import ast
import inspect
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.kinds import Kind
from s2sad.emit.imports import Imports
from s2sad.emit.program import Program, Unit
from s2sad_rules.runtime.expectations import FIELD_WORDS
from s2sad_rules.runtime.memory import Convention
from s2sad_rules.runtime.shipped import FORMAT

_ENDINGS = ("vjp", "grad", "value_and_grad")


@dataclass(frozen=True)
class Export:
    """One of the user's functions, and the emitted function behind its three entry points."""

    name: str
    function: FunctionType
    wrt: list[str]
    arguments: tuple[Kind, ...]
    convention: Convention
    units: list[Unit]  # the entry point first


def public_names(name: str) -> list[str]:
    return [f"{name}_{ending}" for ending in _ENDINGS]


def module_text(program: Program, exports: list[Export], needs_compiler: bool) -> str:
    imports = Imports(program)
    for unit in program.units:
        imports.bind_free_names(unit)
    sections = []
    for export in exports:
        handle = program.namer(f"_{export.name}")
        sections += _entry_points(export, handle, imports)
        sections += ["\n".join(text for text, _ in unit.lines()) for unit in export.units]
        sections.append(_handle(export, handle, program.helpers["rules"], imports))

    listed = ", ".join(f"`{export.name}`" for export in exports)
    header = [
        f'"""Derivatives of {listed}. Written by `s2sad transform`: run it again to change them."""'
    ]
    header += ["", *imports.lines()]
    if needs_compiler:
        header += ["", "with contextlib.suppress(ImportError):"]
        header += ["    import s2sad  # noqa: F401 - it transforms callees as they are met"]
        header.insert(2, "import contextlib")
    header += ["", f"S2SAD_FORMAT = {FORMAT}"]
    return "\n\n\n".join(["\n".join(header), *sections]) + "\n"


class _Spelled(str):
    """Text that `inspect.Signature` prints as it is."""

    def __repr__(self) -> str:
        return str(self)


def _entry_points(export: Export, handle: str, imports: Imports) -> list[str]:
    parameters = inspect.signature(export.function, follow_wrapped=False).parameters.values()
    plain = [
        p.replace(annotation=p.empty, default=_default(export.function, p, imports))
        for p in parameters
    ]
    signature, passed = inspect.Signature(plain), ", ".join(p.name for p in plain)
    varied = ", ".join(export.wrt)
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
        for name, (summary, call) in zip(public_names(export.name), bodies, strict=True)
    ]


def _default(function: FunctionType, parameter: inspect.Parameter, imports: Imports) -> Any:
    value = parameter.default
    if value is parameter.empty or _is_literal(value):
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
    settings = ", ".join(f"{name}={value!r}" for name, value in vars(convention).items())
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
        for leaf, kind in unit.derivative.facts.kinds.items() if unit.derivative else ():
            is_data = isinstance(leaf, ir.Global) and not isinstance(kind, kinds.Known)
            if is_data and (spelled := imports.data.get((unit.name, leaf.path[0]))):
                spelled = ".".join([spelled, *leaf.path[1:]])
                found[spelled] = f"({spelled!r}, lambda: {spelled}, {expectation(kind)!r})"
    return list(found.values())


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
        return "None" if kind.value is None else ("is", getattr(kind.value, "__name__", None))
    if isinstance(kind, kinds.Tuple):
        return (kind.cls.__name__, [expectation(item) for item in kind.items])
    if isinstance(kind, kinds.Box):
        return (kind.cls.__name__, {key: expectation(item) for key, item in kind.entries})
    return "any"
