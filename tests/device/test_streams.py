"""A pullback runs on the device and stream of its forward pass, and restores the caller's."""

import threading

import numpy as np
import pytest

import s2sad
from s2sad.testing import fake_device, watch_device

X = np.array([0.3, -1.2, 0.8])


@pytest.fixture(params=["cuda", "hip"])
def cp(request):
    with fake_device(request.param) as module:
        yield module


def current(cp):
    return cp.cuda.Device().id, cp.cuda.get_current_stream(0), cp.cuda.get_current_stream(1)


def places(activity):
    return {(step.device, step.stream) for step in activity.log}


def chain(x):
    return np.sin(x) * x


def buffered(x):
    y = np.zeros(3)
    y += np.sin(x)
    return y * x


def slope(x):
    return np.cos(x) * x + np.sin(x)


@pytest.mark.parametrize(("function", "jit"), [(chain, False), (chain, True), (buffered, False)])
def test_from_another_device_and_stream(cp, function, jit):
    with cp.cuda.Device(1), cp.cuda.Stream(non_blocking=True) as stream:
        _, pullback = s2sad.vjp(function, cp.asarray(X), jit=jit)
    with cp.cuda.Device(1), cp.cuda.Stream(non_blocking=True):
        cotangent = cp.full(3, 2.0)
        with cp.cuda.Device(0), cp.cuda.Stream():
            before = current(cp)
            with watch_device() as activity:
                (gradient,) = pullback(cotangent)
            assert current(cp) == before
        np.testing.assert_allclose(cp.asnumpy(gradient + 0), 2 * slope(X))  # the fake sees races
    assert places(activity) == {(1, stream)}
    assert activity.syncs == 0


def test_from_another_thread(cp):
    with cp.cuda.Device(1), cp.cuda.Stream(non_blocking=True) as stream:
        _, pullback = s2sad.vjp(lambda x: np.sum(buffered(x)), cp.asarray(X))
    found = []
    with watch_device() as activity:
        thread = threading.Thread(target=lambda: found.extend(pullback(1.0)))
        thread.start()
        thread.join()
    assert places(activity) == {(1, stream)}
    np.testing.assert_allclose(cp.asnumpy(found[0]), slope(X))


def test_with_the_arrays_in_a_closure(cp):
    with cp.cuda.Device(1), cp.cuda.Stream(non_blocking=True) as stream:
        x = cp.asarray(X)
        _, pullback = s2sad.vjp(lambda scale: np.sum(np.sin(scale * x)), 1.0)
    with watch_device() as activity:
        (gradient,) = pullback(1.0)
    assert places(activity) == {(1, stream)}
    assert gradient == pytest.approx(np.sum(np.cos(X) * X))


def test_the_arguments_choose_the_device(cp):
    with cp.cuda.Device(1):
        x = cp.asarray(X)
    gradient = s2sad.grad(lambda x: np.sum(buffered(x)))(x)
    assert (gradient.device.id, cp.cuda.Device().id) == (1, 0)
    np.testing.assert_allclose(cp.asnumpy(gradient), slope(X))


def test_an_exception_restores_the_device(cp):
    with cp.cuda.Device(1):
        x = cp.asarray(X)
    with pytest.raises(ValueError, match="reshape"):
        s2sad.grad(lambda x: np.sum(x.reshape(2, 2)))(x)
    assert cp.cuda.Device().id == 0
