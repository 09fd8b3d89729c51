"""Analyse a function together with the functions that it is known to call."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import operator
import sys
from dataclasses import replace
from types import CellType, FunctionType, ModuleType
from typing import Any, Protocol

import gast
import numpy as np

import s2sad_rules
from s2sad import ir
from s2sad.analysis import kinds
from s2sad.analysis.actions import Action, Continuation, Facts, How, Region
from s2sad.analysis.guards import Guards
from s2sad.analysis.heap import NO_CHANGES, Changes
from s2sad.analysis.kinds import UNKNOWN, Activity, Kind
from s2sad.analysis.linking import as_parameter, bind_literally, call_action
from s2sad.analysis.numerics import Args, Kwargs
from s2sad.analysis.regions import call_region
from s2sad.analysis.resolver import Resolver
from s2sad.analysis.signatures import Describer, IsActive, is_rule_code, kind_of, nothing_is_active
from s2sad.analysis.storage import place_adjoints
from s2sad.frontend import syntax
from s2sad.frontend.builder import NeedsRecording
from s2sad.frontend.scope import MISSING, Scope
from s2sad.frontend.source import Definition, definition_of
from s2sad_rules.runtime.follow import dispatch
from s2sad_rules.runtime.follow.python_calls import call_function
from s2sad_rules.runtime.unseen import rebinding
from s2sad_rules.runtime.unseen.reach import entered_packages, is_general_library, package_of
from s2sad_rules.table.errors import Refusal, origins
from s2sad_rules.table.forms import is_bookkeeping

_MAX_CALL_DEPTH = 20  # deeper callees are transformed when they are called
_MAX_RECURSIVE_VERSIONS = 6
_MAX_ROUNDS = 10
_MAX_WORK = 120_000  # statements visited; after that, callees too are left until they are called


class Simplifier(Protocol):
    def prepare(self, session: Session, facts: Facts, earlier: Changes) -> None:
        """Lower the function, and `settle` it."""

    def settle(self, session: Session, facts: Facts, earlier: Changes) -> None:
        """Find the facts and simplify by them, until neither changes."""

    def settle_region(self, session: Session, facts: Facts, earlier: Changes) -> None:
        """The same, for statements that were cut out before the last pass had seen them."""


class FoundDevice(Exception):
    """A global holds or makes device arrays, so the analysis must start again knowing that."""


class FoundRebinding(Exception):
    """A module has just been opened, so what was assumed of its globals no longer holds."""


class Session:
    def __init__(
        self,
        root: Scope,
        describe: Describer,
        is_active: IsActive,
        simplifier: Simplifier,
        *,
        has_device: bool = False,
        links_everything: bool = False,
        is_forward_mode: bool = False,
        expects_real_powers: bool = False,
        is_whole: bool = False,
    ) -> None:
        self.guards = Guards(root, describe)
        self.origins = Continuation.origins_of(root.function)
        self.is_active = is_active
        self.simplifier = simplifier
        self.is_forward_mode = is_forward_mode
        self.expects_real_powers, self.has_real_powers = expects_real_powers, False
        self.is_whole = is_whole  # it is for one kernel, and no Python will be emitted
        self.work = 0
        self.has_device = has_device
        self.links_everything = links_everything  # there will be no compiler at run time
        self.may_meet_device = has_device or links_everything
        self.analysed: dict[Any, Facts] = {}
        self._running: list[Facts] = []
        self._recursive: set[Facts] = set()
        self._unlinked: set[Any] = set()

    def analyse(
        self,
        definition: Definition,
        scope: Scope,
        arguments: tuple[Kind, ...],
        *,
        earlier: Changes = NO_CHANGES,
        seeded: tuple[int, ...] | None = None,
        is_entry: bool = False,
        stands_apart: bool = False,
    ) -> Facts:
        """If it `stands_apart`, its recursive calls lead to a copy, which a kernel can run."""
        key = (definition, scope, arguments, earlier, seeded, is_entry or stands_apart)
        if facts := self.analysed.get(key):
            if facts in self._running:
                self._recursive.add(facts)
            return facts
        known = dict(self.analysed)
        facts = known[key] = Facts(definition, scope, arguments, self.may_meet_device)
        facts.runs_once = facts.is_entry = is_entry
        self._running.append(facts)
        try:
            # A recursive call sees the previous round's summary, until a round confirms it.
            for _ in range(_MAX_ROUNDS):
                self.analysed, assumed = dict(known), facts.summary
                self.simplifier.prepare(self, facts, earlier)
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

    @property
    def is_over_budget(self) -> bool:
        return self.work > _MAX_WORK and not self.links_everything

    def global_kind(self, scope: Scope, path: tuple[str, ...]) -> Kind:
        return self._noted(self.guards.of_global(scope, path, self.is_active))

    def note_device(self) -> None:
        if not self.has_device:
            raise FoundDevice

    def variable_kind(self, scope: Scope, name: str) -> Kind:
        if self.links_everything or (
            scope.cell(name) is not None and scope.value((name,)) is MISSING
        ):
            return UNKNOWN
        return self._noted(self.guards.of_variable(scope, name, self.is_active))

    def describe(self, value: Any) -> Kind:
        """The kind of an object that stays the same, and is no container."""
        return kind_of(self.guards.describe.named(value, self.is_active), None)

    def attribute_of(self, holder: Any, name: str) -> Kind:
        return self._noted(self.guards.of_field(holder, name, self.is_active))

    def _noted(self, kind: Kind) -> Kind:
        if kinds.has_device(kind):
            self.note_device()
        return kinds.portable(kind) if self.links_everything else kind

    def member(self, cls: type, name: str, after: type | None = None) -> tuple[Any, Kind]:
        """What a class gives for an attribute, or with `after` what `super` gives, and its kind."""
        classes = cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]
        return self.guards.of_member(classes, name, self.is_active)

    def module_attribute(self, r: Resolver, module: ModuleType, name: str) -> Kind:
        """Data in a user's module can be trusted only until unseen code has run."""
        if rebinding.is_open(vars(module), name):
            return UNKNOWN
        if (CellType, name) in r.heap.changes.containers:  # under a `global` statement
            return UNKNOWN
        if is_general_library(vars(module)) or not rebinding.is_data(vars(module), name):
            return r.heap.now(self._noted(self.guards.of_attribute(module, name, self.is_active)))
        return r.trusted(self.attribute_of(module, name))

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

    def imported(self, r: Resolver, statement: syntax.Node) -> Kind:
        """What an import gives, if its module is loaded already: analysis must not run one."""
        (alias,) = statement.names
        if isinstance(statement, gast.Import):
            module = sys.modules.get(alias.name if alias.asname else alias.name.partition(".")[0])
            return kinds.Known(module) if alias.name in sys.modules else UNKNOWN
        name = "." * statement.level + (statement.module or "")
        package = r.facts.scope.function.__globals__.get("__package__")
        module = sys.modules.get(importlib.util.resolve_name(name, package) if package else name)
        return UNKNOWN if module is None else self.module_attribute(r, module, alias.name)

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
        if not is_followed(r, function):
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
        callee, bound = self.analyse_call(r, function, args, kwargs) or (None, [])
        if callee is None or (callee.summary.is_opaque and not may_be_opaque):
            return None
        return call_action(r, callee, bound, [r.stored_kind(arg) for arg in bound])

    def definition_of(self, function: FunctionType) -> Definition | None:
        try:
            definition = definition_of(function)
        except Refusal:
            return None  # it is refused if it is reached with a differentiated value
        self.guards.of_function(function)
        entered_packages.add(package_of(function.__globals__))
        return definition

    def analyse_call(
        self, r: Resolver, function: FunctionType, args: Args, kwargs: Kwargs
    ) -> tuple[Facts, Args] | None:
        """The callee's facts and the operand for each of its parameters, if it can be linked."""
        if (definition := self.definition_of(function)) is None:
            return None
        if (bound := bind_literally(definition, function, args, kwargs)) is None:
            return None
        given = [r.stored_kind(arg) for arg in bound]
        if any(isinstance(part, kinds.Made) for kind in given for part in kinds.parts(kind)):
            return None
        if UNKNOWN in given and not self.links_everything:
            return None  # a version for the run-time kinds will be better
        versions = sum(facts.definition is definition for facts in self._running)
        if len(self._running) > _MAX_CALL_DEPTH or versions > _MAX_RECURSIVE_VERSIONS:
            return None
        # A composite needs to know its axes, if its results' ranks are to be known.
        is_exact = [isinstance(arg, ir.Literal) and is_rule_code(function) for arg in bound]
        arguments = tuple(
            kind
            if is_exact[i] and type(getattr(kind, "value", 0.0)) is int
            else as_parameter(kind, i)
            for i, kind in enumerate(given)
        )
        key = (definition, self.guards.scope_of(function), arguments, r.heap.changes, None, False)
        if key in self._unlinked or (self.is_over_budget and key not in self.analysed):
            return None
        try:
            return self.analyse(*key[:3], earlier=r.heap.changes), bound
        except NeedsRecording:
            self._unlinked.add(key)
            return None

    def is_running(self, definition: Definition) -> bool:
        return any(facts.definition is definition for facts in self._running)

    def call_region(self, r: Resolver, region: Region, args: Args) -> Action:
        return call_region(r, region, args)


def is_followed(r: Resolver, function: Any) -> bool:
    """Is it a function whose source is analysed? That never depends on where it is installed."""
    if not isinstance(function, FunctionType):
        return False
    if function.__code__ in r.session.origins:  # it would be cut again, and so on without end
        return False
    caller = r.facts.scope.function
    is_helper = is_rule_code(function) and (is_rule_code(caller) or _is_emitted(caller))
    is_helper |= _is_emitted(function)
    if is_general_library(function.__globals__) and not (is_helper and not r.facts.may_meet_device):
        return False
    return dispatch.route(function) is call_function and not hasattr(function, "__s2sad_record__")


def _is_emitted(function: FunctionType) -> bool:
    return function.__code__.co_filename in origins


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
        and not any(inner.must_be_real for inner in action.callee.actions.values())
    )
