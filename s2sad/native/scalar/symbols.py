"""Stand-ins for one element of an array, on which chains and rule bodies run to give terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

from s2sad.native.scalar import foreign
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.complex_formulas import COMPLEX, Pair
from s2sad.native.scalar.real_formulas import BOOLEAN, FLOATING, INTEGER
from s2sad.native.scalar.terms import (
    BOOL,
    FLOAT64,
    DType,
    Term,
    cast,
    constant,
    load,
    mixed_call,
    select,
)
from s2sad_rules.table import registry

# Mixed with a signed integer, uint64 has comparisons that no common dtype can make.
DTYPES = frozenset(np.dtype(code) for code in "?bhiqBHIfdFD")

_FORMULAS = {"b": BOOLEAN, "i": INTEGER, "u": INTEGER, "f": FLOATING, "c": COMPLEX}
_PYTHON_ZEROS = {"b": False, "i": 0, "f": 0.0, "c": 0j}
_ALIASES = {
    "abs": "absolute", "conj": "conjugate", "pow": "power", "atan2": "arctan2", "mod": "remainder",
}  # fmt: skip
_KEEP_INTEGERS = {"numpy.real", "numpy.imag", "numpy.clip", "numpy.where", "s2sad_rules.abs2"}


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: apply(f"numpy.{name}", *(operands[::-1] if reflected else operands))


@dataclass(frozen=True, eq=False)
class Symbol:
    """One term, or two for a complex number. A weak symbol promotes as a Python number does."""

    parts: tuple[Term, ...]
    weak: bool = False

    shape, ndim, device = (), 0, None
    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("absolute"), _operator("invert")

    def __array_namespace__(self) -> SymbolicNamespace:
        return SymbolicNamespace()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> Symbol:
        name = registry.name_of(ufunc) or ""
        if name in FLOATING or not name.startswith(foreign.PREFIX):
            return apply(name, *operands)
        return foreign_call(name, list(map(as_symbol, operands)))

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Declined("a rule needs the numbers themselves")

    def __bool__(self) -> bool:
        raise Declined("a rule branches on a value")

    @property
    def dtype(self) -> DType:
        real = self.parts[0].dtype
        return real if len(self.parts) == 1 else np.result_type(real, np.complex64)

    def parts_as(self, dtype: DType) -> tuple[Term, ...]:
        if dtype == BOOL and len(self.parts) == 2:
            return (cast(self.parts[0], BOOL) | cast(self.parts[1], BOOL),)
        if dtype.kind in "iu" and self.weak and not _fits(self.parts[0], dtype):
            raise Declined(f"a Python integer may not fit {dtype}")
        real = part_dtype(dtype)
        parts = tuple(cast(part, real) for part in self.parts)
        return (*parts, constant(0, real))[:2] if dtype.kind == "c" else parts


def _fits(term: Term, dtype: DType) -> bool:
    if term.op == "constant":
        return bool(np.iinfo(dtype).min <= term.value <= np.iinfo(dtype).max)
    return bool(np.can_cast(term.dtype, dtype))


def part_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def operand(position: int, dtype: DType, weak: bool = False) -> Symbol:
    parts = range(2 if dtype.kind == "c" else 1)
    return Symbol(tuple(load(position, part, part_dtype(dtype)) for part in parts), weak)


def as_symbol(value: Any) -> Symbol:
    if isinstance(value, Symbol):
        return value
    dtype = np.asarray(value).dtype
    if dtype not in DTYPES or np.ndim(value):
        raise Declined(f"no kernel holds {value!r}")
    parts = (value.real, value.imag) if dtype.kind == "c" else (value,)
    weak = not isinstance(value, np.generic | np.ndarray)
    return Symbol(tuple(constant(part, part_dtype(dtype)) for part in parts), weak)


def apply(name: str, *operands: Any) -> Symbol:
    """The function with this rule name, promoted as NumPy would. Weak operands give a weak one."""
    symbols = [as_symbol(x) for x in operands]
    weak = all(x.weak for x in symbols)
    if name == "numpy.where":
        return Symbol(_where(*symbols), weak)
    dtype = _computing_dtype(name, symbols)
    formula = _FORMULAS[dtype.kind].get(name)
    if formula is None:
        raise Declined(f"no formula for {name} in {dtype}")
    converted = [x.parts_as(dtype) for x in symbols]
    found = formula(*(Pair(*parts) if dtype.kind == "c" else parts[0] for parts in converted))
    return Symbol(tuple(found) if isinstance(found, tuple) else (found,), weak)


def foreign_call(name: str, operands: Sequence[Symbol]) -> Symbol:
    classes = [type(_PYTHON_ZEROS[x.dtype.kind]) if x.weak else x.dtype for x in operands]
    if (function := foreign.find(name, classes)) is None:
        raise Declined(f"`{name}` has no loop kernel for these arguments")
    pairs = zip(operands, function.parameters, strict=True)
    return Symbol((mixed_call(function.op, [x.parts_as(dtype)[0] for x, dtype in pairs]),))


def _where(condition: Symbol, chosen: Symbol, otherwise: Symbol) -> tuple[Term, ...]:
    dtype = _computing_dtype("numpy.where", [chosen, otherwise])
    choose = partial(select, *condition.parts_as(BOOL))
    return tuple(map(choose, chosen.parts_as(dtype), otherwise.parts_as(dtype)))


def _computing_dtype(name: str, symbols: list[Symbol]) -> DType:
    dtype = np.result_type(*(_PYTHON_ZEROS[x.dtype.kind] if x.weak else x.dtype for x in symbols))
    ufunc = getattr(np, name.removeprefix("numpy."), None)
    if isinstance(ufunc, np.ufunc):
        dtype = ufunc.resolve_dtypes((dtype,) * ufunc.nin + (None,) * ufunc.nout)[0]
    elif name not in _KEEP_INTEGERS and dtype.kind not in "fc":
        dtype = FLOAT64
    if dtype not in DTYPES:
        raise Declined(f"{name} computes in {dtype}")
    return dtype


class SymbolicNamespace:
    """The `xp` that rule bodies get."""

    pi, inf, nan = np.pi, np.inf, np.nan

    def __getattr__(self, name: str) -> Callable[..., Symbol]:
        return partial(apply, f"numpy.{_ALIASES.get(name, name)}")

    def zeros_like(self, like: Any) -> Symbol:
        return self.full_like(like, 0)

    def ones_like(self, like: Any) -> Symbol:
        return self.full_like(like, 1)

    def full_like(self, like: Any, fill: Any) -> Symbol:
        like = as_symbol(like)
        return Symbol(as_symbol(fill).parts_as(like.dtype), like.weak)

    def asarray(self, value: Any, device: None = None) -> Symbol:
        return as_symbol(value)
