"""Where a quadrature has sampled its integrand. Its derivative mostly samples there too."""

from __future__ import annotations

import functools
import gc
import operator
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory.memory import Args
from s2sad_rules.solvers.callbacks import Callback
from s2sad_rules.solvers.jumps import check_for_jumps
from s2sad_rules.solvers.packing import Packing
from s2sad_rules.solvers.solves import Site, Solve
from s2sad_rules.table.forms import Function, bookkeeping

Samples = dict[float, list[float]]


def noting_samples(name: str, given: Any) -> dict[str, Any]:
    """SciPy treats a compiled function in another way, and pickles one for its workers."""
    function = vars(given)[name]
    is_plain = type(function) in (FunctionType, MethodType, functools.partial)
    if not is_plain or getattr(given, "workers", 1) != 1:
        return {}
    given.samples = {}
    return {name: _noting(function, given.samples)}


def _noting(function: Function, samples: dict[float, Any]) -> Function:
    def sample(x: float, *extras: Any) -> Any:
        value = function(x, *extras)
        samples[x] = value if isinstance(value, float) else fresh(value)
        return value

    return sample


@bookkeeping
def checked_places(solve: Solve, integrand: Callback, given: dict[str, Any], name: str) -> Array:
    """The solver crowds its samples at a jump. If they were not noted, it is called again."""
    samples = given.get("samples", {})
    if "samples" not in given:
        options = {name: _noting(integrand, samples), "args": (), "full_output": True}
        solve.callee(**{**given, **options, **({"workers": 1} if "workers" in given else {})})
    places = sorted(samples)
    if len(samples) > 21:  # one interval was not enough
        values = [samples[x] for x in places]
        check_for_jumps(solve.site, integrand, np.array(places), [(x,) for x in places], values)
    return np.array(places)


def pulled_samples(integrand: Callback, places: Array, cotangent: Array) -> Samples:
    """The parameters' cotangents at each place, or none if a batch cannot give them."""
    found = integrand.pulled_at_once([places], np.asarray(cotangent)[None])
    if not found:
        return {}
    rows = Packing(integrand.parameters).pack_stacks(found[1:], (len(places),))
    return dict(zip(places.tolist(), rows.tolist(), strict=True))


class Family:
    """Real integrals of one function over several ranges, whose gradients come from one batch."""

    def __init__(self, site: Site, parts: list[Any]) -> None:
        self._site, self._parts = site, parts
        self._waiting: list[Array] = []
        self._gradients: Samples = {}

    @classmethod
    def joined(
        cls, solve: Solve, function: Any, extras: Args, integrand: Callback, places: Array
    ) -> Family:
        parts = [*_parts_of(function), None, *extras, None, *integrand.parameters]
        latest = solve.memory.caches.setdefault(cls, {})  # for each piece of code
        family: Family | None = latest.get(id(parts[0]))
        if family is None or not family._is_of(parts):
            family = latest[id(parts[0])] = cls(solve.site, parts)
        family._waiting.append(places)
        return family

    def gradients(self, integrand: Callback, places: Array) -> Samples:
        """`integrand` is that of any member, and `places` are its own."""
        waiting, self._waiting = self._waiting, []
        if len(waiting) > 1:
            self._gradients = pulled_samples(integrand, np.concatenate(waiting), np.float64(1))
        is_known = all(map(self._gradients.__contains__, places.tolist()))
        return self._gradients if is_known else pulled_samples(integrand, places, np.float64(1))

    def _is_of(self, parts: list[Any]) -> bool:
        is_same = len(parts) == len(self._parts) and all(map(operator.is_, parts, self._parts))
        return is_same and self._site.is_present()


def _parts_of(function: Any) -> list[Any]:
    """A closure or a bound method is a new object each time, though it computes the same."""
    if type(function) is MethodType:
        return [*_parts_of(function.__func__), function.__self__]
    if type(function) is not FunctionType or vars(function):
        return [function]
    cells = [gc.get_referents(cell) or [None] for cell in function.__closure__ or ()]
    held = [*[cell[0] for cell in cells], *(function.__defaults__ or ())]
    return [function.__code__, function.__globals__, function.__kwdefaults__, *held]
