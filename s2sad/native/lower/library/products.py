"""Products of small arrays."""

from __future__ import annotations

import itertools
import string
from typing import Any

from s2sad.native.lower import arithmetic, arrays, contraction, indexing, operators, sequences
from s2sad.native.lower.contraction import contract
from s2sad.native.lower.library.axes import MANY_AXES
from s2sad.native.lower.library.shapes import flat_if
from s2sad.native.lower.library.table import as_array, as_axes, implements
from s2sad.native.lower.memory_order import has_one_order, reordered
from s2sad.native.lower.sequences import as_numeric
from s2sad.native.lower.values import Numeric, View, literal, python_number
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad.native.scalar.integers import ONE, ZERO, minus, plus, quotient, whole
from s2sad.native.scalar.real_formulas import is_finite
from s2sad.native.scalar.terms import FLOAT64, Term


@implements("matmul", "numpy.linalg.matmul")
def matmul(b: Builder, x: Any, y: Any, /) -> Numeric:
    return contraction.matmul(b, as_numeric(b, x), as_numeric(b, y))


@implements("dot", "ndarray.dot")
def dot(b: Builder, x: Any, y: Any, /) -> Numeric:
    left, right = as_numeric(b, x), as_numeric(b, y)
    if len(right.shape) > 2:
        raise Declined("`dot` has a loop kernel only for vectors and matrices")
    if left.shape and right.shape:
        return contraction.matmul(b, left, right)
    labels = range(len(left.shape) + len(right.shape))
    return contract(b, [(x, labels[: len(x.shape)]) for x in (left, right)], labels)


def _vectors(b: Builder, *given: Any) -> list[Numeric]:
    found = [as_numeric(b, x) for x in given]
    if any(len(x.shape) != 1 for x in found):
        raise Declined("this product has a loop kernel only for vectors")
    return found


@implements("inner")
def inner(b: Builder, x: Any, y: Any, /) -> Numeric:
    return contraction.matmul(b, *_vectors(b, x, y))


@implements("vdot")
def vdot(b: Builder, x: Any, y: Any, /) -> Numeric:
    return inner(b, flat_if(b, x), flat_if(b, y))


@implements("outer")
def outer(b: Builder, x: Any, y: Any, /) -> Numeric:
    return contract(b, [(flat_if(b, x), "i"), (flat_if(b, y), "j")], "ij")


@implements("trace", "ndarray.trace")
def trace(b: Builder, a: Any) -> Numeric:
    matrix = as_array(b, a)
    if len(matrix.shape) != 2 or matrix.dtype.kind != "f":
        raise Declined("`trace` has a loop kernel only for a matrix of floats")
    return contract(b, [(matrix, "ii")], "")


@implements("einsum")
def einsum(b: Builder, subscripts: Any, /, *operands: Any, optimize: Any = False) -> Numeric:
    found = [as_numeric(b, x) for x in operands]
    labels, kept = _subscripts(subscripts, [len(x.shape) for x in found])
    axes = [list(zip(own, x.shape, strict=True)) for own, x in zip(labels, found, strict=True)]
    long = {label for own in axes for label, size in own if size is not ONE}

    def unstretched(array: Numeric, own: list[tuple[str, Term]]) -> tuple[Numeric, str]:
        """Without the axes of length 1 that broadcast."""
        stays = [size is not ONE or label not in long for label, size in own]
        if not all(stays) and len(dict(own)) == len(own):
            index = tuple(slice(None) if one else python_number(b, ZERO) for one in stays)
            array, own = sequences.get_item(b, array, index), list(itertools.compress(own, stays))
        return array, "".join(label for label, _ in own)

    result = contract(b, list(map(unstretched, found, axes)), kept)
    if optimize is not False and literal(optimize):  # NumPy then multiplies matrices
        return reordered(result)
    return result if has_one_order(*labels, kept) else reordered(result)


def _subscripts(text: Any, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with digits for the axes of `...`."""
    given, arrow, kept = str(text).replace(" ", "").partition("->")
    letters, labels = given.replace("...", "").replace(",", ""), []
    for own, rank in zip(given.split(","), ranks, strict=True):
        labels.append(own.replace("...", string.digits[: max(rank + 3 - len(own), 0)][::-1], 1))
    used = set("".join(labels))
    if not arrow:
        kept = "..." + "".join(sorted(letter for letter in letters if letters.count(letter) == 1))
    stacked = "".join(sorted(used & set(string.digits), reverse=True))
    is_plain = set(letters + kept) <= set(f"{string.ascii_letters}.") and "." not in used
    kept = kept.replace("...", stacked, 1)
    is_plain = is_plain and sorted(set(kept + stacked) & used) == sorted(kept)
    is_view = len(ranks) == 1 and set(kept) == used
    if not is_plain or is_view or list(map(len, labels)) != ranks:
        raise Declined("`einsum` has no loop kernel for these subscripts")
    return labels, kept


@implements("tensordot")
def tensordot(b: Builder, x: Any, y: Any, /, axes: Any = 2) -> Numeric:
    left, right = as_array(b, x), as_array(b, y)
    if max(len(left.shape), len(right.shape)) >= MANY_AXES:
        raise Declined("`tensordot` of so many axes is better as a product of matrices")
    count, rank = literal(axes), len(left.shape)
    pairs = (tuple(range(rank - count, rank)), tuple(range(count))) if type(count) is int else count
    labels = list(range(rank, rank + len(right.shape)))
    ours, theirs = as_axes(b, pairs[0], rank), as_axes(b, pairs[1], len(labels))
    for own, other in zip(ours, theirs, strict=True):
        labels[other] = own
    kept = sorted(set(range(rank)) ^ set(labels))
    return arrays.boxed(contract(b, [(left, range(rank)), (right, labels)], kept))


@implements("convolve")
def convolve(b: Builder, a: Any, v: Any, mode: Any = "full") -> Numeric:
    signal, weights = (arrays.in_memory(b, as_array(b, x)) for x in _vectors(b, a, v))
    (length,), (width,) = signal.shape, weights.shape
    if mode not in ("full", "same", "valid"):
        raise Declined("`convolve` has no such mode")
    b.check((width > 0) & (width <= length), "a signal is shorter than its weights", b.calling_out)
    total = contraction.fold(b, (width,), FLOAT64, arrays.reader(b, weights), "sum")
    b.check(
        is_finite(total.term), "the padding would meet a weight that is not finite", b.calling_out
    )
    reach = minus(width, ONE)
    before = {"full": reach, "same": quotient(width, whole(2)), "valid": ZERO}[mode]
    size = {"full": plus(length, reach), "same": length, "valid": minus(length, reach)}[mode]
    padded = arrays.allocate(b, (plus(size, reach),), signal.dtype, is_zeroed=True)
    arrays.fill(b, arrays.window(padded, 0, before, length), arrays.reader(b, signal))
    shifted = View(signal.dtype, (width, size), padded.buffer, reach, (whole(-1), ONE))
    return contract(b, [(weights, "k"), (shifted, "ki")], "i")


@implements("cross", "numpy.linalg.cross")
def cross(b: Builder, x: Any, y: Any, /) -> Numeric:
    def components(given: Any) -> list[Numeric]:
        array = as_array(b, given)
        arrays.equal_size(b, array.shape[-1], whole(3))
        leading = (slice(None),) * (len(array.shape) - 1)
        return [
            indexing.get_items(b, array, (*leading, python_number(b, whole(i)))) for i in range(3)
        ]

    def component(i: int, j: int) -> Numeric:
        products = [operators.operate(b, "mul", pair) for pair in ((u[i], v[j]), (u[j], v[i]))]
        return arrays.elementwise(b, arithmetic.rule_named("numpy.subtract", 2), products)

    u, v = components(x), components(y)
    parts = [component(1, 2), component(2, 0), component(0, 1)]
    return sequences.stacked(b, parts, len(parts[0].shape))
