"""Generated code: long, deep, and past the stated limits."""

import sys
import tracemalloc

import numpy as np
import pytest

import s2sad
from s2sad.frontend import limits


@pytest.fixture
def generated(project):
    def load(*lines):
        project.write("generated.py", "\n".join(lines) + "\n")
        return project.load("generated").f

    return load


def test_five_thousand_statements(generated):
    f = generated("def f(x):", *["    x = x * 1.001"] * 5000, "    return x")
    assert s2sad.grad(f)(1.0) == pytest.approx(1.001**5000)


def test_a_hundred_nested_calls(generated):
    helpers = [f"def f{i}(x):\n    return 1.01 * f{i + 1}(x)" for i in range(100)]
    f = generated(*helpers, "def f100(x):\n    return x * x", "f = f0")
    assert s2sad.grad(f)(3.0) == pytest.approx(6 * 1.01**100)


def decay(rate, steps):
    x = 1.0
    for _ in range(steps):
        x *= rate
    return x


def test_a_million_iterations_in_memory_that_grows_linearly():
    gradient = s2sad.grad(decay)
    assert gradient(1.0, 1_000_000) == 1_000_000
    peaks = []
    for steps in (5_000, 20_000):
        tracemalloc.start()
        gradient(0.999, steps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]


def test_a_sum_of_hundreds_of_terms(generated, project):
    f = generated("def f(x):", "    return " + " + ".join(["x"] * 400))
    assert s2sad.grad(f)(1.0) == project.transformed("generated:f").f_grad(1.0) == 400


def test_a_long_chain_of_elif(generated):
    arms = [f"    elif x[0] < {i}:\n        y = {i} * x[0]" for i in range(1, 150)]
    f = generated("def f(x):", "    if x[0] < 0:\n        y = 0", *arms, "    return y")
    assert s2sad.grad(f)(np.array([120.5])) == [121]


def test_a_caller_near_the_recursion_limit():
    def descend(frames):
        return descend(frames - 1) if frames else s2sad.grad(lambda x: 2 * (x + (x + (x + x))))(1.0)

    limit = sys.getrecursionlimit()
    depth = next(n for n in range(limit) if sys._getframe(n).f_back is None)
    assert descend(limit - depth - 60) == 8
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (["x = x"] * (limits.MAX_STATEMENTS + 1), "the limit is 20,000"),
        (["x = " + " + ".join(["x"] * (limits.MAX_DEPTH + 1))], "nested"),
    ],
    ids=["long", "deep"],
)
def test_past_a_limit_it_is_refused(generated, body, message):
    f = generated("def f(x):", *(f"    {line}" for line in body), "    return x")
    with pytest.raises(s2sad.UnsupportedError, match=rf"(?s){message}.*generated.py:1.*Split"):
        s2sad.grad(f)(1.0)
