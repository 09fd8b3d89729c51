"""Whatever the shapes, a kernel gives what the emitted Python gives, or raises what that raises."""

import copy
import random
import warnings

import numpy as np
import pytest

import s2sad
from s2sad.native.scalar import code
from tests.loops.agreement import assert_agrees, assert_close, normal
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


def test_a_row_that_changes_is_saved_once_for_all_the_rows_that_it_meets(kernels):
    def f(matrix):
        a = matrix.copy()
        for k in range(len(a) - 1):
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
        return np.sum(np.sin(a))

    assert_agrees(f, normal(9, 9) + 9 * np.eye(9))
    loops = [s for s in code.walk(kernels[-1].program.lowered.body) if isinstance(s, code.Loop)]
    rows = [s for loop in loops if loop.is_parallel for s in loop.body.statements if s in loops]
    inner = [row for row in rows if any(isinstance(s, code.Store) for s in row.body.statements)]
    assert len(inner) > 1 and not any(row.body.taped for row in inner)
