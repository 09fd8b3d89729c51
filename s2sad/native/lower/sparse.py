"""Products with a constant sparse matrix from outside, which SciPy makes in call-outs."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.analysis import kinds
from s2sad.native.lower import call_outs
from s2sad.native.lower.inputs import Handle, Inputs
from s2sad.native.lower.values import Complex, Computed, View
from s2sad.native.scalar.builder import Builder
from s2sad.native.scalar.chain import Declined
from s2sad_rules.table.forms import Primitive, Pullback


def product(matrix: Any, transposed: Any, x: Any, is_on_left: bool) -> Any:
    return matrix @ x if is_on_left else x @ matrix


def _product_pullback(d_out: Any, matrix: Any, transposed: Any, x: Any, is_on_left: bool) -> Any:
    return np.conj(product(transposed, matrix, np.conj(d_out), is_on_left))


_RULE = Primitive("scipy.sparse", [Pullback(_product_pullback, ("x",), False)], linear=True)


def attribute(given: Inputs, matrix: Handle, name: str) -> Any:
    path = (*matrix.path, ("attribute", name))
    if name == "shape":
        return given.read(path, kinds.Tuple((kinds.INT, kinds.INT)))
    if name == "T":
        return Handle(path, matrix.cls, is_sparse=True)
    raise Declined(f"the attribute `{name}` of a sparse matrix has no loop kernel")


def matmul(b: Builder, left: Any, right: Any) -> Any:
    is_on_left = isinstance(left, Handle)
    matrix, x = (left, right) if is_on_left else (right, left)
    if not isinstance(x, View | Computed | Complex):
        raise Declined("a sparse matrix meets something other than an array")
    transposed = Handle((*matrix.path, ("attribute", "T")), matrix.cls)
    return call_outs.compute(
        b, product, [Handle(matrix.path, matrix.cls), transposed, x, is_on_left], {}, _RULE
    )
