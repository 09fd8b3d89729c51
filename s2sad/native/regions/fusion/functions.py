"""Read a call to an array function as a graph node. To fuse another, add it here."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis.kinds import INEXACT, Numeric
from s2sad.native.arrays import graph
from s2sad.native.arrays.inputs import Kind
from s2sad.native.arrays.stand_ins import elementwise
from s2sad.native.arrays.trace import can_trace
from s2sad.native.regions.fusion.operands import (
    OperandReader,
    Unfusable,
    integers,
    integers_or_none,
)
from s2sad.native.scalar.chain import Input, Literal, Operand, Reduction, Result, Step
from s2sad_rules.table.forms import Elementwise

_FILLS = {"zeros_like": 0, "ones_like": 1}
_REAL_ONLY = ("max", "min", "logsumexp", "softmax", "log_softmax", "bincount")
_VIEWS = ("take", "gather", "expand_dims", "transpose")
_NORMS = (None, "backward", "ortho", "forward")
_ALIASES = {"weights": "a"}
_REDUCTIONS = ("sum", "mean", "max", "min", "var", "std")
# For each function: what a graph calls it, and the parameters that it may be given.
_SIGNATURES: dict[str, tuple[str, str]] = {
    **{
        f"{o}.{n}": (n, "a axis * keepdims ddof") for o in ("numpy", "ndarray") for n in _REDUCTIONS
    },
    "numpy.amax": ("max", "a axis * keepdims"),
    "numpy.amin": ("min", "a axis * keepdims"),
    "numpy.linalg.norm": ("norm", "a * axis keepdims"),
    "scipy.special.logsumexp": ("logsumexp", "a axis * keepdims"),
    "scipy.special.softmax": ("softmax", "a axis"),
    "scipy.special.log_softmax": ("log_softmax", "a axis"),
    "numpy.take": ("take", "a indices axis"),
    "ndarray.take": ("take", "a indices axis"),
    "s2sad_rules.gather": ("gather", "a indices * axis"),
    "s2sad_rules.scatter": ("scatter", "op a index * size into"),
    "numpy.bincount": ("bincount", "index a minlength"),
    **dict.fromkeys(
        ["operator.matmul", "numpy.matmul", "numpy.dot", "ndarray.dot"], ("dot", "a b")
    ),
    **{f"numpy.fft.{n}": (n, "a * axis norm") for n in ("fft", "ifft")},
    **{f"numpy.fft.{n}": (n, "a * axes norm") for n in ("fft2", "ifft2", "fftn", "ifftn")},
    "numpy.outer": ("outer", "a b"),
    "numpy.einsum": ("einsum", "subscripts a b"),
    "numpy.diff": ("diff", "a * axis"),
    "s2sad_rules.spread": ("spread", "a b"),
    "s2sad_rules.real_like": ("real_like", "a b"),
    "numpy.expand_dims": ("expand_dims", "a axis"),
    "numpy.transpose": ("transpose", "a axes"),
    "ndarray.T": ("transpose", "a"),
    "numpy.zeros_like": ("zeros_like", "a"),
    "numpy.ones_like": ("ones_like", "a"),
    "numpy.full_like": ("full_like", "a fill_value"),
}


class FunctionReader(OperandReader):
    def _node(self, value: ir.Expr) -> graph.Node:
        action = self._action
        if isinstance(value, ir.Op) and value.kind == "index":
            return graph.Index(self._array(value.operands[0]), self._parts(value.operands[1]))
        if isinstance(action.rule, Elementwise) and "math." not in action.name:
            return self._step(action.rule)
        if action.name not in _SIGNATURES:
            raise Unfusable
        name, signature = _SIGNATURES[action.name]
        positional = signature.partition(" *")[0].split()
        given = dict(zip(positional, action.args, strict=False)) | action.kwargs
        given = {_ALIASES.get(keyword, keyword): expr for keyword, expr in given.items()}
        is_known = given.keys() <= set(signature.split())
        if len(action.args) > len(positional) or not is_known:
            raise Unfusable
        try:
            return self._function(name, given)
        except KeyError as error:  # an argument is missing
            raise Unfusable from error

    def _step(self, rule: Elementwise) -> Step:
        operands = tuple(map(self._operand, self._action.args))
        pairs = zip(operands, self._action.args, strict=True)
        typical = (x if isinstance(x, Literal) else _typical(self._kind(arg)) for x, arg in pairs)
        if not can_trace(rule, tuple(typical)):
            raise Unfusable
        return Step(rule, operands)

    def _function(self, name: str, given: dict[str, ir.Expr]) -> graph.Node:
        def option(keyword: str, default: Any = None) -> Any:
            return self._option(given[keyword]) if keyword in given else default

        source, kind = self._array(given["a"]), self._kind(given["a"])
        if name not in _VIEWS and not kind.fields <= ({"f"} if name in _REAL_ONLY else INEXACT):
            raise Unfusable
        match name:
            case "take" | "gather":
                axis = option("axis", 0 if name == "gather" or kind.rank == 1 else None)
                return graph.Index(source, _along(axis, self._lookup(given["indices"])))
            case "expand_dims":
                return graph.Index(source, _along(option("axis"), None))
            case "transpose":
                return graph.Transpose(source, integers_or_none(option("axes")))
            case "spread" | "real_like":
                return graph.Fit(name, source, self._operand(given["b"]))
            case "zeros_like" | "ones_like" | "full_like":
                if type(fill := option("fill_value", _FILLS.get(name))) in (int, float):
                    return graph.Fill(source, Literal(fill))
            case "diff":
                parts = (
                    _along(option("axis", -1), slice(*ends)) for ends in [(1, None), (None, -1)]
                )
                operands = tuple(self._add(graph.Index(source, part)) for part in parts)
                return Step(elementwise("numpy.subtract", 2), operands)
            case "dot" | "outer":
                if kind.rank == self._kind(given["b"]).rank == 1:
                    return self._contraction("i,i->" if name == "dot" else "i,j->ij", given)
            case "einsum":
                return self._contraction(option("subscripts"), given)
            case "fft" | "ifft" | "fft2" | "ifft2" | "fftn" | "ifftn":
                default = {"t": (option("axis", -1),), "2": (-2, -1), "n": None}[name[-1]]
                axes, norm = integers_or_none(option("axes", default)), option("norm")
                if kind.rank != 1 and axes != () and norm in _NORMS and not self._frame.depth:
                    return graph.Fourier(name[0] == "i", axes, norm)
            case "bincount":
                size = self._size(given["minlength"])
                return graph.Histogram(self._lookup(given["index"]), source, size)
            case "scatter":
                return self._buckets(option("op"), source, given)
            case _ if kind.rank != 0 and ("ddof" not in given or name in ("var", "std")):
                axis, (ddof,) = option("axis"), integers((option("ddof", 0),))
                integers_or_none(axis if axis is None or type(axis) is tuple else (axis,))
                return graph.Reduce(source, Reduction(name, axis, bool(option("keepdims"))), ddof)
        raise Unfusable

    def _contraction(self, subscripts: Any, given: dict[str, ir.Expr]) -> graph.Contract:
        found = re.fullmatch(
            r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]*)", str(subscripts).replace(" ", "")
        )
        if not found or any(len(set(labels)) < len(labels) for labels in found.groups()):
            raise Unfusable
        *labels, result = found.groups()
        every = set("".join(labels))
        if not set(result) <= every or max(map(len, found.groups())) < len(every):
            raise Unfusable
        operands = self._array(given["a"]), self._array(given["b"])
        return graph.Contract(operands, tuple(labels), result)

    def _buckets(self, op: Any, values: Operand, given: dict[str, ir.Expr]) -> graph.Buckets:
        into = self._array(given["into"]) if "into" in given else None
        size = self._size(given["size"]) if "size" in given else None
        if op not in ("add", "sub", "mean", "max", "min") or not (size or into):
            raise Unfusable
        return graph.Buckets(op, values, self._lookup(given["index"]), size, into)

    def _size(self, expr: ir.Expr) -> Input | Literal:
        size, kind = self._operand(expr), self._kind(expr)
        if isinstance(size, Result) or kind.fields != {"i"} or kind.may_be_array:
            raise Unfusable
        return size


def _typical(kind: Numeric) -> Kind:
    field = next((field for field in "fcib" if field in kind.fields), "f")
    dtype = np.dtype({"f": float, "c": complex, "i": np.int64, "b": bool}[field])
    return Kind(dtype, weak=kind.forms == {"python"})


def _along(axis: Any, part: graph.Part) -> tuple[graph.Part, ...]:
    (axis,) = integers((axis,))
    whole = slice(None)
    return (*[whole] * axis, part) if axis >= 0 else (..., part, *[whole] * (-1 - axis))
