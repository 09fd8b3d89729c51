# ruff: noqa: UP031
"""Exceptions, context managers and statements that are there for their effect."""

import io
import math

import numpy as np

from tests.conformance.cases import case, real

W = np.array([0.7, -1.3, 2.1, 0.4])


@case(np.array([0.6, -0.8, 1.7, -0.3]))
def work_done_before_an_exception_counts(x):
    total = 0.4
    for v in x:
        try:
            total = np.sin(total) * v
            total = total + math.log(v)
        except ValueError:
            total = total + v**2
        else:
            total = total * 1.5
    return total


@case(0.7, 1.4)
def finally_runs_after_the_result_is_chosen(x, y):
    def attempt(v):
        try:
            return v * y
        finally:
            v = v * 100.0
            seen.append(np.sin(v / 50.0))

    seen = []
    return attempt(x) ** 2 * seen[0]


@case(np.array([0.6, -0.8, 1.7, -0.3]))
def errstate_covers_a_masked_logarithm(x):
    with np.errstate(invalid="ignore", divide="ignore"):
        y = np.where(x > 0, x * np.log(x), x**2)
    return np.sum(W * y)


@case(real(4))
def checks_and_messages_do_not_disturb(x):
    log = io.StringIO()
    assert x.shape == (4,) and np.all(np.isfinite(x)), f"bad input {x!r}"
    loss = np.sum(W * np.sin(x))
    print(f"loss={loss:.3f} largest={x.max():{8}.2e}", "%g" % loss, x, file=log)
    if not isinstance(x, np.ndarray) or not isinstance(loss, float):
        raise TypeError(f"unexpected {type(x).__name__}")
    return loss**2 * log.getvalue().count("\n")


def counted_sine(v, calls):
    calls[0] += 1
    return np.sin(v * calls[0])


@case(real(4), np.zeros(1, dtype=int))
def each_call_has_its_effect_once(x, calls):
    counted_sine(x, calls)
    return np.sum(W * counted_sine(x, calls) * counted_sine(x, calls))


@case(real(4))
def unused_lookup_still_raises(x):
    try:
        x[len(x)]
        y = x
    except IndexError:
        y = np.sin(x)
    return np.sum(W * y**2)
