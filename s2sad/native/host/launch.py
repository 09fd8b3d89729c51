"""Run a compiled region on one call's values, keeping the promises of its emitted Python.

The kernel works on copies of the arrays that it writes, so until it has finished nothing outside
has changed, and the emitted Python can start from the beginning.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2sad.frontend.scope import Scope
from s2sad.native.host.addresses import address_of
from s2sad.native.host.call_outs import tentatively
from s2sad.native.host.compiled import Compiled, Unmasked
from s2sad.native.host.variants import Variant
from s2sad.native.lower.mixed_numbers import number_of
from s2sad.native.lower.outputs import (
    ArrayOutput,
    ComplexOutput,
    ListOutput,
    Output,
    Result,
    TuplesOutput,
)
from s2sad.native.lower.outside import Handle, Outer
from s2sad.native.lower.paths import Column, Part, fetch
from s2sad.native.lower.values import PYTHON
from s2sad.native.scalar.chain import Declined
from s2sad_rules.runtime.memory.layout import overlaps_itself

Array = NDArray[Any]

# Written and varying inputs are copied whole, which a loop that is called often cannot afford.
_LARGE = 2**15
_ELEMENTS_PER_PASS = 2**10  # they take about as long to copy as Python takes for one pass
_IDLE = "it does too little with large arrays to pay for copying them"
_PART = np.empty(())  # stands for memory that no whole array has


def arguments_for(
    variant: Variant, values: Sequence[Any], dense: dict[int, Array]
) -> tuple[list[Any], dict[int, Array]]:
    """The words that the kernel is given, and `dense` with each array as the kernel sees it."""
    given: list[Any] = []
    for position, value in enumerate(values):
        value = value.value if type(value) is Part else value
        if not variant.are_arrays[position]:
            given.append(value.item() if hasattr(value, "item") else value)
            continue
        if (array := dense.get(position)) is None:
            array = dense[position] = _dense(value)
        given += (address_of(array), *array.shape)
    return given, dense


class Launch:
    """Making it runs the forward code, or raises `Declined` with nothing changed."""

    def __init__(
        self,
        variant: Variant,
        compiled: Compiled,
        values: Sequence[Any],
        args: Sequence[Any],
        scope: Scope,
    ) -> None:
        self.variant, self.compiled, self.program = variant, compiled, compiled.program
        self.inputs, self._args, self._scope = values, args, scope
        self.values = values = [x.value if type(x) is Part else x for x in values]
        size = sum(
            [getattr(values[i], "size", 0) for i in {*variant.written, *self.program.shadowed}]
        )
        if size in compiled.idle_sizes:
            raise Declined(_IDLE)
        if any(type(self.inputs[position]) is Part for position in variant.written):
            raise Declined("it writes to a complex array from outside")
        copies = {position: _private_copy(position, values) for position in variant.written}
        self.given, self.dense = arguments_for(variant, values, copies)
        self.caller = variant.caller(compiled, args, scope)
        with tentatively(self.caller):
            self.workspace, self.found = compiled.forward(self.given, self.caller)
            if size > _LARGE and size > _ELEMENTS_PER_PASS * self.workspace.work:
                compiled.idle_sizes.add(size)
                raise Declined(_IDLE)
            self._bases: dict[int, Array] = {}
            self.results = self._results()

    def _results(self) -> dict[Any, Any]:
        outputs = self.variant.lowered.outputs
        results: dict[Any, Any] = {leaf: self._result(leaf) for leaf in outputs.leaves}
        arrays = self._arrays_by_serial(results) if outputs.lists else {}
        for output in outputs.lists:
            results[output] = self._items(output, arrays)
        for pair in outputs.pairs:
            results[pair] = self._joined(pair)
        return results

    def finish(self, is_single: bool = True) -> Any:
        """Show the kernel's messages, and give its one result or the tuple of them."""
        if self.caller:
            self.caller.show_messages()
        results = self.variant.lowered.results
        return self._built(results[0] if is_single else results)

    def _built(self, tree: Any) -> Any:
        if isinstance(tree, Result):
            return self.results[tree]
        if isinstance(tree, tuple):
            return tuple.__new__(type(tree), map(self._built, tree))
        if isinstance(tree, TuplesOutput):
            rows = zip(*map(self._built, tree.columns), strict=True)
            return self.results.setdefault(tree, [tuple.__new__(tree.cls, row) for row in rows])
        if isinstance(tree, list):  # it may have two names
            return self.results.setdefault(id(tree), list(map(self._built, tree)))
        is_outer = isinstance(tree, Outer | Handle)
        return fetch(tree.path, self._args, self._scope) if is_outer else tree

    def _result(self, output: Output) -> Any:
        if isinstance(output, ArrayOutput):
            return self._array(output)
        return number_of(self.found[output.slot], self.found[output.slot + 1], output.dtype)

    def _items(self, output: ListOutput, arrays: dict[int, Array]) -> list[Any]:
        """`arrays` has, by serial number, those that an item may be. New ones are added to it."""
        rows = self._array(output.rows)
        if isinstance(output.tags, int):
            return rows.tolist() if output.tags == PYTHON.value else list(rows)
        tags = self._array(output.tags).tolist()
        if rows.ndim == 1:
            return [
                number_of(x, tag, rows.dtype) for x, tag in zip(rows.tolist(), tags, strict=True)
            ]
        found = []
        for row, source in zip(rows, tags, strict=True):
            if abs(source) not in arrays:
                found.append(row.copy())
                arrays[abs(source)] = found[-1] if source > 0 else _PART
            elif source > 0 and arrays[source].shape == row.shape:
                found.append(arrays[source])
            else:
                raise Declined("it leaves a list that holds a view of another array")
        return found

    def _arrays_by_serial(self, results: dict[Any, Any]) -> dict[int, Array]:
        found = {
            position + 1: _PART
            if type(self.inputs[position]) in (Part, Column)
            else self.values[position]
            for position in self.dense
        }
        for leaf, value in results.items():
            if isinstance(leaf, ArrayOutput) and self.origin(leaf) < 0:
                found[self.found[leaf.slot + 3]] = value if value.base is None else _PART
        for pair in self.program.lowered.outputs.pairs:
            parts = (part for part in (pair.real, pair.imag) if isinstance(part, ArrayOutput))
            found.update((self.found[part.slot + 3], _PART) for part in parts)
        return found

    def _joined(self, output: ComplexOutput) -> Any:
        """A new value, so nothing else may share the memory of its parts."""
        real, imag = self._result(output.real), self._result(output.imag)
        if type(real) is float:
            return complex(real, imag)
        leaves = self.program.lowered.outputs.leaves
        addresses = [self.found[leaf.slot] for leaf in leaves if isinstance(leaf, ArrayOutput)]
        for part in (output.real, output.imag):
            if isinstance(part, ArrayOutput) and (
                self.origin(part) >= 0 or addresses.count(self.found[part.slot]) > 1
            ):
                raise Declined("it leaves a complex array under two names")
        whole = np.empty(real.shape, np.result_type(real, np.complex64))
        whole.real, whole.imag = real, imag
        return whole if isinstance(real, np.ndarray) else whole[()]

    def has_adjoint(self, result: Result) -> bool:
        """Is it new, and may it vary? A view of an input shares that input's adjoint."""
        match result:
            case ComplexOutput(real, imag):
                return self.has_adjoint(real) or self.has_adjoint(imag)
            case ListOutput(rows):
                return self.has_adjoint(rows)
            case ArrayOutput():
                return result in self.program.lent and self.origin(result) < 0
        return result in self.program.seeds

    def origin(self, output: ArrayOutput) -> int:
        """The position of the input that it is a view of, or -1."""
        return int(self.found[output.slot + 2])

    def _array(self, output: ArrayOutput) -> Array:
        address, size, origin = self.found[output.slot : output.slot + 3]
        if origin >= 0:
            if type(self.inputs[origin]) is Part:
                raise Declined("it leaves a view of a complex array from outside")
            given: Array = self.values[origin]
            if not given.flags.c_contiguous:  # even all of it, which `ravel` would have copied
                raise Declined("it leaves a view of an array that is not contiguous")
            return self.view(output, given)
        if address not in self._bases:
            shape, count = self._layout(output)[1], size // output.dtype.itemsize
            base = np.empty(shape if math.prod(shape) == count else count, output.dtype)
            ctypes.memmove(address_of(base), address, base.nbytes)
            self._bases[address] = base
        return self.view(output, self._bases[address])

    def _layout(self, output: ArrayOutput) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        start, rank, size = output.slot + 5, output.rank, output.dtype.itemsize
        strides = tuple([size * step for step in self.found[start + rank : start + 2 * rank]])
        return size * self.found[start - 1], self.found[start : start + rank], strides

    def view(self, output: ArrayOutput, base: Array) -> Array:
        """The part of `base` that lies where the output lies in its buffer."""
        offset, shape, strides = self._layout(output)
        if not offset and shape == base.shape and (strides == base.strides or not base.size):
            return base
        if 0 in shape:
            return np.empty(shape, output.dtype)
        return np.ndarray(shape, output.dtype, base, offset, strides)

    def pull(self, cotangents: dict[Result, Any], shadows: dict[int, Array]) -> dict[int, Any]:
        """The cotangent of each input that has one. `shadows` has those that writes have left."""
        left = {i: shadows[i].copy() for i in self.variant.written if i in shadows}
        try:
            return self._pull(cotangents, shadows)
        except Unmasked:
            for position, shadow in shadows.items():
                shadow[...] = left.get(position, 0)
            return self._pull(cotangents, shadows)

    def _pull(self, cotangents: dict[Result, Any], shadows: dict[int, Array]) -> dict[int, Any]:
        program = self.program
        for result, cotangent in list(cotangents.items()):
            if isinstance(result, ComplexOutput):
                cotangents |= {result.real: np.real(cotangent), result.imag: np.imag(cotangent)}
            elif isinstance(result, ListOutput):
                cotangents[result.rows] = cotangent
        for position in program.shadowed:
            if position not in shadows:
                array = self.dense[position]
                shadows[position] = np.zeros(array.shape, array.dtype)
        given = [float(cotangents.get(seed, 0.0)) for seed in program.seeds]
        given += [address_of(shadows[position]) for position in program.shadowed]
        lent: dict[int, Array] = {}
        for output in program.lent:
            address, origin = self.found[output.slot], self.origin(output)
            if origin < 0 and address not in lent:
                lent[address] = np.zeros_like(self._bases[address])
            shadow = lent[address] if origin < 0 else shadows[origin]
            if output in cotangents and np.size(cotangents[output]):
                self.view(output, shadow)[...] += cotangents[output]
            given.append(address_of(shadow))
        found = self.compiled.reverse(self.workspace, given)
        numbers = zip(program.wanted, found, strict=True)
        return {**shadows, **{i: np.result_type(self.values[i]).type(x) for i, x in numbers}}


def _dense(value: Array | Column) -> Array:
    if isinstance(value, Column):
        return value.vector()
    flags = value.flags
    return value if flags.c_contiguous and flags.aligned else value.copy()


def _private_copy(position: int, values: Sequence[Any]) -> Array:
    array = values[position]
    if type(array) is not np.ndarray or not array.flags.writeable or overlaps_itself(array):
        raise Declined("it may write to an array that is read-only or overlaps itself")
    for other, value in enumerate(values):
        others = value.items if type(value) is Column else [value] * (other != position)
        if any(type(x) is np.ndarray and np.may_share_memory(array, x) for x in others):
            raise Declined("it writes to an array that it also reaches by another name")
    return array.copy()
