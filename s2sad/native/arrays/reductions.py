"""What the reduction that ends a chain means for shapes and for the cotangent of one element."""

from __future__ import annotations

import math
from dataclasses import dataclass

from numpy.lib.array_utils import normalize_axis_tuple

from s2sad.native.scalar.chain import Declined, Reduction
from s2sad.native.scalar.real_formulas import is_nan
from s2sad.native.scalar.symbols import Symbol, part_dtype
from s2sad.native.scalar.terms import DType, Term, cast, select

EXTREMES = ("max", "min")


@dataclass(frozen=True)
class Ending:
    """A chain's reduction, or the lack of one, applied to the shape of its last step."""

    name: str | None
    axes: tuple[int, ...]  # those that are reduced
    count: int  # of the elements behind each one of the result
    kept_shape: tuple[int, ...]  # the result's, had it kept its reduced axes
    result_axes: tuple[int, ...]  # those that the result has

    @staticmethod
    def of(reduction: Reduction | None, shape: tuple[int, ...], value: Symbol) -> Ending:
        every = tuple(range(len(shape)))
        if reduction is None:
            return Ending(None, (), 1, shape, every)
        check_combinable(reduction.name, value.dtype)
        chosen = every if reduction.axis is None else reduction.axis
        try:
            axes = normalize_axis_tuple(chosen, len(shape))
        except ValueError as error:
            raise Declined(str(error)) from error
        return Ending(
            reduction.name,
            tuple(axes),
            math.prod(shape[axis] for axis in axes),
            tuple(1 if axis in axes else shape[axis] for axis in every),
            tuple(axis for axis in every if reduction.keepdims or axis not in axes),
        )

    @property
    def result_shape(self) -> tuple[int, ...]:
        return tuple(self.kept_shape[axis] for axis in self.result_axes)


def check_combinable(combine: str, dtype: DType) -> None:
    if dtype.kind not in ("f" if combine in EXTREMES else "fc"):
        raise Declined(f"the {combine} of {dtype} is not compiled")


def attains(value: Symbol, extreme: Symbol) -> Term:
    """Is this element one of those that the maximum or minimum came from?"""
    return value.parts[0].equals(extreme.parts[0]) | is_nan(value.parts[0])


def divided(cotangent: Symbol, count: Symbol, value: Symbol) -> Symbol:
    """One element's even share of a cotangent."""
    precision = part_dtype(value.dtype)
    divisor = cast(count.parts[0], precision)
    return Symbol(tuple(cast(part, precision) / divisor for part in cotangent.parts))


def if_attained(share: Symbol, value: Symbol, extreme: Symbol) -> Symbol:
    return Symbol((select(attains(value, extreme), share.parts[0], 0),))
