"""The kinds of what a sparse matrix gives, so that a product loses neither a kind nor a loop.

The run time follows the product itself. A matrix's kind is a box that holds its `data`.
"""

from __future__ import annotations

from dataclasses import replace

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import INT, Box, Kind, Numeric
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import is_sparse_class


def _entries(matrix: Kind) -> Numeric | None:
    data = entry(matrix, "data") if is_sparse(matrix) and isinstance(matrix, Box) else None
    return data if isinstance(data, Numeric) else None


def is_sparse(kind: Kind) -> bool:
    return isinstance(kind, Box) and is_sparse_class(kind.cls)


def attribute(r: Resolver, owner: ir.Expr, name: str) -> Action | None:
    matrix = r.kind(owner)
    assert isinstance(matrix, Box)
    if name == "shape":
        return Action(How.PLAIN, kinds.Tuple((INT, INT)))
    if name != "T" or (data := _entries(matrix)) is None:
        return None
    result = replace(matrix, cls=type(matrix.cls((1, 1)).T))
    return r.step(result, owner) if data.activity else Action(How.PLAIN, result)


def product(r: Resolver, left: ir.Expr, right: ir.Expr) -> Action | None:
    """Of a sparse matrix and a vector or matrix, in either order."""
    matrix, dense = sorted(map(r.kind, (left, right)), key=is_sparse, reverse=True)
    data = _entries(matrix)
    if data is None or not isinstance(dense, Numeric) or r.facts.may_meet_device:
        return None
    if dense.rank not in (1, 2) or not dense.is_array:
        return None
    fields = {max(a, b, key=kinds.FIELDS.index) for a in data.fields for b in dense.fields}
    activity = max(data.activity, dense.activity)
    result = kinds.with_origin(replace(dense, fields=frozenset(fields)), r.here, activity)
    return r.step(result, left, right) if activity else Action(How.PLAIN, result)
