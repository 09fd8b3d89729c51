"""A kernel raises, falls back and stops where Python would."""

import itertools
import math
import operator
import os
import signal
import threading

import numpy as np
import pytest

import s2sad
from s2sad.native.host import compiled
from tests.fuzz.given import State
from tests.loops.agreement import assert_agrees, assert_close, normal


def jit(function, **options):
    return s2sad.value_and_grad(function, jit=True, **options)


def hazards(x, log, position, divisor, argument, factor, stop):
    total, count = 0.0, 1
    for i in range(3):
        log[i] = x[i]
        count *= factor
        total += x[position + i] + i // divisor + math.sqrt(argument - i) + count % 7
        total += np.sum(x[:stop] * x[1:4]) + 1.0 / (argument - 9)
    return total


SAFE = {"position": -3, "divisor": 2, "argument": 5.0, "factor": 3, "stop": 3}


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"position": 3}, IndexError),
        ({"position": -6}, IndexError),
        ({"position": 2**62}, IndexError),
        ({"divisor": 0}, ZeroDivisionError),
        ({"argument": 9.0}, ZeroDivisionError),
        ({"argument": 1.0}, ValueError),
        ({"stop": 2}, ValueError),
    ],
)
def test_errors_and_the_writes_before_them_are_pythons(change, error, outcomes):
    plain_log, log = np.zeros(3), np.zeros(3)
    with pytest.raises(error) as expected:
        hazards(normal(5), plain_log, **SAFE | change)
    with pytest.raises(error) as found:
        jit(hazards)(normal(5), log, **SAFE | change)
    assert str(found.value) == str(expected.value)
    assert_close(log, plain_log)
    assert "`hazards`, line" in outcomes[0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"factor": 2**40}, "64 bits"), ({"factor": 2**70}, "64 bits"), ({"stop": 1}, "shapes")],
)
def test_what_c_cannot_do_runs_as_python(change, reason, outcomes):
    assert_agrees(hazards, normal(5), np.zeros(3), *(SAFE | change).values())
    assert reason in outcomes[0]
    assert_agrees(hazards, normal(5), np.zeros(3), *SAFE.values())
    assert outcomes[-1] is None


def test_a_read_only_argument_is_not_written():
    log = np.zeros(3)
    log.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        jit(hazards)(normal(5), log, **SAFE)


def smear(x, source, target):
    for i in range(1, len(x)):
        target[i] = np.sin(source[i - 1]) * x[i]
    return np.sum(target**2)


def test_arguments_that_share_memory():
    def results(gradient):
        data = normal(6)
        return gradient(normal(5), data[:-1], data[1:]), data

    assert_close(results(jit(smear)), results(s2sad.value_and_grad(smear)))


def test_sizes_cause_no_compilation(monkeypatch, outcomes):
    assert_agrees(smear, normal(5), normal(5), normal(5))
    monkeypatch.setattr(compiled, "load_libraries", None)
    for size in (0, 1, 2, 1000):
        assert_agrees(smear, normal(size), normal(size, seed=1), normal(size, seed=2))
    assert set(outcomes) == {None}


def test_errstate_is_obeyed():
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        jit(smear)(normal(3), np.full(3, np.inf), np.zeros(3))


def recurrence(x, order):
    y = x
    for i in order:
        y = np.sin(y) * x[i]
    return y


def test_a_pullback_can_be_used_again_after_the_arguments_change(outcomes):
    x, order, seeds = normal(20), np.array([3, 1, 19]), normal(2, 20)
    expected = [s2sad.vjp(recurrence, x, order, argnums=0)[1](seed) for seed in seeds]
    _, pullback = s2sad.vjp(recurrence, x, order, argnums=0, jit=True)
    s2sad.vjp(recurrence, 2 * x, order, argnums=0, jit=True)
    x[:], order[:] = 0, 10**9
    assert_close([pullback(seed) for seed in seeds], expected)
    assert set(outcomes) == {None}


def written_afterwards(x, order):
    recurrence(x, order).sort()
    return x @ np.arange(len(x))


def test_a_result_can_be_the_argument_itself(outcomes):
    for order in (np.arange(0), np.arange(2)):
        assert_agrees(written_afterwards, normal(5), order)
    assert outcomes == [None, None]


def row_by_row(x, rows):
    table = np.zeros((rows, len(x)))
    for i in range(3):
        np.fmax.at(x := x.copy(), [0], 0.5)  # which keeps the outer loop in Python
        for j in range(len(x)):
            table[i, j] = np.sin(table[i - 1, j - 1] + x[j])
    return np.sum(table**2)


def test_a_short_loop_does_not_copy_a_large_array(outcomes):
    assert_agrees(row_by_row, normal(20), 100)
    assert outcomes == [None] * 3
    assert_agrees(row_by_row, normal(20), 10**4)
    assert all("too little" in reason for reason in outcomes[3:])


def cubic(x):
    total = 0.0
    for i in range(3):
        total += i * x**3
    return total


def test_higher_derivatives_and_forward_mode():
    assert s2sad.grad(s2sad.grad(cubic, jit=True), jit=True)(2.0) == 36
    assert s2sad.jvp(cubic, (2.0,), (1.0,), jit=True) == (24, 36)
    assert s2sad.jvp(s2sad.grad(cubic, jit=True), (2.0,), (1.0,)) == (36, 36)


def test_hessian_vector_products_are_compiled(outcomes):
    def energy(x):
        y, total = np.ones(len(x)), 0.0
        for i in range(3):
            y = np.sin(y * x + x[i])
            total += np.sum(y**2) * math.log(2 + y[0])
        return total

    x, direction = normal(2, 9)
    assert_close(s2sad.hvp(energy, jit=True)(x, direction), s2sad.hvp(energy)(x, direction))
    assert outcomes == [None]


def test_each_closure_is_read_afresh(outcomes):
    def scaled_by(scale):
        def function(x):
            def term(i):
                return scale * x[i]

            total = 0.0
            for i in range(len(x)):
                total += term(i) ** 2
            return total

        return function

    for scale in (2.0, 3.0):
        assert_agrees(scaled_by(scale), normal(4))
    assert outcomes == [None, None]


def listed_then_changed(x):
    y, path = x * 1.0, []
    for _ in range(3):
        y *= 0.5
        path.append(y)
    return np.sum(np.array(path) ** 2)


def test_a_list_sees_later_writes_to_its_arrays(outcomes):
    assert_agrees(listed_then_changed, normal(4))
    assert outcomes == [None]


def waiting(x, count):
    while count != 0:
        count = (3 * count) % 7
    return x * count


def test_a_signal_stops_an_endless_loop(outcomes):
    assert jit(waiting)(1.0, 0) == (0, 0)
    assert outcomes == [None]
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            jit(waiting)(1.0, 1)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert jit(waiting)(1.0, 0) == (0, 0)


def test_threads_have_their_own_tapes():
    gradient, found = jit(smear), {}

    def work(seed):
        found[seed] = gradient(normal(10**5, seed=seed), np.ones(10**5), np.zeros(10**5))

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for seed, result in list(found.items()):
        work(seed)
        assert_close(result, found[seed], tolerance=0)
    assert len(found) == 3


def sorted_each_pass(x):
    for _ in range(2):
        x = np.partition(x, 1) * x
    return np.sum(x)


def test_explain_says_why_a_loop_stays_in_python():
    report = str(s2sad.explain(s2sad.grad(sorted_each_pass, jit=True), normal(3)))
    assert "most of its work is in library calls" in report


def reads_what_is_left(x):
    items = itertools.islice((1.5,), 2)
    for first in items:
        x = x * first
        break
    return x + sum(items)


def test_a_loop_whose_variables_have_no_value_yet():
    assert_agrees(reads_what_is_left, 0.3)


def with_a_function_in_one_branch(x):
    table, total = np.arange(3.0), 0.0
    for i in range(3):
        if x[i] < 0:
            readers = [lambda: table[2] for _ in x]
            total += readers[i]() * x[i]
    return total


def test_a_branch_that_makes_a_function_keeps_its_scope():
    assert_agrees(with_a_function_in_one_branch, np.array([1.0, -1.0, 2.0]))


def test_a_list_may_change_after_a_loop_has_read_it(outcomes):
    def f(rows):
        total = 0.0
        for i in range(len(rows)):
            total += rows[i] @ np.sin(rows[i - 1])
        rows.reverse()
        rows[3] = rows[4] * 2
        return total * rows[3].sum()

    rows = list(normal(12, 3))
    assert_close(s2sad.grad(f, jit=True)([*rows]), s2sad.grad(f)([*rows]))
    assert outcomes == [None]


def test_numbers_that_a_loop_only_moves_keep_their_slopes():
    def firsts(rows):
        return [row[0] for row in rows]

    def f(rows):
        found = firsts(rows)
        return np.linalg.eigvals(np.eye(2)).real[0] * found[2] * found[5]

    assert_agrees(f, [(float(x), 1.0) for x in normal(12)])


def test_a_region_may_have_a_statement_that_it_never_reaches():
    def f(crowd, a, i):
        return a / sorted(crowd, key=operator.attrgetter("s"))[i].advance(1.3)

    found, expected = (
        s2sad.grad(f, jit=jit)([State(1.0, np.ones(3)), State(2.0, np.ones(3))], 2.0, 1)[1]
        for jit in (True, False)
    )
    assert_close((found.s, found.v), (expected.s, expected.v))
