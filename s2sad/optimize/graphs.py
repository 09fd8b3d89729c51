"""Read statements, and the helpers that they call, as the graph of an array expression."""

from __future__ import annotations

import math
import operator
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad import ir
from s2sad.analysis.actions import Action, Facts, How, Region
from s2sad.analysis.kinds import INEXACT, Activity, Known, Numeric
from s2sad.frontend.source import definition_of
from s2sad.native import graph
from s2sad.native.arrays import elementwise
from s2sad.native.chain import Input, Literal, Operand, Reduction, Result, Step
from s2sad.native.inputs import Kind
from s2sad.native.trace import can_trace
from s2sad_rules.forms import Elementwise, Update

COPY = "numpy.copy"

_FOLDED = {"math": math, "operator": operator}
_WRITTEN_OUT = (How.PLAIN, How.ELEMENTWISE, How.PRIMITIVE, How.READ)
_DEEPEST_HELPER = 8
_SCATTERS = (np.add, np.subtract, np.maximum, np.minimum)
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


@dataclass(frozen=True, eq=False)
class ArrayRegion(Region):
    is_update: bool = False  # its body copies the first parameter, updates that and returns it


class Unfusable(Exception):
    pass


@dataclass(frozen=True)
class _Option:
    """A value that is written out and is no number: None, a string, a tuple or a slice."""

    value: Any


@dataclass
class _Frame:
    facts: Facts
    depth: int = 0
    values: dict[ir.Expr, Operand | _Option] = field(default_factory=dict)


class GraphReader:
    def __init__(self, facts: Facts) -> None:
        self.nodes: list[graph.Node] = []
        self.inputs: dict[ir.Expr, Input] = {}
        self.literals: dict[ir.Expr, ir.Expr] = {}  # the variables that the graph has by value
        self._root, self._frame = facts, _Frame(facts)

    def read(self, statement: ir.Statement) -> Operand | _Option:
        """Add a statement's nodes, and give what it assigns or updates."""
        frame = self._frame
        action = frame.facts.actions.get(statement)
        if action is None or action.is_opaque:
            raise Unfusable
        self._action = action
        found: Operand | _Option
        if target := updated_array(statement, action):
            # Only a region is known to update nothing but arrays that have no other name.
            if frame.depth and not isinstance(frame.facts.region, ArrayRegion):
                raise Unfusable
            found = self._update(statement, target)
        elif isinstance(statement, ir.Assign) and isinstance(statement.target, ir.Var):
            target, found = statement.target, self._assignment(statement.value)
        else:
            raise Unfusable
        frame.values[target] = found
        return found

    def _assignment(self, value: ir.Expr) -> Operand | _Option:
        action = self._action
        is_working_copy = isinstance(self._frame.facts.region, ArrayRegion) and action.name == COPY
        if action.how is How.COPY or is_working_copy:
            return self._value(action.args[0])
        if action.writes or not isinstance(action.result, Numeric):
            raise Unfusable
        if action.result.value is not None:
            return Literal(action.result.value)
        if action.callee:
            return self._helper(action.callee, value)
        if action.how not in _WRITTEN_OUT:
            raise Unfusable
        return self._folded() if "python" in action.result.forms else self._add(self._node(value))

    def _folded(self) -> Literal:
        """Arithmetic on literals, such as `math.sqrt(2)`, which must not keep a helper apart."""
        module, _, name = self._action.name.partition(".")
        if not self._frame.depth or module not in _FOLDED or self._action.kwargs:
            raise Unfusable
        try:
            value = getattr(_FOLDED[module], name)(*map(self._option, self._action.args))
        except (ArithmeticError, ValueError, TypeError) as error:
            raise Unfusable from error
        if type(value) not in (int, float, complex):
            raise Unfusable
        return Literal(value)

    def _add(self, node: graph.Node) -> Result:
        self.nodes.append(node)
        return Result(len(self.nodes) - 1)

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
                return graph.Transpose(source, _integers_or_none(option("axes")))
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
                axes, norm = _integers_or_none(option("axes", default)), option("norm")
                if kind.rank != 1 and axes != () and norm in _NORMS and not self._frame.depth:
                    return graph.Fourier(name[0] == "i", axes, norm)
            case "bincount":
                size = self._size(given["minlength"])
                return graph.Histogram(self._lookup(given["index"]), source, size)
            case "scatter":
                return self._buckets(option("op"), source, given)
            case _ if kind.rank != 0 and ("ddof" not in given or name in ("var", "std")):
                axis, (ddof,) = option("axis"), _integers((option("ddof", 0),))
                axes = _integers_or_none(axis if axis is None or type(axis) is tuple else (axis,))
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

    def _update(self, statement: ir.Statement, array: ir.Var) -> Result:
        into, rule = self._array(array), self._action.rule
        if not self._kind(array).fields <= INEXACT or not self._kind(array).is_array:
            raise Unfusable
        match statement:
            case ir.Assign(value=ir.Op(operands=(callee, _, index, values))):
                owner = getattr(self._action.seen.get(next(ir.leaves(callee))), "value", None)
                ufunc: Any = getattr(owner, "__self__", owner)
                if ufunc in _SCATTERS:
                    operands = self._parts(index), self._operand(values)
                    return self._add(graph.Scatter(ufunc.__name__, into, *operands))
            case ir.Store(ir.Op(operands=(_, index)), values, operator=None):
                parts = self._parts(index)
                if None not in parts and all(keeps_nearly_all(part, steps=False) for part in parts):
                    return self._add(graph.Scatter(None, into, parts, self._operand(values)))
            case ir.Store(ir.Var()) if isinstance(rule, Elementwise):
                return self._add(graph.Fit("check", self._add(self._step(rule)), into))
        raise Unfusable

    def _helper(self, callee: Facts, call: ir.Expr) -> Operand | _Option:
        outer, action = self._frame, self._action
        function = call.operands[0] if isinstance(call, ir.Op) and call.kind == "call" else None
        # A region's emitted Python is shared by all closures of the function.
        is_fixed = isinstance(function, ir.Literal) or (
            isinstance(function, ir.Global)
            and function.path[0] not in outer.facts.definition.free_names
        )
        if not is_fixed or outer.depth == _DEEPEST_HELPER or not callee.actions:
            raise Unfusable
        given = zip(callee.function.parameters, map(self._value, action.args), strict=True)
        self._frame = _Frame(callee, outer.depth + 1, dict(given))
        *body, end = callee.function.body
        for statement in body:
            self.read(statement)
        assert isinstance(end, ir.Return)
        self._action = callee.actions[end]
        found = self._value(end.value)
        self._frame, self._action = outer, action
        return found

    def _value(self, expr: ir.Expr) -> Operand | _Option:
        frame, kind = self._frame, self._action.seen.get(expr)
        if isinstance(expr, ir.Op):
            if expr.kind not in ("tuple", "slice"):
                raise Unfusable
            items = tuple(map(self._option, expr.operands))
            return _Option(items if expr.kind == "tuple" else slice(*items))
        if isinstance(kind, Numeric) and kind.activity is Activity.UNCERTAIN:
            raise Unfusable
        if expr in frame.values:
            return frame.values[expr]
        value = expr.value if isinstance(expr, ir.Literal) else getattr(kind, "value", None)
        is_number = isinstance(kind, Numeric) or type(value) in (bool, int, float, complex)
        is_option = isinstance(kind, Known) or isinstance(expr, ir.Literal)
        if is_number and value is not None:
            found: Operand | _Option = Literal(value)
        elif is_option and (value is None or value is ... or isinstance(value, str)):
            found = _Option(value)
        elif is_number and (not frame.depth or self._is_shared_global(expr)):
            return self.inputs.setdefault(expr, Input(len(self.inputs)))
        else:
            raise Unfusable
        if not frame.depth and isinstance(expr, ir.Var):
            self.literals[expr] = ir.Literal(value)
        return found

    def _is_shared_global(self, expr: ir.Expr) -> bool:
        """Is it a helper's constant that the outermost function can read by the same name?"""
        if not isinstance(expr, ir.Global) or self._kind(expr).activity:
            return False
        helper, root = self._frame.facts.scope.function, self._root.scope.function
        codes = [helper.__code__, root.__code__]
        hidden = {name for c in codes for name in (*c.co_varnames, *c.co_cellvars, *c.co_freevars)}
        is_lifted = self._root.definition is not definition_of(root)  # its locals are not in `root`
        return (
            not is_lifted and helper.__globals__ is root.__globals__ and expr.path[0] not in hidden
        )

    def _kind(self, expr: ir.Expr) -> Numeric:
        if not isinstance(kind := self._action.seen.get(expr), Numeric):
            raise Unfusable
        return kind

    def _operand(self, expr: ir.Expr) -> Operand:
        if isinstance(found := self._value(expr), _Option):
            raise Unfusable
        return found

    def _array(self, expr: ir.Expr) -> Input | Result:
        if isinstance(found := self._operand(expr), Literal) or "python" in self._kind(expr).forms:
            raise Unfusable
        return found

    def _option(self, expr: ir.Expr) -> Any:
        if isinstance(found := self._value(expr), Input | Result):
            raise Unfusable
        return found.value

    def _lookup(self, expr: ir.Expr) -> Input | Result:
        kind = self._kind(expr)
        if kind.fields != {"i"} or not kind.is_array or not kind.rank:
            raise Unfusable
        return self._array(expr)

    def _parts(self, index: ir.Expr) -> tuple[graph.Part, ...]:
        parts: list[graph.Part] = []
        for expr in (
            index.operands if isinstance(index, ir.Op) and index.kind == "tuple" else [index]
        ):
            if getattr(self._action.seen.get(expr), "may_be_array", False):
                parts.append(self._lookup(expr))
                continue
            part = self._option(expr)
            bounds = (part.start, part.stop, part.step) if isinstance(part, slice) else (part,)
            _integers(tuple(x for x in bounds if x is not None and x is not ...))
            parts.append(part)
        return tuple(parts)


def updated_array(statement: ir.Statement, action: Action) -> ir.Var | None:
    """The array that an assignment to items, an augmented assignment or `ufunc.at` changes."""
    array = None
    if action.how is How.WRITE:
        array = action.args[0]
    elif isinstance(action.rule, Update) and isinstance(statement, ir.Assign):
        array = getattr(statement.value, "operands", (None, None))[1]
    return array if isinstance(array, ir.Var) else None


def keeps_nearly_all(part: graph.Part, steps: bool = True) -> bool:
    if not isinstance(part, slice):
        return part is None or part is ...
    is_open = (part.start or 0) >= 0 and (part.stop is None or part.stop < 0)
    return is_open and (steps or part.step is None)


def _typical(kind: Numeric) -> Kind:
    field = next((field for field in "fcib" if field in kind.fields), "f")
    dtype = np.dtype({"f": float, "c": complex, "i": np.int64, "b": bool}[field])
    return Kind(dtype, weak=kind.forms == {"python"})


def _integers(values: Any) -> tuple[int, ...]:
    if not isinstance(values, tuple) or any(type(value) is not int for value in values):
        raise Unfusable
    return values


def _integers_or_none(values: Any) -> tuple[int, ...] | None:
    return None if values is None else _integers(values)


def _along(axis: Any, part: graph.Part) -> tuple[graph.Part, ...]:
    (axis,) = _integers((axis,))
    whole = slice(None)
    return (*[whole] * axis, part) if axis >= 0 else (..., part, *[whole] * (-1 - axis))
