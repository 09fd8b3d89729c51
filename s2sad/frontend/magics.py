"""The code that was given to IPython's `%time` and its kin, which compile it and keep no text."""

from __future__ import annotations

import ast
import contextlib
import re
import sys
from collections.abc import Iterator
from typing import Any

FILES = ("<timed eval>", "<timed exec>", "<magic-timeit>")  # as their code objects name it
_CALLS = ("run_line_magic", "run_cell_magic")
_OPTIONS = re.compile(r"^(?:-[nrp]\s*\d+\s+|-v\s*\w+\s+|-[tcqo]+\s+|--[\w-]+\s+)*")


def timed_sources() -> Iterator[tuple[str, list[str]]]:
    """A name and the lines of each piece of timed code in this process, the latest first."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cells = list(enumerate(shell.history_manager.input_hist_parsed)) if shell else []
    for number, cell in reversed(cells):
        for count, text in enumerate(_timed_in(cell, shell), 1):
            yield f"<timed code {count} of cell {number}>", text.splitlines(keepends=True)


def _timed_in(cell: str, shell: Any) -> Iterator[str]:
    """IPython has turned each magic into a call, with its code in strings."""
    with contextlib.suppress(SyntaxError):
        for node in ast.walk(ast.parse(cell)) if "_magic(" in cell else ():
            if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in _CALLS:
                for text in [a.value for a in node.args[1:] if isinstance(a, ast.Constant)]:
                    yield (code := shell.transform_cell(_OPTIONS.sub("", str(text))))
                    yield from _timed_in(code, shell)
