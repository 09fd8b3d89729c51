"""`eval` of an expression that was compiled beforehand, and so has no source.

Each name gives the code an operand that hands its operations to the memory. Nothing else ever sees
one: it is unwrapped on the way into each operation, and at the end.
"""

from __future__ import annotations

import builtins
import dis
import operator
from types import CodeType
from typing import Any

from s2sad_rules.runtime.memory.memory import Memory
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping

# What an operand cannot intercept: identity, text, keys, assignment, and code of its own.
_UNSEEN = ("IS_OP", "CONTAINS", "NONE", "FORMAT", "_SET", "_MAP", "STORE", "MAKE_FUNCTION")
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHERS = "neg pos invert lt le gt ge eq ne getitem"


@bookkeeping
def is_simple(code: Any) -> bool:
    if not isinstance(code, CodeType):
        return False
    return not any(word in step.opname for step in dis.get_instructions(code) for word in _UNSEEN)


def evaluate(memory: Memory, code: Any, scope: dict[str, Any], names: Any) -> Any:
    operands: Any = _Names(memory, scope, names)
    return _unwrapped(eval(code, {}, operands))


class _Names:
    def __init__(self, memory: Memory, scope: dict[str, Any], names: Any) -> None:
        self.memory, self.scope, self.names = memory, scope, names

    def __getitem__(self, name: str) -> _Operand:
        allowed = self.scope.get("__builtins__", builtins)
        for table in (self.names, self.scope, getattr(allowed, "__dict__", allowed) or {}):
            try:
                return _Operand(self.memory, self.memory.attempt(operator.getitem, table, name))
            except KeyError:
                pass
        raise NameError(f"name {name!r} is not defined")


class _Operand:
    __slots__ = ("_s2sad_memory", "_s2sad_value")

    def __init__(self, memory: Memory, value: Any) -> None:
        self._s2sad_memory, self._s2sad_value = memory, value

    def __call__(self, /, *args: Any, **kwargs: Any) -> _Operand:
        return _apply(self, operator.call, [self, *args], kwargs)

    def __getattr__(self, name: str) -> _Operand:
        return _apply(self, getattr, [self, name], {})

    def __bool__(self) -> Any:
        return self._s2sad_memory.call(bool, self._s2sad_value)

    def __index__(self) -> Any:
        return self._s2sad_memory.call(operator.index, self._s2sad_value)

    def __repr__(self) -> str:
        raise Refusal(
            "an expression without source makes text", "Give `eval` the expression's text."
        )

    def __iter__(self) -> Any:
        memory = self._s2sad_memory
        return iter([_Operand(memory, item) for item in memory.call(list, self._s2sad_value)])


def _apply(operand: _Operand, function: Any, args: list[Any], kwargs: Any) -> _Operand:
    memory = operand._s2sad_memory
    return _Operand(memory, memory.call(function, *_unwrapped(args), **_unwrapped(kwargs)))


def _method(name: str, is_reflected: bool) -> Any:
    function = getattr(operator, f"__{name}__")

    def method(self: _Operand, *others: Any) -> _Operand:
        return _apply(self, function, [*others, self] if is_reflected else [self, *others], {})

    return method


for _name in [*_ARITHMETIC.split(), *_OTHERS.split()]:
    setattr(_Operand, f"__{_name}__", _method(_name, False))
for _name in _ARITHMETIC.split():
    setattr(_Operand, f"__r{_name}__", _method(_name, True))


@bookkeeping
def _unwrapped(value: Any) -> Any:
    if type(value) is _Operand:
        return value._s2sad_value
    if type(value) in (list, tuple):
        return type(value)(map(_unwrapped, value))
    if type(value) is dict:
        return {key: _unwrapped(item) for key, item in value.items()}
    if type(value) is slice:
        return slice(*_unwrapped([value.start, value.stop, value.step]))
    return value
