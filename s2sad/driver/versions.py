"""Keep each function's compiled versions, and pick the one that fits a call."""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import functools
import math
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from s2sad.analysis import kinds
from s2sad.analysis.guards import Guards
from s2sad.analysis.kinds import Kind, Outside
from s2sad.analysis.signatures import (
    UNKNOWN_SIGNATURE,
    Describer,
    IsActive,
    Signature,
    as_given,
    kind_of,
    nothing_is_active,
)
from s2sad.driver.assumptions import assumed_kinds
from s2sad.driver.attributes import attributes_named
from s2sad.driver.pipeline import Options, Transformed, Whole, transform, transform_whole
from s2sad.driver.progress import note_transformation
from s2sad.emit.loader import Loaded
from s2sad.emit.program import Program, Unit
from s2sad.frontend.limits import deep_stack
from s2sad.frontend.scope import Scope
from s2sad.frontend.source import definition_of
from s2sad_rules.runtime.boundary.calls import is_outermost
from s2sad_rules.runtime.memory.memory import Args, Convention, Kwargs, Memory, Sweep
from s2sad_rules.runtime.unseen import reach
from s2sad_rules.runtime.unseen.state import names_in
from s2sad_rules.table.bytecode import codes_in
from s2sad_rules.table.errors import own_work
from s2sad_rules.table.forms import Function, bookkeeping
from s2sad_rules.table.interpreter import fork_safe_lock

_MAX_EXACT_VERSIONS = 12  # beyond it, functions made at run time are no longer told apart
_MAX_VERSIONS = 48  # beyond it, the recorded form serves every call
_MAX_FUNCTIONS = 4096
_STEPS_PER_OPERATION = 16  # of bytecode. Formulas have 3 to 10
_FEW_STEPS = 12
_STEP_CODES = ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "CALL", "BINARY", "COMPARE", "CONTAINS")
_FORWARD = Options(is_forward_mode=True)
_WATCHED = "it is watched for derivatives that are not finite"
_BLIND = "its arguments are objects that analysis cannot see into"
_TOO_MANY = "it is called with too many kinds of argument"
_lock = fork_safe_lock()
Key = tuple[Signature, ...]


@dataclass(frozen=True)
class Version:
    guards: Guards
    loaded: Loaded
    convention: Convention
    recipe: tuple[tuple[Kind, ...], Options, Describer]  # what it was transformed for
    is_users: bool


class Arguments(NamedTuple):
    """Those of a call that one kernel may serve."""

    values: Sequence[Any]  # one for each parameter
    chosen: Sequence[int]
    leading: int | None  # how many the caller gave, if the rest are just the last defaults


class _Versions:
    """All versions of one piece of code, whichever closure it is called with."""

    def __init__(self, function: FunctionType) -> None:
        self.key = (function.__code__, function.__globals__)  # held, so their ids stay their own
        self.binder = _binder_code(function)
        self.has_loop = has_loop(function.__code__)
        self.names_numerics = _names_numerics(function)
        self.is_general = _is_general(function.__globals__)
        self.is_ours = is_ours(function)
        self.is_api = str(function.__module__).startswith("s2sad.api.")
        self.only_forwards = _only_forwards(function)
        # The length and depth to which a call describes containers. A package's may hold a graph.
        self.limits = (8 if self.only_forwards else 64, 3 if _is_packaged(function) else 7)
        self.is_trivial = (
            self.only_forwards
            and not (self.has_loop or self.names_numerics)
            and _is_short(function.__code__)
        )
        self._attributes: dict[tuple[type, ...], frozenset[str]] = {}
        self.by_signature: dict[Any, list[Version]] = {}
        self.wholes: dict[Any, list[Whole]] = {}
        self.by_reason: dict[str, Version] = {}  # the recorded form assumes nothing
        self.blind_to: set[tuple[type, ...]] = set()  # classes of arguments, if it only forwards
        self.count = 0

    def bind(self, function: FunctionType, args: Args, kwargs: Kwargs) -> Args:
        """The arguments by position. A wrong call raises what the function itself would."""
        code = function.__code__
        if not kwargs and code.co_argcount == self.binder.co_nlocals:
            missing, defaults = code.co_argcount - len(args), function.__defaults__
            if not missing:
                return args
            if defaults and 0 < missing <= len(defaults):
                return (*args, *defaults[-missing:])
        binder = FunctionType(self.binder, {}, None, function.__defaults__)
        binder.__kwdefaults__, binder.__qualname__ = function.__kwdefaults__, function.__qualname__
        return binder(*args, **kwargs)  # type: ignore[no-any-return]

    def attributes_read(self, function: FunctionType, args: Args) -> frozenset[str]:
        """Empty for all. A short method must not pay for describing all that its object reaches."""
        if self.has_loop:
            return frozenset()
        classes = tuple(map(type, args))
        if classes not in self._attributes:
            self._attributes[classes] = attributes_named(function, classes)
        return self._attributes[classes]

    def describer(self, options: Options) -> Describer:
        return _describer(
            None if options.is_entry else self.limits, self.count < _MAX_EXACT_VERSIONS
        )

    def find(
        self,
        function: FunctionType,
        signatures: tuple[Signature, ...],
        options: Options,
        is_active: IsActive,
    ) -> Version:
        key = (options, signatures)
        for version in self.by_signature.get(key, ()):
            if version.guards.hold(function, is_active):
                return version
        if self.count > _MAX_VERSIONS and not options.recorded_because:
            return self.recorded(function, _TOO_MANY)
        arguments = _arguments(signatures)
        with _lock:
            version = _compile(function, arguments, options, self.describer(options), is_active)
            self.by_signature[key] = [version, *self.by_signature.get(key, ())]
            self.count += 1
        return version

    def recorded(self, function: FunctionType, reason: str) -> Version:
        if reason not in self.by_reason:
            options = Options(recorded_because=reason)
            self.by_reason[reason] = self.find(function, (), options, nothing_is_active)
        return self.by_reason[reason]


_functions: dict[tuple[int, int], _Versions] = {}


def _versions_of(function: FunctionType) -> _Versions:
    key = (id(function.__code__), id(function.__globals__))
    if (versions := _functions.get(key)) is None:
        with _lock:
            if len(_functions) >= _MAX_FUNCTIONS:  # second derivatives keep needing our own
                oldest = (key for key, one in _functions.items() if not one.is_ours)
                del _functions[next(oldest, next(iter(_functions)))]
            versions = _functions[key] = _Versions(function)
    return versions


@functools.cache
def _describer(limits: tuple[int, int] | None, knows_closures: bool) -> Describer:
    return (
        Describer(*limits, knows_closures) if limits else Describer(knows_closures=knows_closures)
    )


def _binder_code(function: FunctionType) -> Any:
    """Code with the function's parameters that returns them all."""
    definition = definition_of(function)
    spec = definition.node.args
    header = (
        [p.id for p in spec.posonlyargs]
        + ["/"] * bool(spec.posonlyargs)
        + [p.id for p in spec.args]
    )
    header += [f"*{spec.vararg.id}"] if spec.vararg else ["*"] * bool(spec.kwonlyargs)
    header += [p.id for p in spec.kwonlyargs] + ([f"**{spec.kwarg.id}"] if spec.kwarg else [])
    returned = "".join(f"{name}, " for name in definition.parameters)
    return eval(f"lambda {', '.join(header)}: ({returned})").__code__


def _arguments(signatures: Key) -> tuple[Kind, ...]:
    return tuple(kind_of(signature, Outside(i)) for i, signature in enumerate(signatures))


@contextlib.contextmanager
def _transforming(function: FunctionType) -> Iterator[None]:
    reach.entered_packages.add(reach.package_of(function.__globals__))
    note_transformation(function)
    with deep_stack(definition_of(function).place()), own_work():
        yield


def _compile(
    function: FunctionType,
    arguments: tuple[Kind, ...],
    options: Options,
    describe: Describer,
    is_active: IsActive,
) -> Version:
    with _transforming(function):
        transformed = transform(Scope(function), arguments, options, describe, is_active)
        program = Program.avoiding(transformed.definitions)
        transformed.add_to(program)
        loaded = Loaded(program, functools.partial(_kernel_maker, options=options))
    transformed.scope.forget_closure()
    recipe = (arguments, options, describe)
    is_users = not (reach.is_installed(function.__globals__) or is_ours(function))
    return Version(transformed.guards, loaded, transformed.convention, recipe, is_users)


def is_ours(function: Any) -> bool:
    return reach.package_of(getattr(function, "__globals__", {})) in ("s2sad", "s2sad_rules")


def transform_again(function: FunctionType, version: Version) -> Transformed:
    """The compiler's own view of an entry point. A version drops it, to pin no closure."""
    with deep_stack(definition_of(function).place()):
        return transform(Scope(function), *version.recipe, nothing_is_active)


def _kernel_maker(unit: Unit, options: Options) -> Any:
    if not unit.derivative or not (region := unit.derivative.facts.region):
        return None
    return functools.partial(region.kernel, unit.derivative, once=options.is_single_use)


def forget_versions() -> None:
    """After a new rule, any version may be stale."""
    with _lock:
        _functions.clear()


def bound_arguments(function: FunctionType, args: Args, kwargs: Kwargs) -> Args:
    return _versions_of(function).bind(function, args, kwargs)


def _everything_is_active(value: Any) -> bool:
    return True


@bookkeeping
def entry_version(
    function: FunctionType, args: Args, kwargs: Kwargs, positions: Collection[int], options: Options
) -> tuple[Version, Args]:
    """The version in which the parameters at `positions` vary and nothing else does."""
    versions = _versions_of(function)
    args = versions.bind(function, args, kwargs)
    signatures = _entry_signatures(versions.describer(options), args, positions)
    return versions.find(function, signatures, options, nothing_is_active), args


def version_for(function: FunctionType, key: Key, options: Options) -> Version:
    return _versions_of(function).find(function, key, options, nothing_is_active)


def whole_version(
    function: FunctionType, args: Args, positions: Sequence[int], options: Options
) -> tuple[Whole, Key]:
    """What stands in for `entry_version` in a small call, and that version's key."""
    versions = _versions_of(function)
    signatures = _entry_signatures(describe := versions.describer(options), args, positions)
    key = (options, signatures, *positions)
    for whole in versions.wholes.get(key, ()):
        if whole.guards.hold(function, nothing_is_active):
            return whole, signatures
    scope = Scope(function)
    if sum(map(len, versions.wholes.values())) >= _MAX_EXACT_VERSIONS:
        return Whole(Guards(scope, describe), _TOO_MANY), signatures
    with _lock, _transforming(function):
        whole = transform_whole(scope, _arguments(signatures), positions, options, describe)
        versions.wholes[key] = [whole, *versions.wholes.get(key, ())]
    scope.forget_closure()
    return whole, signatures


def _entry_signatures(describe: Describer, args: Args, positions: Collection[int]) -> Key:
    signatures = [
        describe(arg, _everything_is_active if i in positions else nothing_is_active)
        for i, arg in enumerate(args)
    ]
    is_given = "cupy" in sys.modules and is_outermost()
    return tuple(map(as_given, signatures) if is_given else signatures)


@dataclass(frozen=True)
class RunTimeCompiler:
    """Transforms the callees that only the running code can name."""

    options: Options
    # The texts of the user's functions that it was asked for, which `source` shows.
    reached: dict[str, None] = dataclasses.field(default_factory=dict, compare=False)

    @property
    def picks_sides(self) -> bool:
        return self.options.picks_sides

    @bookkeeping
    def __call__(
        self, memory: Memory, function: Any, args: Args, kwargs: Kwargs
    ) -> tuple[Function, Convention, Args]:
        versions = _versions_of(function)
        if versions.is_api:
            memory.comparisons.is_muted = True
        args, options = versions.bind(function, args, kwargs), self.options
        if reason := _WATCHED if memory.is_watched else function.__dict__.get("__s2sad_record__"):
            version = versions.recorded(function, reason)
        elif versions.is_general:
            version = versions.recorded(function, "it is general library code")
        elif versions.is_trivial:
            version = versions.recorded(function, "it is a package's, and only passes values on")
        elif versions.blind_to and tuple(map(type, args)) in versions.blind_to:
            version = versions.recorded(function, _BLIND)
        else:
            if memory.is_forward:
                options = _FORWARD
            elif function in reach.meant_to_be_compiled:
                options = dataclasses.replace(options, jit=True)
            if memory.place:
                options = dataclasses.replace(options, has_device=True)
            describe = versions.describer(options)
            if names := versions.attributes_read(function, args):
                signatures = tuple([describe.in_part(a, memory.is_tracked, names) for a in args])
            else:
                signatures = tuple(map(describe.__call__, args, repeat(memory.is_tracked)))
            if _is_blind(signatures, versions):
                if versions.only_forwards and len(versions.blind_to) < _MAX_VERSIONS:
                    versions.blind_to.add(tuple(map(type, args)))
                version = versions.recorded(function, _BLIND)
            else:
                version = versions.find(function, signatures, options, memory.is_tracked)
            if memory.attempts and version.convention.takes_memory:
                version = versions.recorded(function, "a caller may catch its exceptions")
        if version.is_users:
            self.reached[version.loaded.text] = None
        return version.loaded.function_for(function), version.convention, args

    def for_repeated_pullbacks(self) -> RunTimeCompiler:
        return RunTimeCompiler(_repeatable(self.options), self.reached)

    def pulled_at_once(self, sweep: Sweep) -> list[Any] | None:
        from s2sad.batching.points import pulled_at_once  # only solvers pay for this import

        return pulled_at_once(sweep)


_compiler = RunTimeCompiler(Options())  # for written modules, and rules that differentiate


@functools.lru_cache(maxsize=256)
def _repeatable(options: Options) -> Options:
    return dataclasses.replace(options, is_single_use=False)


def _is_blind(signatures: tuple[Signature, ...], versions: _Versions) -> bool:
    """Is something unknown, and nothing seen to vary? Then analysis would find only steps.

    A loop over numbers is worth it even so, as it is transformed again for the kinds that arrive.
    """
    if versions.only_forwards:
        return _has_unknown(signatures)
    if (versions.has_loop and versions.names_numerics) or UNKNOWN_SIGNATURE not in signatures:
        return False
    return not _shows_numbers(signatures, versions.has_loop)


@functools.lru_cache(maxsize=1024)
def _has_unknown(signature: Signature) -> bool:
    parts = (part for part in signature if type(part) is tuple)
    return signature == UNKNOWN_SIGNATURE or any(map(_has_unknown, parts))


def _is_packaged(function: FunctionType) -> bool:
    return reach.is_installed(function.__globals__) and not is_ours(function)


def _only_forwards(function: FunctionType) -> bool:
    """Is it a package's, with little arithmetic? Its analysis would take seconds and save none."""
    if not _is_packaged(function):
        return False
    steps = list(dis.get_instructions(function.__code__))
    operations = sum(step.opname == "BINARY_OP" and step.argrepr != "[]" for step in steps)
    return operations * _STEPS_PER_OPERATION < len(steps)


def _is_short(code: CodeType) -> bool:
    """Are its steps quicker than describing its arguments and checking what analysis assumed?"""
    return sum(s.opname.startswith(_STEP_CODES) for s in dis.get_instructions(code)) <= _FEW_STEPS


@functools.lru_cache(maxsize=1024)
def _shows_numbers(signatures: tuple[Signature, ...], arrays_count: bool) -> bool:
    parts = kinds.parts(kind_of(("tuple", tuple, signatures), None))
    numbers = [part for part in parts if isinstance(part, kinds.Numeric)]
    return any(number.activity or (arrays_count and number.is_array) for number in numbers)


def _names_numerics(function: FunctionType) -> bool:
    named = (function.__globals__.get(name) for name in names_in(function.__code__))
    return any(value is np or value is math or type(value) is np.ufunc for value in named)


@functools.lru_cache(maxsize=1024)
def has_loop(code: CodeType) -> bool:
    steps = (step for one in codes_in(code) for step in dis.get_instructions(one))
    return any("JUMP_BACKWARD" in step.opname for step in steps)


def _is_general(scope: dict[str, Any]) -> bool:
    """Analysis gains little on a library's general code, or on s2sad's own when it is nested."""
    is_rule = str(scope.get("__name__")).startswith("s2sad_rules.families")
    return reach.is_general_library(scope) and not is_rule


def generic_version(function: FunctionType, varying: Collection[str], options: Options) -> Version:
    """A version for reading, made with no arguments to go by."""
    arguments = assumed_kinds(function, varying)
    return _compile(function, arguments, options, Describer(), nothing_is_active)
