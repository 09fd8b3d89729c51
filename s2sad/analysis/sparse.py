"""The kinds of what a sparse matrix gives, so that a product loses neither a kind nor a loop.

The run time follows the product itself. A matrix's kind is a box that holds its `data`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, How
from s2sad.analysis.heap import entry
from s2sad.analysis.kinds import INT, Box, Kind, Numeric
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import is_sparse_class

_MAKERS = {"diags", "eye", "identity", "kron", "diags_array", "eye_array"}
_MAKERS |= {f"{form}_{sort}" for form in ("csr", "csc", "coo") for sort in ("matrix", "array")}
_REARRANGING = ("tocsr", "tocsc", "tocoo", "copy", "transpose")


class AnyFormat:
    """Stands for the class of a matrix that one kernel makes, and never gives to Python."""


def _entries(matrix: Kind) -> Numeric | None:
    data = entry(matrix, "data") if is_sparse(matrix) and isinstance(matrix, Box) else None
    return data if isinstance(data, Numeric) else None


def is_sparse(kind: Kind) -> bool:
    return isinstance(kind, Box) and (kind.cls is AnyFormat or is_sparse_class(kind.cls))


def attribute(r: Resolver, owner: ir.Expr, name: str) -> Action | None:
    matrix = r.kind(owner)
    assert isinstance(matrix, Box)
    if name == "shape":
        return Action(How.PLAIN, kinds.Tuple((INT, INT)))
    if name != "T" or (data := _entries(matrix)) is None:
        return None
    if matrix.cls is AnyFormat:
        return r.step(matrix, owner)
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


def of_function(r: Resolver, function: Any, given: list[ir.Expr]) -> Action | None:
    is_scipys = str(getattr(function, "__module__", "")).startswith("scipy.sparse._")
    return _made(r, given) if is_scipys and getattr(function, "__name__", "") in _MAKERS else None


def of_operator(r: Resolver, name: str, operands: list[ir.Expr]) -> Action | None:
    given = [r.kind(operand) for operand in operands]
    if not any(map(is_sparse, given)):
        return None
    if all(is_sparse(kind) or getattr(kind, "rank", None) == 0 for kind in given):
        is_linear = name in ("neg", "mul", "truediv") or all(map(is_sparse, given))
        return _made(r, operands) if is_linear and name in _ARITHMETIC else None
    return product(r, *operands) if name == "matmul" else None


_ARITHMETIC = ("neg", "add", "sub", "mul", "truediv", "matmul")


def of_method(r: Resolver, owner: ir.Expr, name: str, given: list[ir.Expr]) -> Action | None:
    if name == "dot" and len(given) == 1:
        return of_operator(r, "matmul", [owner, *given])
    if name == "sum" and given and r.session.is_whole and (data := _entries(r.kind(owner))):
        sums = replace(data, rank=None, forms=frozenset(["array"]), sites=r.here)
        return r.step(sums, owner, *given)
    return _made(r, [owner]) if name in _REARRANGING and not given else None


def _made(r: Resolver, given: list[ir.Expr]) -> Action | None:
    """Emitted code follows SciPy's source instead."""
    found = [r.kind(expr) for expr in given]
    if not r.session.is_whole or not all(is_sparse(kind) or kinds.is_plain(kind) for kind in found):
        return None
    numbers = (part for kind in found for part in kinds.parts(kind) if isinstance(part, Numeric))
    fields = frozenset("fc" if any("c" in number.fields for number in numbers) else "f")
    data = Numeric(fields, frozenset(["array"]), 1, r.activity(*given), r.here | r.sites(*given))
    return r.step(Box(AnyFormat, (("data", data),), r.here), *given)
