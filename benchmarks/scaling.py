"""The cost of differentiating a loop that writes n elements of an n-element array, at n and 10n.

Linear cost grows about 10 times. Copying the array at each write would make that 100.
"""

import argparse
import functools
import math

import numpy as np
from timing import median_seconds, traced_bytes, verify

import s2sad


def local_buffer(x):
    level = np.zeros(len(x))
    for i in range(len(x)):
        level[i] = math.sin(0.5 * level[i - 1] + x[i])
    return np.sum(level**2)


def advance(level, i, push):
    level[i] = math.sin(0.5 * level[i - 1] + push)


def helper_writes(x):
    level = np.zeros(len(x))
    for i in range(len(x)):
        advance(level, i, x[i])
    return np.sum(level**2)


class Filter:
    def __init__(self, length):
        self.level = np.zeros(length)

    def advance(self, i, push):
        self.level[i] = math.sin(0.5 * self.level[i - 1] + push)


def object_attribute(x):
    state = Filter(len(x))
    for i in range(len(x)):
        state.advance(i, x[i])
    return np.sum(state.level**2)


def recorded_form(x):
    level = np.zeros(len(x))
    for i in range(len(x)):
        try:  # a handler that reads its error makes s2sad record the statement as it runs
            level[i] = math.sin(0.5 * level[i - 1] + x[i])
        except ValueError as error:
            level[i] = len(error.args)
    return np.sum(level**2)


PROGRAMS = (local_buffer, helper_writes, object_attribute, recorded_form)


def cost(program, n):
    """The milliseconds and the peak kilobytes of one value and gradient."""
    x = np.random.default_rng(0).standard_normal(n)
    call = functools.partial(s2sad.value_and_grad(program), x)
    verify(program, (x,), *call())
    return 1e3 * median_seconds(call, 0.1), traced_bytes(call) / 1e3  # apart, as tracing is slow


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=2000, help="the smaller size (default 2000)")
    n = parser.parse_args().n
    if n < 1:
        parser.error("-n must be at least 1")

    print(f"{'':18}{'time, ms':>20}{'peak memory, kB':>36}")
    print(f"{'n':18}" + 2 * f"{n:12,}{10 * n:12,}{'growth':>8}")
    for program in PROGRAMS:
        pairs = zip(cost(program, n), cost(program, 10 * n), strict=True)
        cells = (f"{small:12,.1f}{large:12,.1f}{large / small:7.1f}x" for small, large in pairs)
        print(f"{program.__name__:18}" + "".join(cells), flush=True)


if __name__ == "__main__":
    main()
