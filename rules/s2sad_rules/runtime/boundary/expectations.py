"""What a written module assumes of a value, in words that are both read by people and checked.

"any"                                 nothing
"real or complex array of rank 2"     fields, then "scalar", "array" or "value", then a rank
"None", "str", "range", "slice", ...  that type
("tuple", [A, B])                     a tuple with these items
("list", {"<any>": A})                a container of that class with these entries
("is", "model.relu")                  the function, class or module of that name
("equals", 2.5)                       that very number or text
"""

from __future__ import annotations

import re
from types import FunctionType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import field_of, is_array, is_device_array

FIELD_WORDS = {"b": "boolean", "i": "integer", "f": "real", "c": "complex"}
ANY_KEY, KEYS = "<any>", "<keys>"
_NUMBER = re.compile(r"(.+) (scalar|array|value|dtype)(?: of rank (\d+))?")


def check(name: str, value: Any, expected: Any) -> None:
    if not _fits(value, expected):
        found = f"{type(value).__name__}"
        if field := field_of(value):
            found = f"{FIELD_WORDS[field]} {found} of rank {getattr(value, 'ndim', 0)}"
        raise TypeError(
            f"this module was written for `{name}` as {expected!r}, but it is a {found}: "
            "run `s2sad transform` again, with --args like these"
        )


def name_of(value: Any) -> str | None:
    """NumPy's and SciPy's go by the bare name, as their modules may change with a release."""
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    if not isinstance(value, FunctionType | type) or package in ("numpy", "scipy"):
        return getattr(value, "__name__", None)
    return f"{value.__module__}.{value.__qualname__}"


def _fits(value: Any, expected: Any) -> bool:
    if isinstance(expected, str):
        if number := _NUMBER.fullmatch(expected):
            return _fits_number(value, *number.groups())
        return expected in ("any", "None" if value is None else type(value).__name__)
    cls, contents = expected
    if cls == "is":
        return bool(name_of(value) == contents)
    if cls == "equals":
        return type(value) is type(contents) and bool(value == contents)
    if type(value).__name__ != cls:
        return False
    if isinstance(contents, list):
        return len(value) == len(contents) and all(map(_fits, value, contents))
    if isinstance(value, list | tuple):
        return all(ANY_KEY in contents and _fits(item, contents[ANY_KEY]) for item in value)
    entries = value if isinstance(value, dict) else vars(value)
    return all(
        _fits(key, contents.get(KEYS, "any"))
        and (expected := contents.get(key, contents.get(ANY_KEY))) is not None
        and _fits(item, expected)
        for key, item in entries.items()
    )


def _fits_number(value: Any, fields: str, form: str, rank: str | None) -> bool:
    if form == "dtype":
        value = np.zeros((), value) if isinstance(value, np.dtype) else None
    if FIELD_WORDS.get(field_of(value) or "") not in fields.split(" or "):
        return False
    if rank is not None and getattr(value, "ndim", 0) != int(rank):
        return False
    if form == "scalar":
        return not is_array(value) or (is_device_array(value) and not value.ndim)
    return form != "array" or is_array(value)
