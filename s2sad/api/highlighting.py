"""Colour emitted Python. Pygments loads on first use, to keep `import s2sad` quick."""

from __future__ import annotations

from typing import Any


class Source(str):
    """Python source that a notebook shows in colour, and IPython without quotes and escapes."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        # It brings its own background, so that it reads on any theme.
        return _highlight(self, "html", noclasses=True, prestyles="color: #000; background: none")

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(self)


def for_terminal(source: str) -> str:
    return _highlight(source, "terminal")


def _highlight(source: str, formatter: str, **options: Any) -> str:
    from pygments import formatters, highlight, lexers

    python = lexers.get_lexer_by_name("python")
    return str(highlight(source, python, formatters.get_formatter_by_name(formatter, **options)))
