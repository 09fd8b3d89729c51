"""The right side of a differential equation and its derivatives, on real vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.memory.memory import Args
from s2sad_rules.solvers.callbacks import as_cotangent
from s2sad_rules.solvers.packing import Packing
from s2sad_rules.solvers.solves import Solve
from s2sad_rules.table.forms import Function, bookkeeping


class Rate:
    """`function(t, y, *extras)`, where `y` is shaped like `state`."""

    def __init__(
        self,
        solve: Solve,
        function: Function,
        extras: Args,
        state: Array,
        is_time_first: bool = True,
        as_time: Function = float,
    ) -> None:
        self._as_time = as_time  # as the solver gives it, since NumPy's booleans add otherwise
        self.callback = solve.callback(function, extras, varied=[int(is_time_first)])
        self.state, self.parameters = Packing([state]), Packing(self.callback.parameters)
        self.is_time_first, self._shape = is_time_first, state.shape
        self._is_complex = np.iscomplexobj(state)

    def point(self, t: float, y: Array) -> tuple[Any, Any]:
        state = y if self.state.is_one_vector else self.state.unpack(y)[0]
        return (self._as_time(t), state) if self.is_time_first else (state, self._as_time(t))

    def __call__(self, t: float, y: Array) -> Array:
        return self._packed(self.callback(*self.point(t, y)))

    def pushed(
        self, t: float, y: Array, d_y: Array, d_parameters: list[Any]
    ) -> tuple[Array, Array]:
        tangents = self.state.unpack(d_y) + d_parameters
        value, tangent = self.callback.pushed(self.point(t, y), tangents)
        return self._packed(value), self._packed(tangent)

    def pulled(self, t: float, y: Array, cotangents: Any) -> tuple[Array, Array, Array]:
        """Its value, and for each cotangent a row for the state and one for the parameters."""
        found, pull = self.callback.linearized(*self.point(t, y))
        value = np.array(found)
        if self.state.is_one_vector and value.shape == self._shape:
            rows = [pull(cotangent) for cotangent in cotangents]
        else:
            rows = [pull(as_cotangent(self.state.unpack(c)[0], value)) for c in cotangents]
            value = self._packed(value)
        d_state = self.state.pack_rows([row[:1] for row in rows])
        return value, d_state, self.parameters.pack_rows([row[1:] for row in rows])

    def sampled(self, times: Array, states: Array, cotangents: Array) -> Sequence[Array]:
        """What `pulled` gives at each time, along a first axis."""
        stacks = [times, self._shaped_rows(states)][:: 1 if self.is_time_first else -1]
        if found := self.callback.pulled_at_once(stacks, self._shaped_rows(cotangents)):
            leading = found[1].shape[:2]
            return (
                self.state.pack_stacks([found[0][:, 0]], leading[:1]),
                self.state.pack_stacks(found[1:2], leading),
                self.parameters.pack_stacks(found[2:], leading),
            )
        seeds = list(cotangents)
        samples = [self.pulled(t, y, seeds) for t, y in zip(times, states, strict=True)]
        return [np.array(parts) for parts in zip(*samples, strict=True)]

    @bookkeeping
    def jacobian(self, t: float, y: Array) -> Any:
        """In the state, as a sparse matrix. Only a few of its rows are ever dense at once."""
        size = self.state.size
        blocks = (np.eye(min(256, size - start), size, start) for start in range(0, size, 256))
        rows = (self.sampled(np.array([t], float), y[None], block)[1][0] for block in blocks)
        return scipy.sparse.vstack([scipy.sparse.csr_array(block) for block in rows])

    def packed_rows(self, states: Array) -> Array:
        """From states or their cotangents, along a first axis."""
        rows = np.reshape(states, (len(states), -1))
        return np.concatenate([rows.real, rows.imag], axis=1) if self._is_complex else rows

    def unpacked_rows(self, rows: Array) -> Array:
        half = rows.shape[1] // 2
        return rows[:, :half] + 1j * rows[:, half:] if self._is_complex else rows

    def _shaped_rows(self, rows: Array) -> Array:
        return self.unpacked_rows(rows).reshape(len(rows), *self._shape)

    def _packed(self, value: Any) -> Array:
        state = np.array(value).reshape(self._shape)
        return state if self.state.is_one_vector else self.state.pack([state])
