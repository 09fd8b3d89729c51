"""`numpy.einsum`. An operand's cotangent is the `einsum` of the result's with all the others."""

from __future__ import annotations

import functools
import math
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.namespaces import (
    Array,
    is_array,
    is_complex,
    is_inexact,
    namespace,
    shape_of,
)
from s2sad_rules.arrays.shaping import Shape, as_array
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import bookkeeping, pullback

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # in the order of the numbers 0 to 51
_WORTH_PLANNING = 100_000  # multiplications


class _Equation(NamedTuple):
    """A call with a letter for every axis, also those behind an ellipsis."""

    terms: dict[int, str]  # by the operand's position in the call
    output: str


class _Transposed(NamedTuple):
    """How to get one operand's cotangent."""

    subscripts: str
    is_long_product: bool  # worth planning, so that it runs as matrix products
    others: list[int]
    shape: Shape  # the operand's, with 1 for each axis that the `einsum` does not produce
    diagonals: list[tuple[int, int]]  # pairs of axes with one letter


def _spelled(sublist: Any) -> str:
    labels = sublist.tolist() if is_array(sublist) else sublist
    return "".join("..." if label is Ellipsis else _LETTERS[label] for label in labels)


def _as_written(args: Sequence[Any]) -> tuple[dict[int, str], str | None]:
    if isinstance(args[0], str):
        inputs, arrow, output = args[0].replace(" ", "").partition("->")
        return dict(enumerate(inputs.split(","), start=1)), output if arrow else None
    terms = {i: _spelled(args[i + 1]) for i in range(0, len(args) - 1, 2)}
    return terms, _spelled(args[-1]) if len(args) % 2 else None


def _equation(terms: dict[int, str], output: str | None, shapes: dict[int, Shape]) -> _Equation:
    written = "".join(terms.values()).replace("...", "")
    hidden = {i: len(shapes[i]) - len(t.replace("...", "")) for i, t in terms.items()}
    batch = "".join(letter for letter in _LETTERS if letter not in written)[: max(hidden.values())]
    if len(batch) < max(hidden.values()):
        raise Refusal("this `einsum` has more than 52 distinct axes")
    if output is None:
        output = "..." + "".join(sorted(c for c in written if written.count(c) == 1))
    terms = {i: term.replace("...", batch[len(batch) - hidden[i] :]) for i, term in terms.items()}
    return _Equation(terms, output.replace("...", batch))


@bookkeeping
def _transposed(args: Sequence[Any], position: int) -> _Transposed:
    terms, output = _as_written(args)
    operands = tuple([(i, term, shape_of(args[i])) for i, term in terms.items()])
    return _planned(operands, output, position)


@functools.lru_cache(maxsize=256)
def _planned(
    operands: tuple[tuple[int, str, Shape], ...], written: str | None, position: int
) -> _Transposed:
    shapes = {i: shape for i, _, shape in operands}
    terms, output = _equation({i: term for i, term, _ in operands}, written, shapes)
    sizes = {c: n for i in terms for c, n in zip(terms[i], shapes[i], strict=True) if n != 1}
    largest = max(math.prod(sizes.get(c, 1) for c in set(t)) for t in [output, *terms.values()])
    own, lengths = terms.pop(position), shapes[position]
    inputs = ",".join([output, *terms.values()])
    elsewhere = {
        letter
        for i, term in terms.items()
        for letter, length in zip(term, shapes[i], strict=True)
        if length != 1
    }.union(output)
    # An axis of length one was broadcast, so it is summed over. An axis that only this operand
    # spans was summed over, so it is broadcast.
    is_kept = [
        letter in elsewhere and lengths[axis] != 1 and own.index(letter) == axis
        for axis, letter in enumerate(own)
    ]
    kept = "".join(letter for letter, keep in zip(own, is_kept, strict=True) if keep)
    return _Transposed(
        f"{inputs}->{kept}",
        math.prod(sizes.values()) >= max(_WORTH_PLANNING, 4 * largest),
        list(terms),
        tuple(length if keep else 1 for length, keep in zip(lengths, is_kept, strict=True)),
        [(own.index(letter), axis) for axis, letter in enumerate(own) if own.index(letter) < axis],
    )


@bookkeeping
def _on_diagonal(operand: Array, first: int, second: int) -> Array:
    length = operand.shape[first]
    shape = [length if axis in (first, second) else 1 for axis in range(operand.ndim)]
    return namespace(operand).eye(length, dtype=bool).reshape(shape)


def _operand_cotangent(d_out: Array, args: Sequence[Any], position: int, optimize: Any) -> Array:
    operand = args[position]
    xp = namespace(args)
    subscripts, is_long_product, others, shape, diagonals = _transposed(args, position)
    factors = [conj(args[i]) for i in others]
    optimize = bool(optimize) or is_long_product
    total = xp.einsum(subscripts, as_array(d_out, *args), *factors, optimize=optimize)
    if not shape:
        return total
    total = total if total.shape == shape else xp.reshape(total, shape)
    for first, second in diagonals:
        total = xp.where(_on_diagonal(operand, first, second), total, 0.0)
    return total if total.shape == operand.shape else xp.broadcast_to(total, operand.shape)


# A call with three arguments is the common one, so it pays only for the operands that vary.
# They are either `subscripts, a, b` or `operand, its labels, the result's labels`.


@pullback("numpy.einsum", wrt="second", view="maybe")
def einsum_left_pullback(
    d_out: Array, first: Any, second: Array, third: Array, /, *, optimize: Any = False
) -> Array:
    return _operand_cotangent(d_out, (first, second, third), 1, optimize)


@pullback("numpy.einsum", wrt="third")
def einsum_right_pullback(
    d_out: Array, first: Any, second: Array, third: Array, /, *, optimize: Any = False
) -> Array:
    return _operand_cotangent(d_out, (first, second, third), 2, optimize)


@pullback("numpy.einsum", wrt="first")
def einsum_labelled_pullback(
    d_out: Array, first: Any, second: Array, third: Array, /, *, optimize: Any = False
) -> Array:
    return _operand_cotangent(d_out, (first, second, third), 0, optimize)


@pullback("numpy.einsum", wrt="operands", view="maybe", varying=True)
def einsum_pullback(
    d_out: Array,
    *operands: Any,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
    optimize: Any = False,
) -> list[Array]:
    if dtype is not None and np.dtype(dtype).kind != "c":  # it has cast complex operands to real
        operands = tuple([x.real if is_complex(x) else x for x in operands])
    return [
        _operand_cotangent(d_out, operands, i, optimize) if is_inexact(operands[i]) else None
        for i in range(len(operands))
    ]
