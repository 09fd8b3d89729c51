"""Find the source of a function, and prove that it is what the function was compiled from."""

from __future__ import annotations
import __future__

import ast
import collections
import contextlib
import functools
import importlib.util
import inspect
import io
import linecache
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

import gast

from s2sad.frontend import magics
from s2sad.frontend.limits import check_size, check_syntax, deep_stack
from s2sad.frontend.syntax import Node, Survey, identifiers, make_explicit, parameters
from s2sad.ir import Span
from s2sad_rules.runtime.unseen.reach import is_installed
from s2sad_rules.table.bytecode import codes_in
from s2sad_rules.table.errors import Place, Refusal, origins, start_of
from s2sad_rules.table.interpreter import without_warnings
from s2sad_rules.table.naming import is_installed_file

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DECLARATION = re.compile(r"\b(global|nonlocal)\b")
_STARS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
Found = tuple[ast.AST, str | None]  # a definition, and the name of the class it is written in


@dataclass(eq=False)
class Definition:
    """A function's syntax tree. A lambda is given as a `def` that returns its body."""

    node: Node
    file: str
    lines: list[str]
    free_names: tuple[str, ...]
    rebindable: frozenset[str]  # named in some `global` or `nonlocal` statement of the file
    nested: dict[Any, Definition] = field(default_factory=dict)  # by where each starts

    @property
    def name(self) -> str:
        return str(self.node.name)

    @property
    def parameters(self) -> list[str]:
        """Every parameter's name, in the order in which emitted functions take them."""
        return parameters(self.node)

    @functools.cached_property
    def survey(self) -> Survey:
        return Survey(self.node)

    @functools.cached_property
    def identifiers(self) -> set[str]:
        return identifiers(self.node)

    def place(self, line: int | None = None) -> Place:
        """The user's line. If this source was itself emitted, that is the line behind it."""
        line = line or self.node.lineno
        if behind := origins.get(self.file, {}).get(line):
            return behind
        return Place(self.file, line, self.name)

    def place_of(self, span: Span | None) -> Place:
        """The user's line behind a statement of this function, and the calls that were inlined."""
        if span is None or span.origin is None:
            return self.place(span and span.line)
        place: Place = span.origin.place(span.line)
        return place._replace(caller=self.place_of(span.caller))


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    key = (code, code.co_filename)
    if key not in _definitions:
        place = start_of(code)
        if key in _generated:
            raise Refusal(*_generated[key], place)
        try:
            with deep_stack(place):
                _definitions[key] = _find(function, place)
        except Refusal as refusal:
            if is_installed(function.__globals__) or is_installed_file(code.co_filename):
                _generated[key] = (refusal.cause, refusal.remedy)
            raise
    return _definitions[key]


def remember(function: FunctionType, definition: Definition) -> None:
    """For a function that was compiled from this tree, and not from its file's text."""
    _definitions[function.__code__, function.__code__.co_filename] = definition


_definitions: dict[tuple[CodeType, str], Definition] = {}
# Why a library's function has none. It is asked for at each call, and the search is long.
_generated: dict[tuple[CodeType, str], tuple[str, str]] = {}


def _find(function: FunctionType, place: Place) -> Definition:
    code, tried = function.__code__, []
    for file, lines in _possible_sources(function):
        tried.append((file, lines))
        if definition := _read(code, file, lines, place, has_moved=False):
            return definition
    # An edit above it moves a function, and IPython's autoreload numbers its lines from 1.
    for file, lines in reversed(tried) if code.co_filename != "<string>" else ():
        if definition := _read(code, file, lines, place, has_moved=True):
            return definition
    if any(lines and file == code.co_filename and file[:1] != "<" for file, lines in tried):
        cause = f"the source of `{code.co_name}` has changed on disk since it was imported"
        raise Refusal(cause, "Reload its module, or restart Python.", place)
    remedy = (
        "Define it in a file, a notebook cell, IPython or the prompt of Python 3.13 or later. "
        "`exec` and standard input keep no source."
    )
    raise Refusal(f"the source of `{code.co_name}` cannot be found", remedy, place)


def _read(
    code: CodeType, file: str, lines: list[str], place: Place, has_moved: bool
) -> Definition | None:
    module = (_parse_emitted if file in origins else _parse_written)("".join(lines), file)
    if not module or not (found := module.search(code) if has_moved else module.locate(code)):
        return None
    node, owner = found
    if file not in origins:  # emitted code is a few times the size of what it came from
        check_size(node, place)
        check_syntax(node, place)
    if file not in linecache.cache and file != "<string>":  # for refusals and tracebacks
        linecache.cache[file] = (0, None, lines, file)
    tree = make_explicit(gast.ast_to_gast(node), owner, "__class__" in code.co_freevars)
    return Definition(tree, file, lines, code.co_freevars, module.rebindable)


def _possible_sources(function: FunctionType) -> Iterator[tuple[str, list[str]]]:
    """Texts that may hold the function. None is believed until it compiles to the same code."""
    code, file, scope = function.__code__, function.__code__.co_filename, function.__globals__
    if file in magics.FILES:
        yield from magics.timed_sources()
    for _ in range(2):  # the cached text may be older than the function
        with contextlib.suppress(UnicodeError):  # a zip archive is always read as UTF-8
            yield file, linecache.getlines(file, scope)
        linecache.checkcache(file)
    if typed_at_prompt := getattr(linecache, "_getlines_from_code", None):  # in later 3.13
        yield file, typed_at_prompt(code)
    if read := getattr(scope.get("__loader__"), "get_data", None):
        with contextlib.suppress(OSError, SyntaxError, UnicodeError):
            yield file, io.StringIO(importlib.util.decode_source(read(file))).readlines()
    # cloudpickle sends bytecode alone, and may drop the name of its file.
    yield from list(_received)
    if isinstance(home := scope.get("__file__"), str) and file.startswith("<"):
        yield home, linecache.getlines(home)


def receive(file: str, lines: list[str]) -> None:
    """Take note of source that came from another process."""
    if (file, lines) not in list(_received):
        _received.appendleft((file, lines))


_received: collections.deque[tuple[str, list[str]]] = collections.deque(maxlen=256)


def _parse(text: str, file: str) -> _Module | None:
    try:
        with without_warnings():
            return _Module(ast.parse(text, file), file, bool(_DECLARATION.search(text)))
    except (SyntaxError, ValueError):
        return None


# Apart, or the many short texts of a higher derivative would push out a library's long files.
_parse_written = functools.lru_cache(maxsize=64)(_parse)
_parse_emitted = functools.lru_cache(maxsize=16)(_parse)


class _Module:
    def __init__(self, tree: ast.Module, file: str, may_declare: bool) -> None:
        self.tree, self.file = tree, file
        self.compiled: dict[Any, list[CodeType]] = {}
        nodes = ast.walk(tree) if may_declare else ()
        declared = (node.names for node in nodes if isinstance(node, ast.Global | ast.Nonlocal))
        self.rebindable = frozenset(name for names in declared for name in names)

    def locate(self, code: CodeType) -> Found | None:
        """The definition behind `code`, on the line that it names."""
        for statement in self.tree.body:
            if not _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
                continue
            is_emitted = self.file in origins  # such text cannot change
            for candidate in [code] if is_emitted else self._compilations(statement, code):
                if candidate.co_firstlineno != code.co_firstlineno:
                    continue
                is_same = _is_same(candidate, code) or _is_rewritten(candidate, code)
                if is_same and (found := _definition_behind(candidate, statement, statement)):
                    return found
        return None

    def search(self, code: CodeType) -> Found | None:
        """A definition of the same name that compiles to `code`, on any line."""
        for statement in self.tree.body:
            names = (getattr(node, "name", "<lambda>") for node, _ in _definitions_in(statement))
            if code.co_name not in names:
                continue
            # Line breaks show in bytecode, and autoreload compiles a function as `ast` prints it.
            printed = ast.parse(ast.unparse(statement)).body[0]
            for laid_out, compiled in [
                (statement, self._compilations(statement, code)),
                (printed, self._compile([printed], _inherited_flags(code))),
            ]:
                for candidate in compiled:
                    if candidate.co_name == code.co_name and _is_same(candidate, code):
                        return _definition_behind(candidate, laid_out, statement)
        return None

    def _compilations(self, statement: ast.stmt, like: CodeType) -> Iterator[CodeType]:
        """Imports change the bytecode around them, and a notebook compiles each statement alone."""
        lines = range(_first_line(statement), (statement.end_lineno or 0) + 1)
        for body in ([statement], self.tree.body):
            key = (id(body[0]), len(body), _inherited_flags(like))
            if key not in self.compiled:
                self.compiled[key] = self._compile(body, key[2])
            yield from (code for code in self.compiled[key] if code.co_firstlineno in lines)

    def _compile(self, body: list[ast.stmt], inherited: int) -> list[CodeType]:
        module, flags = ast.Module(body, []), inherited | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        try:
            with without_warnings():
                return codes_in(compile(module, self.file, "exec", flags, True))[1:]
        except SyntaxError:
            return []


def _inherited_flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag  # maybe from another cell


def _definition_behind(code: CodeType, laid_out: ast.stmt, statement: ast.stmt) -> Found | None:
    """`code` was compiled from `laid_out`, which is `statement` with perhaps other positions."""
    pairs = zip(_definitions_in(laid_out), _definitions_in(statement), strict=True)
    found = [definition for (node, _), definition in pairs if _could_be(node, code)]
    return found[-1] if found else None


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]))


@functools.lru_cache(maxsize=64)  # a class is asked for each of its methods
def _definitions_in(statement: ast.stmt) -> list[Found]:
    waiting: list[Found] = [(statement, None)]
    for node, owner in waiting:
        inside = node.name if isinstance(node, ast.ClassDef) else owner
        waiting += [(child, inside) for child in ast.iter_child_nodes(node)]
    return [found for found in waiting if isinstance(found[0], _DEFINITIONS)]


def _could_be(node: Any, code: CodeType) -> bool:
    if _first_line(node) != code.co_firstlineno:
        return False
    if not isinstance(node, ast.Lambda):
        return code.co_name != "<lambda>"
    # Several lambdas may share a line: the code's own positions tell them apart.
    body: Any = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [span for span in code.co_positions() if span[3]]
    inside = [start <= (a, c) and (b, d) <= end for a, b, c, d in spans]
    if not {arg.arg for arg in node.args.args} <= set(code.co_varnames):
        return False  # as when the code is that of a lambda which only returns this one
    whole = (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset)
    return code.co_name == "<lambda>" and all(
        is_inside or span == whole for is_inside, span in zip(inside, spans, strict=True)
    )


def _is_same(fresh: CodeType, code: CodeType) -> bool:
    return fresh is code or _fingerprint(fresh) == _fingerprint(code)


def _is_rewritten(fresh: CodeType, code: CodeType) -> bool:
    """pytest rewrites assertions as it imports, so only the names can be compared."""
    has_names = set(fresh.co_varnames + fresh.co_names) <= set(code.co_varnames + code.co_names)
    is_tested = any("@pytest_ar" in inner.co_names for inner in codes_in(code))
    return is_tested and has_names and fresh.co_name == code.co_name


def _fingerprint(code: CodeType) -> tuple[Any, ...]:
    constants = [_fingerprint(c) if isinstance(c, CodeType) else _exact(c) for c in code.co_consts]
    if constants and isinstance(first := code.co_consts[0], str) and "\n" in first:
        constants[0] = first.split()  # a docstring, which autoreload indents again
    names = (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars)
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    return code.co_code, code.co_exceptiontable, names, counts, code.co_flags & _STARS, constants


def _exact(constant: Any) -> Any:
    """Tells 1 from 1.0 and 0.0 from -0.0, and lets NaN equal itself."""
    return constant if isinstance(constant, frozenset) else repr(constant)
