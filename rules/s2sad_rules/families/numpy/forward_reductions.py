"""Forward mode of reductions, in which each entry bears on one entry of the result.

The pullback of ones then gives all the partial derivatives, without a transposition.
"""

from __future__ import annotations

from typing import Any

from s2sad_rules.arrays.cotangents import conj, real_like, spread
from s2sad_rules.arrays.namespaces import Array, is_array, namespace
from s2sad_rules.arrays.reducing import Axis, reduced_axes
from s2sad_rules.arrays.shaping import reshaped
from s2sad_rules.arrays.tangents import Tangents, scaled
from s2sad_rules.families.numpy import averages, reductions
from s2sad_rules.table.forms import Function, pushforward


def weighted_total(tangent: Array, gradient: Array, axis: Axis, result: Array) -> Array:
    terms = real_like(scaled(tangent, conj(gradient)), result)
    if not is_array(terms):
        return terms
    return reshaped(namespace(terms).sum(terms, axis=reduced_axes(terms, axis)), result)


def _declare(name: str, pullback: Function, reads_result: bool) -> None:
    @pushforward(name)
    def of_reduction(
        tangents: Tangents, result: Array, a: Array, axis: Axis = None, *args: Any, **kwargs: Any
    ) -> Array:
        leading = [spread(1.0, result), result] if reads_result else [spread(1.0, result)]
        gradient = pullback(*leading, a, axis, *args, **kwargs)
        return weighted_total(tangents["a"], gradient, axis, result)


_declare("numpy.max", reductions.max_pullback, reads_result=True)
_declare("numpy.min", reductions.min_pullback, reads_result=True)
_declare("numpy.prod", reductions.prod_pullback, reads_result=False)
_declare("numpy.var", averages.var_pullback, reads_result=False)
_declare("numpy.std", averages.std_pullback, reads_result=True)
