"""NumPy drops a polynomial's outer coefficients where they are zero, and their slopes with them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.stand_ins import own_source
from s2sad_rules.runtime.memory.comparisons import numbers_in
from s2sad_rules.runtime.unseen.foreign import plainly
from s2sad_rules.table.forms import bookkeeping, followed

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory


@bookkeeping
def _varying_row(memory: Memory, given: Any) -> list[Any]:
    """The coefficients as plain numbers, if they are differentiated."""
    given = given.coeffs if type(given) is np.poly1d else given
    is_row = type(given) in (list, tuple, np.ndarray) and memory.holds_tracked(given)
    return np.asarray(given).tolist() if is_row and np.ndim(given) == 1 else []


@followed("numpy.poly1d.__init__")
def _keep_leading_zeros(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> None:
    """Only where an argument is zero too. Terms that cancel lower the degree for good."""
    memory.call(own_source(callee), *args, **kwargs)
    polynomial, given, are_roots = _poly1d_arguments(*args, **kwargs)
    if not are_roots and _varying_row(memory, given)[:1] == [0] and _has_zero_argument(memory):
        vars(polynomial)["coeffs"] = memory.call(np.atleast_1d, given)


def _poly1d_arguments(self: Any, c_or_r: Any, r: bool = False, variable: Any = None) -> Any:
    return self, c_or_r, r


@bookkeeping
def _has_zero_argument(memory: Memory) -> bool:
    return not numbers_in(memory.roots[1]).all()


@followed("numpy.roots")
def _roots(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    (given,) = [*args, *kwargs.values()]
    row = _varying_row(memory, given)
    if len(row) < 2 or (row[0] and row[-1]) or not any(row[-2:]):  # a double root has no slope
        return memory.call(own_source(callee), given)
    return memory.call(_as_solutions, plainly(callee, [row], {}), memory.call(np.asarray, given))


def _as_solutions(roots: Array, coefficients: Array) -> Array:
    """Two steps of Newton's method from a root have its first three derivatives."""
    slopes = coefficients[:-1] * np.arange(len(coefficients) - 1, 0, -1)
    moved = roots
    for _ in range(2):
        moved = moved - np.polyval(coefficients, moved) / np.polyval(slopes, moved)
    return with_slope(roots, moved)
