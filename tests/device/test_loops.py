"""With `jit=True`, a loop of small steps runs on the host, and one of large steps on the device."""

import numpy as np
import pytest

import s2sad
from s2sad.testing import allow_host, watch_device
from tests.device.programs import assert_same, check

rng = np.random.default_rng(0)
THETA, SERIES = np.array([0.1, 0.2, 0.6]), rng.standard_normal(300)


def volatility(theta, series):
    variance, total = np.var(series), 0.0
    for value in series:
        if value > 0:
            total += np.log(variance) + value**2 / variance
        variance = theta[0] + theta[1] * value**2 + theta[2] * variance
    return total * np.linalg.norm(theta)


def fills_its_argument(theta, series):
    for t in range(1, len(series)):
        series[t] = np.tanh(series[t] + theta[t % 3] * series[t - 1])
    return np.sort(series) @ np.linspace(0, 1, len(series))


def iterates_on_vectors(theta, series):
    x, scale, steps = np.sin(series) * theta[0], np.sum(theta), 0
    while np.abs(x).max() < 3:
        x = x + 0.05 * scale * np.cos(x / 4) + 0.01 * series
        steps += 1
    return np.linalg.norm(np.fft.fft(x)) * steps + np.sum(x * series)


@pytest.mark.parametrize("loss", [volatility, fills_its_argument, iterates_on_vectors])
def test_small_steps_take_one_transfer_each_way(any_device, loss):
    forward, backward = check(any_device, loss, THETA, SERIES, jit=True, forward=allow_host())
    assert len(forward.log) + len(backward.log) < 100
    assert forward.syncs + backward.syncs < 10


def test_the_value_and_the_writes_end_on_the_device(any_device):
    series, expected = any_device.upload(SERIES), SERIES.copy()
    value, pullback = s2sad.vjp(fills_its_argument, any_device.upload(THETA), series, jit=True)
    assert type(value) is type(series)
    assert_same(any_device, [value, series], [fills_its_argument(THETA, expected), expected])
    assert_same(any_device, pullback(1.0), list(map(any_device.download, pullback(1.0))))


def test_a_closure_over_device_data(any_device):
    def over(series):
        def loss(theta):
            level = 0.0
            for t in range(len(series)):
                level = theta[0] * series[t] + theta[2] * np.sin(level)
            return level

        return loss

    loss = over(any_device.upload(SERIES))
    forward, _ = check(any_device, loss, THETA, model=over(SERIES), jit=True)
    assert len(forward.log) < 10


def test_a_large_step_gives_the_loop_back_to_the_device(any_device):
    """Its operands are small, and only what it computes from them is not."""

    def loss(x):
        x = x.copy()
        for _ in range(10):
            x -= 1e-3 * np.sum(np.sin(x[:, None] - x), axis=1)
        return np.sum(x**2)

    gradient = s2sad.grad(loss, jit=True)
    for series, is_on_device in (SERIES, True), (SERIES[:20], False):
        x = any_device.upload(series)
        assert_same(any_device, gradient(x), s2sad.grad(loss)(series))
        with watch_device() as activity:
            gradient(x)
        assert activity.syncs == 0 if is_on_device else len(activity.log) < 20


def test_operands_that_share_memory_stay_on_the_device(any_device):
    def loss(theta, first, second):
        for t in range(len(first)):
            first[t] = theta[0] * second[t] + 1
        return np.sum(second**2)

    there, here = any_device.upload(SERIES[:12]), SERIES[:12].copy()
    with allow_host():
        found = s2sad.grad(loss, jit=True)(any_device.upload(THETA), there[1:], there[:-1])
    assert_same(any_device, [found, there], [s2sad.grad(loss)(THETA, here[1:], here[:-1]), here])
