"""Analyse a function together with the functions that it is known to call."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import inspect
import operator
import sys
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any

import gast
import numpy as np

import s2sad_rules
from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Facts, How, Region
from s2sad.analysis.guards import Guards
from s2sad.analysis.interpreter import Interpreter
from s2sad.analysis.kinds import UNKNOWN, Activity, Kind
from s2sad.analysis.linking import as_parameter, call_action
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.regions import call_region
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import Describer, IsActive, literal_kind, nothing_is_active
from s2sad.analysis.special_methods import spell_out
from s2sad.analysis.storage import place_adjoints
from s2sad.frontend import syntax
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.lifting import lift
from s2sad.frontend.lower import lower
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import Definition, definition_of
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.unseen import rebinding
from s2sad_rules.runtime.unseen.reach import is_installed, is_library, is_plumbing
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import is_bookkeeping

Simplify = Callable[[Facts], bool]

_MAX_CALL_DEPTH = 20  # deeper callees are transformed when they are called
_MAX_RECURSIVE_VERSIONS = 6
_MAX_ROUNDS = 10


class _NeedsClosures(Exception):
    """A lifted function cannot be called directly, so it must exist as an object after all."""


class FoundDevice(Exception):
    """A global holds or makes device arrays, so the analysis must start again knowing that."""


class FoundRebinding(Exception):
    """A module has just been opened, so what was assumed of its globals no longer holds."""


class Session:
    """`simplify` tidies a function in the light of its facts, and says whether it changed it."""

    def __init__(
        self,
        root: Scope,
        describe: Describer,
        is_active: IsActive,
        simplify: Simplify,
        *,
        has_device: bool = False,
        links_everything: bool = False,
    ) -> None:
        self.guards = Guards(root, describe)
        self.is_active = is_active
        self.simplify = simplify
        self.has_device = has_device
        self.links_everything = links_everything  # there will be no compiler at run time
        self.may_meet_device = has_device or links_everything
        self.analysed: dict[Any, Facts] = {}
        self._running: list[Facts] = []
        self._recursive: set[Facts] = set()

    def analyse(
        self,
        definition: Definition,
        scope: Scope,
        arguments: tuple[Kind, ...],
        *,
        has_stale_globals: bool = False,
        seeded: tuple[int, ...] | None = None,
        is_entry: bool = False,
    ) -> Facts:
        key = (definition, scope, arguments, has_stale_globals, seeded, is_entry)
        if facts := self.analysed.get(key):
            if facts in self._running:
                self._recursive.add(facts)
            return facts
        known = dict(self.analysed)
        facts = known[key] = Facts(definition, scope, arguments, self.may_meet_device)
        facts.runs_once = is_entry
        self._running.append(facts)
        try:
            # A recursive call sees the previous round's summary, until a round confirms it.
            for _ in range(_MAX_ROUNDS):
                self.analysed, assumed = dict(known), facts.summary
                self._interpret(facts, has_stale_globals)
                place_adjoints(facts, seeded, is_entry)
                if facts not in self._recursive or facts.summary == assumed:
                    return facts
            raise NeedsRecording("its recursion does not settle on fixed kinds")
        except BaseException:
            del known[key]
            self.analysed = known
            raise
        finally:
            self._running.pop()

    def _interpret(self, facts: Facts, has_stale_globals: bool) -> None:
        lifted = lift(facts.definition)
        try:
            self._interpret_as(facts, lifted, has_stale_globals)
        except (_NeedsClosures, NeedsRecording):
            if lifted is facts.definition:
                raise
            self._interpret_as(facts, facts.definition, has_stale_globals)

    def _interpret_as(self, facts: Facts, definition: Definition, has_stale_globals: bool) -> None:
        facts.function, assumed = lower(definition, facts.scope)
        for name in assumed:
            self.global_kind(facts.scope, name.path)
        self.settle(facts, has_stale_globals)

    def settle(self, facts: Facts, has_stale_globals: bool) -> None:
        """Find the facts and simplify by them, until neither changes."""
        is_changed = True
        while is_changed:
            facts.forget()
            Interpreter(self, facts, has_stale_globals).run()
            is_changed = spell_out(facts, facts.function.body) or self.simplify(facts)

    def global_kind(self, scope: Scope, path: tuple[str, ...]) -> Kind:
        kind = self.guards.of_global(scope, path, self.is_active)
        if kinds.has_device(kind):
            self.note_device()
        return kinds.portable(kind) if self.links_everything else kind

    def note_device(self) -> None:
        if not self.has_device:
            raise FoundDevice

    def member(self, cls: type, name: str) -> tuple[Any, Kind]:
        return self.guards.of_member(cls, name, self.is_active)

    def module_attribute(self, module: ModuleType, name: str, is_volatile: bool) -> Kind:
        """Data in a user's module can be trusted only until unseen code has run."""
        if rebinding.is_open(vars(module), name):
            return UNKNOWN
        kind = self.guards.of_attribute(module, name, self.is_active)
        is_fixed = isinstance(kind, kinds.Known) or is_library(vars(module))
        return kind if is_fixed or not (is_volatile or self._running[1:]) else UNKNOWN

    def note_rebinding(self, kind: Kind) -> None:
        """Open a module that is assigned to, unless emitted code may be running already."""
        is_module = isinstance(kind, kinds.Known) and isinstance(kind.value, ModuleType)
        if is_module and self.is_active is nothing_is_active and not self.links_everything:
            assert isinstance(kind, kinds.Known)
            if id(scope := vars(kind.value)) not in rebinding.opened:
                rebinding.opened[id(scope)] = scope
                names = rebinding.assumed.get(id(scope), set())
                names -= {name for name in names if rebinding.is_open(scope, name)}
                raise FoundRebinding

    def imported(self, scope: Scope, statement: syntax.Node) -> Kind:
        """What an import gives, if its module is loaded already: analysis must not run one."""
        (alias,) = statement.names
        if isinstance(statement, gast.Import):
            module = sys.modules.get(alias.name if alias.asname else alias.name.partition(".")[0])
            return kinds.Known(module) if alias.name in sys.modules else UNKNOWN
        name = "." * statement.level + (statement.module or "")
        package = scope.function.__globals__.get("__package__")
        module = sys.modules.get(importlib.util.resolve_name(name, package) if package else name)
        return UNKNOWN if module is None else self.module_attribute(module, alias.name, True)

    def helper(self, helper: ir.Helper) -> Any:
        root, *path = helper.name.split(".")
        start = {"rules": s2sad_rules, "operator": operator, "xp": np}.get(root) or getattr(
            builtins, root
        )
        return functools.reduce(getattr, path, start)

    def call_function(
        self, r: Resolver, function: FunctionType, args: Args, kwargs: Kwargs
    ) -> Action | None:
        """A call to the user's function, if it can be transformed now."""
        if is_library(function.__globals__) or dispatch.route(function) is not call_function:
            return None
        if is_installed(function.__globals__) and not self.links_everything:
            # A library has many branches and helpers, and few matter. The user's own package may
            # be installed too, which shows in a function of it being the one to differentiate.
            root = self._running[0].scope.function.__globals__
            is_users = self.is_active is nothing_is_active and is_installed(root)
            if r.is_conditional or (is_plumbing(function) and not is_users):
                return None
        action = self._link(r, function, args, kwargs)
        if action and not self.links_everything and not self.has_device and _is_idle(action):
            return replace(
                action, how=How.PLAIN, callee=None, idle_callee=action.callee, escapes=[]
            )
        return action

    def call_composite(
        self, r: Resolver, function: Any, args: Args, kwargs: Kwargs
    ) -> Action | None:
        """A composite is pure whatever analysis can show, so as a step it disturbs nothing."""
        may_be_opaque = self.links_everything and not _calls_helpers(function)
        return self._link(r, function, args, kwargs, may_be_opaque)

    def _link(
        self,
        r: Resolver,
        function: FunctionType,
        args: Args,
        kwargs: Kwargs,
        may_be_opaque: bool = True,
    ) -> Action | None:
        try:
            definition = definition_of(function)
        except Refusal:
            return None  # it is refused if it is reached with a differentiated value
        self.guards.of_function(function)
        defaults = (function.__defaults__ or (), function.__kwdefaults__ or {})
        bound = _bind(definition, *defaults, args, kwargs)
        if bound is None:
            return None
        is_vague = any(r.kind(arg) is UNKNOWN for arg in bound)
        if is_vague and not self.links_everything:
            return None  # a version for the run-time kinds will be better
        return self._call(r, definition, Scope(function), bound, may_be_opaque)

    def call_lifted(
        self, r: Resolver, definition: Definition, args: Args, kwargs: Kwargs
    ) -> Action:
        spec = definition.node.args
        named = zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        keywords = {parameter.id: default.value for parameter, default in named if default}
        bound = _bind(
            definition, [default.value for default in spec.defaults], keywords, args, kwargs
        )
        action = None if bound is None else self._call(r, definition, r.facts.scope, bound, True)
        if action is None:
            raise _NeedsClosures
        return action

    def call_region(self, r: Resolver, region: Region, args: Args) -> Action:
        return call_region(r, region, args)

    def _call(
        self, r: Resolver, definition: Definition, scope: Scope, args: Args, may_be_opaque: bool
    ) -> Action | None:
        versions = sum(facts.definition is definition for facts in self._running)
        if len(self._running) > _MAX_CALL_DEPTH or versions > _MAX_RECURSIVE_VERSIONS:
            return None
        given = [r.stored_kind(arg) for arg in args]
        arguments = tuple(as_parameter(kind, i) for i, kind in enumerate(given))
        is_stale = r.heap.has_stale_globals or r.facts.changes_outside or r.heap.activates_outside
        try:
            callee = self.analyse(definition, scope, arguments, has_stale_globals=is_stale)
        except NeedsRecording:
            return None
        if callee.summary.is_opaque and not may_be_opaque:
            return None
        return call_action(r, callee, args, given)


def _calls_helpers(composite: FunctionType) -> bool:
    """Then it needs the compiler anyway, and a written module must not import private names."""
    named = (composite.__globals__.get(name) for name in composite.__code__.co_names)
    return any(
        isinstance(value, FunctionType)
        and not is_bookkeeping(value)
        and getattr(s2sad_rules, value.__name__, None) is not value
        for value in named
    )


def _is_idle(action: Action) -> bool:
    """Does the call only compute a constant? Then it runs as it is."""
    assert action.callee
    summary = action.callee.summary
    is_constant = kinds.activity_of(summary.result) is Activity.CONSTANT
    return (
        is_constant
        and summary.result is not kinds.NOTHING
        and not (summary.is_opaque or summary.writes)
    )


def _bind(
    definition: Definition, defaults: Any, keywords: dict[str, Any], args: Args, kwargs: Kwargs
) -> Args | None:
    """The operand for each parameter. None if the call is wrong or needs a default object."""
    spec, kinds_ = definition.node.args, inspect.Parameter
    positional: list[tuple[str, Any]] = [(p.id, kinds_.POSITIONAL_ONLY) for p in spec.posonlyargs]
    positional += [(p.id, kinds_.POSITIONAL_OR_KEYWORD) for p in spec.args]
    values = {name: v for (name, _), v in zip(positional[::-1], defaults[::-1], strict=False)}
    values.update(keywords)
    listed = [*positional, *([(spec.vararg.id, kinds_.VAR_POSITIONAL)] if spec.vararg else [])]
    listed += [(p.id, kinds_.KEYWORD_ONLY) for p in spec.kwonlyargs]
    parameters = [inspect.Parameter(n, k, default=values.get(n, kinds_.empty)) for n, k in listed]
    try:
        given = inspect.Signature(parameters).bind(*args, **kwargs).arguments
    except TypeError:
        return None
    if spec.kwarg or not all(_is_literal(values[name]) for name in values.keys() - given.keys()):
        return None
    if spec.vararg:
        given[spec.vararg.id] = ir.Op("tuple", given.get(spec.vararg.id, ()))
    return [given[name] if name in given else ir.Literal(values[name]) for name, _ in listed]


def _is_literal(value: Any) -> bool:
    return value is None or isinstance(value, str) or isinstance(literal_kind(value), kinds.Numeric)
