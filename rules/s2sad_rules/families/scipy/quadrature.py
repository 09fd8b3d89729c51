"""`scipy.integrate.quad`, as the weighted sum of the samples that QUADPACK settled on.

The integrand runs just as often as in a plain call. When a limit moves, the samples move with it.
"""

from __future__ import annotations

import functools
import math
import warnings
from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.runtime.follow.stand_ins import fixed
from s2sad_rules.runtime.memory.memory import Args, Kwargs, Memory
from s2sad_rules.runtime.unseen.foreign import call_unseen, only_constants
from s2sad_rules.table.errors import Refusal
from s2sad_rules.table.forms import Function, bookkeeping, followed

_REMEDY = "Use `fixed_quad`, or sum over samples of your own."


@followed("scipy.integrate.quad")
def quad(memory: Memory, callee: Any, args: Args, kwargs: Kwargs) -> Any:
    if constants := only_constants(memory, args, kwargs):
        return call_unseen(memory, callee, args, kwargs, constants)
    return _follow(memory, *args, **kwargs)


def _follow(
    memory: Memory,
    func: Function,
    a: float,
    b: float,
    args: Any = (),
    full_output: int = 0,
    *positional: Any,
    **options: Any,
) -> Any:
    memory.call(fixed, list(options.values()), "the options of `quad`")
    if len(positional) > 3 or options.get("weight") or options.get("complex_func"):
        raise Refusal("`quad` has no rule for a weight or a complex integrand", _REMEDY)
    start, stop, are_moving = _constant(a), _constant(b), memory.holds_tracked([a, b])
    if start == stop and are_moving:
        raise Refusal("`quad` takes no sample between equal limits", _REMEDY)
    extras, places, samples = args if isinstance(args, tuple) else (args,), [], []

    def integrand(t: float) -> float:
        point = memory.call(_moved, t, a, b, start, stop) if are_moving else t
        places.append(t)
        samples.append(memory.call(float, memory.call(func, point, *extras)))
        return _constant(samples[-1])

    found = _integrated(integrand, start, stop, positional, options)
    if len(found) > 3 and not full_output:
        warnings.warn(found[3], scipy.integrate.IntegrationWarning, stacklevel=2)
    weights = _weights(places, samples, start, stop, found)
    total = memory.call(_summed, weights, samples, found[0], a, b)
    return (total, *found[1:]) if full_output else (total, found[1])


def _integrated(integrand: Function, a: float, b: float, positional: Any, options: Any) -> Any:
    return scipy.integrate.quad(integrand, a, b, (), 1, *positional, **options)


@bookkeeping
def _constant(value: Any) -> float:
    return float(np.array(value))


def _moved(t: float, a: float, b: float, start: float, stop: float) -> float:
    """Still `t`, but with the derivatives of a point that keeps its place between the limits."""
    if math.isinf(start) and math.isinf(stop):
        return t
    if math.isinf(start) or math.isinf(stop):
        return t + (b - stop if math.isinf(start) else a - start)
    progress = (t - start) / (stop - start)
    return t + (1 - progress) * (a - start) + progress * (b - stop)


def _summed(weights: Array, samples: list[float], value: float, a: float, b: float) -> float:
    total = weights @ np.array(samples)
    if math.isfinite(b - a) and a != b:
        total = total * ((b - a) / _constant(b - a))
    return float(value + (total - _constant(total)))


@bookkeeping
def _weights(places: list[float], samples: list[float], a: float, b: float, found: Any) -> Array:
    """The samples come in one batch for each interval that was tried, its centre first."""
    if not places:
        return np.zeros(0)
    ends = [end for end in (a, b) if math.isfinite(end)]
    t, info = np.array(places), found[2]
    if len(ends) == 2:
        rule, stretch = _kronrod_weights(1.0), np.ones(len(t))
    else:
        t = _onto_unit_interval(t - sum(ends))
        rule, stretch = np.repeat(_kronrod_weights(math.inf), 2 - len(ends)), t**-2
    weights = np.zeros((len(t) // len(rule), len(rule)))
    for left, right in zip(info["alist"][: info["last"]], info["blist"], strict=False):
        weights[np.argmin(np.abs(t[:: len(rule)] - (left + right) / 2))] = rule * (right - left)
    signed = np.sign(b - a) * stretch * weights.ravel()
    if not abs(signed @ samples - found[0]) <= 1e-8 * np.abs(signed) @ np.abs(samples):
        cause = "`quad` extrapolated towards a singularity, which has no rule"
        raise Refusal(cause, "Remove the singularity by a change of variable.")
    return signed


def _onto_unit_interval(distance: Array) -> Array:
    return 1 / (1 + np.abs(distance))


@functools.cache
def _kronrod_weights(stop: float) -> Array:
    """For a unit interval, in the order of the samples. The rule is exact for polynomials."""
    places: list[float] = []
    scipy.integrate.quad(lambda t: places.append(t) or 0.0, 0, stop)  # type: ignore[func-returns-value]
    nodes = _onto_unit_interval(np.array(places)) if math.isinf(stop) else np.array(places)
    basis = np.polynomial.legendre.legvander(2 * nodes - 1, len(nodes) - 1)
    return np.linalg.inv(basis)[0]
