"""Views of the same numbers as another class, or as pairs of real and imaginary parts.

They need no pullbacks, since all views of one allocation share its adjoint. An `np.matrix` can be
made and turned back into an array, as the sums of SciPy's sparse matrices need. Nothing computes
on one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad_rules.families import reshaping  # noqa: F401 (its rule for a bare `view()` comes first)
from s2sad_rules.forms import bookkeeping, followed
from s2sad_rules.namespaces import Array
from s2sad_rules.runtime.foreign import call_foreign
from s2sad_rules.runtime.memory import Args, Kwargs, Memory
from s2sad_rules.stand_ins import stand_in


@followed("ndarray.view")
def view(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if _keeps_the_numbers(callee, args, kwargs):
        return callee(*args, **kwargs)
    cause = "this `view` reads the bytes as another precision, or as a class that has no rules"
    return call_foreign(memory, callee, args, kwargs, cause)


@bookkeeping
def _keeps_the_numbers(callee: Any, args: Args, kwargs: Kwargs) -> bool:
    array, result = args[0], callee(*args, **kwargs)
    if type(array) not in (np.ndarray, np.matrix) or type(result) not in (np.ndarray, np.matrix):
        return False
    if array.dtype.kind not in "fc" or result.dtype.kind not in "fc":
        return False
    return bool(array.real.dtype == result.real.dtype)


@stand_in("numpy.matrix")
def matrix(data: Any, dtype: Any = None, copy: bool = True) -> Array:
    array = np.array(data, dtype=dtype) if copy else np.asarray(data, dtype=dtype)
    if array.ndim > 2:
        raise ValueError("matrix must be 2-dimensional")
    return np.atleast_2d(array).view(np.matrix)


@stand_in("numpy.matrix.getA")
def matrix_as_array(self: Array) -> Array:
    return np.asarray(self)


@stand_in("numpy.matrix.getA1")
def matrix_as_vector(self: Array) -> Array:
    return np.ravel(self)
