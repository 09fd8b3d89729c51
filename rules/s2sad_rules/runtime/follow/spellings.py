"""Other ways to make a call that no rule accepts as it is written."""

from __future__ import annotations

import enum
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array, field_of, is_array, namespace
from s2sad_rules.runtime.follow.object_arrays import packed
from s2sad_rules.runtime.follow.stand_ins import own_source
from s2sad_rules.runtime.memory.layout import empty_with_layout
from s2sad_rules.runtime.unseen.foreign import has_same_bytes, plainly, reaches_tracked
from s2sad_rules.table.forms import bookkeeping

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory

_COPY_MODES = {"ALWAYS": True, "NEVER": False, "IF_NEEDED": None}
_CONTAINERS = (list, tuple, dict, str, range, type, np.dtype)
_UFUNC_OPTIONS = {"dtype", "casting", "order", "subok"}
_REDUCING_METHODS = ("sum", "prod", "mean", "std", "var", "max", "min")
_RARE = ("logaddexp", "logaddexp2", "hypot")
# For each reduction, the ufunc that it folds with, and a start that changes nothing.
_FOLDS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(["sum", "nansum", "add"], (np.add, 0)),
    **dict.fromkeys(["prod", "nanprod", "multiply"], (np.multiply, 1)),
    **dict.fromkeys(["max", "amax", "maximum"], (np.maximum, -np.inf)),
    **dict.fromkeys(["min", "amin", "minimum"], (np.minimum, np.inf)),
    **dict.fromkeys(["nanmax", "fmax"], (np.fmax, -np.inf)),
    **dict.fromkeys(["nanmin", "fmin"], (np.fmin, np.inf)),
    **{name: (getattr(np, name), None) for name in _RARE},
}


def call_respelled(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> list[Any]:
    """The result in a list, which is empty if there is no other way."""
    if not reaches_tracked(memory, args, kwargs):
        return []
    if _packs_objects(callee, kwargs):
        return [packed(memory, plainly(callee, args, kwargs), args[0])]
    if "initial" in kwargs and (found := call_with_initial(memory, callee, args, kwargs, True)):
        return found
    if "axes" in kwargs and callee is np.matmul:
        return [memory.call(_matmul_over, *args, **kwargs)]
    if plainer := _plainer_call(callee, args, kwargs):
        return [memory.call(callee, *plainer[0], **plainer[1])]
    if function := _function_for_method(callee, args):
        return [memory.call(function, *args, **kwargs)]
    if hasattr(callee, "nin") and kwargs and kwargs.keys() <= _UFUNC_OPTIONS:
        return [memory.call(_in_dtype, callee, list(args), **kwargs)]
    if _overwritten(callee, args, kwargs):
        return [_call_overwriting(memory, callee, args, kwargs)]
    if (source := own_source(callee)) and not _holds_foreign_array([*args, *kwargs.values()]):
        return [memory.call(source, *args, **kwargs)]
    return []


@bookkeeping
def _packs_objects(callee: Any, kwargs: Kwargs) -> bool:
    """An array of references to objects, such as the blocks of a sparse matrix."""
    return callee in (np.array, np.asarray) and kwargs.get("dtype") in (object, "object")


def call_with_initial(
    memory: Memory, callee: Any, args: Args, kwargs: Kwargs, is_unknown: bool = False
) -> list[Any]:
    """A reduction's `initial` is one more operand, if it varies or the rule lacks the option."""
    name = getattr(getattr(callee, "__self__", callee), "__name__", "")
    options = dict(kwargs)
    initial = options.pop("initial")
    if name not in _FOLDS or not (memory.holds_tracked(initial) or (is_unknown and name in _RARE)):
        return []
    ufunc, neutral = _FOLDS[name]
    if name not in _RARE:
        options["initial"] = neutral
    return [memory.call(ufunc, initial, memory.call(callee, *args, **options))]


def _matmul_over(first: Array, second: Array, /, *, axes: Any, **options: Any) -> Array:
    cores = [list(np.atleast_1d(core)) for core in axes]
    left = np.moveaxis(first, cores[0], list(range(-len(cores[0]), 0)))
    right = np.moveaxis(second, cores[1], list(range(-len(cores[1]), 0)))
    product = np.matmul(left, right, **options)
    return np.moveaxis(product, list(range(-len(cores[2]), 0)), cores[2])


@bookkeeping
def _plainer_call(callee: Any, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs] | None:
    """Options go by keyword, and those that change nothing in the result are left out."""
    if isinstance(kwargs.get("copy"), enum.Enum):
        return args, {**kwargs, "copy": _COPY_MODES[kwargs["copy"].name]}
    parameters = _parameters(callee)
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    optional = [p.kind is p.POSITIONAL_OR_KEYWORD and p.default is not p.empty for p in parameters]
    count = optional.index(True) if any(optional) and len(args) <= len(names) else len(args)
    given = {**dict(zip(names[count:], args[count:], strict=False)), **kwargs}
    defaults = {"casting": "same_kind"} | {p.name: p.default for p in parameters}
    options = {
        name: value
        for name, value in given.items()
        if name != "workers" and not (name in defaults and _is_same(value, defaults[name]))
    }
    is_changed = count < len(args) or len(options) < len(kwargs)
    return (args[:count], options) if is_changed else None


@bookkeeping
def _function_for_method(callee: Any, args: Args) -> Any:
    """A reducing method takes more options by position than it declares, as its function does."""
    name = getattr(callee, "__name__", "")
    is_method = name in _REDUCING_METHODS and callee is getattr(np.ndarray, name)
    return getattr(np, name) if is_method and len(args) > 3 else None


def _parameters(callee: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(callee).parameters.values())
    except (TypeError, ValueError):
        return []


def _is_same(value: Any, default: Any) -> bool:
    """A float that equals the default may still be differentiated."""
    return value is default or (type(value) is type(default) in (int, str) and value == default)


@bookkeeping
def _holds_foreign_array(values: list[Any]) -> bool:
    """Other kinds of array are converted or refused, and a device's functions are only kernels."""
    others = [x for x in values if field_of(x) is None and not isinstance(x, _CONTAINERS)]
    is_array_like = any(
        hasattr(type(x), "__array__") or hasattr(type(x), "__len__") for x in others
    )
    return is_array_like or namespace(values) is not np


def _in_dtype(
    ufunc: Any,
    operands: list[Any],
    dtype: Any = None,
    casting: Any = "same_kind",
    order: Any = "K",
    subok: Any = True,
) -> Any:
    """A ufunc's `dtype` casts its operands."""
    xp, kinds = namespace(operands), _operand_dtypes(ufunc, operands, dtype, casting)
    if dtype is not None:
        # A masked or labelled operand must stay one.
        arrays = [x if hasattr(x, "astype") else xp.asarray(x) for x in operands]
        operands = [arrays[i].astype(kinds[i]) for i in range(len(arrays))]
    result = ufunc(*operands)
    return xp.asarray(result, order=order) if order in ("C", "F") and is_array(result) else result


@bookkeeping
def _operand_dtypes(ufunc: Any, operands: list[Any], dtype: Any, casting: Any) -> Any:
    """NumPy raises here what the call itself would."""
    given = [
        type(x) if type(x) in (int, float, complex) else namespace(x).asarray(x).dtype
        for x in operands
    ]
    is_class = isinstance(dtype, type) and issubclass(dtype, np.dtype)  # such as Float64DType
    dtype = dtype() if is_class else dtype
    wanted = (None,) * ufunc.nin + (None if dtype is None else np.dtype(dtype),) * ufunc.nout
    resolve = getattr(np, ufunc.__name__, ufunc).resolve_dtypes
    return resolve((*given, *[None] * ufunc.nout), signature=wanted, casting=casting)


@bookkeeping
def _overwritten(callee: Any, args: Args, kwargs: Kwargs) -> list[str]:
    """SciPy's permissions to destroy an argument, which are all given by keyword by now."""
    is_scipy = str(getattr(callee, "__module__", "")).startswith("scipy")
    flags = [name for name in kwargs if name.startswith("overwrite_")]
    return flags if is_scipy and namespace(args) is np else []


def _call_overwriting(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    """The derivative comes from a call that spares its arguments. They then get what the call
    as written leaves in them.
    """
    flags = _overwritten(callee, args, kwargs)
    left = _left_in_arguments(callee, args, kwargs)
    result = memory.call(callee, *args, **{k: v for k, v in kwargs.items() if k not in flags})
    for array, contents, is_result in left:
        value = result if is_result else memory.call(overwritten_contents, array, contents)
        memory.call(np.copyto, array, memory.call(np.reshape, value, array.shape))
    return result


@bookkeeping
def _left_in_arguments(callee: Any, args: Args, kwargs: Kwargs) -> list[tuple[Array, Array, bool]]:
    """Each array that the call would change, its new contents, and whether they are the result."""
    arrays = [x for x in [*args, *kwargs.values()] if is_array(x)]
    copies = {id(array): empty_with_layout(array) for array in arrays}
    for array in arrays:
        copies[id(array)][...] = array
    options = {name: copies.get(id(value), value) for name, value in kwargs.items()}
    result = callee(*[copies.get(id(value), value) for value in args], **options)
    pairs = [(array, copies[id(array)]) for array in arrays]
    return [
        (array, copy, is_array(result) and _is_whole(result, copy))
        for array, copy in pairs
        if not has_same_bytes(copy, array)
    ]


def _is_whole(result: Array, buffer: Array) -> bool:
    is_alike = result.size == buffer.size and np.shares_memory(result, buffer)
    return bool(is_alike and np.array_equal(result.ravel(), buffer.ravel()))


def overwritten_contents(array: Array, contents: Array) -> Array:
    """What a routine that was free to overwrite `array` has left in it."""
    return contents.copy()
