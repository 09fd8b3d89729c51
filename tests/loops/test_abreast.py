"""Independent passes run in the lanes of vectors, with the results that they have in order."""

import math
import runpy
import types

import numpy as np
import pytest

import s2sad
from s2sad.native.scalar import costs
from tests.loops import test_sharing as shared
from tests.loops.agreement import assert_agrees, assert_close, normal
from tests.loops.generator import ItemGenerator


@pytest.fixture
def forced(monkeypatch, kernels):
    """The kernels, with every loop abreast that can be, and cut in three as well."""
    monkeypatch.setenv("S2SAD_NUM_THREADS", "3")
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    monkeypatch.setattr(costs, "_LEAST_GAIN", 0)
    monkeypatch.setattr(costs, "_LEAST_CYCLES", 0)
    monkeypatch.setattr(costs, "has_many_short_loops", lambda *_: False)
    return kernels


def anew(function):
    """A copy, which has kernels of its own."""
    code = function.__code__.replace()
    return types.FunctionType(code, function.__globals__, None, function.__defaults__)


def users_loops(kernels):
    return sum(plan.loop.is_written_by_user for plan in kernels[-1].program.abreast.values())


def parting_ways(p, x):
    total, kept = 0, 0
    for a, b, c, d in x:
        if a < -1:
            continue
        if b > 0:
            y = math.log(b) * p[0]
        elif c > 0:
            y = math.sqrt(c) * p[1]
        else:
            y = 1.0
        for k in range(int(3 * abs(d))):
            y = math.sin(y * p[k % 4])
            if y > 0.8:
                break
        total += y
        kept += 1
    return total / kept


def arrays_carried(p, x):
    total = 0.0
    for state in x:
        while state @ state > 0.1:
            state = 0.6 * np.tanh(state[::-1] + 0.01 * p)
        nearest = state if state[0] > 0 else p
        total += np.sum(nearest[state > 0]) + state[np.argmax(state)]
    return total


def chains_of_matrices(p, x):
    total = 0.0
    for row in x:
        frame = np.eye(4)
        for angle in row:
            frame = frame @ np.cos(np.outer(p, row) * angle)
        total += np.linalg.slogdet(frame + 50 * np.eye(4))[1] + frame.max()
    return total


def pairs(p, x):
    force = np.zeros_like(x)
    for i in range(len(x)):
        for j in range(i):
            pull = (x[i] - x[j]) * np.exp(-np.sum((p * (x[i] - x[j])) ** 2))
            force[i] += pull
            force[j] -= pull
    return np.sum(np.sin(force))


def deposits(p, x):
    density = np.zeros(3)
    for row in x:
        density[int(abs(row[0]) * 9) % 3] += np.exp(row @ p)
    return np.sum(density**2)


def extremes_of_signs(p, x):
    total = 0.0
    for row in x:
        signs = np.outer(row + 1, np.abs(p) + 1) > 0
        total += np.sin(row @ p) * signs.min() + (row[0] if np.max(~signs) else p[1])
    return total


def next_row_from_this_one(p, x):
    history = np.ones((4, len(x)))
    for step in range(3):
        for i in range(len(x)):
            history[step + 1, i] = math.sin(history[step, i] * p[step] + x[i, step])
    return np.sum(history**2)


@pytest.mark.parametrize(
    "function",
    [
        *(parting_ways, arrays_carried, chains_of_matrices, pairs, deposits, extremes_of_signs),
        *(next_row_from_this_one, shared.rows_written, shared.argument_written),
        *(shared.list_filled, shared.objects_read, shared.buffers_swapped, shared.columns_written),
    ],
)
def test_independent_passes_run_abreast(function, forced, outcomes):
    function = anew(function)
    for count in (43, 3, 16):
        assert_agrees(function, normal(4), normal(count, 4), argnums=(0, 1))
    assert users_loops(forced) and not any(outcomes)


@pytest.mark.parametrize(
    "function",
    [
        *(shared.windows_overlap, shared.reads_the_last_row, shared.scattered),
        *(shared.sum_is_stored, shared.flag_flips_late),
    ],
)
def test_other_passes_run_in_order(function, forced, outcomes):
    assert_agrees(anew(function), normal(4), normal(23, 4), argnums=(0, 1))
    assert not users_loops(forced) and not any(outcomes)


def test_a_buffer_under_two_names_runs_in_order(forced):
    def f(p, x):
        return shared.buffers_swapped(p, x * 2, x[0, 0] < 99)

    assert_agrees(f, normal(4), normal(30, 4))
    assert not users_loops(forced)


def test_single_precision(forced):
    p, x = normal(4).astype(np.float32), normal(23, 4).astype(np.float32)
    assert_agrees(anew(shared.gathered), p, x, argnums=(0, 1), tolerance=1e-4)
    assert users_loops(forced)


def test_only_a_lane_that_takes_part_raises(forced):
    x, gradient = np.ones((30, 4)), s2sad.grad(anew(shared.logarithms), jit=True)
    assert_close(gradient(normal(4), x), np.zeros(4))
    x[-1] = -1
    with pytest.raises(ValueError, match=r"math domain error|expected a positive input"):
        gradient(normal(4), x)
    assert users_loops(forced)


@pytest.mark.parametrize("seed", range(3))
def test_random_passes_agree(seed, forced, tmp_path):
    path = tmp_path / "nest.py"
    path.write_text(ItemGenerator(seed).module())
    nest = runpy.run_path(str(path))["nest"]
    assert_agrees(nest, normal(19, 11, seed=seed), normal(11), argnums=(0, 1), tolerance=1e-8)
    assert users_loops(forced)


def test_the_first_calls_sizes_decide(kernels):
    def f(p, x):
        return sum(math.exp(math.sin(row @ p)) for row in x)

    assert_agrees(lambda p, x: f(p, x), normal(3), normal(4000, 3))
    assert users_loops(kernels)
    assert_agrees(lambda p, x: f(p, x) * 2, normal(500) / 50, normal(100, 500))
    assert not users_loops(kernels)


def test_a_short_axis_is_written_out_until_it_has_another_length(kernels, outcomes):
    def f(p, x):
        total = 0.0
        for point in x:
            total = np.sin(total + np.sum((point - p) ** 2))
        return total

    counts = []
    for width in (3, 3, 2, 4, 9):
        assert_agrees(f, normal(width), normal(2000, width), argnums=(0, 1))
        counts.append(len(kernels))
    assert counts == [1, 1, 2, 2, 2] and not any(outcomes)


def test_a_sum_has_the_type_that_its_last_pass_gives(forced):
    def f(p, x):
        total = 0.0
        for item in x:
            y = math.sin(item * p)
            total = float(total) + y if item > 0 else total + np.tanh(y)
        return total

    for last in (-1, 1):
        assert_agrees(f, 0.5, np.append(normal(62), [-last, last]))
