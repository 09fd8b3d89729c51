"""A value that differs from item to item. It acts as each item's would, or raises."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import PYTHON_NUMBERS, Array
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.table.forms import Function

_SCALARS = frozenset([*PYTHON_NUMBERS, *np.sctypeDict.values()]) - {np.str_, np.bytes_, np.object_}
_BASIC = frozenset([int, slice, type(None), type(...), np.int64])
_ALL = slice(None)
_METHODS = frozenset(
    "all any argmax argmin argsort clip cumprod cumsum diagonal dot max mean min "  # noqa: SIM905
    "prod ravel repeat round squeeze std sum swapaxes take trace var".split()
)


class Unbatchable(Exception):
    """The items must go one by one."""


class Diverged(Unbatchable):
    """Python has asked for one answer, which only the items that `agree` share with the first."""

    def __init__(self, agree: Array) -> None:
        self.agree = agree


@dataclass
class Batch:
    """The run in progress. It counts entries, from which the next run's size is chosen."""

    size: int
    numpy: Any  # NumPy, as code that runs on the batch sees it
    batches_new_arrays: bool = False  # what `zeros` and its kin make may be filled item by item
    keeps_values: bool = False  # until it ends, as a tape does
    largest: int = 0
    total: int = 0
    # Owners of data, by id, that each item may or may not share with another array.
    in_doubt: dict[int, Array] = field(default_factory=dict)


current: ContextVar[Batch] = ContextVar("batch")
forms: dict[Any, Function] = {}  # NumPy's functions, for arguments of which some are batched


class Batched:
    """`items[i]` is the value in item i. With no axis of its own, that is a scalar."""

    __slots__ = ("items",)
    __hash__ = None  # type: ignore[assignment]
    device = "cpu"

    def __init__(self, items: Array) -> None:
        self.items, batch, size = items, current.get(), items.size
        batch.total += size
        if size > batch.largest:
            batch.largest = size

    shape = property(lambda self: self.items.shape[1:])
    ndim = property(lambda self: self.items.ndim - 1)
    size = property(lambda self: self.items.size // len(self.items))
    dtype = property(lambda self: self.items.dtype)
    T = property(lambda self: apply(np.transpose, self))
    mT = property(lambda self: apply(np.swapaxes, self, -1, -2))
    real = property(lambda self: type(self)(self.items.real))
    imag = property(lambda self: type(self)(self.items.imag))

    def __getattr__(self, name: str) -> Function:
        if name not in _METHODS:
            raise AttributeError(name)
        return lambda *args, **kwargs: apply(getattr(np, name), self, *args, **kwargs)

    def copy(self) -> Batched:
        return type(self)(self.items.copy())

    def astype(self, dtype: Any, copy: bool = True) -> Batched:
        is_same = not copy and self.dtype == dtype
        return self if is_same else type(self)(self.items.astype(dtype, order="C"))

    def conj(self) -> Batched:
        """Unlike the function, the method gives a real array itself."""
        return Batched(self.items.conj()) if self.dtype.kind == "c" else self

    conjugate = conj

    def __invert__(self) -> Batched:
        if self.items.ndim == 1 and self.dtype.kind == "b":
            raise Unbatchable  # Python's own booleans give -1 and -2
        return Batched(~self.items)

    def for_writing(self) -> Array:
        doubted = current.get().in_doubt
        if not self.items.flags.writeable or (doubted and id(owner_of(self.items)) in doubted):
            raise Unbatchable
        return self.items

    def flatten(self) -> Batched:
        return Batched(self.items.copy().reshape(len(self.items), self.size))

    def reshape(self, *shape: Any) -> Any:
        return apply(np.reshape, self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return apply(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def __len__(self) -> int:
        return len(self.items[0])

    def __iter__(self) -> Iterator[Batched]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Batched:
        if type(index) is slice:
            return Batched(self.items[:, index])
        if type(index) is int and self.items.ndim == 2:
            return Batched(self.items[:, index].copy())
        whole, is_basic = batch_index(index, self)
        part = self.items[whole]
        if part.ndim > 1 and is_basic:
            return Batched(part)
        if part.ndim > 1:
            if type(whole[0]) is np.ndarray and whole[0].ndim == 1 and self.items.flags.writeable:
                raise Unbatchable  # each item's part would be a view, at a place of its own
            return Batched(np.ascontiguousarray(part))
        return Boxed(part) if whole[-1] is ... else Batched(part.copy())

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.items.ndim == 1:
            raise Unbatchable
        whole = (_ALL, index) if type(index) in _BASIC else batch_index(index, self)[0]
        self.for_writing()[whole] = with_rank(value, self.items[whole].ndim - 1)

    def _shared(self) -> Any:
        """Python asks for one answer, which there is if all items agree."""
        if self.ndim:
            raise Unbatchable
        if not (agree := self.items == self.items[0]).all():
            raise Diverged(agree)
        return self.items[0]

    def __bool__(self) -> bool:
        return bool(self._shared())

    def __index__(self) -> int:
        return operator.index(self._shared())

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise Unbatchable

    def __str__(self) -> str:
        raise Unbatchable

    __repr__ = __str__

    def __array_namespace__(self) -> Any:
        return current.get().numpy

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "at":  # it would write even to a read-only array
            raise Unbatchable
        if method != "__call__" or kwargs or ufunc.signature or ufunc.nout > 1:
            return apply(ufunc if method == "__call__" else getattr(ufunc, method), *args, **kwargs)
        return Batched(ufunc(*aligned(*args)))

    def __array_function__(self, function: Function, _: Any, args: Any, kwargs: Any) -> Any:
        return apply(function, *args, **kwargs)

    def __matmul__(self, other: Any) -> Any:
        return apply(np.matmul, self, other)

    def __imatmul__(self, other: Any) -> Any:
        raise Unbatchable


class Boxed(Batched):
    """An array of rank 0 in each item, which unlike a scalar can be shared and written to."""

    __slots__ = ()


def _like_pythons(plain: Function) -> Function:
    """The items may stand for Python's numbers: booleans add up to 2, and integers do not wrap."""

    def checked(x: Any, y: Any) -> Array:
        result = plain(x, y)
        if result.ndim == 1 and result.dtype.kind in "bi":
            with np.errstate(all="ignore"):
                if not np.allclose(result, plain(x * 1.0, y * 1.0)):
                    raise Unbatchable
        return result

    return checked


def _define_operators(name: str) -> None:
    plain = getattr(operator, f"__{name}__")
    plain = _like_pythons(plain) if name in ("add", "mul", "pow") else plain
    in_place = getattr(operator, f"__i{name}__", None)

    def forward(self: Batched, other: Any) -> Batched:
        if type(other) in _SCALARS:
            return Batched(plain(self.items, other))
        if type(other) is Batched and other.items.ndim == self.items.ndim:
            return Batched(plain(self.items, other.items))
        return Batched(plain(*aligned(self, other)))

    def reflected(self: Batched, other: Any) -> Batched:
        if type(other) in _SCALARS:
            return Batched(plain(other, self.items))
        return Batched(plain(*aligned(other, self)))

    def update(self: Batched, other: Any) -> Batched:
        if type(self) is Boxed:
            raise Unbatchable
        if self.items.ndim == 1:
            return forward(self, other)
        assert in_place
        in_place(self.for_writing(), with_rank(other, self.items.ndim - 1))
        return self

    setattr(Batched, f"__{name}__", forward)
    if in_place:
        setattr(Batched, f"__r{name}__", reflected)
        setattr(Batched, f"__i{name}__", update)


def _unary(plain: Function) -> Callable[[Batched], Batched]:
    return lambda self: Batched(plain(self.items))


for _name in "add sub mul truediv floordiv mod pow and or xor lt le gt ge eq ne".split():  # noqa: SIM905
    _define_operators(_name)
for _name in ("neg", "pos", "abs"):
    setattr(Batched, f"__{_name}__", _unary(getattr(operator, _name)))


def rank_of(value: Any) -> int:
    if isinstance(value, Batched):
        return int(value.items.ndim - 1)
    if type(value) is np.ndarray:
        return value.ndim
    if type(value) in _SCALARS:
        return 0
    raise Unbatchable


def with_rank(value: Any, rank: int) -> Any:
    """What NumPy broadcasts against a batch of this rank as it would against each item."""
    if not isinstance(value, Batched):
        if rank_of(value) > rank:
            raise Unbatchable
        return value
    if (missing := rank + 1 - value.items.ndim) < 0:
        raise Unbatchable
    return value.items[(_ALL, *[None] * missing)] if missing else value.items


def aligned(*operands: Any) -> Any:
    if len(operands) == 2:  # the case in tight loops
        x, y = operands
        if type(y) is Batched and _broadcasts_to(x, y.items):
            return x, y.items
        if type(x) is Batched and _broadcasts_to(y, x.items):
            return x.items, y
    rank = max(map(rank_of, operands))
    return [with_rank(operand, rank) for operand in operands]


def _broadcasts_to(plain: Any, items: Array) -> bool:
    return type(plain) in _SCALARS or (type(plain) is np.ndarray and plain.ndim < items.ndim)


def items_of(value: Any) -> Array:
    """With the batch's axis first. A value that is the same for all is repeated, with no copy."""
    if isinstance(value, Batched):
        return value.items
    if isinstance(value, list | tuple) and holds_batched(value):
        return np.stack([items_of(part) for part in value], axis=1)
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
        raise Unbatchable
    return np.broadcast_to(value := np.asarray(value), (current.get().size, *value.shape))


def batch_index(index: Any, array: Batched) -> tuple[tuple[Any, ...], bool]:
    """The index into `array.items` that picks `index` from each item, and whether it is a view."""
    parts = index if type(index) is tuple else (index,)
    if _BASIC.issuperset(map(type, parts)):
        return (_ALL, *parts), True
    picking = [i for i, part in enumerate(parts) if not isinstance(part, slice | type(...) | None)]
    if picking != list(range(picking[0], picking[-1] + 1)):
        raise Unbatchable  # NumPy would move the picked axes in front of the batch's
    if not holds_batched(parts):
        return (_ALL, *parts), all(isinstance(parts[i], np.integer | int) for i in picking)
    positions = [parts[i] for i in picking]
    if picking[0] or any(np.result_type(items_of(p)).kind not in "iu" for p in positions):
        raise Unbatchable
    own = Batched(np.arange(len(array.items)))
    return (*aligned(own, *positions), *parts[len(picking) :]), False


def holds_batched(values: Any) -> bool:
    for value in values:
        cls = type(value)
        if cls is Batched or cls is Boxed:
            return True
        if cls in _NESTS and holds_batched(value.values() if cls is dict else value):
            return True
    return False


_NESTS = frozenset([list, tuple, dict])


def apply(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A pure function's result: by its batched form if one takes this call, else item by item."""
    if form := forms.get(function):
        try:
            return form(*args, **kwargs)
        except (Unbatchable, TypeError):
            pass
    return item_by_item(function, args, kwargs)


def item_by_item(function: Function, args: Any, kwargs: Any, may_copy: bool = False) -> Any:
    """Arguments are read-only. Unless `may_copy`, the result must not be a view of one."""
    given: list[Array] = []

    def reader(node: Any) -> Callable[[int], Any]:
        if isinstance(node, Batched):
            given.append(items := read_only(node.items))
            return (lambda i: items[i, ...]) if type(node) is Boxed else items.__getitem__
        if type(node) is dict:
            values = reader(list(node.values()))
            return lambda i: dict(zip(node, values(i), strict=True))
        if type(node) in _NESTS:
            parts = [reader(part) for part in node]
            return lambda i: type(node)([part(i) for part in parts])
        if type(node) is np.ndarray:
            given.append(node := read_only(node))
        if type(node) is str and node in ("K", "A"):
            raise Unbatchable  # a batch does not keep its items' order in memory
        return lambda i: node

    def gathered(results: Any) -> Any:
        first = results[0]
        if isinstance(first, tuple | list):
            parts = [gathered(column) for column in zip(*results, strict=True)]
            return parts if isinstance(first, list) else tuple.__new__(type(first), parts)
        if type(first) is not np.ndarray and type(first) not in _SCALARS:
            if any(result != first for result in results):
                raise Unbatchable
            return first
        if not may_copy and any(np.may_share_memory(first, array) for array in given):
            raise Unbatchable
        is_boxed = type(first) is np.ndarray and not first.ndim
        return (Boxed if is_boxed else Batched)(np.array(results))

    positional, named = reader(tuple(args)), reader(dict(kwargs))
    return gathered([function(*positional(i), **named(i)) for i in range(current.get().size)])


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
