"""Read the table of names from real CuPy, which needs no GPU.

`python -m s2sad.testing.fake_cupy.survey` prints what `names.json` should hold.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

IMPORTED = (
    "cupy",
    "cupy.fft",
    "cupy.lib.stride_tricks",
    "cupy.linalg",
    "cupy.random",
    "cupyx.scipy.fft",
    "cupyx.scipy.special",
)
ANY_ARGUMENTS = "*args, **kwargs"


def survey() -> dict[str, Any]:
    cupy = importlib.import_module("cupy")
    table: dict[str, Any] = {
        "version": cupy.__version__,
        "functions": _parsed_functions(Path(cupy.__path__[0]).parent, "cupyx.scipy.linalg"),
        "ufuncs": {},
        "aliases": {},
        "from_numpy": [],
        "methods": _methods(cupy.ndarray),
    }
    first_paths: dict[int, str] = {}
    for path, member in _members():
        name = path.rpartition(".")[2]
        if path == f"cupy.{name}" and vars(np).get(name, ...) is member:
            table["from_numpy"].append(name)
        elif isinstance(member, type) or not callable(member):
            continue
        elif first_paths.setdefault(id(member), path) != path:
            table["aliases"][path] = first_paths[id(member)]
        elif isinstance(member, cupy.ufunc):
            table["ufuncs"][path] = " ".join(member.types)
        else:
            table["functions"][path] = _signature(member)
    return table


def _members() -> list[tuple[str, Any]]:
    """Public members, with those that go by their own name ahead of their aliases."""
    found = []
    for module in IMPORTED:
        members = sorted(vars(importlib.import_module(module)).items())
        members.sort(key=lambda item: _is_renamed(*item))
        found += [(f"{module}.{name}", value) for name, value in members if name[0] != "_"]
    return found


def _is_renamed(name: str, member: Any) -> bool:
    return not callable(member) or getattr(member, "__name__", None) != name


def _signature(function: Any) -> str:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return ANY_ARGUMENTS
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else _literal(p))
        for p in parameters
    ]
    return str(inspect.Signature(bare))[1:-1]


def _literal(parameter: inspect.Parameter) -> Any:
    default = parameter.default
    return default if isinstance(default, bool | int | float | str | tuple) else None


def _methods(array: type) -> dict[str, str]:
    """Compiled methods state their signature, with C types, in their docstring's first line."""
    found = {}
    for name in dir(array):
        if name[0] != "_" and callable(method := getattr(array, name)):
            heading = method.__doc__.strip().splitlines()[0]
            parameters = heading[heading.index("(") + 1 : heading.rindex(")")]
            found[name] = re.sub(r"\w+ (?=\w)", "", parameters)
    return found


def _parsed_functions(root: Path, module: str) -> dict[str, str]:
    """For a module whose import needs a vendor library."""
    found = {}
    for statement in ast.parse(root.joinpath(*module.split("."), "__init__.py").read_text()).body:
        if not isinstance(statement, ast.ImportFrom) or not statement.module:
            continue
        file = root.joinpath(*statement.module.split(".")).with_suffix(".py")
        exported = {alias.name for alias in statement.names if alias.name[0] != "_"}
        for node in ast.parse(file.read_text()).body if file.exists() else ():
            if isinstance(node, ast.FunctionDef) and node.name in exported:
                found[f"{module}.{node.name}"] = ast.unparse(node.args)
    return found


if __name__ == "__main__":
    print(json.dumps(survey(), indent=1, sort_keys=True))
