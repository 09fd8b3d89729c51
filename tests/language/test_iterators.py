"""Iterators that are asked for one item at a time, and closures that are called from afar."""

import collections
import contextlib
import functools
import itertools
import types

import numpy as np
import pytest

import s2sad
from tests.language.checks import POINT, differentiates, explicit


def echoes(source, level):
    yield level
    for count, item in enumerate(source):
        if item < -1:
            continue
        level = level * 0.5 + item
        if level > 9:
            return
        for _ in range(count):
            yield item
            item = item * level
        yield level
    yield 0.25


def averaging(mean):
    while True:
        mean = 0.5 * mean + (yield mean)


def smoothing(mean):
    while True:
        given = yield mean
        mean = 0.5 * mean + given


class Ticks:
    def __init__(self, level, source=None):
        self.level, self.left, self.source = level, 3, source

    def __iter__(self):
        return self

    def __next__(self):
        if self.left == 0:
            raise StopIteration
        self.left -= 1
        self.level = np.cos(self.level) + (0 if self.source is None else next(self.source))
        return self.level


@explicit
def test_next_resumes_inside_loops_and_branches(x):
    items, total = echoes(x, x[0]), 0.0
    for step in range(14):
        total += np.sin(next(items, 0.5) * step)
    return total


@explicit
def test_two_generators_take_turns(x):
    return sum(a * b for a, b in zip(echoes(x, x[0]), (t * t for t in x), strict=False))


@explicit
def test_a_loop_takes_up_where_another_stopped(x):
    items, total = (np.sin(t) for t in x), 0.0
    for weight in (1.0, 2.0, 3.0):
        for item in items:
            total += weight * item
            if item > 0:
                break
    return total


@explicit
def test_the_two_sides_of_a_tee(x):
    first, second = itertools.tee(x)
    return next(first) + sum(second) * sum(first)


@explicit
def test_values_that_are_sent(x):
    filtered = smoothing(x[0])
    next(filtered)
    return sum(filtered.send(t) ** 2 for t in x)


@explicit
def test_a_class_with_a_next_method(x):
    return sum(Ticks(x[0])) * max(t * x[1] for t in Ticks(x[2]))


@differentiates
def test_a_yield_inside_an_expression(x):
    filtered = averaging(x[0])
    next(filtered)
    return filtered.send(x[1]) * filtered.send(x[2])


@differentiates
def test_a_next_method_that_is_stopped_by_its_source(x):
    return sum(Ticks(x[0], iter(x[:2])))


@differentiates
def test_a_generator_is_still_a_generator(x):
    items = echoes(x, x[0])
    return next(items) * (2 if isinstance(items, types.GeneratorType) else 3) + callable(items)


def test_an_exhausted_generator_raises():
    def program(x):
        items = (t for t in x[:1])
        return next(items) * next(items)

    with pytest.raises(StopIteration):
        s2sad.grad(program)(POINT)


@explicit
def test_a_closure_that_is_called_through_a_list_first(x):
    total = x[0]

    def double():
        nonlocal total
        total = total * 2

    actions = []
    actions.append(double)
    actions[0]()
    double()
    return total


@differentiates
def test_a_cache_keeps_what_it_has_seen(x):
    scale = x[0]

    @functools.cache
    def gain(k):
        return scale * k + isinstance(k, int)

    first = gain(1)
    scale = x[1]
    return first * gain(1) * gain(2) * gain(1.0)


@differentiates
def test_a_wrapper_keeps_the_name_it_was_given(x):
    def force(t):
        return t * x[0]

    @functools.wraps(force)
    def wrapper(t):
        return 2 * force(t)

    return wrapper(x[1]) * len(wrapper.__name__)


@explicit
def test_a_handler_that_only_waits_for_the_end(x):
    items, total = echoes(x, x[0]), 0.0
    while True:
        try:
            item = next(items)
        except StopIteration:
            break
        total = np.sin(total) + item
    return total


@contextlib.contextmanager
def shifted(state, amount):
    before = state["level"]
    state["level"] = before + amount
    try:
        yield state["level"]
    finally:
        state["level"] = before * amount
    state["level"] += 1


@differentiates
def test_a_context_manager_from_a_generator(x):
    state, total = {"level": x[0]}, 0.0
    for amount in x:
        with shifted(state, amount) as level:
            total += level * state["level"]
    return total * state["level"]


def test_a_context_manager_cleans_up_after_an_error():
    def program(x, state):
        with shifted(state, 3.0):
            return x[len(x)]

    state = {"level": 2.0}
    with pytest.raises(IndexError):
        s2sad.grad(program)(POINT, state)
    assert state == {"level": 6.0}


@differentiates
def test_a_cache_keeps_a_parameter_apart_from_the_constant_that_it_equals(x):
    @functools.cache
    def rate(temperature):
        return np.exp(-1 / temperature)

    return rate(float(x[0])) / rate(float(POINT[0]))


class Epoch:
    def __init__(self, step):
        self.step = step

    def __iter__(self):
        self.count = 0
        return self

    def __next__(self):
        self.count += 1
        if self.count > 3:
            raise StopIteration
        return self.step * self.count


@differentiates
def test_a_generator_starts_its_source_again(x):
    epoch = Epoch(x[0])
    return sum(epoch) + next((2 * item for item in epoch), 0.0)


@explicit
def test_the_last_item_first(x):
    items = reversed([x[0], x[1] ** 2, x[2]])
    return next(items) + 2 * next(items)


@explicit
def test_a_product_reads_its_sources_when_it_is_made(x):
    level, items = x[0], [x[1], x[2]]
    pairs = itertools.product((level for _ in x), items)
    later = itertools.combinations(items, 2)
    level = x[3] ** 2
    items.append(level)
    return sum(a * b for a, b in pairs) + sum(a * b**2 for a, b in later)


@explicit
def test_a_chart_over_the_words_of_a_sentence(x):
    chart = collections.defaultdict(dict)
    for position, word in enumerate("to be or not".upper().split()):
        chart[position % 2][word.partition("O")[0]] = x[position] ** 2
    return chart[0]["T"] * chart[1].get("N", 1.0)


@explicit
def test_a_set_of_what_has_been_seen(x):
    seen, total = {name for name in "abca" if name != "c"}, 0.0
    for position, name in enumerate("cacd"):
        if name not in seen:
            seen.add(name)
            total += x[position] ** 2
    return sum(total * x[0] if name > "b" else total for name in sorted(seen) if name)
