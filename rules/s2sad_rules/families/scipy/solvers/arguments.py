"""The ways in which SciPy's solvers pass on arguments and return results."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.table.forms import Function


def as_extras(args: Any) -> tuple[Any, ...]:
    """Most solvers take anything but a tuple as one argument."""
    return args if isinstance(args, tuple) else (args,)


def as_elementwise_extras(args: Any) -> Any:
    """The elementwise solvers spread anything that can be iterated over."""
    return args if np.iterable(args) else [args]


def with_items(result: tuple[Any, ...], replaced: dict[int, Any]) -> tuple[Any, ...]:
    return tuple([replaced.get(position, item) for position, item in enumerate(result)])


def item_of_result(position: int, function: Function, /, *args: Any) -> Any:
    """For a callback that returns its derivatives beside its value."""
    return function(*args)[position]


def is_stored(matrix: Any) -> bool:
    return isinstance(matrix, np.ndarray) or bool(scipy.sparse.issparse(matrix))


def as_operator(matrix: Any) -> Any:
    """Something that `@` multiplies with a vector to give a vector."""
    if isinstance(matrix, np.ndarray | list | tuple):
        return np.atleast_2d(np.asarray(matrix))
    return matrix if is_stored(matrix) else scipy.sparse.linalg.aslinearoperator(matrix)
