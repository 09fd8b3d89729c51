"""`eval` and `exec`: the text becomes a function with source, transformed like any other."""

from __future__ import annotations

import ast
import hashlib
from types import CodeType, FunctionType
from typing import Any

from s2sad_rules.runtime.follow import code_objects
from s2sad_rules.runtime.follow.restating import handles
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen import texts
from s2sad_rules.runtime.unseen.foreign import call_foreign
from s2sad_rules.table.errors import Refusal, keep_source
from s2sad_rules.table.forms import bookkeeping


@handles(eval, exec)
def _evaluate(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    source, scope, names = [*args, None, None][:3]
    scope, names = kwargs.get("globals", scope), kwargs.get("locals", names)
    if scope is None:
        name = callee.__name__
        raise Refusal(f"`{name}` is called under another name, so its variables cannot be seen")
    names = scope if names is None else names
    if texts.has_printed_number(memory, source):
        raise texts.read_back()
    if callee is eval and code_objects.is_simple(source):
        return code_objects.evaluate(memory, source, scope, names)
    if not isinstance(source, str) or (callee is exec and "import *" in source):
        return call_foreign(memory, callee, (source, scope, names), {})
    if callee is eval:
        function, values = _expression(source, scope, names)
        return memory.call(function, *values)
    if _only_defines(source):
        return _define(source, scope, names)
    function, values = _statements(source, scope, names)
    names.update(memory.call(function, *values))
    return None


@bookkeeping
def _expression(source: str, scope: dict[str, Any], names: Any) -> tuple[FunctionType, list[Any]]:
    used = _used(compile(source.strip(), "<eval>", "eval"), scope, names)
    text = f"lambda {', '.join(used)}: (\n{source.strip()}\n)\n"
    return eval(_with_source(text, "eval"), scope), [names[name] for name in used]


@bookkeeping
def _statements(source: str, scope: dict[str, Any], names: Any) -> tuple[FunctionType, list[Any]]:
    """A function that returns the variables to update."""
    body = ast.parse(source).body
    used = _used(compile(source, "<exec>", "exec"), scope, names)
    module: Any = ast.parse(f"def statements({', '.join(used)}): return locals()")
    definition = module.body[0]
    definition.body[:0] = body
    inner = next(c for c in compile(module, "<exec>", "exec").co_consts if type(c) is CodeType)
    if names is scope and (stored := sorted({*inner.co_varnames, *inner.co_cellvars})):
        definition.body.insert(0, ast.Global(stored))
    made: dict[str, Any] = {}
    exec(_with_source(ast.unparse(module) + "\n", "exec"), scope, made)
    return made["statements"], [names[name] for name in used]


def _used(code: CodeType, scope: dict[str, Any], names: Any) -> list[str]:
    """The local variables that the code names. Inlined comprehensions list them too."""
    return [] if names is scope else [name for name in code.co_names if name in names]


@bookkeeping
def _only_defines(source: str) -> bool:
    body = ast.parse(source).body
    return all(isinstance(node, ast.FunctionDef) and not node.decorator_list for node in body)


@bookkeeping
def _define(source: str, scope: dict[str, Any], names: Any) -> None:
    exec(_with_source(source, "exec"), scope, names)


def _with_source(text: str, mode: str) -> CodeType:
    file = f"<{mode} {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    keep_source(file, text)
    code: CodeType = compile(text, file, mode, dont_inherit=True)
    return code
