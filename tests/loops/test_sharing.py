"""Independent passes run on several threads, and all others in order, with the same results."""

import math
import os
import signal
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import s2sad
from s2sad.native.host import workspace
from tests.loops.agreement import assert_agrees, assert_close, normal


@pytest.fixture(autouse=True)
def kernels(monkeypatch, kernels):
    """Those that are compiled, with every loop cut in three that can be."""
    monkeypatch.setenv("S2SAD_NUM_THREADS", "3")
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", "0")
    return kernels


def shared_loops(kernels):
    return sum(len(k.program.lowered.independent) for k in kernels[-1:] if k.threads > 1)


def sums_and_counts(p, x):
    total, debt, hits = 0, 0.0, 0
    for row in x:
        y = math.sin(p[0] * row[0]) + p[1]
        if abs(y) > 1e3:
            continue
        for z in row:
            debt -= y * z
        hits += y > 0
        total += y * y
    return total * hits + debt


def gathered(p, x):
    total = 0.0
    for i in range(len(x)):
        local = x[i] @ np.outer(p, x[(3 * i) % len(x)])
        total += np.linalg.norm(local) * p[i % 4]
    return total


def rows_written(p, x):
    out = np.ones((len(x), 20))
    for i in range(len(x)):
        out[i] *= np.exp(x[i] @ p * np.arange(20) / 200)
        out[i, 0] += out[i, 3]
    return np.sum(np.sin(out))


def argument_written(p, x):
    for row in x:
        row *= np.tanh(p @ row)
    return np.sum(x**2)


def appended(p, x):
    numbers, arrays = [p[0]], []
    for row in x:
        arrays.append(np.cos(row * p))
        numbers.append(arrays_length(row, p))
    return np.sum(np.array(arrays)[::2] ** 2) * numbers[3] + np.var(numbers)


def arrays_length(row, p):
    return np.sqrt(np.sum((row - p) ** 2))


def list_filled(p, x):
    found = [p[0]] * len(x)
    for i, row in enumerate(x):
        found[i] = arrays_length(row, p)
    return np.var(found)


def in_each_step(p, x):
    for _ in range(3):
        moved = np.empty_like(x)
        for i in range(len(x)):
            pull = np.zeros(4)
            for j in range(len(x)):
                pull += (x[j] - x[i]) * np.exp(-np.sum(p**2 * (x[j] - x[i]) ** 2))
            moved[i] = x[i] + 0.1 * pull
        x = moved
    return np.sum(x**3)


def buffers_swapped(p, x, is_in_place=False):
    spare = x if is_in_place else np.zeros_like(x)
    for _ in range(3):
        for i in range(1, len(x) - 1):
            spare[i] = np.sin(x[i - 1] * p + x[i + 1])
        x, spare = spare, x
    return np.sum(x**2)


@dataclass
class Body:
    place: np.ndarray
    mass: float


def objects_read(p, x):
    bodies = [Body(row * p, p[0] * row[0]) for row in x]
    energy = 0.0
    for one in bodies:
        for other in bodies:
            energy += one.mass * other.mass * np.sum(np.cos(one.place - other.place))
    return energy


def each_converges(p, x):
    total = 0.0
    for row in x:
        root = 1.0
        while abs(root * root - 1 - (row @ p) ** 2) > 1e-12:
            root = 0.5 * (root + (1 + (row @ p) ** 2) / root)
        total += root
    return total


def spectra(p, x):
    return sum(np.abs(np.fft.fft(row * p))[1] for row in x)


INDEPENDENT = [
    sums_and_counts, gathered, rows_written, argument_written, appended, list_filled, in_each_step,
    objects_read, each_converges, spectra, buffers_swapped,
]  # fmt: skip


@pytest.mark.parametrize("function", INDEPENDENT)
def test_independent_passes_share_threads(function, kernels, outcomes):
    for count in (23, 4, 5, 300 if function not in (in_each_step, objects_read) else 6):
        assert_agrees(function, normal(4), normal(count, 4), argnums=(0, 1))
    assert shared_loops(kernels) and not any(outcomes)


def test_a_buffer_under_two_names_is_not_split(outcomes):
    workspace._idle.clear()  # so the tape moves before the check that first gives up
    assert_agrees(lambda p, x: buffers_swapped(p, x * 2, x[0, 0] < 99), normal(4), normal(900, 4))
    assert not any(outcomes)


def test_single_precision(kernels):
    p, x = normal(4).astype(np.float32), normal(23, 4).astype(np.float32)
    assert_agrees(gathered, p, x, argnums=(0, 1), tolerance=1e-4)
    assert shared_loops(kernels)


def running_sum_is_read(p, x):
    total = 0.0
    for row in x:
        total += np.sum(row * p) * (1 if total > 0 else 2)
    return total


def sum_is_reset(p, x):
    total = 0.0
    for row in x:
        total = total + np.sum(row * p) if row[0] > -1 else 0.0
    return total


def sum_changes_sign(p, x):
    total = 0.0
    for row in x:
        total = np.sum(row * p) - total
    return total


def sum_is_stored(p, x):
    total, out = 0.0, np.empty(len(x))
    for i, row in enumerate(x):
        total += np.sum(row * p)
        out[i] = total
    return np.sum(out**2)


def sum_loses_its_history(p, x):
    total = 0.0
    for row in x:
        if row[0] > 0.5:
            total = s2sad.stop_gradient(total)
        total += np.sum(row * p)
    return total


def windows_overlap(p, x):
    out = np.ones(len(x) + 4)
    for i, row in enumerate(x):
        out[i : i + 4] *= np.cos(row * p)
    return np.sum(out)


def columns_written(p, x):
    out = np.zeros((4, len(x)))
    for i, row in enumerate(x):
        out[:, i] = np.cos(row * p)
    return np.sum(out**2)


def reads_the_last_row(p, x):
    for i in range(1, len(x)):
        x[i] += np.sin(x[i - 1] * p)
    return np.sum(x)


def scattered(p, x):
    bins = np.ones(3)
    for i, row in enumerate(x):
        bins[i % 3] *= np.cos(row @ p)
    return np.sum(bins)


def flag_flips_late(p, x):
    total, is_late = 0.0, False
    for i, row in enumerate(x):
        total += np.sum(row * p) * (3 if is_late else 1)
        is_late = is_late or i == 9
    return total


def ends_only_once_a_flag_is_set(p, x):
    total, step = 0.0, 0
    for i, row in enumerate(x):
        if i == 3:
            step = 2
        k = 0
        while i > 3 and k < 6:
            k += step
        total += np.sum(row * p) * k
    return total


def raises_unless_a_flag_is_set(p, x):
    total, is_ready = 0.0, False
    for i, row in enumerate(x):
        if i > 5 and not is_ready:
            raise ValueError
        total += np.sum(row * p)
        is_ready = is_ready or i == 3
    return total


def appends_some(p, x):
    kept = []
    for row in x:
        if row[0] > 0:
            kept.append(row @ p)
    return np.sum(np.diff(kept) ** 2)


def appends_from_the_last(p, x):
    found = [p[0]]
    for row in x:
        found.append(np.sin(found[-1] + row @ p))
    return np.var(found)


DEPENDENT = [
    running_sum_is_read, sum_is_reset, sum_changes_sign, sum_is_stored, windows_overlap,
    columns_written, reads_the_last_row, scattered, flag_flips_late, appends_some,
    appends_from_the_last, sum_loses_its_history, ends_only_once_a_flag_is_set,
    raises_unless_a_flag_is_set,
]  # fmt: skip


@pytest.mark.parametrize("function", DEPENDENT)
def test_other_passes_run_in_order(function, kernels, outcomes):
    assert_agrees(function, normal(4), normal(23, 4), argnums=(0, 1))
    assert outcomes and not any(outcomes) and not shared_loops(kernels)


def test_each_call_and_each_pullback_gives_the_same_bits():
    p, x = normal(4), normal(500, 4)
    runs = [s2sad.vjp(gathered, p, x, jit=True) for _ in range(5)]
    for value, pullback in runs * 2:
        assert_close((value, pullback(1.0)), (runs[0][0], runs[0][1](1.0)), tolerance=0)


def logarithms(p, x):
    total = 0.0
    for row in x:
        total += math.log(row[0]) * np.sum(row * p)
    return total


def test_an_error_in_any_part_is_pythons(kernels):
    x, gradient = np.ones((30, 4)), s2sad.grad(logarithms, jit=True)
    x[-1] = -1
    with pytest.raises(ValueError, match=r"math domain error|expected a positive input"):
        gradient(normal(4), x)
    assert_close(gradient(normal(4), np.ones((30, 4))), np.zeros(4))
    assert shared_loops(kernels)


def one_never_ends(p, stuck):
    total = 0.0
    for i in range(30):
        turns = 0
        while i == stuck and turns >= 0:
            turns = (turns + 1) % 7
        total += p * i + turns
    return total


@pytest.mark.parametrize("stuck", [3, 29])
def test_ctrl_c_stops_every_part(stuck, kernels):
    gradient = s2sad.grad(one_never_ends, jit=True)
    assert gradient(1.0, -1) == 435
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            gradient(1.0, stuck)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert gradient(1.0, -1) == 435
