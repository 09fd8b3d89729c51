"""The `s2sad` command."""

from __future__ import annotations

import argparse
import functools
import importlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from s2sad import __version__
from s2sad.api import Gradient
from s2sad.assumptions import parameter_names
from s2sad.shipping import Target, write_module
from s2sad_rules.errors import Place, Refusal

_EXAMPLES = """examples:
  s2sad transform model.py:loss
  s2sad transform model.py:loss --wrt weights,bias -o model_grad.py
  s2sad transform package.model:loss --args "np.ones(3), 2.0" -o model_grad.py --check
"""


class _Failure(Exception):
    """Something that the user can mend, said in a line or two."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.check and not options.output:
        parser.error("--check needs -o, the file to compare with")
    try:
        return _transform(options)
    except _Failure as failure:
        print(f"s2sad: {failure}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    layout: dict[str, Any] = {
        "epilog": _EXAMPLES,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }
    parser = argparse.ArgumentParser("s2sad", description="Differentiate Python source.", **layout)
    parser.add_argument("--version", action="version", version=f"s2sad {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    summary = "write a module with NAME_vjp, NAME_grad and NAME_value_and_grad"
    command = commands.add_parser("transform", help=summary, description=summary, **layout)
    add = command.add_argument
    add("targets", nargs="+", metavar="TARGET", help="file.py:function or package.module:function")
    add("--wrt", metavar="a,b", help="the parameters to differentiate (default: the first)")
    add("--args", metavar="EXPR", help="example arguments, to specialise on their kinds")
    add("-o", "--output", metavar="OUT.py", type=Path, help="where to write (default: stdout)")
    add("--check", action="store_true", help="write nothing, and exit 1 if OUT.py is stale")
    return parser


def _transform(options: argparse.Namespace) -> int:
    targets = [_target(text, options.wrt, options.args) for text in options.targets]
    if len({target.name for target in targets}) < len(targets):
        raise _Failure("two targets have the same name; write them to separate modules")
    try:
        text, warnings = write_module(targets)
    except Refusal as refusal:
        code = targets[0].function.__code__
        raise _Failure(
            refusal.as_error(Place(code.co_filename, code.co_firstlineno, code.co_name))
        ) from None
    except TypeError as error:
        raise _Failure(error) from None
    for warning in warnings:
        print(f"s2sad: {warning}", file=sys.stderr)

    output: Path | None = options.output
    if output is None:
        sys.stdout.buffer.write(text.encode())
    elif options.check:
        if not output.is_file() or output.read_bytes().replace(b"\r\n", b"\n") != text.encode():
            raise _Failure(f"{output} is stale; run this again without --check")
    else:
        _replace(output, text)
    return 0


def _replace(path: Path, text: str) -> None:
    """Readers see the old file or the new one, never a part."""
    sources = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    is_imported = any(
        isinstance(file, str) and Path(file).resolve() == path.resolve() for file in sources
    )
    try:
        if is_imported and b"S2SAD_FORMAT" not in path.read_bytes():
            raise _Failure(f"{path} is source code that the target uses; choose another output")
        with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(text.encode())
            os.replace(draft, path.resolve())
    except OSError as error:
        raise _Failure(f"cannot write {path}: {error.strerror}") from None


def _target(text: str, wrt: str | None, examples: str | None) -> Target:
    location, _, path = text.rpartition(":")
    if not location or not all(part.isidentifier() for part in path.split(".")):
        raise _Failure(f"{text!r} is not a target: use file.py:function or package.module:function")
    module = _load(location)
    try:
        function: Any = functools.reduce(getattr, path.split("."), module)
    except AttributeError:
        raise _Failure(f"{location} has no `{path}`") from None
    chosen: Sequence[int | str] = [1 if "." in path and _takes_self(function) else 0]
    if isinstance(function, Gradient):
        function, chosen = function.definition()
    if not isinstance(function, FunctionType):
        raise _Failure(f"`{path}` is a {type(function).__name__}, not a function written in Python")
    try:
        names = parameter_names(function, [n.strip() for n in wrt.split(",")] if wrt else chosen)
    except TypeError as error:
        raise _Failure(error) from None
    given = None if examples is None else _evaluate(examples, module)
    return Target(path.replace(".", "_"), function, list(dict.fromkeys(names)), given)


def _takes_self(function: Any) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_varnames[:1] == ("self",)


def _load(location: str) -> ModuleType:
    sys.dont_write_bytecode = True  # cached bytecode could outlive an edit in the same second
    is_file = location.endswith(".py") or os.sep in location
    if is_file and not Path(location).is_file():
        raise _Failure(f"there is no file {location}")
    try:
        if is_file:
            return _load_file(Path(location).resolve())
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(location)
    except (Exception, SystemExit) as error:
        raise _Failure(f"importing {location} failed: {type(error).__name__}: {error}") from None


def _load_file(file: Path) -> ModuleType:
    """Import it under the name that the written module will use for it."""
    root, parts = file.parent, [file.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    name = ".".join(parts).removesuffix(".__init__")
    sys.path.insert(0, str(root))
    spec = importlib.util.spec_from_file_location(name, file)
    if len(parts) > 1 or spec is None or spec.loader is None:
        return importlib.import_module(name)
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def _evaluate(examples: str, module: ModuleType) -> tuple[Sequence[Any], dict[str, Any]]:
    """The arguments, written as in a call. They may use `np` and the module's own names."""
    try:
        return eval(f"(lambda *a, **k: (a, k))({examples}\n)", {"np": np, **vars(module)})  # type: ignore[no-any-return]
    except Exception as error:
        raise _Failure(f"--args {examples!r} failed: {type(error).__name__}: {error}") from None
