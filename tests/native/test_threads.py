"""Work that is cut into parts gives the same answers, repeatably, and also after a fork."""

import os
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from s2sad.native.host import tiling
from tests.native.chains import check, kernel_of, sample


@pytest.fixture(autouse=True)
def many_parts(monkeypatch):
    monkeypatch.setenv("S2SAD_NUM_THREADS", "3")
    monkeypatch.setattr(tiling, "_CYCLES_PER_PART", 100)


def product(x, y):
    return np.sin(x) * y


def bits(kernel, *inputs):
    value, pullback = kernel(*inputs)
    return [np.asarray(x).tobytes() for x in (value, *pullback(1.0))]


@pytest.mark.parametrize(("reduction", "axis"), [(None, None), ("sum", None), ("max", 0)])
@pytest.mark.parametrize("shapes", [((61, 1), (1, 53)), ((2, 5000), (5000,))])
def test_parts_combine(shapes, reduction, axis):
    check(kernel_of(product, reduction, axis), sample(shapes[0]), sample(shapes[1], seed=1))


def test_concurrent_callers_get_the_same_bits():
    kernel, x, y = kernel_of(product, "sum"), sample((300, 1)), sample((1, 300))
    expected = bits(kernel, x, y)
    with ThreadPoolExecutor(4) as callers:
        assert all(
            found == expected for found in callers.map(lambda _: bits(kernel, x, y), range(40))
        )


def test_a_large_broadcast_gradient_is_not_copied_for_each_thread():
    kernel, x, y = (
        kernel_of(product, "sum", wrt=(1,), once=True),
        sample((16, 50_000)),
        sample(50_000),
    )
    check(kernel, x, y)
    tracemalloc.start()
    kernel(x, y)[1](1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * y.nbytes


def test_a_failed_check_in_any_part_reaches_the_caller():
    z = sample(5000, complex)
    z[-1] = np.inf
    check(kernel_of(lambda z: np.exp(z)), z, compiled=False)


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_runs_kernels():
    kernel, x, y = kernel_of(product, "sum"), sample((300, 1)), sample((1, 300))
    expected = bits(kernel, x, y)
    if not (child := os.fork()):
        same = False
        try:
            signal.alarm(30)
            same = bits(kernel, x, y) == expected
        finally:
            os._exit(0 if same else 1)
    assert os.waitpid(child, 0)[1] == 0
