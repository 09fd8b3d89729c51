"""With `jit=True`, a small call is one kernel, as the Python between several would cost more.

Whatever that kernel cannot do is left to the emitted code, with nothing changed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from s2sad.analysis.guards import Guards
from s2sad.analysis.signatures import nothing_is_active
from s2sad.driver.pipeline import Options, Whole
from s2sad.driver.versions import Arguments, Key, Version, version_for, whole_version
from s2sad.frontend.scope import Scope
from s2sad.native.host.repeats import Found, Repeat
from s2sad.native.host.settings import min_size, raises_floating_errors, thread_count
from s2sad.native.host.variants import Uncompilable
from s2sad.native.regions.whole_kernel import LARGE, NO_LIMITS, Limits, Unsuited, WholeKernel
from s2sad.native.scalar.chain import Declined
from s2sad_rules.runtime.boundary.calls import explain_error
from s2sad_rules.runtime.memory.comparisons import Comparisons
from s2sad_rules.runtime.memory.watching import is_watching
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal, start_of

T = TypeVar("T")
SMALL = 1 << 14  # elements
_LEEWAY = 128  # times as many, on one thread, where Python would have to run between array kernels
_HIDDEN_SLOPE = "a comparison may hide a slope"


class _Latest(NamedTuple):
    repeat: Repeat
    leading: int
    guards: Guards
    code: CodeType
    rule_count: int


class WholeCalls:
    """Each method gives None where the call must go another way, and `declined` says why."""

    def __init__(self, function: FunctionType, options: Options) -> None:
        self._function, self._options, self._scope = function, options, Scope(function)
        small = min_size(SMALL)
        self._limits = Limits(small, max(small, small * _LEEWAY // thread_count()))
        self._unsuited: Any = None  # the outline of the latest arguments that were
        self._latest: _Latest | None = None
        self._key: Key = ()
        self.declined: str | None = None

    def version(self) -> Version:
        """The emitted code that would have served the latest call."""
        return version_for(self._function, self._key, self._options)

    def again(self, args: Sequence[Any]) -> Found | None:
        """For a call that is just like the latest."""
        if not (latest := self._latest) or len(args) != latest.leading:
            return None
        function = self._function
        is_as_before = (
            function.__code__ is latest.code
            and registry.rule_count() == latest.rule_count
            and not (is_watching() or raises_floating_errors())
            and latest.guards.hold(function, nothing_is_active)
        )
        if missing := latest.code.co_argcount - len(args):
            args = (*args, *(function.__defaults__ or ())[-missing:])
        return latest.repeat(args, self._scope) if is_as_before else None

    def value_and_gradients(self, args: Arguments) -> Found | None:
        def run(whole: Whole, kernel: WholeKernel) -> Found:
            found, repeat = kernel.value_and_gradients(args.values, self._scope, self._limits)
            self._remember(whole, args, repeat)
            return found

        return self._attempt(run, args, self._limits)

    def value_and_rows(self, args: Arguments) -> Found | None:
        return self._attempt(lambda _, k: k.value_and_rows(args.values, self._scope), args)

    def for_each(
        self, first: Arguments, stacks: Sequence[Any], count: int, at_any_size: bool
    ) -> Found | None:
        limits = NO_LIMITS if at_any_size else Limits(SMALL, SMALL)

        def run(whole: Whole, kernel: WholeKernel) -> Found:
            if whole.comparisons:  # only the first item's have been looked at
                raise Unsuited(_HIDDEN_SLOPE)
            found, repeat = kernel.for_each(first.values, stacks, count, self._scope, limits)
            self._remember(whole, first, repeat)
            return found

        return self._attempt(run, first, limits)

    def call_outs(self, args: Arguments) -> list[str] | None:
        """What the kernel for these arguments would hand to Python. Nothing runs."""

        def look(_: Whole, kernel: WholeKernel) -> list[str]:
            variant, values = kernel.variants.find(args.values, self._scope)
            self._limits.check(variant, values)
            return variant.call_outs

        self._unsuited = None
        return self._attempt(look, args, self._limits)

    def _attempt(
        self, run: Callable[[Whole, WholeKernel], T], args: Arguments, limits: Limits = NO_LIMITS
    ) -> T | None:
        outline = [arg.shape if type(arg) is np.ndarray else type(arg) for arg in args.values]
        if outline == self._unsuited:
            return None
        self._latest = None
        try:
            if max([x.size for x in args.values if type(x) is np.ndarray] + [1]) >= limits.other:
                raise Unsuited(LARGE)
            whole, key = whole_version(self._function, args.values, args.chosen, self._options)
            found = run(whole, self._kernel(whole, args.values))
        except (Declined, Refusal) as refusal:
            self.declined = str(refusal)
            if isinstance(refusal, Unsuited | Uncompilable | Refusal):
                self._unsuited = outline
            return None
        except BaseException as error:
            explain_error(error, lambda: start_of(self._function.__code__))
            raise
        self.declined, self._key = None, key
        return found

    def _kernel(self, whole: Whole, args: Sequence[Any]) -> WholeKernel:
        if isinstance(whole.kernel, str):
            raise Unsuited(whole.kernel)
        if whole.comparisons:
            (noted := Comparisons()).note_call(whole.comparisons, self._function, args)
            if noted.suspects:
                raise Declined(_HIDDEN_SLOPE)
        return whole.kernel

    def _remember(self, whole: Whole, args: Arguments, repeat: Repeat | None) -> None:
        if repeat and args.leading is not None and not whole.comparisons:
            code, rules = self._function.__code__, registry.rule_count()
            self._latest = _Latest(repeat, args.leading, whole.guards, code, rules)
