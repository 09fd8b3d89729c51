"""Turn a program's text into functions that see the user's own globals and closure cells."""

from __future__ import annotations

import ast
import hashlib
import operator
from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any

import s2sad_rules
from s2sad.emit.program import Program, Unit
from s2sad.frontend.scope import Scope
from s2sad_rules.table.errors import CONTINUES, Place, keep_source, origins


def text_of(program: Program) -> tuple[str, dict[int, Place]]:
    """The program as a module, and the user's line behind each of its lines."""
    lines, places = program.imports(), {}
    for unit in program.units:
        lines += ["", ""] if lines else []
        for text, place in unit.lines():
            lines.append(text)
            places[len(lines)] = place
    return "\n".join(lines) + "\n", places


class Loaded:
    """A compiled program. `kernel_for` may give what makes a kernel from a unit's function."""

    def __init__(self, program: Program, kernel_for: Callable[[Unit], Any]) -> None:
        self.text, places = text_of(program)
        entry = program.units[0]
        digest = hashlib.sha256(f"{self.text}{places}".encode(errors="replace")).hexdigest()[:8]
        file = f"<s2sad {entry.name} {digest}>"
        keep_source(file, self.text)
        origins[file] = places

        modules = {"rules": s2sad_rules, "operator": operator}
        self._cells = {program.helpers[name]: CellType(module) for name, module in modules.items()}
        self._cells |= {name: CellType(value) for name, value in program.objects.items()}
        nodes = [n for n in ast.parse(self.text, file).body if isinstance(n, ast.FunctionDef)]
        shared = [*self._cells, *(unit.name for unit in program.units)]
        # A closure gets new helpers at each call, so an outer derivative must go by their code.
        are_remade = bool(entry.scope.function.__closure__)
        self._parts = [
            (
                unit.name,
                _compile(node, [*shared, *unit.definition.free_names], file, are_remade),
                None if unit.scope == entry.scope else unit.scope,
            )
            for unit, node in zip(program.units, nodes, strict=True)
        ]
        self._kernels = {u.name: kernel for u in program.units if (kernel := kernel_for(u))}
        regions = {u.name: u.derivative.facts.region for u in program.units if u.derivative}
        self._scoped = {name for name in self._kernels if (r := regions[name]) and r.reads_scope}
        self._origins = {u.name: u.continuation.origins for u in program.units if u.continuation}
        self._ready: FunctionType | None = None
        # For a closure that is one plain function, each of its cells, or where the root has it.
        self._alone: list[Any] | None = None
        name, code, _ = self._parts[0]
        is_alone = len(self._parts) == 1 and name not in code.co_freevars
        if are_remade and is_alone and not (self._kernels or self._origins):
            position = entry.scope.function.__code__.co_freevars.index
            self._alone = [self._cells.get(free) or position(free) for free in code.co_freevars]

    def function_for(self, root: FunctionType) -> FunctionType:
        """The entry point, bound to the closure of the function that is being differentiated."""
        if self._ready:
            return self._ready
        if self._alone is not None:
            name, code, _ = self._parts[0]
            given = root.__closure__ or ()
            closure = tuple([given[at] if type(at) is int else at for at in self._alone])
            return FunctionType(code, root.__globals__, name, None, closure)
        cells = {name: CellType() for name, *_ in self._parts} | self._cells
        for name, code, scope in self._parts:
            if name in self._cells:
                continue
            scope = scope or Scope(root)
            closure = tuple(cells.get(free) or scope.cell(free) for free in code.co_freevars)
            function = FunctionType(code, scope.function.__globals__, name, None, closure)
            cells[name].cell_contents = function
            if name in self._origins:
                setattr(function, CONTINUES, self._origins[name])
            if name in self._scoped:
                cells[name].cell_contents = self._kernels[name](function, scope=scope)
            elif name in self._kernels:  # all its data are arguments, so one serves every call
                self._cells[name] = cells[name]
                cells[name].cell_contents = self._kernels[name](function)
        entry: FunctionType = cells[self._parts[0][0]].cell_contents
        self._ready = None if root.__closure__ else entry
        return entry


def _compile(node: ast.FunctionDef, free_names: list[str], file: str, is_local: bool) -> CodeType:
    """Compile a function inside another, which makes these names closure variables."""
    module = ast.parse(f"def link({', '.join(dict.fromkeys(free_names))}): pass")
    module.body[0].body = [node]  # type: ignore[attr-defined]
    code: Any = compile(module, file, "exec", dont_inherit=True)
    for _ in range(2):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code if is_local else code.replace(co_qualname=node.name)  # type: ignore[no-any-return]
