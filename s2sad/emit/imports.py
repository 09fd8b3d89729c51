"""Give a written module the names that its functions took from the user's globals.

Libraries are imported from their own homes, so the user's module is needed only for its data,
which each function fetches anew as it starts.
"""

from __future__ import annotations

import ast
import builtins
import itertools
import keyword
import sys
from types import FunctionType, ModuleType
from typing import Any

import gast

import s2sad_rules
from s2sad.emit.program import Program, Unit
from s2sad.frontend import syntax
from s2sad.frontend.scope import MISSING, home_of
from s2sad_rules.runtime.unseen.reach import is_library
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal


class Imports:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._shared: dict[str, str] = {}  # what binds each module-level name; "" if builtin
        self._modules: dict[str, str] = {}

    def groups(self, *others: str) -> list[str]:
        """The statements, as isort groups and orders them."""
        rules = self.program.helpers["rules"]
        statements = {*self.program.imports(), f"import s2sad_rules as {rules}", *others}
        statements.update(line for shared in self._shared.values() for line in shared.splitlines())
        ordered = sorted(statements, key=lambda line: (_group(line), line[0] == "f", line.lower()))
        return ["\n".join(lines) for _, lines in itertools.groupby(ordered, _group)]

    def bind_free_names(self, unit: Unit) -> None:
        ours = {*self.program.helpers.values(), *(other.name for other in self.program.units)}
        tree = gast.parse("\n".join(text for text, _ in unit.lines())).body[0]  # with contexts
        local: list[str] = []
        for name in sorted(syntax.free_names(tree) - ours):
            value = unit.scope.value((name,))
            if name in self.program.objects:
                self._bind_object(name, local)
            elif name in unit.definition.rebindable:
                self._redirect(unit, tree, name)
            elif value is getattr(builtins, name, MISSING):
                is_hidden = value is not MISSING and self._shared.setdefault(name, "")
                local += [f"from builtins import {name}"] if is_hidden else []
            elif statement := _import_of(value, name, tree):
                local += (
                    [statement] if self._shared.setdefault(name, statement) != statement else []
                )
            else:
                local.append(f"{name} = {self.way_to(unit, name)}")
        statements = ast.parse("\n".join(local)).body
        for node in statements:
            node.lineno = 0
        unit.node.body[1:1] = statements

    def _bind_object(self, name: str, local: list[str]) -> None:
        value = self.program.objects[name]
        if isinstance(value, ModuleType):
            self._shared[name] = _import(value.__name__, name)
        else:
            local.append(f"{name} = {self.spelling_of(value)}")

    def for_effect(self, function: FunctionType, reason: str) -> None:
        """Import the function's module, whether or not anything is read from it."""
        alias = self._module(function.__globals__["__name__"])
        self._shared[alias] = f"{self._shared[alias].partition('  #')[0]}  # noqa: F401 - {reason}"

    def spelling_of(self, function: FunctionType) -> str:
        if home := home_of(function):
            return ".".join([self._module(home[0]), *home[1]])
        cause = f"`{function.__qualname__}` holds data that a written module has no way to import"
        raise Refusal(cause, "Keep the data in a global, or pass it as an argument.")

    def _module(self, name: str) -> str:
        if name not in self._modules:
            alias = self._modules[name] = self.program.namer(name.rpartition(".")[2])
            self._shared[alias] = _import(name, alias)
        return self._modules[name]

    def way_to(self, unit: Unit, name: str) -> str:
        function = unit.scope.function
        if name not in function.__code__.co_freevars:
            home = function.__globals__["__name__"]
            if getattr(sys.modules.get(home), "__dict__", None) is not function.__globals__:
                cause = f"`{name}` is needed from `{home}`, but that name imports another module"
                raise Refusal(cause, "Rename the file.", unit.definition.place())
            return f"{self._module(home)}.{name}"
        position = function.__code__.co_freevars.index(name)
        return f"{self.spelling_of(function)}.__closure__[{position}].cell_contents"

    def _redirect(self, unit: Unit, tree: syntax.Node, name: str) -> None:
        """A name that may be rebound during the call is read and written in its own module."""
        scopes = (node for node in gast.walk(tree) if isinstance(node, syntax.FUNCTIONS))
        if any(name in syntax.local_names(scope) for scope in scopes):
            cause = f"`{name}` is both a rebound global and a nested function's own variable"
            raise Refusal(cause, "Rename one of them.", unit.definition.place())
        _Redirect(name, self.way_to(unit, name)).visit(unit.node)


class _Redirect(ast.NodeTransformer):
    def __init__(self, name: str, spelling: str) -> None:
        self.name, self.spelling = name, spelling

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.parse(self.spelling, mode="eval").body if node.id == self.name else node

    def visit_Global(self, node: Any) -> Any:
        node.names = [name for name in node.names if name != self.name]
        return node if node.names else None

    visit_Nonlocal = visit_Global


def _import(module: str, alias: str) -> str:
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        return f"{alias} = __import__({module!r}, fromlist=['*'])"
    package, _, own = module.rpartition(".")
    if own == alias and getattr(sys.modules.get(package), own, None) is sys.modules[module]:
        return f"from {package} import {own}"
    return f"import {module}" if module == alias else f"import {module} as {alias}"


def _group(statement: str) -> int:
    """The standard library, other libraries, the user's modules, and last what is no import."""
    if " = " in statement:
        return 3
    package = statement.split()[1].partition(".")[0]
    if package in sys.stdlib_module_names:
        return 0
    return 1 if is_library(vars(sys.modules[package])) else 2


def _import_of(value: Any, name: str, tree: syntax.Node) -> str | None:
    """The statement that binds `name` to a module or to a library's function."""
    if isinstance(value, ModuleType):
        paths = {syntax.dotted_path(node) or () for node in gast.walk(tree)}
        used = {path[1] for path in paths if path[:1] == (name,) and path[1:]}
        if value.__name__ == "s2sad" and used <= set(s2sad_rules.__all__):
            return _import("s2sad_rules", name)
        # A package need not import its own submodules, as `scipy.special` once did not.
        below = [f"{value.__name__}.{part}" for part in sorted(used)]
        needed = [m for m in below if m in sys.modules and name == value.__name__ != "numpy"]
        return "\n".join(f"import {module}" for module in needed) or _import(value.__name__, name)
    home, _, own = (registry.name_of(value) or "").rpartition(".")
    if home not in sys.modules:
        home, own = getattr(value, "__module__", None) or "", getattr(value, "__name__", "")
    module = sys.modules.get(home)
    is_installed = module is not None and is_library(vars(module)) and callable(value)
    if not is_installed or getattr(module, own, None) is not value:
        return None
    return f"from {home} import {own}" + ("" if own == name else f" as {name}")
