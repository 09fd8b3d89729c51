"""The `s2sad` command: its options, and how it ends."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from s2sad import __version__
from s2sad.cli import commands
from s2sad.cli.output import Failure, note
from s2sad_rules import UnsupportedError

_EXAMPLES = {
    "transform": [
        "model.py:loss",
        "model.py:loss model.py:Layer.energy --wrt x -o model_grad.py",
        'package.model:loss --args "np.ones(3), 2.0" -o model_grad.py --check',
        "model.py:residuals --mode forward",
    ],
    "check": ['model.py:loss --args "np.ones(3), 2.0" --wrt x,k'],
    "explain": ['model.py:loss --args "np.ones(10_000), 2.0"'],
    "rules": ["linalg"],
}
_TARGET = "file.py:function or package.module:function"
_ARGUMENTS = "arguments as in a call, which may use `np` and the module's own names"


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    if getattr(options, "check", False) and not options.output:
        parser.error("--check needs -o, the file to compare with")
    try:
        options.run(options)
        sys.stdout.flush()
    except (Failure, UnsupportedError) as failure:
        note(failure)
        return 1
    except BrokenPipeError:  # as under `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return 0


def _examples(*names: str) -> str:
    lines = (f"  s2sad {name} {rest}".rstrip() for name in names for rest in _EXAMPLES[name])
    return "\n".join(["examples:", *lines])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "s2sad",
        description="Differentiate NumPy and CuPy code, from source to source.",
        epilog=_examples(*_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"s2sad {__version__}")
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None]) -> Callable[..., object]:
        added = choices.add_parser(
            run.__name__,
            help=run.__doc__,
            description=run.__doc__,
            epilog=_examples(run.__name__),
            formatter_class=parser.formatter_class,
        )
        added.set_defaults(run=run)
        return added.add_argument

    add = command(commands.transform)
    add("targets", nargs="+", metavar="TARGET", help=_TARGET)
    _add_call_options(add, needs_arguments=False)
    add("--mode", choices=("reverse", "forward"), default="reverse", help="forward gives NAME_jvp")
    add("-o", "--output", metavar="OUT.py", type=Path, help="where to write (default: stdout)")
    add("--check", action="store_true", help="write nothing, and exit 1 if OUT.py is stale")

    add = command(commands.check)
    add("target", metavar="TARGET", help=_TARGET)
    _add_call_options(add, needs_arguments=True)
    add("--rtol", type=float, help="relative tolerance (default: 1e-5, or 1e-2 for float32)")
    add("--jit", action="store_true", help="check the gradient that jit=True gives")

    add = command(commands.explain)
    add("target", metavar="TARGET", help=_TARGET)
    _add_call_options(add, needs_arguments=False)
    add("--jit", action=argparse.BooleanOptionalAction, default=True, help="report on jit=True")

    add = command(commands.rules)
    add("word", nargs="?", default="", metavar="WORD", help="only names that contain this")
    return parser


def _add_call_options(add: Callable[..., object], needs_arguments: bool) -> None:
    add("--args", metavar="EXPR", required=needs_arguments, help=_ARGUMENTS)
    add("--wrt", metavar="a,b", help="the parameters to differentiate (default: the first)")
