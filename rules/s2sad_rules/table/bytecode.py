"""Questions about bytecode: the code inside a function, and the errors that it is ready for."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType


def codes_in(code: CodeType) -> list[CodeType]:
    """This code, and that of every function and class inside it."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [code, *(found for one in inner for found in codes_in(one))]


@functools.lru_cache(maxsize=1024)
def expects(code: CodeType, error: type[BaseException]) -> bool:
    """Does the code name this error, or have a handler that may be wide enough for it?"""
    if error.__name__ in code.co_names:
        return True
    steps = [step.opname for step in dis.get_instructions(code)]
    if ("PUSH_EXC_INFO", "POP_TOP") in itertools.pairwise(steps):  # a bare `except`
        return True
    has_handler = "CHECK_EXC_MATCH" in steps or "suppress" in (*code.co_names, *code.co_consts)
    return has_handler and any(base.__name__ in code.co_names for base in error.__mro__)
