"""Check a gradient, and measure a call's time and memory."""

import contextlib
import ctypes
import re
import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np


def verify(function, args, value, gradient):
    """Compare with the plain call, and with central differences along a random direction."""
    if not np.isclose(value, plain := function(*args), rtol=1e-5):
        raise ArithmeticError(f"wrong value: {value}, where the plain call gives {plain}")

    is_nested = isinstance(args[0], list | tuple)
    points, parts = (args[0], gradient) if is_nested else ([args[0]], [gradient])
    rng = np.random.default_rng(1)
    directions = [rng.standard_normal(point.shape) for point in points]
    for i, point in enumerate(points):
        if np.iscomplexobj(point):
            directions[i] = directions[i] + 1j * rng.standard_normal(point.shape)

    def value_at(step):
        moved = [p + step * d for p, d in zip(points, directions, strict=True)]
        return function(moved if is_nested else moved[0], *args[1:])

    expected = (value_at(1e-7) - value_at(-1e-7)) / 2e-7
    slope = sum(np.vdot(part, d).real for part, d in zip(parts, directions, strict=True))
    if not np.isclose(slope, expected, rtol=1e-3):
        raise ArithmeticError(f"wrong gradient: slope {slope}, where differences give {expected}")


def timed(call):
    """The call's result, and the seconds it took."""
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def median_seconds(call, duration):
    """Over at least three calls, and as many more as fit in the duration."""
    times, stop = [], time.perf_counter() + duration
    while len(times) < 3 or time.perf_counter() < stop:
        times.append(timed(call)[1])
    return statistics.median(times)


def traced_bytes(call):
    """The most that Python and NumPy hold at once during the call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def peak_bytes(call):
    """On Linux, how far the call raises resident memory, which counts compiled code's too."""
    with contextlib.suppress(OSError, AttributeError):
        # Kernels keep their memory for the next call, which would then seem to need none.
        getattr(sys.modules.get("s2sad.native.host.workspace"), "_idle", []).clear()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # forget the earlier peak
        before = _status_bytes("VmRSS")
        call()
        return _status_bytes("VmHWM") - before
    return traced_bytes(call)


def _status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
