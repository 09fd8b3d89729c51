"""Print a stretch of code as a C function of its own, which is given the names that it reads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from s2sad.native.host.spelling import Scalars, braced, type_name
from s2sad.native.lower.inputs import slot_format
from s2sad.native.scalar.terms import DType

Named = tuple[str, DType]


class Outlined(NamedTuple):
    text: str
    given: list[Named]  # what to pass for `in`


def outlined(c: Scalars, name: str, parameters: str, lines: list[str]) -> Outlined:
    """The function takes `w`, `in` and the `parameters`, and goes on with the tape."""
    words = set(re.findall(r"\w+", "\n".join(lines)))
    read = {n: term.dtype for scope in c.scopes for term, n in scope.names.items() if n in words}
    body = [
        "char *top = w->cursor;",
        "i64 fuel = w->fuel;",
        *(f"const {line}" for line in declared(read.items(), "in")),
        *lines,
        "w->cursor = top, w->fuel = fuel;",
        "return DONE;",
    ]
    head = f"APART int {name}(workspace *w, const slot *in, {parameters})"
    return Outlined("\n".join(braced(head, body)), list(read.items()))


def slot(array: str, position: int, dtype: DType) -> str:
    return f"{array}[{position}].{slot_format(dtype)}"


def packed(values: Sequence[Named]) -> str:
    items = [f"{{.{slot_format(dtype)} = {name}}}" for name, dtype in values]
    return f"{{{', '.join(items) or '0'}}}"


def declared(variables: Iterable[Named], array: str) -> list[str]:
    return [
        f"{type_name(dtype)} {name} = {slot(array, position, dtype)};"
        for position, (name, dtype) in enumerate(variables)
    ]
