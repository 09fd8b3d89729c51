"""Texts that a loop makes, prints or logs. Python handles them, so that the loop stays compiled."""

from __future__ import annotations

import logging
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import gast

from s2sad.native.lower.calls import Method
from s2sad.native.lower.exchange import Effect
from s2sad.native.lower.values import PYTHON, Number, Text, flattened, literal
from s2sad.native.scalar.integers import FALSE

_LEVELS = ("debug", "info", "warning", "error", "critical", "log")
_SHOWING = [
    print,
    *(getattr(logging, level) for level in _LEVELS),
    *(Method(logging.Logger, level) for level in _LEVELS),
]
_MAKING_TEXT = [str, repr, format, Method(str, "format")]


def effect_of(callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Effect | None:
    """None if the call has nothing to do with text."""
    if callee in _SHOWING and "file" not in kwargs:
        return Effect.DEFERRED
    is_operator = callee in (operator.mod, operator.add) and isinstance(args[0], str | Text)
    return Effect.TEXT if is_operator or callee in _MAKING_TEXT else None


def known_text(callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
    """A text that is made of constants, such as the key `f"w{layer}"` of a loop's first pass."""
    is_plain = (type(x) is str or _is_known_number(x) for x in flattened(args, keeps_lists=True))
    if kwargs or not all(is_plain):
        return None
    found: str = (str.format if isinstance(callee, Method) else callee)(*map(literal, args))
    return found


def _is_known_number(value: Any) -> bool:
    is_python = isinstance(value, Number) and value.form is PYTHON and value.is_integer is FALSE
    return is_python and value.term.op == "constant"


def template_of(node: gast.JoinedStr) -> str:
    """What `str.format` turns into the value of an f-string, given its fields."""
    parts = []
    for part in node.values:
        if isinstance(part, gast.FormattedValue):
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            spec = f":{template_of(part.format_spec)}" if part.format_spec else ""
            parts.append(f"{{{conversion}{spec}}}")
        else:
            parts.append(part.value.replace("{", "{{").replace("}", "}}"))
    return "".join(parts)
