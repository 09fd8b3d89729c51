"""Run a NumPy function as a device operation: unwrap, check device and stream, wrap the result."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from s2sad.testing.fake_cupy import state
from s2sad.testing.fake_cupy.array import FakeArray, allocate, view_of
from s2sad.testing.fake_cupy.memory import enqueue
from s2sad.testing.fake_cupy.streams import current_device

Function = Callable[..., Any]


def is_scalar(value: Any) -> bool:
    return isinstance(value, int | float | complex | np.number | np.bool_)


def require_array(value: Any) -> FakeArray:
    if not isinstance(value, FakeArray):
        raise TypeError(f"Unsupported type {type(value)}: expected cupy.ndarray")
    return value


def require_operand(value: Any) -> None:
    if not (isinstance(value, FakeArray) or is_scalar(value)):
        raise TypeError(f"Unsupported type {type(value)}")


def require_current_device(arrays: Sequence[FakeArray]) -> None:
    for array in arrays:
        if array.data.device_id != current_device():
            raise ValueError(
                f"The device where the array resides ({array.data.device_id}) is different from "
                f"the current device ({current_device()}). Peer access is unavailable."
            )


def arrays_in(value: Any) -> Iterator[FakeArray]:
    if isinstance(value, FakeArray):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from arrays_in(item)


def holds_arrays(value: Any) -> bool:
    return next(arrays_in(value), None) is not None


def unwrap(value: Any) -> Any:
    if isinstance(value, FakeArray):
        return value._host
    if isinstance(value, list):
        return [unwrap(item) for item in value]
    if isinstance(value, tuple):
        return tuple(unwrap(item) for item in value)
    return value


def access(name: str, reads: Sequence[FakeArray], writes: Sequence[FakeArray]) -> None:
    require_current_device([*reads, *writes])
    for array in writes:
        if _is_broadcast(array):
            state.violate(f"{name} writes to a broadcast view, whose entries share memory")
    enqueue(name, [a.data.mem for a in reads], [a.data.mem for a in writes])


def launch(
    name: str,
    function: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] | None = None,
    *,
    writes: Sequence[FakeArray] = (),
    keep_order: bool = False,
) -> Any:
    """A call that only makes views launches nothing, so it works from any device and stream."""
    kwargs = kwargs or {}
    operands = list(arrays_in([args, list(kwargs.values())]))
    if writes:
        access(name, operands, writes)
    with np.errstate(all="ignore"), _without_statistics_warnings(name):
        found = function(*unwrap(list(args)), **{k: unwrap(v) for k, v in kwargs.items()})
    created: list[FakeArray] = []
    result = _wrap(found, operands, created, keep_order)
    if created:
        reads_prototype = not name.endswith("_like")
        access(name, operands if reads_prototype else operands[1:], created)
    return result


def _without_statistics_warnings(name: str) -> AbstractContextManager[Any]:
    """These bypass `errstate`. Warning filters are shared by all threads, so touch them rarely."""
    if name.startswith("nan") or name in ("mean", "median", "std", "var"):
        return warnings.catch_warnings(action="ignore", category=RuntimeWarning)
    return nullcontext()


def _wrap(found: Any, operands: list[FakeArray], created: list[FakeArray], keep_order: bool) -> Any:
    if isinstance(found, list | tuple):
        parts = [_wrap(part, operands, created, keep_order) for part in found]
        return parts if isinstance(found, list) else getattr(found, "_make", tuple)(parts)
    if not (isinstance(found, np.ndarray) or is_scalar(found)):
        return found
    found = np.asarray(found)
    for operand in operands:
        if found is operand._host:
            return operand
    for operand in operands if found.base is not None else ():
        if (view := view_of(operand, found)) is not None:
            return view
    created.append(allocate(found, type(operands[0]) if operands else FakeArray, keep_order))
    return created[-1]


def _is_broadcast(array: FakeArray) -> bool:
    axes = zip(array.shape, array.strides, strict=True)
    return array.size > 0 and any(length > 1 and stride == 0 for length, stride in axes)
