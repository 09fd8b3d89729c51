"""One record of samples for each rule drives every generic check."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

_rng = np.random.default_rng(0)


@dataclass
class Sample:
    """A call `function(*args)`, differentiated in every float or complex argument.

    `function` is a lambda in NumPy's spelling, alone on its lines, that returns an array, a scalar
    or a tuple or list of them. It may write to its arguments.
    """

    rule: str  # the declared name that it covers
    function: Any
    args: tuple
    expect: tuple | None = None  # at kinks: exact gradients of the sum of the result
    single: bool = True  # also check it in single precision
    device: bool = True  # CuPy has this function
    standard: bool = False  # the array API standard has it, in this spelling
    options: dict = field(default_factory=dict)


def sample(rule, function, *args, **options):
    return Sample(rule, function, args, **options)


def real(*shape):
    return _rng.standard_normal(shape) if shape else float(_rng.standard_normal())


def uniform(low, high, *shape):
    return _rng.uniform(low, high, shape) if shape else float(_rng.uniform(low, high))


def positive(*shape):
    return uniform(0.5, 2.0, *shape)


def cplx(*shape):
    return real(*shape) + 1j * real(*shape)
