"""A derivative call does what one plain call does, and nothing stays behind."""

import concurrent.futures
import contextlib
import gc
import sys
import threading
import tracemalloc
import types
import weakref

import numpy as np
import pytest

import s2sad
from tests.promises.checks import X, close


def test_the_value_is_the_plain_calls(value_and_grad, request):
    def f(x):
        return np.sum(np.tanh(x) / 3) * np.float32(0.1)

    for x in (X, X.astype(np.float32)):
        value, _ = value_and_grad(f)(x)
        rounding = 4 * np.spacing(f(x)) * ("whole" in request.node.name)  # C has its own `tanh`
        assert type(value) is type(f(x)) and abs(value - f(x)) <= rounding


def test_effects_happen_once_and_in_order(value_and_grad, capsys):
    log = []

    def noted(label, value):
        log.append(label)
        print(label)
        return value

    def f(x):
        for i in range(2):
            x = noted(i, x) * noted("factor", 2.0)
        noted("unused", x * x)
        return np.sum(x)

    close(value_and_grad(f)(X)[1], [4.0] * 3)
    assert log == [0, "factor", 1, "factor", "unused"]
    assert capsys.readouterr().out.split() == list(map(str, log))


def test_random_draws_happen_once(grad):
    def f(x, rng):
        return np.sum(x * rng.normal(size=3)) + x[rng.integers(3)]

    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    close(grad(f)(X, rng), twin.normal(size=3) + np.eye(3)[twin.integers(3)])
    assert rng.random() == twin.random()


def test_the_global_random_state_advances_once(grad):
    np.random.seed(0)
    found, after = grad(lambda x: np.sum(x * np.random.rand(3)))(X), np.random.rand()
    np.random.seed(0)
    close([*found, after], np.random.rand(4))


calls = 0


def test_arguments_objects_and_globals_end_as_after_a_plain_call(grad):
    def f(x, scratch, state):
        global calls
        calls += 1
        scratch[:] = x * scratch
        x *= scratch
        state.history.append(x[0])
        return np.sum(x)

    x, scratch, state, before = X.copy(), np.full(3, 2.0), types.SimpleNamespace(history=[]), calls
    close(grad(f)(x, scratch, state), 4 * X)
    close([x, scratch], [2 * X**2, 2 * X])
    assert (state.history, calls) == ([x[0]], before + 1)


def test_writes_before_an_exception_stay(grad):
    def f(x):
        x[0] = 5.0
        raise KeyError

    x = X.copy()
    with pytest.raises(KeyError):
        grad(f)(x)
    close(x, [5.0, *X[1:]])


def test_values_inside_are_not_wrappers(grad):
    seen = []

    def f(x, rate):
        seen.extend([type(x * rate), type(rate * 2), type(x[0])])
        return np.sum(x) * rate

    grad(f, (0, 1))(X, 0.5)
    assert seen == [np.ndarray, float, np.float64]


def test_a_write_to_an_array_that_is_reached_two_ways_is_exact_or_refused(value_and_grad):
    def f(a, b):
        b[0] = 0.0
        return np.sum(a * a)

    x = X.copy()
    try:
        value, gradient = value_and_grad(f)(x, x)
    except s2sad.UnsupportedError as refusal:
        assert "copy" in str(refusal)
    else:
        close(value, X[1:] @ X[1:])
        close(gradient, [0, *(2 * X[1:])])


def test_floating_point_warnings_are_the_plain_calls(grad):
    with np.errstate(all="raise"):
        assert grad(lambda x: np.sqrt(x))(np.float64(0)) == np.inf
        with pytest.raises(FloatingPointError):
            grad(lambda x: np.log(x))(np.float64(0))


LARGE = 200_000  # elements; far more memory than compiling a function keeps


def holding_data():
    data = np.ones(LARGE)

    def f(x, fails):
        parts = {"y": x * data}
        for _ in range(2):
            parts["y"] *= x
        if fails:
            raise KeyError
        return np.sum(parts["y"])

    return f


@pytest.fixture
def arrays_left():
    """Counts the large arrays' worth of memory in use, with the cycle collector off."""
    gc.disable()
    tracemalloc.start()
    of_arrays = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]  # and not of imports

    def count():
        traces = tracemalloc.take_snapshot().filter_traces(of_arrays).traces
        return sum(trace.size for trace in traces) // (8 * LARGE)

    yield count
    tracemalloc.stop()
    gc.enable()


@pytest.mark.parametrize("fails", [False, True])
def test_nothing_stays_pinned(grad, fails, arrays_left):
    gradient, x = grad(holding_data()), np.ones(LARGE)
    argument = weakref.ref(x)
    with contextlib.suppress(KeyError):
        assert gradient(x, fails)[0] == 3.0 and not fails
    del x
    assert argument() is None and arrays_left() == 1
    del gradient
    gc.collect()  # the compiler's own cycles lead to the function
    assert arrays_left() == 0


def test_a_dropped_pullback_pins_nothing(arrays_left):
    _, pullback = s2sad.vjp(holding_data(), np.ones(LARGE), False, argnums=0)
    assert pullback(1.0)[0][0] == 3.0
    assert arrays_left() > 1
    del pullback
    assert arrays_left() <= 1
    gc.collect()
    assert arrays_left() == 0


def test_one_gradient_function_serves_several_threads_at_once(grad):
    barrier = threading.Barrier(4, timeout=60)

    def f(x):
        powers = [x.copy()]
        for _ in range(2):
            barrier.wait()
            powers[0] *= x
        return np.sum(powers[0])

    gradient, interval = grad(f), sys.getswitchinterval()
    inputs = [X.astype(dtype) * n for n in range(1, 7) for dtype in (np.float64, np.float32)]
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            found = list(pool.map(gradient, inputs))
    finally:
        sys.setswitchinterval(interval)
    close(found, [3 * x**2 for x in inputs], rtol=1e-5)
