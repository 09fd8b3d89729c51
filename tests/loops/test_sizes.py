"""Whatever the shapes, a kernel gives what the emitted Python gives, or raises what that raises."""

import copy
import random
import warnings

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_close
from tests.loops.test_programs import PROGRAMS

NAMES = ["swapped_stencil", "overlapping_slices", "rearrangements", "gathers_and_scatters"]


def outcome(gradient, args):
    try:
        with warnings.catch_warnings(action="ignore"):
            return gradient(*copy.deepcopy(args))
    except (IndexError, ValueError) as error:
        return type(error).__name__


def resized(args, chance):
    """Equal lengths mostly stay equal. None becomes 1, which would need a kernel of its own."""
    lengths = {}

    def length(old):
        if old not in lengths or chance.random() < 0.1:
            lengths[old] = chance.choice([old, old, old, 0, 2, 3, old + 2, 17])
        return old if old == 1 else lengths[old]

    return [np.resize(x, [*map(length, x.shape)]) if isinstance(x, np.ndarray) else x for x in args]


@pytest.mark.parametrize("name", NAMES)
def test_other_shapes(name):
    function, args, options = PROGRAMS[name]
    chance = random.Random(name)
    plain, compiled = (s2sad.value_and_grad(function, jit=jit, **options) for jit in (False, True))
    for _ in range(25):
        given = resized(args, chance)
        assert_close(outcome(compiled, given), outcome(plain, given), tolerance=1e-8)
