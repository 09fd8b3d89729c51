"""A differentiated value that leaves by a side door is followed or refused. Looking at it works."""

import array
import concurrent.futures
import contextlib
import csv
import ctypes
import decimal
import fractions
import functools
import io
import json
import logging
import math
import pickle
import pprint
import queue
import re
import struct
import subprocess
import sys
import threading
import warnings
import zlib

import numpy as np
import pytest

import s2sad
from tests.language.checks import POINT, check, differentiates, refuses


def through(write, read):
    def program(x):
        stream = io.BytesIO()
        write(stream, x)
        stream.seek(0)
        return np.sum(read(stream))

    return program


def aliased_early(alias, read):
    """The alias is made before the array holds anything differentiated."""

    def program(x):
        buffer = np.zeros(4)
        other = alias(buffer)
        buffer[:] = x
        return read(other)

    return program


def stored_as_text(x):
    buffer = np.zeros(1)
    buffer[0] = str(x[0])
    return buffer[0]


def redirected(x):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        print(x[0])
    return float(output.getvalue())


def simulated(x):
    command = [sys.executable, "-IS", "-c", f"print(3 * {x[0]})"]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


LEAKS = {
    "pickle": lambda x: pickle.loads(pickle.dumps(x)).sum(),
    "struct": lambda x: struct.unpack("d", struct.pack("d", x[0]))[0],
    "json": lambda x: json.loads(json.dumps(x.tolist()))[0],
    "hex": lambda x: float.fromhex(float(x[0]).hex()),
    "ratio": lambda x: float(fractions.Fraction(float(x[0]))),
    "decimal": lambda x: float(decimal.Decimal(float(x[0])) * 2),
    "decimal text": lambda x: float(decimal.Decimal(str(x[0])) * 2),
    "fraction text": lambda x: float(fractions.Fraction(str(x[0])) * 2),
    "percentage": lambda x: float(f"{x[0]:.15%}"[:-1]) / 100,
    "rounded text": lambda x: float(f"{x[0]:.3f}"),
    "rounded text of a round number": lambda x: float(f"{x[0] - x[0] + 0.5:.3f}"),
    "text with more digits": lambda x: float(f"1{x[0]:.17f}"),
    "array over shifted bytes": lambda x: np.ndarray.__new__(np.ndarray, 1, float, x, 4)[0],
    "array over bytes of another type": lambda x: np.ndarray.__new__(np.ndarray, 2, "f4", x)[0],
    "bytes text": lambda x: float(b"%.17g" % x[0]),
    "array text": lambda x: np.array([str(v) for v in x], float).sum(),
    "evaluated text": lambda x: eval(f"2 * {x[0]}"),
    "stored text": stored_as_text,
    "redirected output": redirected,
    "another program": simulated,
    "joined bytes": lambda x: np.frombuffer(b"".join([x])).sum(),
    "checksum": lambda x: x[0] * zlib.crc32(x),
    "hash": lambda x: x[0] * hash(x[1]),
    "memoryview": lambda x: memoryview(x)[0],
    "ctypes": lambda x: ctypes.c_double(x[0]).value,
    "compiled container": lambda x: array.array("d", x)[0],
    "saved": through(np.save, np.load),
    "saved text": through(np.savetxt, np.loadtxt),
    "dumped": through(lambda stream, x: pickle.dump(x, stream), pickle.load),
    "early memoryview": aliased_early(memoryview, sum),
    "early address": aliased_early(
        lambda buffer: buffer.ctypes.data, lambda at: struct.unpack("d", ctypes.string_at(at, 8))[0]
    ),
    "address": lambda x: ctypes.c_double.from_address(x.ctypes.data).value,
    "early integer view": aliased_early(
        lambda buffer: buffer.view(np.int64), lambda bits: bits.copy().view(float).sum()
    ),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_refused(name):
    with pytest.raises(s2sad.UnsupportedError, match=r"test_leaks\.py:\d+"):
        s2sad.grad(LEAKS[name])(POINT)


@differentiates
def test_a_number_that_is_read_back_in_full(x):
    template = "{:." + str(18) + "f}"
    tidied = [float(template.format(value)) for value in x]
    return np.prod(tidied) + float(f"{x[1]:.15e}") ** 2 + float(repr(float(x[2]))) * x[0]


@differentiates
def test_reporting(x):
    loss, sink = x @ x, io.StringIO()
    print(f"{x=} {loss:.3f}", "%g" % loss, np.round(x, 2), *x, file=sink)  # noqa: UP031
    pprint.pprint({"x": x}, sink)
    logging.getLogger(__name__).warning("%s %.2f", x, loss)
    with warnings.catch_warnings(action="ignore"):
        warnings.warn(f"loss is {loss}", stacklevel=1)
    json.dump({"loss": loss, "x": x.tolist()}, sink)
    csv.writer(sink).writerow(x)
    np.save(io.BytesIO(), x)
    return loss * float("1e-3") + np.einsum("i,i", np.ones(2), np.ones(2))


@differentiates
def test_asserting(x):
    assert np.all(np.isfinite(x)), f"{x} is not finite"
    assert x[0] == pytest.approx(x[0] + 1e-12)
    assert np.iterable(x)
    assert not np.iterable(x[0])
    np.testing.assert_allclose(x, x + 1e-12)
    return x @ x * len(set(x.tolist()))


def test_a_library_that_takes_floats_apart_is_refused():
    mpmath = pytest.importorskip("mpmath")
    with pytest.raises(s2sad.UnsupportedError):
        s2sad.grad(lambda x: float(3 * mpmath.mpf(float(x[0]))))(POINT)


def compiled_pair(value):
    """Stands for any compiled function without a rule."""
    return array.array("d", [value, 1.0]).tolist()


def test_compiled_code_may_see_what_the_loss_does_not_depend_on():
    check(lambda x: x @ x if compiled_pair(x[0])[0] > 0 else x[0])
    with pytest.raises(s2sad.UnsupportedError, match="compiled_pair"):
        s2sad.grad(lambda x: x @ x + compiled_pair(x[0])[0])(POINT)


@refuses
def test_a_callback_that_compiled_code_ran_before_it_raised(x):
    found = []

    def replace(match):
        found.append(x[0] ** 2)
        raise LookupError

    with contextlib.suppress(LookupError):
        re.sub("a", replace, "a")
    return found[0]


def test_a_zero_cotangent_does_not_excuse_compiled_code():
    def residual(x):
        return (compiled_pair(x[0])[0] - POINT[0]) ** 2

    with pytest.raises(s2sad.UnsupportedError):
        s2sad.hessian(residual)(POINT)


@functools.cache
def cached_sine(value):
    return math.sin(value)


@differentiates
def test_equal_keys_that_vary_apart(x):
    cached_sine(0.0)
    return cached_sine(float(x[0] - POINT[0])) + 2 * cached_sine(float(x[1] - POINT[1]))


def test_a_local_cache_computes_each_entry_once():
    calls = []

    def program(x):
        @functools.lru_cache(maxsize=32)
        def term(n):
            calls.append(n)
            return x[n] if n < 2 else term(n - 1) * term(n - 2) + x[3]

        return term(5)

    s2sad.grad(program)(POINT)
    assert sorted(calls) == list(range(6))
    check(program)


@differentiates
def test_queues_in_one_thread(x):
    ordered, simple = queue.PriorityQueue(), queue.SimpleQueue()
    for value in x:
        ordered.put(value * value)
        simple.put(value)
    return ordered.get() * simple.get()


@differentiates
def test_threads_that_compute_constants(x):
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        weights = list(pool.map(math.sqrt, range(4)))
    return np.dot(weights, x)


@refuses
def test_an_executor(x):
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return pool.submit(np.dot, x, x).result()


@refuses
def test_a_worker_that_was_started_before(x):
    tasks, answers = queue.Queue(), queue.Queue()
    threading.Thread(target=lambda: answers.put(tasks.get() ** 2)).start()
    tasks.put(x[0])
    return answers.get()


@refuses
def test_a_list_shared_with_a_worker(x):
    shared, is_ready = [], threading.Event()
    worker = threading.Thread(target=lambda: is_ready.wait() and shared.append(shared[0] ** 2))
    worker.start()
    shared.append(x[0])
    is_ready.set()
    worker.join()
    return shared[1]
