"""With `jit=True`, a small call is one kernel, as the Python between several would cost more.

Whatever that kernel cannot do is left to the emitted code, with nothing changed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any, TypeVar

import numpy as np

from s2sad.analysis.signatures import nothing_is_active
from s2sad.driver.pipeline import Options, Whole
from s2sad.driver.versions import Key, Version, version_for, whole_version
from s2sad.frontend.scope import Scope
from s2sad.native.host.repeats import Found, Repeat
from s2sad.native.host.settings import min_size, raises_floating_errors
from s2sad.native.host.variants import Uncompilable
from s2sad.native.regions.whole_kernel import LARGE, Unsuited, WholeKernel
from s2sad.native.scalar.chain import Declined
from s2sad_rules.runtime.boundary.calls import explain_error
from s2sad_rules.runtime.memory.comparisons import Comparisons
from s2sad_rules.runtime.memory.watching import is_watching
from s2sad_rules.table import registry
from s2sad_rules.table.errors import Refusal, start_of

T = TypeVar("T")
SMALL = 1 << 14  # elements. From about here on, array kernels and their threads make up for it
_HIDDEN_SLOPE = "a comparison may hide a slope"


class WholeCalls:
    """Each method gives None where the call must go another way, and `declined` says why."""

    def __init__(self, function: FunctionType, options: Options) -> None:
        self._function, self._options, self._scope = function, options, Scope(function)
        self._small = min_size(SMALL)
        self._unsuited: Any = None  # the outline of the latest arguments that were
        self._latest: tuple[Whole, Repeat, CodeType, int] | None = None
        self.declined: str | None = None
        self._key: Key = ()

    def version(self) -> Version:
        """The emitted code that would have served the latest call."""
        return version_for(self._function, self._key, self._options)

    def value_and_gradients(self, args: Sequence[Any], chosen: Sequence[int]) -> Found | None:
        def run(whole: Whole, quick: list[Repeat]) -> Found:
            return self._kernel(whole, args).value_and_gradients(
                args, self._scope, self._small, quick
            )

        return self._attempt(run, args, chosen, self._small)

    def again(self, args: Sequence[Any]) -> Found | None:
        """For a call that is just like the latest."""
        if not self._latest:
            return None
        whole, quick, code, rule_count = self._latest
        is_as_before = (
            self._function.__code__ is code
            and registry.rule_count() == rule_count
            and not (is_watching() or raises_floating_errors())
            and whole.guards.hold(self._function, nothing_is_active)
        )
        if (missing := code.co_argcount - len(args)) > 0:
            args = (*args, *(self._function.__defaults__ or ())[-missing:])
        return quick(args, self._scope) if is_as_before else None

    def value_and_rows(self, args: Sequence[Any], chosen: Sequence[int]) -> Found | None:
        def run(whole: Whole, quick: list[Repeat]) -> Found:
            return self._kernel(whole, args).value_and_rows(args, self._scope)

        return self._attempt(run, args, chosen)

    def for_each(
        self,
        first: Sequence[Any],
        stacks: Sequence[Any],
        count: int,
        chosen: Sequence[int],
        has_loops: bool,
    ) -> Found | None:
        """Large items of code that has no loops are better off as one batch of arrays."""
        most = np.inf if has_loops else SMALL

        def run(whole: Whole, quick: list[Repeat]) -> Found:
            if whole.comparisons:
                raise Unsuited(_HIDDEN_SLOPE)
            return self._kernel(whole, first).for_each(
                first, stacks, count, self._scope, most, quick
            )

        return self._attempt(run, first, chosen, most)

    def call_outs(self, args: Sequence[Any], chosen: Sequence[int]) -> list[str] | None:
        """What the kernel for these arguments would hand to Python. Nothing runs."""

        def look(whole: Whole, _: list[Repeat]) -> list[str]:
            kernel = self._kernel(whole, args)
            variant, values = kernel.variants.find(args, self._scope)
            kernel.check(variant, values, self._small)
            return variant.call_outs

        self._unsuited = None
        return self._attempt(look, args, chosen, self._small)

    def _attempt(
        self,
        run: Callable[[Whole, list[Repeat]], T],
        args: Sequence[Any],
        chosen: Sequence[int],
        most_elements: float = np.inf,
    ) -> T | None:
        outline = [arg.shape if type(arg) is np.ndarray else type(arg) for arg in args]
        if outline == self._unsuited:
            return None
        quick: list[Repeat] = []
        self._latest = None
        try:
            if max([arg.size for arg in args if type(arg) is np.ndarray] + [1]) >= most_elements:
                raise Unsuited(LARGE)
            whole, self._key = whole_version(self._function, args, chosen, self._options)
            found = run(whole, quick)
        except (Declined, Refusal) as refusal:
            self.declined = str(refusal)
            if isinstance(refusal, Unsuited | Uncompilable | Refusal):
                self._unsuited = outline
            return None
        except BaseException as error:
            explain_error(error, lambda: start_of(self._function.__code__))
            raise
        if quick and not whole.comparisons and len(args) == self._function.__code__.co_argcount:
            self._latest = whole, quick[0], self._function.__code__, registry.rule_count()
        self.declined = None
        return found

    def _kernel(self, whole: Whole, args: Sequence[Any]) -> WholeKernel:
        if isinstance(whole.kernel, str):
            raise Unsuited(whole.kernel)
        if whole.comparisons:
            (noted := Comparisons()).note_call(whole.comparisons, self._function, args)
            if noted.suspects:
                raise Declined(_HIDDEN_SLOPE)
        return whole.kernel
