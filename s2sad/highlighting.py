"""Colour emitted Python. Pygments loads on first use, to keep `import s2sad` quick."""

from __future__ import annotations

from typing import Any


def for_terminal(source: str) -> str:
    return _highlight(source, "terminal")


def for_notebook(source: str) -> str:
    """HTML that brings its own colours and background, so it reads on any theme."""
    return _highlight(source, "html", noclasses=True, prestyles="color: #000; background: none")


def _highlight(source: str, formatter: str, **options: Any) -> str:
    from pygments import formatters, highlight, lexers

    python = lexers.get_lexer_by_name("python")
    return str(highlight(source, python, formatters.get_formatter_by_name(formatter, **options)))
