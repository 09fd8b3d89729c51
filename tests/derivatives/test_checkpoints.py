import functools
import itertools
import random
import time
import tracemalloc
import types

import numpy as np
import pytest

import s2sad
from s2sad import checkpoint, checkpointed, grad, value_and_grad

X = np.array([0.3, -0.7, 1.1, 0.5])


def uncut(steps):
    return steps


def rebinding(cut):
    def f(x):
        u, loss = x, 0.0
        for t in cut(range(23)):
            u = np.sin(u) + 0.1 * x * t
            loss += np.sum(u**2)
        return loss + t

    return f


def double_buffer(cut):
    def f(x):
        before, now = x.copy(), 2 * x
        for _ in cut(range(17)):
            before[1:] = np.cos(now[:-1]) * before[1:] + x[1:]
            before, now = now, before
        return np.sum(now * before)

    return f


def writes_its_argument(cut):
    def f(x):
        for t in cut(range(10)):
            x[t % 4] = np.tanh(x[t % 4 - 1]) * x[0] + 1
        return np.sum(x**2)

    return f


def leaves_early(cut):
    def f(x):
        u = x
        for t in cut(range(50)):
            if t % 3 == 0:
                continue
            u = np.sin(u) * x
            if t > 20:
                break
            if t == 13:
                kept = u
        return np.sum(u + kept)

    return f


def returns_early(cut):
    def f(x):
        u = x
        for t in cut(range(50)):
            u = np.sin(u) + x
            if t == 19:
                return np.sum(u)
        return 0.0

    return f


def keeps_history(cut):
    def f(x):
        history, state = [], {"u": x, "count": 0}
        for weight in cut(np.linspace(0.5, 1.5, 11)):
            state["u"] = np.cos(state["u"] * weight)
            state["count"] += 1
            history.append(state["u"][0] * state["count"])
        return sum(history) + np.sum(state["u"])

    return f


def draws(cut):
    def f(x):
        rng, u = np.random.default_rng(3), x
        for _ in cut(range(12)):
            u = np.sin(u) * rng.normal(size=4) + x
        return np.sum(u) * rng.normal()

    return f


def takes_pairs(cut):
    def f(x):
        u = x
        for i, entry in cut(enumerate(x)):
            u = np.sin(u * entry) + i
        return np.sum(u)

    return f


def nested(cut):
    def f(x):
        u = x.copy()
        for _ in cut(range(5)):
            for j in cut(range(6)):
                u[j % 4] = np.sin(u[j % 3]) * x[j % 4] + u[3]
        return np.sum(u**2)

    return f


def empty(cut):
    def f(x):
        for _ in cut(range(0)):
            x = x * x
        return np.sum(x**3)

    return f


LOOPS = [rebinding, double_buffer, writes_its_argument, leaves_early, returns_early]
LOOPS += [keeps_history, draws, takes_pairs, nested, empty]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", LOOPS)
def test_a_checkpointed_loop_changes_nothing(make):
    plain, cut, x, y = make(uncut), make(checkpointed), X.copy(), X.copy()
    value, gradient = value_and_grad(plain)(x)
    assert cut(X.copy()) == value
    cut_value, cut_gradient = value_and_grad(cut)(y)
    assert cut_value == value
    np.testing.assert_allclose(cut_gradient, gradient, rtol=1e-12)
    np.testing.assert_array_equal(x, y)
    assert "rules.recomputed" in s2sad.source(cut, X)
    np.testing.assert_allclose(s2sad.jvp(cut, (X.copy(),), (X,))[1], gradient @ X, rtol=1e-10)


@pytest.mark.parametrize("make", [rebinding, double_buffer, keeps_history, draws])
def test_second_derivatives_pass_through_a_checkpointed_loop(make):
    wanted = s2sad.hvp(make(uncut))(X, X)
    np.testing.assert_allclose(s2sad.hvp(make(checkpointed))(X, X), wanted, rtol=1e-10)
    np.testing.assert_allclose(s2sad.hessian(make(checkpointed))(X) @ X, wanted, rtol=1e-10)


def test_the_pullback_of_a_checkpointed_loop_can_be_called_again():
    _, pullback = s2sad.vjp(double_buffer(checkpointed), X)
    np.testing.assert_allclose(pullback(2.0)[0], 2 * pullback(1.0)[0])


def peak_memory(f, *args):
    f(*args)
    tracemalloc.start()
    try:
        f(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def long_run(x, steps):
    u = x.copy()
    for _ in checkpointed(range(steps)):
        u[1:] = np.sin(u[:-1])
    return np.sum(u)


def test_memory_grows_with_the_square_root_of_the_steps():
    x = np.linspace(0, 1, 5000)
    assert peak_memory(grad(long_run), x, 400) < (3 * 20 + 15) * x.nbytes


def test_a_loop_that_cannot_be_cut_says_so():
    def f(x):
        for i, _ in enumerate(checkpointed(range(3))):
            x = np.sin(x) * (i + 1)
        return np.sum(x)

    with pytest.warns(RuntimeWarning, match="not checkpointed"):
        s2sad.check_grad(f, X)


def layer(u, rng, scale=1.0):
    u[0] = u[1] * u[2]
    return np.tanh(u) * rng.normal(size=4) * scale, u[1:]


def network(layer):
    def f(x, rng):
        u = x * 1.0
        for _ in range(3):
            new, view = layer(u, rng, scale=x[3])
            u[:3] += new[:3] * view
        return np.sum(u**2) * rng.normal()

    return f


def test_a_checkpointed_function_may_write_and_draw():
    first, second = np.random.default_rng(0), np.random.default_rng(0)
    wanted = value_and_grad(network(layer))(X, first)
    found = value_and_grad(network(checkpoint(layer)))(X, second)
    assert found[0] == wanted[0] == network(checkpoint(layer))(X, np.random.default_rng(0))
    np.testing.assert_allclose(found[1], wanted[1], rtol=1e-12)
    assert first.normal() == second.normal()


def test_a_checkpointed_function_runs_again_with_its_closure_as_it_was():
    def f(x):
        factor = x[0]

        @checkpoint
        def scale(u):
            return np.sin(u * factor)

        u = scale(x)
        factor = x[1]
        return np.sum(scale(u))

    s2sad.check_grad(f, X)
    np.testing.assert_allclose(s2sad.jvp(f, (X,), (X,))[1], grad(f)(X) @ X)


def test_a_checkpointed_function_keeps_only_its_inputs():
    def deep(u):
        for _ in range(30):
            u = np.sin(u)
        return u

    def f(x, block):
        for _ in range(10):
            x = block(x)
        return np.sum(x)

    x = np.linspace(0, 1, 5000)
    assert peak_memory(grad(f), x, checkpoint(deep)) < peak_memory(grad(f), x, deep) / 4


def test_what_cannot_be_replayed_is_refused():
    timed = checkpoint(lambda x: np.sum(x * time.perf_counter_ns()))
    with pytest.raises(s2sad.UnsupportedError, match="other results when it ran again"):
        grad(timed)(X)


# At zero the results are the same whatever the factor is, so comparing them would reveal nothing.
ZEROS = np.zeros(4)


@pytest.mark.parametrize(
    "factors", [itertools.count(1), itertools.cycle([1, 2]), iter([1, 2]), (i for i in range(1, 9))]
)
def test_an_iterator_that_is_advanced_is_refused(factors):
    scale = checkpoint(lambda x, factors: np.sum(x * next(factors)))
    with pytest.raises(s2sad.UnsupportedError, match="cannot be taken again"):
        grad(scale)(ZEROS, factors)


def test_an_idle_iterator_is_harmless():
    np.testing.assert_array_equal(grad(checkpoint(lambda x, _: np.sum(x)))(X, iter([1])), 1)


def test_the_global_generator_is_replayed_under_another_name():
    def noisy(x, holder):
        for _ in checkpointed(range(3)):
            x = x * holder.xp.random.rand()
        return np.sum(x)

    np.random.seed(0)
    found = grad(noisy)(ZEROS, types.SimpleNamespace(xp=np))
    np.testing.assert_allclose(found, np.random.RandomState(0).rand(3).prod())


def test_global_and_spawned_generators_are_replayed():
    def noisy(x, rng):
        for _ in checkpointed(range(3)):
            x = np.sin(x) * np.random.rand(4) * random.random() * rng.spawn(1)[0].normal()
        return np.sum(x)

    def seeded(f):
        np.random.seed(0)
        random.seed(0)
        rng = np.random.default_rng(0)
        return f(ZEROS, rng), np.random.rand(), random.random(), rng.spawn(1)[0].normal()

    (gradient, *after), (_, *wanted) = seeded(grad(noisy)), seeded(noisy)
    assert after == wanted
    slope = seeded(lambda x, rng: noisy(x + 1e-9, rng))[0] / 1e-9
    assert gradient.sum() == pytest.approx(slope)


settings = types.ModuleType("settings")
weight = 1


def test_classes_modules_and_globals_are_as_they_were():
    class Units:
        length = 1

    @checkpoint
    def scale(x):
        return sum(entry * weight for entry in x) * Units.length * settings.rate

    def f(x):
        global weight
        weight, Units.length, settings.rate = 2, 3, 5
        y = scale(x)
        weight = Units.length = settings.rate = 1
        return y

    np.testing.assert_array_equal(grad(f)(ZEROS), 30)
    assert weight == Units.length == settings.rate == 1


def test_an_exception_may_leave_a_checkpointed_function():
    @checkpoint
    def gives_up(u):
        u[0] = u[1] ** 2
        raise ValueError

    def f(x):
        y = 2 * x
        try:
            gives_up(y)
        except ValueError:
            return np.sum(y**2)

    s2sad.check_grad(f, X)


def test_caches_work_inside_and_outside_a_checkpoint():
    grid = functools.cache(lambda n: np.linspace(1, 2, n))
    sine = functools.cache(lambda a: np.sin(a))
    inner = checkpoint(lambda a: np.sum(grid(3)) * sine(a))
    assert grad(lambda a: inner(a) * sine(a))(0.5) == pytest.approx(4.5 * np.sin(1.0))


def test_a_list_of_steps_is_read_once_in_every_kind_of_call():
    def f(x):
        weights = [1.0] * 9
        for weight in checkpointed(weights):
            x = np.sin(x * weight)
            weights[-1] = x[0]
        return np.sum(x)

    assert value_and_grad(f)(X)[0] == f(X)
