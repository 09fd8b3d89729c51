"""With `jit=True`, one kernel gives the gradient of each item of a batch."""

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_close, normal


def network(p, x, label):
    hidden = np.tanh(x @ p["inner"] + p["bias"])
    return np.sqrt(np.maximum(hidden[label], 0)) + p["gain"] * np.sum(hidden**2)


def looped(f, *args, axes):
    count = next(len(arg) for arg, axis in zip(args, axes, strict=True) if axis == 0)
    pairs = list(zip(args, axes, strict=True))
    return [f(*[arg if axis is None else arg[i] for arg, axis in pairs]) for i in range(count)]


def arguments(count, seed=0):
    p = {"inner": normal(3, 4, seed=seed), "bias": normal(4), "gain": 0.5 + seed}
    return p, normal(count, 3, seed=seed), np.arange(seed, seed + count) % 4


@pytest.mark.parametrize("threads", ["1", "3"])
def test_each_item_has_its_own_gradient(threads, outcomes, monkeypatch):
    monkeypatch.setenv("S2SAD_NUM_THREADS", threads)
    monkeypatch.setattr("s2sad.native.host.batches._GRAIN", 0)

    def f(p, x, label):
        return network(p, x, label)

    both = s2sad.value_and_grad(f, (0, 1))
    each = s2sad.vmap(both, (None, 0, 0), jit=True)
    for seed in range(2):
        values, (by_p, by_x) = each(*arguments(40, seed))
        for i, expected in enumerate(looped(both, *arguments(40, seed), axes=(None, 0, 0))):
            own = {
                "inner": by_p["inner"][i],
                "bias": by_p["bias"][i],
                "gain": by_p["gain"][i].item(),
            }
            assert_close((values[i], (own, by_x[i])), expected)
    assert outcomes == [None, "again"]


def test_an_item_that_fails_raises_as_in_a_loop(outcomes, monkeypatch):
    monkeypatch.setattr("s2sad.native.host.batches._GRAIN", 0)
    p, rows, labels = arguments(40)
    labels[30] = 4
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        s2sad.vmap(s2sad.grad(network), (None, 0, 0), jit=True)(p, rows, labels)
    assert "out of bounds" in outcomes[0]


def spectrum(rates, z, scale):
    total = 0.0
    for rate in rates:
        total += (
            np.sum(np.abs(np.partition(z.real, 1) * rate + z) ** 2) * np.cos(rate * scale) + rate**3
        )
    return total


def test_lists_complex_items_other_axes_and_calls_to_python(outcomes):
    rates, z = [0.5, 0.5, 2.0], normal(3, 5) + 1j * normal(3, 5, seed=1)
    scales, gradient = normal(5).astype(np.float32), s2sad.grad(spectrum, (0, 1, 2))
    by_rates, by_z, by_scale = s2sad.vmap(gradient, (None, 1, 0), jit=True)(rates, z, scales)
    assert outcomes == [None]
    for i, expected in enumerate(looped(gradient, rates, z.T, scales, axes=(None, 0, 0))):
        assert_close(([x[i].item() for x in by_rates], by_z[i], by_scale[i]), expected, 1e-5)


def test_the_rows_of_a_jacobian_share_one_run(outcomes):
    def path(x):
        y = x.copy()
        for _ in range(3):
            y = np.sin(y) * y[::-1]
        return np.outer(y[:2], y[1:])

    found = s2sad.jacobian(path, mode="reverse", jit=True)(normal(4))
    assert outcomes == [None]
    assert_close(found, s2sad.jacobian(path)(normal(4)))


def test_starred_arguments_and_defaults_are_mapped_as_they_are_given():
    def starred(x, *rest):
        return np.sum(x**2 * rest[0])

    def with_default(x, w=np.ones(3)):  # noqa: B008 - the point of it
        return np.sum(x**2 * w)

    x, w = normal(3), normal(3, seed=1)
    assert_close(s2sad.vmap(s2sad.grad(starred), jit=True)(x, w), 2 * x * w)
    each = s2sad.vmap(s2sad.grad(with_default), jit=True)
    for args, expected in [((x,), 6 * x), ((x, w), 2 * x * w), ((x,), 6 * x)]:
        assert_close(each(*args), expected)


def test_items_that_are_objects_go_one_by_one():
    each = s2sad.vmap(s2sad.grad(lambda x, function: function(x)), jit=True)
    assert_close(each(np.zeros(2), np.array([np.sin, np.cos])), np.array([1.0, 0.0]))
