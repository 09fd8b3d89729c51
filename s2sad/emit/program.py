"""Assemble the emitted functions for one entry point into the text of a module."""

from __future__ import annotations

import ast
import builtins
import collections
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import gast

from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Continuation, Facts
from s2sad.differentiate.derivative import Derivative
from s2sad.differentiate.portability import needs_call_device
from s2sad.emit.idioms import free_when_done, restore_breaks
from s2sad.emit.names import Namer, name_variables
from s2sad.emit.nesting import nest_expressions
from s2sad.emit.printer import print_function
from s2sad.emit.syntax_tree import Writer
from s2sad.frontend import syntax
from s2sad.frontend.recorded import record
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import Definition
from s2sad_rules.table.errors import Place

_SHARED_HELPERS = ("rules", "operator", "memory", "xp", "pullback")


@dataclass
class Unit:
    """One emitted function."""

    name: str
    node: ast.FunctionDef
    definition: Definition
    scope: Scope
    derivative: Derivative | None  # None for the recorded form
    names: dict[ir.Var, str] = field(default_factory=dict)
    continuation: Continuation | None = None
    inlined: list[ir.Span] = field(default_factory=list)  # line -1 stands for the first of these

    def lines(self) -> list[tuple[str, Place]]:
        return [(text, self._place(line)) for text, line in print_function(self.node)]

    def _place(self, line: int) -> Place:
        definition = self.definition
        return definition.place_of(self.inlined[~line]) if line < 0 else definition.place(line)


@dataclass
class Program:
    """`helpers` has the spelling of each name that the compiler brings in."""

    namer: Namer
    helpers: dict[str, str]
    units: list[Unit] = field(default_factory=list)
    objects: dict[str, Any] = field(default_factory=dict)  # that no name of the user's leads to
    continuations: dict[Continuation, tuple[str, Facts]] = field(default_factory=dict)

    @classmethod
    def avoiding(cls, definitions: Iterable[Definition], taken: Iterable[str] = ()) -> Program:
        namer = Namer({*taken}.union(*(d.identifiers for d in definitions)))
        return cls(namer, {name: namer(name) for name in _SHARED_HELPERS})

    def imports(self) -> list[str]:
        used = {getattr(n, "id", None) for unit in self.units for n in syntax.all_nodes(unit.node)}
        lines = []
        for helper, module in (("operator", "operator"), ("rules", "s2sad_rules")):
            if (name := self.helpers[helper]) in used:
                lines.append(f"import {module}" + (f" as {name}" if name != module else ""))
        return lines

    def name_of(self, value: Any) -> str:
        for name, known in self.objects.items():
            if known is value:
                return name
        own = getattr(value, "__name__", None) or getattr(value, "name", None)
        hint = own if isinstance(own, str) else type(value).__name__
        self.objects[name := self.namer(hint.rpartition(".")[2].strip("<>_"))] = value
        return name

    def add_recorded(
        self, definition: Definition, scope: Scope, reason: str, prefix: str = ""
    ) -> Unit:
        recorded = record(definition, self.helpers, Namer(self.namer.taken))
        body = [gast.gast_to_ast(statement) for statement in recorded]
        for node in (n for statement in body for n in syntax.all_nodes(statement)):
            is_simple = hasattr(node, "lineno") and not hasattr(node, "body")
            if isinstance(node, ast.stmt) and is_simple and node.lineno:
                node.comment = definition.lines[node.lineno - 1].strip()  # type: ignore[attr-defined]
        name = self.namer(f"{prefix}{definition.name}_recorded")
        summary = f"`{definition.name}`, recording each step as it runs, because {reason}."
        node = _function(name, [self.helpers["memory"], *definition.parameters], summary, body)
        self.units.append(Unit(name, node, definition, scope, None))
        return self.units[-1]

    def add_derivatives(self, derivatives: list[Derivative], prefix: str = "") -> Unit:
        """The first is the entry point, and the unit that is returned."""
        ending = "jvp" if derivatives[0].is_forward_mode else "vjp"
        stems = {d: d.facts.function.name.lstrip("_") for d in derivatives}
        names = {d: self.namer(f"{prefix}{stem}_{ending}") for d, stem in stems.items()}
        units = []
        for derivative, name in names.items():
            writer, facts = _Explicit(self, derivative, names), derivative.facts
            node = writer.function()
            units.append(
                Unit(
                    name,
                    node,
                    facts.definition,
                    facts.scope,
                    derivative,
                    writer.names,
                    None,
                    list(writer.spans),
                )
            )
        self.units += units
        for rest, (name, facts) in list(self.continuations.items()):
            if not any(unit.name == name for unit in self.units):
                self.units.append(_Plain(self, name, rest, facts).unit())
        return units[0]


def _function(
    name: str, parameters: list[str], summary: str | None, body: list[ast.stmt]
) -> ast.FunctionDef:
    node = ast.parse(f"def {name}({', '.join(parameters)}): pass").body[0]
    assert isinstance(node, ast.FunctionDef)
    docstring = ast.Pass()
    vars(docstring).update(docstring=summary)
    node.body, node.lineno = [docstring] * bool(summary) + body, 0
    return node


class _Explicit:
    def __init__(
        self, program: Program, derivative: Derivative, units: dict[Derivative, str]
    ) -> None:
        self.program, self.derivative, self.units = program, derivative, units
        self.facts = derivative.facts
        self.names: dict[ir.Var, str] = {}
        self.spans: dict[ir.Span, int] = {}
        self.users_locals = self.facts.definition.survey.locals
        everything = [*derivative.forward, *derivative.backward]
        self.exprs = [expr for s in ir.walk(everything) for expr in ir.subexpressions(ir.inputs(s))]

    def function(self) -> ast.FunctionDef:
        derivative, helpers = self.derivative, self.program.helpers
        self.name_everything()
        writer = Writer(self.names, self.spell, self.link, self.name_of, self.line_of)
        parameters = [helpers["memory"]] * derivative.takes_memory
        parameters += [self.names[parameter] for parameter in self.parameters]
        body = writer.block(derivative.forward) if derivative.is_forward_mode else self.both(writer)
        node = _function(self.units[derivative], parameters, self.summary(), self.preamble() + body)
        restore_breaks(node)
        return node

    def link(self, callee: Derivative) -> tuple[str, bool]:
        return self.units[callee], callee.takes_memory

    def line_of(self, span: ir.Span) -> int:
        return span.line if span.origin is None else ~self.spans.setdefault(span, len(self.spans))

    def name_of(self, value: Any) -> str:
        if isinstance(value, Continuation):
            if value not in (known := self.program.continuations):
                known[value] = (self.program.namer(value.function.name), self.facts)
            return known[value][0]
        own = getattr(value, "__name__", "")
        if isinstance(own, str) and getattr(builtins, own, None) is value:
            return self.spell(own)
        return self.program.name_of(value)

    @property
    def parameters(self) -> list[ir.Var]:
        tangents = self.derivative.seeds if self.derivative.is_forward_mode else []
        return [*self.facts.function.parameters, *tangents]

    def both(self, writer: Writer) -> list[ast.stmt]:
        """The forward pass, with the pullback defined at its end."""
        derivative, helpers = self.derivative, self.program.helpers
        *forward, end = derivative.forward
        assert isinstance(end, ir.Return)
        body = writer.block(forward)
        returned = ir.Return(ir.Op("tuple", (end.value, ir.Helper("pullback"))), end.span)
        ending = writer.block([returned])

        writer.is_commented = True
        seeds = [self.names[seed] for seed in derivative.seeds]
        seeds += [f"{name}={name}" for name in self.saved_globals()]
        pullback = _function(helpers["pullback"], seeds, None, writer.block(derivative.backward))
        free_when_done(pullback.body, self.large_adjoints())
        return [*body, pullback, *ending]

    def large_adjoints(self) -> set[str]:
        """The pullback's variables that are sure to be assigned, and hold a matrix or more."""
        made = [s for s in self.derivative.backward if isinstance(s, ir.Assign)]
        adjoints = [(var, var.adjoint_of) for statement in made for var in ir.defines(statement)]
        ranks = {var: getattr(self.facts.kinds.get(of), "rank", 0) for var, of in adjoints if of}
        return {self.names[var] for var, rank in ranks.items() if rank and rank > 1}

    def summary(self) -> str:
        function = self.facts.function
        pairs = zip(function.parameters, self.facts.arguments, strict=True)
        varying = ", ".join(self.names[var] for var, kind in pairs if kinds.activity_of(kind))
        subject = f"{self.facts.region.summary}," if self.facts.region else f"`{function.name}`"
        if self.facts.is_recomputed:
            subject = "Some passes of a checkpointed loop,"
        companion = "tangent" if self.derivative.is_forward_mode else "pullback"
        return f"{subject} and its {companion}" + (
            f" with respect to {varying}." if varying else "."
        )

    def preamble(self) -> list[ast.stmt]:
        function = self.facts.function
        lines = [f"{how} {name}" for name, how in function.declarations.items()]
        lines += [f"{name}: object" for name in sorted(function.cells - self.stores().keys())]
        if needs_call_device(self.facts):
            found = f"{self.spell('rules.device_namespace')}({self.spell('memory')})"
            lines.append(f"{self.spell('xp')} = {found}")
        elif any(isinstance(e, ir.Helper) and e.name.startswith("xp.") for e in self.exprs):
            pairs = zip(function.parameters, self.facts.arguments, strict=True)
            arrays = ", ".join(self.names[var] for var, kind in pairs if _may_hold_arrays(kind))
            found = f"{self.spell('rules.namespace')}({arrays})"
            lines.append(f"{self.spell('xp')} = {found}")
        statements = ast.parse("\n".join(lines)).body
        for statement in statements:
            statement.lineno = 0
        return statements

    def stores(self) -> dict[str, list[ir.Expr]]:
        """The values stored to each variable that is kept by name."""
        found = collections.defaultdict(list)
        for statement in ir.walk(self.derivative.forward):
            match statement:
                case ir.Store(ir.Op("variable", _, name), value):
                    found[name].append(value)
        return found

    def saved_globals(self) -> list[str]:
        """The pullback binds the data it reads now, so that a later rebinding cannot reach it."""
        exprs = (
            expr
            for s in ir.walk(self.derivative.backward)
            for expr in ir.subexpressions(ir.inputs(s))
        )
        used = dict.fromkeys(e for e in exprs if isinstance(e, ir.Global) and len(e.path) == 1)
        return [
            e.path[0]
            for e in used
            if e.path[0] not in vars(builtins) or not isinstance(self.facts.kinds[e], kinds.Known)
        ]

    def name_everything(self) -> None:
        derivative, function = self.derivative, self.facts.function
        reserved = {*self.program.helpers.values(), *self.units.values(), *function.cells}
        reserved |= function.declarations.keys()
        for expr in self.exprs:
            if isinstance(expr, ir.Global):
                reserved.add(expr.path[0])
            elif isinstance(expr, ir.Helper):
                reserved.add(self.spell(expr.name).partition(".")[0])
            elif isinstance(expr, ir.Literal) and ir.is_object(expr):
                reserved.add(self.name_of(expr.value))
            elif isinstance(expr, ir.Op) and expr.kind in ("is_a", "new"):
                spelled = Writer(
                    collections.defaultdict(str), self.spell, self.link, self.name_of, self.line_of
                )
                reserved |= {n.id for n in ast.walk(spelled.expr(expr)) if isinstance(n, ast.Name)}
            elif isinstance(expr, ir.Op) and expr.kind in ("variable", "function"):
                reserved |= (
                    {expr.detail} if expr.kind == "variable" else syntax.free_names(expr.detail)
                )
        for name, (value, *others) in self.stores().items():
            is_fixed = name in function.cells and name not in self.facts.definition.rebindable
            if is_fixed and not others and isinstance(value, ir.Var) and value.hint == name:
                self.names[value] = name

        read = set(ir.all_reads(derivative.backward))
        name_variables(self.parameters, derivative.forward, read, reserved, self.names)
        reserved |= {self.names[var] for var in read if var in self.names}
        name_variables(derivative.seeds, derivative.backward, (), reserved, self.names)

    def spell(self, helper: str) -> str:
        root, dot, rest = helper.partition(".")
        if root in self.program.helpers:
            return self.program.helpers[root] + dot + rest
        is_hidden = root in self.users_locals
        if is_hidden or self.facts.scope.value((root,)) is not getattr(builtins, root):
            return f"{self.program.helpers['rules']}.builtins.{helper}"
        return helper


class _Plain(_Explicit):
    """A continuation is written as it is. Its derivative is made when it is called."""

    def __init__(self, program: Program, name: str, rest: Continuation, caller: Facts) -> None:
        facts = Facts(caller.definition, caller.scope, (), caller.may_meet_device)
        facts.function, facts.arguments = (
            rest.function,
            (kinds.UNKNOWN,) * len(rest.function.parameters),
        )
        body = ir.copied(rest.function.body)
        nest_expressions(body)
        derivative = Derivative(facts, is_forward_mode=True, forward=body, takes_memory=False)
        super().__init__(program, derivative, {derivative: name})
        self.rest = rest

    def summary(self) -> str:
        return f"{self.rest.cause[0].upper()}{self.rest.cause[1:]}."

    def unit(self) -> Unit:
        node, facts = self.function(), self.facts
        return Unit(
            node.name,
            node,
            facts.definition,
            facts.scope,
            None,
            self.names,
            self.rest,
            list(self.spans),
        )


def _may_hold_arrays(kind: kinds.Kind) -> bool:
    parts = kinds.parts(kind)
    return any(
        p is kinds.UNKNOWN or getattr(p, "may_be_array", False) or kinds.has_device(p)
        for p in parts
    )
