"""Builtins and standard functions that turn values into text or save them. They just run."""

from __future__ import annotations

import csv
import io
import json
import pickle
from typing import Any

import numpy as np

from s2sad_rules.runtime.follow import hooks
from s2sad_rules.runtime.memory.memory import Args, Handler, Kwargs, Memory
from s2sad_rules.runtime.unseen.texts import note_numeral, note_printed, note_saved

_SPECIAL = {str: ("__str__", "__repr__"), repr: ("__repr__",), format: ("__format__",)}
_FORMATTING = (*hooks.SHOWING, "__missing__")  # a template may look up keys
_CSV_WRITER: Any = type(csv.writer(io.StringIO()))


def to_text(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    result = callee(*_shown(memory, args), **{k: _shown(memory, [v])[0] for k, v in kwargs.items()})
    note_printed(memory, result, args, kwargs)
    if not kwargs:
        note_numeral(memory, result, callee, args)
    return result


def to_default_text(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """A compiled `__repr__` or the like, which needs its receiver as it is."""
    result = callee(*args, **kwargs)
    note_printed(memory, result, args)
    return result


def _by_special_method(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if not args or not any(hooks.hook(type(args[0]), name) for name in hooks.SHOWING):
        return to_text(memory, callee, args, kwargs)
    cls: Any = type(args[0])
    rest = list(args[1:] or [""]) if callee is format else []
    if callee is format and cls.__format__ is object.__format__ and rest == [""]:
        return memory.call(str, args[0])
    for name in _SPECIAL[callee]:
        if method := hooks.python_method(args[0], name):
            return memory.call(method, args[0], *rest)
        if getattr(cls, name) is not getattr(object, name):
            break
    return to_default_text(memory, callee, args, kwargs)


def _shown(memory: Memory, args: Args) -> list[Any]:
    return [hooks.stand_in(memory, arg, _FORMATTING) for arg in args]


def _print(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return print(*[memory.call(str, arg) for arg in args], **kwargs)


def log(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    return callee(*_shown(memory, args), **kwargs)


def _dumps(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    note_saved(memory, args, kwargs)
    return callee(*args, **kwargs)


PRINTERS: dict[Any, Handler] = {
    **dict.fromkeys(_SPECIAL, _by_special_method),
    **dict.fromkeys([ascii, str.format, str.format_map, str.__mod__], to_text),
    **dict.fromkeys([np.array2string, np.array_str, np.array_repr], to_default_text),
    **dict.fromkeys([np.format_float_positional, np.format_float_scientific], to_default_text),
    **dict.fromkeys([json.dump, json.dumps, pickle.dump], _dumps),
    **dict.fromkeys([np.save, np.savez, np.savez_compressed], _dumps),
    **dict.fromkeys([_CSV_WRITER.writerow, _CSV_WRITER.writerows], _dumps),
    print: _print,
}
