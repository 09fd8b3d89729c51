"""How a call to a routine of BLAS or LAPACK is followed.

The routine runs on copies of its arguments. That shows which of them it overwrites, and with what,
whatever its flags and their layout are. A formula then gives the derivative of its results.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array, is_inexact
from s2sad_rules.families.scipy.plain_calls import unfollowed
from s2sad_rules.runtime.follow.array_likes import is_plain
from s2sad_rules.runtime.memory.layout import empty_with_layout
from s2sad_rules.runtime.unseen.foreign import (
    call_foreign,
    call_unseen,
    has_same_bytes,
    only_constants,
)
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import F, Function, bookkeeping, followed

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory

_PRECISIONS = {"*": "sdcz", "r": "sd", "c": "cz", "=": [""]}


def routine(module: str, *names: str) -> Callable[[F], F]:
    """Declare `def formula(results, <the parameters>)`, which restates the results in turn.

    It gets arrays for sequences, and gives None for a result that has no derivative. "*:gemm"
    names all four precisions, "r:syr" and "c:her" two each, and "=:dznrm2" one routine.
    """

    def declare(formula: F) -> F:
        def follow(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
            if constants := only_constants(memory, args, kwargs):
                return call_unseen(memory, callee, args, kwargs, constants)
            if not _suits(formula, args, kwargs):
                return call_foreign(memory, callee, args, kwargs)
            return _call(memory, formula, callee, args, kwargs, module == "lapack")

        for fields, _, stem in [name.partition(":") for name in names]:
            followed(*[f"scipy.linalg.{module}.{p}{stem}" for p in _PRECISIONS[fields]])(follow)
        return formula

    return declare


def _call(
    memory: Memory, formula: Function, callee: Any, args: Args, kwargs: Kwargs, has_info: bool
) -> Any:
    result, written = _run_on_copies(callee, args, kwargs)
    results = list(result) if isinstance(result, tuple) else [result]
    operands = [_as_array(memory, value) for value in args]
    options = {name: _as_array(memory, value) for name, value in kwargs.items()}
    sources = [value for value in [*operands, *options.values()] if is_inexact(value)]
    restated = []
    if not (has_info and len(results) > 1 and results[-1]):
        restated = memory.call(formula, tuple(results), *operands, **options)
    what = f"what `{callee.__name__.split()[-1]}` leaves in its workspace, or when it fails"
    linked = list(results)
    for position, value in enumerate(results):
        if position < len(restated) and restated[position] is not None:
            _check_field(value, restated[position], callee)
            shaped = memory.call(np.reshape, restated[position], np.shape(value))
            linked[position] = memory.call(with_slope, value, shaped)
        elif is_inexact(value):
            linked[position] = memory.call(unfollowed, value, what, *sources)
    for array, contents, position in written:
        if position is None:
            memory.call(np.copyto, array, memory.call(unfollowed, contents, what, *sources))
        else:
            memory.call(np.copyto, array, memory.call(np.reshape, linked[position], array.shape))
            is_itself = results[position] is contents
            linked[position] = array if is_itself else array.reshape(results[position].shape)
    return tuple(linked) if isinstance(result, tuple) else linked[0]


def _as_array(memory: Memory, value: Any) -> Any:
    return memory.call(np.asarray, value) if isinstance(value, list | tuple) else value


@bookkeeping
def _suits(formula: Function, args: Args, kwargs: Kwargs) -> bool:
    try:
        inspect.signature(formula).bind(None, *args, **kwargs)
    except TypeError:
        return False
    return is_plain([*args, *kwargs.values()])


@bookkeeping
def _run_on_copies(callee: Any, args: Args, kwargs: Kwargs) -> tuple[Any, list[Any]]:
    """The result, and each argument that is overwritten: its copy, and which result that is."""
    arrays = {id(x): x for x in [*args, *kwargs.values()] if isinstance(x, np.ndarray)}
    copies = {key: empty_with_layout(array) for key, array in arrays.items()}
    for key, array in arrays.items():
        copies[key][...] = array
    options = {name: copies.get(id(value), value) for name, value in kwargs.items()}
    result = callee(*[copies.get(id(value), value) for value in args], **options)
    results = result if isinstance(result, tuple) else (result,)
    written = []
    for key, array in arrays.items():
        found = (i for i, part in enumerate(results) if np.may_share_memory(part, copies[key]))
        position = next(found, None)
        if position is not None or not has_same_bytes(copies[key], array):
            written.append((array, copies[key], position))
    return result, written


@bookkeeping
def _check_field(value: Array, restated: Array, callee: Any) -> None:
    if np.iscomplexobj(restated) and not np.iscomplexobj(value):
        cause = f"the real routine `{callee.__name__.split()[-1]}` is given complex numbers"
        raise Refusal(cause, "Take their real part first, or call the complex routine.")


def as_matrix(a: Array) -> Array:
    """A routine takes a vector as a column."""
    return a if np.ndim(a) == 2 else np.reshape(a, (-1, 1))
