"""Sum a loss and its gradient over the blocks of Dask arrays, each where it lives."""

from __future__ import annotations

import functools
import math
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any

from s2sad.api.gradients import value_and_grad
from s2sad_rules.arrays.namespaces import is_array
from s2sad_rules.runtime.memory import trees

_FAN_IN = 8
_lock = threading.Lock()


def sharded_value_and_grad(
    f: Callable[..., Any], *, jit: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """`g(params, *data)` sums `f(params, *blocks)` over the blocks, and its gradient in `params`.

    `data` are Dask arrays of one length, split along their first axis. They are rechunked if they
    are split along another axis too, or unlike the first. The current Dask scheduler does the
    work, and only the sums come back.
    """
    return functools.partial(_sum_over_blocks, value_and_grad(f, jit=jit))


def _sum_over_blocks(gradient: Any, params: Any, /, *data: Any) -> tuple[Any, Any]:
    blocks = [array.to_delayed(optimize_graph=False).ravel() for array in _aligned(data)]
    from dask.delayed import delayed

    work = delayed(_Work(gradient, params), traverse=False, pure=False)
    parts = [delayed(_block_gradient, pure=False)(work, *row) for row in zip(*blocks, strict=True)]
    while len(parts) > 1:
        groups = (parts[start : start + _FAN_IN] for start in range(0, len(parts), _FAN_IN))
        parts = [delayed(_sum, pure=False)(*group) for group in groups]
    value, gradients = parts[0].compute()
    return value, gradients


def _aligned(data: Sequence[Any]) -> list[Any]:
    """The arrays, all split at the same rows and nowhere else."""
    if not data:
        raise TypeError("a sharded gradient takes the parameters, then at least one Dask array")
    for position, array in enumerate(data, 1):
        if not hasattr(array, "__dask_graph__") or not getattr(array, "chunks", None):
            raise TypeError(
                f"argument {position} must be a Dask array with rows, not {type(array).__name__}: "
                "use dask.array.from_array for data, and functools.partial for a constant"
            )
    rows = data[0].chunks[0]
    if any(math.isnan(array.shape[0]) for array in data):
        if any(array.npartitions != len(rows) or array.numblocks[0] != len(rows) for array in data):
            raise ValueError("the blocks' sizes are unknown: call compute_chunk_sizes() first")
        return list(data)
    if len({len(array) for array in data}) > 1:
        raise ValueError(f"the arrays must be of one length, not {[len(array) for array in data]}")
    return [array.rechunk((rows, *[-1] * (array.ndim - 1))) for array in data]


class _Work:
    """What every block needs. Dask looks inside containers, but leaves an object alone."""

    def __init__(self, gradient: Any, params: Any) -> None:
        self.gradient, self.params = gradient, params

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _received, (cloudpickle.dumps(self.gradient), self.params)


def _received(pickled: bytes, params: Any) -> _Work:
    with _lock:
        return _Work(_unpickled(pickled), params)


@functools.lru_cache(maxsize=8)
def _unpickled(pickled: bytes) -> Any:
    """The same function object for each call, so that a worker transforms it once."""
    return pickle.loads(pickled)


def _block_gradient(work: _Work, *blocks: Any) -> Any:
    if len({block.shape[0] for block in blocks}) > 1:
        raise ValueError("the arrays' blocks differ in size: call compute_chunk_sizes() first")
    # The function may write to its arguments, which other tasks and later calls share.
    params = trees.mapped(lambda leaf: leaf.copy() if is_array(leaf) else leaf, work.params)
    return work.gradient(params, *[block.copy() for block in blocks])


def _sum(*parts: Any) -> Any:
    columns = zip(*map(trees.leaves, parts), strict=True)
    totals = iter([None if first is None else sum(others, first) for first, *others in columns])
    return trees.mapped(lambda _: next(totals), parts[0])
