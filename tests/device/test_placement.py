"""A placement enters the device and stream that it recorded, and then restores the caller's."""

import threading

import array_api_strict
import numpy as np
import pytest

from s2sad.testing import fake_device, watch_device
from s2sad_rules.device import placement


@pytest.fixture(params=["cuda", "hip"])
def cp(request):
    with fake_device(request.param) as module:
        yield module


@pytest.fixture
def side(cp):
    """An array made on a side stream of the second device, that stream, and their placement."""
    with cp.cuda.Device(1), cp.cuda.Stream(non_blocking=True) as stream:
        x = cp.arange(3.0)
        return x, stream, placement(2.0, {"weights": [x]})


def current(cp):
    return cp.cuda.Device().id, cp.cuda.get_current_stream(0), cp.cuda.get_current_stream(1)


def test_host_values_have_none():
    cycle = [np.ones(2), 1.0, "text"]
    cycle.append(cycle)
    assert placement(cycle, None) is None


def test_work_goes_to_the_recorded_stream(cp, side):
    x, stream, place = side
    before = current(cp)
    with watch_device() as activity, place, place:
        place.xp.sin(x)
    assert {(step.device, step.stream) for step in activity.log} == {(1, stream)}
    assert activity.syncs == 0
    assert current(cp) == before


def test_it_is_ordered_with_the_callers_stream_both_ways(cp, side):
    x, _, place = side
    with cp.cuda.Device(1), cp.cuda.Stream(non_blocking=True):
        cotangent = cp.full(3, 2.0)
        with place:
            gradient = x * cotangent
        np.testing.assert_array_equal(cp.asnumpy(gradient + 1), [1, 3, 5])


def test_an_exception_restores_the_caller(cp, side):
    before = current(cp)
    with pytest.raises(KeyError), side[2]:
        raise KeyError
    assert current(cp) == before


def test_another_thread_can_enter(cp, side):
    _, stream, place = side
    seen = []

    def enter():
        with place:
            seen.append((cp.cuda.Device().id, cp.cuda.get_current_stream()))

    thread = threading.Thread(target=enter)
    thread.start()
    thread.join()
    assert seen == [(1, stream)]


def test_an_upload_lands_on_the_device(cp, side):
    uploaded = side[2].upload(np.ones(2, np.float32))
    assert (uploaded.device.id, uploaded.dtype) == (1, np.float32)
    np.testing.assert_array_equal(cp.asnumpy(uploaded), [1, 1])


def test_two_devices_are_an_error(cp, side):
    with pytest.raises(ValueError, match="two devices"):
        placement(side[0], cp.ones(2))


def test_a_library_without_streams():
    x = array_api_strict.ones(2, device=array_api_strict.Device("device1"))
    with placement(x) as place:
        assert place.xp is array_api_strict
        assert place.upload(np.zeros(2)).device == x.device
