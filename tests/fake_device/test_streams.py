from concurrent.futures import ThreadPoolExecutor

import pytest

from s2sad.testing import DeviceViolation, fake_device, watch_device


def test_work_runs_on_the_current_device(cp):
    with cp.cuda.Device(1):
        far = cp.ones((2, 2))
    assert (far.device.id, far.T[0].device.id, cp.ones(1).device.id) == (1, 1, 0)
    for compute in (cp.exp, cp.sum, lambda a: a.fill(0), lambda a: a[cp.arange(1)]):
        with pytest.raises(ValueError, match="current device"):
            compute(far)
    with far.device:
        assert (far + 1).device == far.device
    assert cp.asarray(far).device.id == cp.zeros_like(far).device.id == 0
    assert cp.asnumpy(far).sum() == 4
    with pytest.raises(RuntimeError, match="invalid device"):
        cp.cuda.Device(2).use()


def test_the_current_device_and_stream_belong_to_a_thread(cp):
    def current():
        return cp.cuda.Device().id, cp.cuda.get_current_stream(1)

    with cp.cuda.Device(1), cp.cuda.Stream() as stream, ThreadPoolExecutor(1) as pool:
        assert current() == (1, stream)
        assert cp.cuda.get_current_stream(0) == cp.cuda.Stream.null
        assert pool.submit(current).result() == (0, cp.cuda.Stream.null)
    assert current() == (0, cp.cuda.Stream.null)
    with pytest.raises(RuntimeError, match="not created on device 0"), stream:
        pass


def test_each_entry_starts_on_the_first_device_and_default_stream():
    with fake_device() as cp:
        cp.cuda.Device(1).use()
        cp.cuda.Stream().use()
    with fake_device() as cp:
        assert (cp.cuda.Device().id, cp.cuda.get_current_stream(1).ptr) == (0, 0)


def read(a):
    return a.sum()


def write(a):
    a[1:] = 0


@pytest.mark.parametrize(("first", "second"), [(write, read), (read, write), (write, write)])
def test_conflicting_streams_need_an_event_between_them(cp, first, second):
    one, other = cp.cuda.Stream(), cp.cuda.Stream()
    with one:
        a = cp.ones(2)
        too_early = one.record()
        first(a)
    with other:
        other.wait_event(too_early)
        with pytest.raises(DeviceViolation, match="races"):
            second(a)
        other.wait_event(one.record())
        second(a)


def test_readers_do_not_conflict_and_order_is_transitive(cp):
    a = cp.ones(2)
    middle, last = cp.cuda.Stream(), cp.cuda.Stream()
    middle.wait_event(cp.cuda.Stream.null.record())
    last.wait_event(middle.record())
    read(a)
    with last:
        assert cp.asnumpy(read(a)) == 2


@pytest.mark.parametrize("waited_for", ["stream", "event", "device"])
def test_a_host_sync_orders_all_later_work(cp, waited_for):
    with cp.cuda.Stream() as stream:
        a = cp.ones(2)
    with pytest.raises(DeviceViolation, match="races"):
        cp.asnumpy(a)
    with watch_device() as activity:
        {"stream": stream, "event": stream.record(), "device": a.device}[waited_for].synchronize()
    assert activity.syncs == 1
    assert cp.asnumpy(read(a)) == 2


def test_logs_where_each_operation_ran(cp):
    with watch_device() as activity:
        cp.ones(1)
        with cp.cuda.Device(1), cp.cuda.Stream() as stream:
            cp.sin(cp.eye(2).T)
    assert activity.log == [
        ("ones", 0, cp.cuda.Stream.null),
        ("eye", 1, stream),
        ("sin", 1, stream),
    ]
