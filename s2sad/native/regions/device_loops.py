"""In a call on a device, run a loop of small steps as a host kernel, with one transfer each way.

Each launch from Python costs more than the host needs for thousands of elements. The kernel checks
the size of each step as it goes, and at the first large one the loop goes back to the device.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from s2sad.analysis import kinds
from s2sad.frontend.scope import Scope
from s2sad.native.host.call_outs import tentatively
from s2sad.native.host.run import Run
from s2sad.native.lower.outside import Handle, Outer
from s2sad.native.lower.paths import Global
from s2sad.native.regions.loop_kernel import LoopKernel, Nest, Pullback
from s2sad.native.scalar.chain import Declined
from s2sad_rules.arrays.namespaces import is_array, is_cupy_array, is_number
from s2sad_rules.runtime.follow import dispatch, host_calls, placing
from s2sad_rules.runtime.memory import trees
from s2sad_rules.runtime.memory.layout import owner_of
from s2sad_rules.runtime.memory.memory import Args, Convention, Kwargs, Memory

_MOST_BYTES = 1 << 24  # a few milliseconds of transfers
# Why a nest went back to the device, by the shapes of its operands there.
_refusals: WeakKeyDictionary[Nest, dict[Hashable, str]] = WeakKeyDictionary()


class LoopKernelOnHost(LoopKernel):
    """Its operands and results are where its fallback has them."""

    def __call__(self, *args: Any) -> tuple[Any, Pullback]:
        takes_memory = self.nest.convention.takes_memory
        given = args[1:] if takes_memory else args
        named = {path: self.scope.value(path) for path in self._global_paths}
        operands = host_calls.device_operands((given, named))
        shapes = tuple(operand.shape for operand in operands)
        refusals = _refusals.setdefault(self.nest, {})
        self.nest.declined = refusals.get(shapes) or self._obstacle(operands)
        if self.nest.declined:
            return self.fallback(*args)  # type: ignore[no-any-return]
        memory = args[0] if takes_memory else Memory(dispatch.route, None)
        memory.mark()
        try:
            return self._through_host(memory, given, named)
        except Declined as refusal:
            self.nest.declined = refusals[shapes] = str(refusal)
        value, pullback = self.fallback(*args)
        unwinding = functools.partial(_then_unwind, pullback, memory)
        return value, unwinding if takes_memory else pullback

    @functools.cached_property
    def _global_paths(self) -> list[tuple[str, ...]]:
        roots = [path[0] for path in self.nest.usual.types]
        return [root.path for root in roots if type(root) is Global and root.scope is None]

    def _obstacle(self, operands: list[Any]) -> str | None:
        usual = self.nest.usual
        if usual.refusal:  # it waits for the ranks of its arrays, so its results are not known
            return str(usual.refusal)
        passed_on = [x for x in trees.leaves(usual.lowered.results) if type(x) in (Outer, Handle)]
        if usual.lowered.outputs.lists or passed_on:
            return "a list or an object outlives a loop on a device"
        if not all(map(is_cupy_array, operands)) or sum(x.nbytes for x in operands) > _MOST_BYTES:
            return "its operands are large enough for the device"
        if usual.written and len({id(owner_of(x)) for x in operands}) < len(operands):
            return "it writes to device arrays, and some of its operands share their memory"
        return None

    def _through_host(
        self, memory: Memory, args: Sequence[Any], named: dict[Any, Any]
    ) -> tuple[Any, Pullback]:
        convention = self.nest.convention
        placing.device_namespace(memory)
        # What has an adjoint variable outside gets an identity of its own in memory.
        own = [_fresh(arg) if i in convention.returns else arg for i, arg in enumerate(args)]
        memory.track(*[own[i] for i in convention.returns])
        value = host_calls.call_on_host(self._run_and_record, memory, None, own, {"named": named})
        value = _placed(memory, value, self.nest.variants.source.facts.summary.result)
        results = [value] if convention.is_single else value

        def pullback(*seeds: Any) -> tuple[Any, ...]:
            for position, seed in zip(convention.seeds, seeds, strict=True):
                memory.add(results[position], seed)
            memory.unwind()
            found = tuple([memory.take(own[i]) for i in convention.returns])
            if not convention.takes_memory:
                memory.rewind()
            return found

        return value, pullback

    def _run_and_record(self, memory: Memory, _: None, args: Args, kwargs: Kwargs) -> Any:
        ours = self.nest.convention
        scope = _ScopeOnHost(self.scope.function, kwargs["named"])
        run = LoopKernel(self.nest, self.fallback, scope)._run(
            memory if ours.takes_memory else None, args
        )
        with tentatively(run.launch.caller):
            _require_separate_results(run)
        value = run.finish()
        seeds = tuple(None if ours.is_single else seed for seed in ours.seeds)
        convention = Convention(ours.takes_memory, seeds, ours.returns)
        return memory.run(lambda *_: (value, run.pullback), convention, args)


class _ScopeOnHost(Scope):
    def __init__(self, function: Any, named: dict[tuple[str, ...], Any]) -> None:
        super().__init__(function)
        self.named = named

    def value(self, path: tuple[str, ...]) -> Any:
        return self.named[path] if path in self.named else super().value(path)


def _then_unwind(pullback: Pullback, memory: Memory, *seeds: Any) -> tuple[Any, ...]:
    """The downloads that were made in vain have left their records."""
    found = pullback(*seeds)
    memory.unwind()
    return found


def _fresh(value: Any) -> Any:
    return value.copy() if is_array(value) else -(-value)  # noqa: B002 - a new object, same bits


def _require_separate_results(run: Run) -> None:
    results = [x for x in run.launch.results.values() if type(x) is np.ndarray]
    inputs = [x for x in run.launch.values if type(x) is np.ndarray]
    pairs = [*itertools.combinations(results, 2), *itertools.product(results, inputs)]
    if any(itertools.starmap(np.may_share_memory, pairs)):
        raise Declined("its results share their memory, which copies on a device would not")


def _placed(memory: Memory, value: Any, kind: kinds.Kind) -> Any:
    """The code after the loop counts on what analysis found to be on the device."""
    if isinstance(value, tuple) and isinstance(kind, kinds.Tuple):
        parts = map(functools.partial(_placed, memory), value, kind.items)
        return tuple.__new__(type(value), list(parts))
    if getattr(kind, "homes", None) != {"device"}:
        return value
    if is_number(value):
        return memory.call(memory.place.xp.array, value)
    return placing.on_device(memory, value)
