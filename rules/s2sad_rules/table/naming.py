"""Name a callee as its user knows it, and tell installed code from the user's own."""

from __future__ import annotations

import sys
import sysconfig
from types import FunctionType, MethodType, ModuleType
from typing import Any

from s2sad_rules.table.forms import bookkeeping

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def is_installed_file(file: str) -> bool:
    return file.startswith(_INSTALLED) or "site-packages" in file


@bookkeeping
def describe(callee: Any) -> str:
    name = public_name(callee)
    return f"`{name}`" if name else f"this {type(callee).__name__} object"


@bookkeeping
def public_name(callee: Any) -> str | None:
    """With the outermost module that exports it, not the private one that defines it."""
    if type(callee) is MethodType:
        owner = callee.__self__ if isinstance(callee.__self__, type) else type(callee.__self__)
        return f"{public_name(owner)}.{getattr(callee.__func__, '__name__', '__call__')}"
    if hasattr(type(callee), "__getattr__"):
        return None  # asking it anything would run its code
    name = getattr(callee, "__qualname__", None) or getattr(callee, "__name__", None)
    if not isinstance(name, str):
        return None
    name, module = name.removeprefix("function "), getattr(callee, "__module__", None)  # of f2py
    if not isinstance(module, str) or module in ("builtins", "__main__"):
        return name
    parts, root = module.lstrip("_").split("."), name.partition(".")[0]
    defined = _exports(module).get(root, callee)
    homes = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
    return f"{next((h for h in homes if _exports(h).get(root) is defined), module)}.{name}"


def _exports(module: str) -> dict[str, Any]:
    return getattr(sys.modules.get(module), "__dict__", {})


@bookkeeping
def ways_out(callee: Any) -> str:
    """What to do about a call that cannot be followed."""
    name = public_name(callee)
    has_state = not isinstance(getattr(callee, "__self__", None) if name else 0, ModuleType | None)
    is_method = type(callee) is FunctionType and "." in callee.__qualname__
    if (
        name is None
        or has_state
        or is_method
        or isinstance(callee, type)
        or hasattr(callee, "__objclass__")
    ):
        name, first = "f", "move that step into a function `f` of plain arrays, and "
    else:
        first = ""
    return (
        "If it needs no derivative, pass it `s2sad.stop_gradient(x)`.\n"
        f"Otherwise {first}call `s2sad.register_differences({name})` once, "
        f"or give it a rule with `s2sad.register_vjp({name})`."
    )
