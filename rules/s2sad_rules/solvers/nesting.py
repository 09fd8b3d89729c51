"""What code inside a derivative may ask about the outer derivatives that follow it."""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import reaches_tracked
from s2sad_rules.table.forms import followed


def is_followed() -> bool:
    """Is there any?"""
    return False


@followed(f"{__name__}.is_followed")
def _follow_question(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> bool:
    return True


def varies(*values: Any) -> bool:
    """Does any of them differentiate one of these?"""
    return False


@followed(f"{__name__}.varies")
def _follow_varies(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> bool:
    return memory.holds_tracked(args) or varies(*args)


def is_under_reverse_mode(subject: Any) -> bool:
    """Does any of them run in reverse mode, and reach a differentiated value from `subject`?"""
    return False


@followed(f"{__name__}.is_under_reverse_mode")
def _follow_mode(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> bool:
    is_here = not memory.is_forward and reaches_tracked(memory, args[0])
    return is_here or is_under_reverse_mode(args[0])


def with_tangents(value: Array) -> list[Array]:
    """The value and its tangents of every order, so that error control can see them all."""
    return [value]


@followed(f"{__name__}.with_tangents")
def _follow_tangents(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> list[Array]:
    has_tangent = memory.is_forward and memory.is_tracked(args[0])
    return with_tangents(args[0]) + (with_tangents(memory.read(args[0])) if has_tangent else [])
