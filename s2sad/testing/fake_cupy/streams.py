"""Devices, streams and events. Work runs at once; vector clocks tell how a GPU could reorder it."""

from __future__ import annotations

import itertools
import threading

from s2sad.testing.fake_cupy import state

DEVICE_COUNT = 2

Clock = dict["Stream", int]  # for each stream, its last tick that is known to be finished


class CUDARuntimeError(RuntimeError):
    pass


class _Current(threading.local):
    def __init__(self) -> None:
        self.device = 0
        self.outer_devices: list[int] = []
        self.streams: dict[int, Stream] = {}
        self.outer_streams: list[Stream] = []


_current = _Current()
_seen_by_host: Clock = {}
_latest: Clock = {}
_ticks = itertools.count(1)
_handles = itertools.count(16)


def _merge(into: Clock, other: Clock) -> None:
    for stream, tick in list(other.items()):
        into[stream] = max(tick, into.get(stream, 0))


def current_device() -> int:
    return _current.device


class Device:
    def __init__(self, device: int | Device | None = None) -> None:
        self.id = current_device() if device is None else int(device)

    def use(self) -> Device:
        if not 0 <= self.id < DEVICE_COUNT:
            raise CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        _current.device = self.id
        return self

    def synchronize(self) -> None:
        state.count_sync()
        for stream in list(_latest):
            if stream.device_id == self.id:
                stream.finish()

    def __enter__(self) -> Device:
        outer = current_device()
        self.use()
        _current.outer_devices.append(outer)
        return self

    def __exit__(self, *error: object) -> None:
        _current.device = _current.outer_devices.pop()

    def __int__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<CUDA Device {self.id}>"


class Event:
    def __init__(
        self, block: bool = False, disable_timing: bool = False, interprocess: bool = False
    ) -> None:
        self._device = current_device()
        self._clock: Clock = {}

    def record(self, stream: Stream | None = None) -> None:
        queue = (stream or get_current_stream()).queue()
        if queue.device_id != self._device:
            raise CUDARuntimeError("cudaErrorInvalidResourceHandle: the event is another device's")
        self._clock = dict(queue._clock)

    def synchronize(self) -> None:
        state.count_sync()
        _merge(_seen_by_host, self._clock)


class Stream:
    """The null stream is ordered with the others only by events, as a per-thread default one is."""

    null: Stream

    def __init__(self, null: bool = False, non_blocking: bool = False, ptds: bool = False) -> None:
        self.ptr = 0 if null else next(_handles)
        self.device_id = -1 if null else current_device()
        self.is_non_blocking = non_blocking
        self._clock: Clock = {}

    def use(self) -> Stream:
        self._require_current_device()
        _current.streams[current_device()] = self
        return self

    def record(self, event: Event | None = None) -> Event:
        self._require_current_device()
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        _merge(self.queue()._clock, event._clock)

    def synchronize(self) -> None:
        state.count_sync()
        self.queue().finish()

    def queue(self) -> Stream:
        """The null stream stands for a separate queue on each device."""
        return self if self.ptr else _null_queues[current_device()]

    def advance(self) -> int:
        self._clock[self] = _latest[self] = tick = next(_ticks)
        return tick

    def finish(self) -> None:
        _merge(_seen_by_host, self._clock)

    def follows(self, other: Stream, tick: int) -> bool:
        """Is new work on this stream sure to start after that tick of the other?"""
        return tick <= max(self._clock.get(other, 0), _seen_by_host.get(other, 0))

    def _require_current_device(self) -> None:
        if self.device_id not in (-1, current_device()):
            raise RuntimeError(
                f"This stream was not created on device {current_device()}, the current one"
            )

    def __enter__(self) -> Stream:
        outer = get_current_stream()
        self.use()
        _current.outer_streams.append(outer)
        return self

    def __exit__(self, *error: object) -> None:
        _current.outer_streams.pop().use()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.ptr == self.ptr

    def __hash__(self) -> int:
        return self.ptr

    def __repr__(self) -> str:
        return f"<Stream {self.ptr} (device {self.device_id})>"


def _null_queue(device: int) -> Stream:
    queue = Stream()
    queue.device_id = device
    return queue


Stream.null = Stream(null=True)
_null_queues = [_null_queue(device) for device in range(DEVICE_COUNT)]


def get_current_stream(device_id: int = -1) -> Stream:
    return _current.streams.get(current_device() if device_id == -1 else device_id, Stream.null)


def reset_thread() -> None:
    """Undo any `use()`, and forget streams that earlier work left behind."""
    _current.device, _current.streams = 0, {}
    for clock in (_seen_by_host, _latest, *(queue._clock for queue in _null_queues)):
        for stream in [stream for stream in clock if stream not in _null_queues]:
            del clock[stream]
