"""Values that travel through globals, classes, iterators and other state outside the function."""

import collections
import importlib
import itertools
import sys

import numpy as np
import pytest

from tests.language.checks import check, differentiates, refuses


@pytest.fixture
def settings(tmp_path, monkeypatch):
    text = "rate = 1.0\n\ndef model(t):\n    return rate * rate * t\n"
    (tmp_path / "model_settings.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("model_settings")
    del sys.modules["model_settings"]


def test_a_module_of_settings(settings):
    def configure(rate):
        settings.rate = rate

    def program(x):
        total, settings.rate = 0.0, 1.0
        for step in range(3):
            total += settings.model(x[1]) * settings.rate
            configure(x[0] * (step + 1))
        return total

    check(lambda x: settings.model(x[0]))  # this version takes the rate for a constant
    check(program)


GAIN = 1.0


def publish(value):
    globals()["GAIN"] = value


@differentiates
def test_a_global_set_by_name(x):
    publish(x[0])
    result = GAIN**2
    publish(1.0)
    return result


SHARED = [1.0]
DOUBLES = enumerate(map(lambda _: 2 * SHARED[0], itertools.count()))  # noqa: C417
DEFAULTS = collections.defaultdict(lambda: 3 * SHARED[0])


@refuses
def test_an_iterator_made_before_the_call(x):
    SHARED[0] = x[0]
    return next(DOUBLES)[1]


@differentiates
def test_a_default_factory_made_before_the_call(x):
    SHARED[0] = x[0]
    DEFAULTS.clear()
    return DEFAULTS["any"] ** 2


class RunningSum:
    def __init__(self, values):
        self.waiting, self.total = list(values), 0.0

    def __iter__(self):
        while self.waiting:
            self.total = self.total + self.waiting.pop() ** 2
            yield self.total


@differentiates
def test_a_search_advances_an_iterator(x):
    sums = RunningSum(x)
    return (99.0 not in sums) * sums.total


@differentiates
def test_a_generator_that_is_left_cleans_up_at_once(x):
    left = []

    def values():
        try:
            yield from x
        finally:
            left.append(x[1] ** 2)

    for value in values():
        if value < 0:
            break
    return value * left[0]


@differentiates
def test_a_base_class_made_from_a_value(x):
    def base(value):
        class Base:
            weight = np.sin(value)

        return Base

    class Derived(base(x[0])):
        pass

    return Derived.weight


@refuses
def test_a_hook_of_class_creation(x):
    class Base:
        def __init_subclass__(cls):
            cls.weight = 2 * x[0]

    class Derived(Base):
        pass

    return Derived.weight
