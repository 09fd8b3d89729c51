"""Find what a region reads from outside by its path, and the type that the code depends on."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from s2sad.analysis import kinds
from s2sad.frontend.scope import Scope
from s2sad.native.arrays.inputs import is_in_c_order
from s2sad.native.lower.values import PYTHON_DTYPES
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import INT
from s2sad.native.scalar.terms import BOOL, FLOAT64

# A parameter's position, a `Global` or a module, and then any number of steps: ("item", key),
# ("attribute", name), ("part", name), ("only", class), ("chained", steps), `LENGTH`, `COUNT`,
# `KEYS`, `VALUES`, `EACH`, or at the end `FEW`, `SMALL` or one of `TABLES`.
Path = tuple[Any, ...]
Type = tuple[Any, ...]
FindType = Callable[[Path, kinds.Kind], Type]
LENGTH, COUNT = ("length", None), ("count", None)
SHAPE = ("attribute", "shape")
KEYS, VALUES = ("keys", None), ("values", None)  # of a dict, as lists
EACH = ("each", None)  # what follows is done to every item, which gives a `Column`
LAYOUT = ("layout", None)  # for each item of a column, where it starts, and its shape
TABLES = ("layout", "places", "bounds")  # steps that give a matrix of positions

MOST_WRITTEN_OUT = 8  # passes of a loop, or items of a list
MOST_AXES = 32
FEW, SMALL = ("up to", MOST_WRITTEN_OUT), ("up to", MOST_AXES)  # an integer, as a `Count`
_MOST_UNLIKE = 64
_LONGEST_NAME = 24
_MOST_LABELS = 256  # different strings in a column
OTHER: Type = ("other",)
_COMPLEX = np.dtype(complex)
_FIELDS = {"c": _COMPLEX, "b": BOOL, "i": INT, "f": FLOAT64}  # the last that it may be is the usual


class Global(NamedTuple):
    scope: Scope | None  # None for the region's own, whose closure can differ from call to call
    path: tuple[str, ...]


class Column(NamedTuple):
    """Numbers, arrays or columns of numbers, which a kernel reads end to end as one vector."""

    items: Sequence[Any]

    @property
    def held(self) -> Sequence[Any]:
        """The objects that have the adjoints."""
        is_nested = isinstance(self.items[0], Column)
        return [x for item in self.items for x in item.items] if is_nested else self.items

    def vector(self) -> NDArray[Any]:
        held = self.held
        if isinstance(held[0], np.ndarray):
            return np.concatenate(held, axis=None)
        if type(held[0]) is str:  # each as its place among the sorted labels
            places = {label: place for place, label in enumerate(sorted(set(held)))}
            return np.fromiter(map(places.__getitem__, held), INT, len(held))
        try:
            return np.fromiter(held, type(held[0]), len(held))
        except OverflowError as error:
            raise Declined("an integer outgrows 64 bits") from error

    def pieces(self, vector: NDArray[Any]) -> Any:
        """What lies in the vector for each of the objects that it `held`."""
        if not isinstance(self.items[0], np.ndarray):
            return vector
        starts = zip(self.layout()[:, 0].tolist(), self.items, strict=True)
        return [vector[start : start + x.size].reshape(x.shape) for start, x in starts]

    def layout(self) -> NDArray[Any]:
        shapes = [(len(x.items),) if type(x) is Column else x.shape for x in self.items]
        sizes = np.prod(shapes, axis=1, dtype=INT)
        return np.column_stack([np.cumsum(sizes) - sizes, shapes])


class Part(NamedTuple):
    """The real or the imaginary part of a complex number or array."""

    whole: Any
    name: str

    @property
    def value(self) -> Any:
        return getattr(self.whole, self.name)


class Count(NamedTuple):
    """A length or another integer that the code depends on. None if it is too large for that."""

    length: int | None


def _count_of(items: Sequence[Any]) -> Count:
    """A loop could not take weights and biases in turn, so more of such items are written out."""
    length = len(items)
    if MOST_WRITTEN_OUT < length <= _MOST_UNLIKE and type(items[0]) is np.ndarray:
        return Count(length if len({getattr(x, "ndim", 0) for x in items}) > 1 else None)
    return Count(length if length <= MOST_WRITTEN_OUT else None)


def fetch(path: Path, args: Sequence[Any], scope: Scope) -> Any:
    root = path[0]
    if type(root) is int:
        value = args[root]
    else:
        value = (root.scope or scope).value(root.path) if type(root) is Global else root
    if len(path) == 1:
        return value
    try:
        if path[-1] == LAYOUT:
            return followed(value, path[1:-1]).layout()
        return followed(value, path[1:])
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        raise Declined(f"reading an input raises {error!r}") from error


def followed(value: Any, steps: Path) -> Any:
    for position, (how, key) in enumerate(steps):
        if how == "each":
            items = list(value)  # the list may change before the pullback needs its items
            return Column(_followed_in_each(items, steps[position + 1 :]))
        value = _STEPS[how](value, key)
    return value


def _followed_in_each(items: Sequence[Any], steps: Path) -> Sequence[Any]:
    for position, (how, key) in enumerate(steps):
        if how == "each":
            return [followed(item, steps[position:]) for item in items]
        if how in ("item", "attribute") and "." not in str(key):  # the quicker way
            getter = operator.itemgetter if how == "item" else operator.attrgetter
            items = list(map(getter(key), items))
        else:
            items = list(map(_STEPS[how], items, itertools.repeat(key)))
    return items


def _places(items: Sequence[Any], classes: tuple[type, ...]) -> NDArray[Any]:
    """For each item, which of the classes it has, and how many of that class come before it."""
    counters = [itertools.count() for _ in classes]
    tags = [classes.index(type(item)) for item in items]
    return np.array([(tag, next(counters[tag])) for tag in tags], INT).reshape(-1, 2)


def _bounds(items: Sequence[Any], steps: Path) -> NDArray[Any]:
    """Where the list that the steps lead to starts and ends, among all such lists end to end."""
    ends = np.cumsum([0, *(len(followed(item, steps)) for item in items)], dtype=INT)
    return np.column_stack([ends[:-1], ends[1:]])


_STEPS: dict[str, Callable[[Any, Any], Any]] = {
    "item": operator.getitem,
    "attribute": getattr,
    "keys": lambda table, _: list(table),
    "values": lambda table, _: list(table.values()),
    "part": Part,
    "only": lambda items, cls: [item for item in items if type(item) is cls],
    "places": _places,
    "chained": lambda items, steps: [x for item in items for x in followed(item, steps)],
    "bounds": _bounds,
    "length": lambda value, _: len(value),
    "count": lambda value, _: _count_of(value),
    "up to": lambda n, most: Count(n if abs(n) <= most else None),
}


def type_of(value: Any) -> Type:
    """Of an array's sizes it has only the axes of length 1, since those broadcast."""
    cls = type(value)
    if cls is np.ndarray:
        shape = value.shape
        if len(shape) > 1:
            units = tuple([size == 1 for size in shape])
            return ("array", value.dtype, units, value.flags.c_contiguous or is_in_c_order(value))
        return ("array", value.dtype, (False,), True) if shape else ("boxed", value.dtype)
    if cls in PYTHON_DTYPES:
        return ("python", PYTHON_DTYPES[cls])
    if isinstance(value, np.number | np.bool_):
        return ("scalar", value.dtype)
    if cls is Column:
        return ("column", _type_of_all(value.items))
    if cls is Part:
        return type_of(value.value)
    if cls is complex:
        return ("python", _COMPLEX)
    if cls is Count:
        return ("fixed", int, value.length)
    if isinstance(value, tuple):
        return ("tuple", cls, len(value))
    if cls in (list, dict) or (cls is FunctionType and value.__closure__):
        return ("object", cls)
    if cls is str and len(value) > _LONGEST_NAME and value.isalpha():  # as a gene's sequence is
        return ("letters",)
    is_function = inspect.isroutine(value) or hasattr(cls, "_implementation")
    if cls is str or value is None or is_function or isinstance(value, np.dtype):
        return ("fixed", cls, value)
    return ("object", cls)


def _type_of_all(items: Sequence[Any]) -> Type:
    if not items or operator.countOf(map(type, items), type(items[0])) < len(items):
        return OTHER
    if type(items[0]) is Column:
        return ("column", _type_of_all(list(itertools.chain(*(x.items for x in items)))))
    if type(items[0]) is str and 1 < len(labels := set(items)) <= _MOST_LABELS:
        return ("labels", INT, tuple(sorted(labels)))
    if (first := type_of(items[0]))[0] in ("python", "scalar", "object"):
        return first
    if first[0] == "tuple":
        return first if len(set(map(len, items))) == 1 else OTHER
    if first[0] == "array":
        items = [*{(x.dtype, x.shape, x.strides): x for x in items}.values()]
    return functools.reduce(common_type, set(map(type_of, items)))


def innermost(kind: Type) -> Type:
    return innermost(kind[1]) if kind[0] == "column" else kind


def common_type(first: Type, second: Type) -> Type:
    """The type whose code suits both, or `OTHER`."""
    match first, second:
        case ("array", dtype, units, is_ordered), ("array", other, others, is_also_ordered):
            if dtype == other and len(units) == len(others):
                both = tuple(map(min, units, others))
                return ("array", dtype, both, is_ordered and is_also_ordered)
    return first if first == second else OTHER


def trial_types(scope: Scope, has_long_lists: bool) -> FindType:
    """The usual type of each input, for trying a region before its arguments exist."""

    def find_type(path: Path, kind: kinds.Kind) -> Type:
        if path[1:] and path[-1][0] in TABLES:
            return ("array", INT, (False, False), True)
        is_counted = path[-1] in (COUNT, FEW, SMALL) and EACH not in path
        if (kind is kinds.UNKNOWN or is_counted) and type(path[0]) is not int:
            return type_of(fetch(path, (), scope))
        found = (
            type_of(Count(4 if SHAPE in path else 2))
            if path[-1] in (FEW, SMALL)
            else usual_type(kind)
        )
        if path[-1] == COUNT:  # matrices are likely to be the few layers of a model
            has_matrices = any((getattr(part, "rank", 0) or 0) > 1 for part in kinds.parts(kind))
            is_long = has_long_lists and not has_matrices and EACH not in path
            found = type_of(Count(None if is_long else 2))
        for _ in range(path.count(EACH)):
            found = ("column", found)
        return found

    return find_type


def usual_type(kind: kinds.Kind) -> Type:
    if isinstance(kind, kinds.Numeric) and kind.rank is not None:
        dtype = [dtype for letter, dtype in _FIELDS.items() if letter in kind.fields][-1]
        if kind.rank:
            return ("array", dtype, (False,) * kind.rank, True)
        return ("python" if kind.forms == {"python"} else "scalar", dtype)
    if isinstance(kind, kinds.Tuple):
        return ("tuple", kind.cls, len(kind.items))
    if isinstance(kind, kinds.Inert) and kind.cls in (str, np.dtype):
        return ("fixed", kind.cls, "?" if kind.cls is str else FLOAT64)
    return ("object", kind.cls) if isinstance(kind, kinds.Box | kinds.Inert) else OTHER
