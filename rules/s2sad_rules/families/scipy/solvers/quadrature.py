"""An integral's derivative is the integral of the integrand's, and a term for each moving limit.

`dblquad`, `tplquad` and `nquad` need no rule: they call `quad` inside `quad`.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj, zeros_like
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.arrays.tangents import scaled
from s2sad_rules.families.scipy.solvers.arguments import (
    as_elementwise_extras,
    as_extras,
    with_items,
)
from s2sad_rules.families.scipy.solvers.samples import (
    Family,
    Samples,
    checked_places,
    noting_samples,
    pulled_samples,
)
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.runtime.memory.memory import Args
from s2sad_rules.solvers.callbacks import Callback, as_cotangent, as_numbers
from s2sad_rules.solvers.nesting import is_followed
from s2sad_rules.solvers.packing import Packing, largest_size
from s2sad_rules.solvers.roots import warn_unconverged
from s2sad_rules.solvers.solves import Solve, solver
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping

_ONE_BY_ONE = 64  # up to so many entries, each gets QUADPACK's own error control and extrapolation
_TIGHTEST = 1e-10


@dataclass(frozen=True)
class Quadrature:
    """How to integrate, in the terms of `quad`."""

    epsabs: float
    epsrel: float
    limit: int
    points: Sequence[Any] = ()
    weighting: dict[str, Any] = field(default_factory=dict)


def integrate(
    function: Function, a: float, b: float, extras: Args, how: Quadrature, size: int, known: Samples
) -> tuple[Array, bool]:
    """The integral of a function that gives a real vector, and whether it can be trusted."""
    samples: Samples = {}

    def entry_at(x: float, entry: int) -> float:
        if x in known:
            return known[x][entry]
        if x not in samples:
            samples[x] = function(x, *extras).tolist()
        return samples[x][entry]

    points = [point for point in how.points if min(a, b) < point < max(a, b)] or None
    options = {"epsabs": how.epsabs, "epsrel": how.epsrel, "limit": how.limit, "points": points}
    if size > _ONE_BY_ONE and not how.weighting:
        found = scipy.integrate.quad_vec(function, a, b, args=tuple(extras), norm="max", **options)
        values, errors = found
    else:
        options |= {**how.weighting, "full_output": 1}
        found = [
            scipy.integrate.quad(entry_at, a, b, (entry,), **options)[:2] for entry in range(size)
        ]
        values, errors = np.array(found).T.copy()
    allowed = 100 * (how.epsabs + max(how.epsrel, 1e-6) * np.max(np.abs(values)))
    return values.copy(), not np.max(errors) > allowed


@solver(f"{__name__}.integrate")
def _integrate(solve: Solve, given: Any, result: Any) -> Any:
    integral = _Integral(solve, given.function, given.extras, given.a, given.b, given.how)
    return integral.defined(result[0]), result[1]


@solver("scipy.integrate.quad", watching=functools.partial(noting_samples, "func"))
def _quad(solve: Solve, given: Any, result: Any) -> Any:
    weighting = {}
    if given.weight is not None:
        weighting = {name: vars(given)[name] for name in ("weight", "wvar", "maxp1", "limlst")}
        if solve.memory.holds_tracked([given.wvar, given.a, given.b]):
            cause = "`quad` has no rule for a weight whose parameters or limits are differentiated"
            raise Refusal(cause, "Multiply the integrand by the weight instead.")
    if given.full_output and not given.complex_func:
        solve.fields_without_derivative(result[2], "rlist", "rslst")
    return _adapted(solve, given, result, "func", weighting)


@solver("scipy.integrate.quad_vec", watching=functools.partial(noting_samples, "f"))
def _quad_vec(solve: Solve, given: Any, result: Any) -> Any:
    if given.full_output:
        solve.without_derivative([result[2].integrals], "the integrals over its subintervals")
    return _adapted(solve, given, result, "f", {})


@solver("scipy.integrate.tanhsinh")
def _tanhsinh(solve: Solve, given: Any, result: Any) -> Any:
    """Its integrals may have limits of their own, so each is mapped to the unit interval."""
    if given.log or given.preserve_shape:
        raise Refusal("`tanhsinh` has no rule for `log` or `preserve_shape`", "Use `quad_vec`.")
    extras = solve.items_of(as_elementwise_extras(given.args))
    extras = (given.f, extras, given.a, given.b, np.shape(result.integral))
    tolerance = max(given.rtol or 0.0, _TIGHTEST)
    how = Quadrature(given.atol or largest_size(result.integral) * tolerance, tolerance, 200)
    integral = _Integral(solve, _on_unit_interval, extras, 0.0, 1.0, how)
    if not np.all(result.success):
        warn_unconverged(solve.site)
    result.integral = integral.defined(result.integral)
    return result


def _on_unit_interval(
    u: float, function: Function, extras: Args, a: Any, b: Any, shape: Any
) -> Array:
    a, b = np.broadcast_to(a, shape) * 1.0, np.broadcast_to(b, shape) * 1.0
    start, stop = np.where(np.isinf(a), 0, a), np.where(np.isinf(b), 0, b)
    start, stop = np.where(np.isinf(a), stop, start), np.where(np.isinf(b), start, stop)
    # An infinite limit adds a term that grows without bound towards its end.
    back, ahead = np.where(np.isinf(a), np.sign(a), 0), np.where(np.isinf(b), np.sign(b), 0)
    x = start * (1 - u) + stop * u + back * (1 - u) / u + ahead * u / (1 - u)
    speed = stop - start - back / u**2 + ahead / (1 - u) ** 2
    return speed * function(x, *extras)


def _adapted(solve: Solve, given: Any, result: Any, name: str, weighting: dict[str, Any]) -> Any:
    points = [] if given.points is None or weighting else solve.computed(list, given.points)
    tolerance = max(given.epsrel, _TIGHTEST)
    how = Quadrature(given.epsabs, tolerance, max(given.limit, 200), points, weighting)
    function, extras = vars(given)[name], as_extras(given.args)
    integral = _Integral(solve, function, extras, given.a, given.b, how)
    if integral.integrand.parameters and not solve.memory.holds_tracked(points):
        integral.expect(checked_places(solve, integral.integrand, vars(given), name), result[0])
    return with_items(result, {0: integral.defined(result[0])})


class _Integral:
    def __init__(
        self, solve: Solve, function: Function, extras: Args, a: Any, b: Any, how: Quadrature
    ) -> None:
        self._solve, self._how, self._span = solve, how, (_number(a), _number(b))
        self.integrand = self._inner = solve.callback(function, extras, varied=())
        is_tracked, span = solve.memory.is_tracked, self._span
        # Each moving place, with the samples on its two sides and their signs.
        limits = [(a, [(-1, span[0])]), (b, [(1, span[1])])]
        self._edges = [e for e in limits if is_tracked(e[0]) and math.isfinite(e[1][0][1])]
        if all(_is_smooth_at(self.integrand, sides[0][1], span) for _, sides in self._edges):
            inside = [p for p in how.points if is_tracked(p) and min(span) < p < max(span)]
            self._edges += [(point, _sides(point, span)) for point in inside]
        else:
            self._inner = solve.callback(_carried, (function, extras, a, b, span), varied=())
            self._edges = []
        self._parameters = Packing(self._inner.parameters)
        self._rows: Array = None
        self._likely_places, self._made_of = np.zeros(0), (function, extras)
        self._family: Family | None = None

    def expect(self, places: Array, value: Any) -> None:
        """The derivative's integral will mostly be sampled where the value's was."""
        self._likely_places, solve = places, self._solve
        is_usual = isinstance(value, float) and self._inner is self.integrand
        if is_usual and not (solve.memory.is_forward or is_followed()):
            self._family = Family.joined(solve, *self._made_of, self.integrand, places)

    def defined(self, value: Any) -> Any:
        output = fresh(value)
        self._output, self._zero = Packing([output]), 0 * output  # NaN if the integral is
        inputs = self._inner.parameters + [place for place, _ in self._edges]
        self._solve.define([output], inputs, self._pull, self._push)
        return output

    def _pull(self, cotangents: list[Any]) -> list[Any]:
        if not self._parameters.size:
            found = []
        elif self._output.size == 1:  # a Jacobian pulls back many times
            if self._rows is None:
                self._rows = self._pulled(np.ones_like(self._zero)[()])
            found = self._parameters.unpack(self._rows * np.sum(cotangents[0]))
        else:
            found = self._parameters.unpack(self._pulled(cotangents[0]))
        return found + [np.sum(np.real(conj(step) * cotangents[0])) for step in self._steps()]

    def _pulled(self, cotangent: Array) -> Array:
        extras = (self._inner, cotangent, self._parameters)
        size, places, known = self._parameters.size, self._likely_places, {}
        if size <= _ONE_BY_ONE and self._family:
            known = self._family.gradients(self._inner, places)
        elif size <= _ONE_BY_ONE:
            known = pulled_samples(self._inner, places, cotangent)
        return self._integrated(_pulled_sample, extras, size, cotangent, known)

    def _push(self, tangents: list[Any]) -> list[Any]:
        count, total = len(self._inner.parameters), zeros_like(self._zero)
        if count:
            extras = (self._inner, tangents[:count], self._output)
            direction = self._parameters.pack(tangents[:count])
            found = self._integrated(_pushed_sample, extras, self._output.size, direction, {})
            total = self._output.unpack(found)[0]
        for tangent, step in zip(tangents[count:], self._steps(), strict=True):
            total = total + scaled(np.sum(tangent), step)
        return [total]

    def _integrated(
        self, function: Function, extras: Args, size: int, seed: Array, known: Samples
    ) -> Array:
        if not np.isfinite(self._zero).all():
            return np.full(size, np.nan)
        how = _for_seed(self._how, seed)
        found, has_converged = integrate(function, *self._span, extras, how, size, known)
        if not has_converged:
            self._solve.site.warn(
                "has a derivative whose integral does not converge",
                "Remove any singularity by a change of variable, or split the range at it.",
            )
        return found

    def _steps(self) -> list[Array]:
        """How much the integral grows as each place moves."""
        shape = np.shape(self._zero)
        return [
            sum([sign * np.reshape(self.integrand(x), shape) for sign, x in sides])
            for _, sides in self._edges
        ]


def _number(limit: Any) -> float:
    return float(limit if isinstance(limit, float | int) else np.sum(limit))


def _sides(point: Any, span: tuple[float, float]) -> list[tuple[int, float]]:
    sign, gap = (1 if span[0] < span[1] else -1), _tiny_beside(point)
    return [(sign, _number(point) - gap), (-sign, _number(point) + gap)]


@bookkeeping
def _tiny_beside(point: Any) -> float:
    return float(64 * np.spacing(abs(_number(point)))) + 1e-150


@bookkeeping
def _for_seed(how: Quadrature, seed: Array) -> Quadrature:
    size = abs(seed) if isinstance(seed, float) and math.isfinite(seed) else largest_size(seed)
    return how if size in (0, 1) else dataclasses.replace(how, epsabs=how.epsabs * size)


@bookkeeping
def _is_smooth_at(integrand: Callback, limit: float, span: tuple[float, float]) -> bool:
    """Three samples at the limit lie nearly on a line, unless it is a singularity."""
    other = span[1] if limit == span[0] else span[0]
    step = 1e-6 * (other - limit if math.isfinite(other) else math.copysign(abs(limit) or 1, other))
    try:
        with np.errstate(all="ignore"):
            edge, near, far = [np.array(integrand(limit + count * step)) for count in range(3)]
            bend = np.abs(edge - 2 * near + far)
            is_straight = bend <= 0.1 * np.abs(far - near) + 1e-9 * np.abs(far)
    except (ArithmeticError, ValueError):
        return False
    return bool(np.all(is_straight))


def _carried(
    x: float, function: Function, extras: Args, a: Any, b: Any, span: tuple[float, float]
) -> Array:
    """The integrand at a point that moves with the limits, so that a singularity stays put."""
    start, stop = span
    if math.isinf(start) or math.isinf(stop):
        return function(
            x + (_number(b) - stop if math.isinf(start) else _number(a) - start), *extras
        )
    shift, stretch = _number(a) - start, (_number(b) - _number(a)) / (stop - start)
    return stretch * as_numbers(function(x + shift + (x - start) * (stretch - 1), *extras))


def _pulled_sample(x: float, integrand: Callback, cotangent: Array, parameters: Packing) -> Array:
    value, pull = integrand.linearized(x)
    is_alike = isinstance(value, float) and isinstance(cotangent, float)
    return parameters.pack(
        pull(cotangent if is_alike else as_cotangent(cotangent, as_numbers(value)))
    )


def _pushed_sample(x: float, integrand: Callback, tangents: list[Any], output: Packing) -> Array:
    return np.ravel(output.pack([as_numbers(integrand.pushed((x,), tangents)[1])]))
