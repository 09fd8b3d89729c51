"""Lists, dicts and objects that live inside a kernel keep Python's meaning."""

import bisect
import collections
import copy
import dataclasses
import enum
import heapq
import itertools
import math

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal

COMPILED, IRREGULAR = [], []
OBSERVED = {3 * i - 4: 0.1 * i for i in range(12)}
COUPLINGS = {(i, (i + 2) % 6): 1.0 + i for i in range(6)}
RATES = {"slow": 0.2, "fast": 0.7}
Sample = collections.namedtuple("Sample", "time value")


def compiled(function):
    COMPILED.append(function)
    return function


def irregular(function):
    IRREGULAR.append(function)
    return function


class Body:
    drag, age = 0.1, 0

    def __init__(self, position):
        self.position, self.speed = position, 0.0

    def pull(self, other):
        return math.sin(other.position - self.position)


class Heavy(Body):
    def pull(self, other):
        return 0.5 * super().pull(other)


@dataclasses.dataclass
class Cell:
    level: object
    neighbour: object = None


class Phase(enum.Enum):
    RISING, FALLING = 1, 2


@compiled
def bodies_that_pull_each_other(x):
    bodies = [Heavy(one) if one > 0 else Body(one) for one in x]
    for _ in range(4):
        for body in bodies:
            for other in bodies:
                if other is not body:
                    body.speed += body.pull(other) - body.drag * body.speed
            if body.speed > 0:
                body.age += 1
            body.position += 0.1 * body.speed
    return sum(body.position * (1 + body.age) for body in bodies)


@compiled
def a_queue_of_events_by_their_time(x):
    events, total = [(value, i) for i, value in enumerate(x)], 0.0
    heapq.heapify(events)
    for _ in range(12):
        time, who = heapq.heappop(events)
        total += time * (who + 1) + events[1][0]
        heapq.heappush(events, (time + x[who] ** 2 + 0.1, who))
    return total


KNOTS = [-9.0, -1.0, 0.0, 0.5, 9.0]
MATCHES = [("ann", "bo", 1.0), ("cy", "ann", 0.0), ("bo", "di", 1.0)] * 4


@compiled
def a_table_that_is_searched(x):
    total = 0.0
    for value in x:
        total += value * bisect.bisect(KNOTS, value) + KNOTS[bisect.bisect_left(KNOTS, 0.5)]
    return total


GAPPED = [-9.0, math.nan, 0.5]


@irregular
def a_table_that_holds_nan(x):
    total = 0.0
    for value in x:
        total += value * bisect.bisect(GAPPED, value)
    return total


@compiled
def a_table_that_is_half_filled(x):
    total = 0.0
    for length in range(1, 12):
        table = np.arange(length) * (np.arange(length) < 4) - 1.0
        for value in x:
            total += value * (table.searchsorted(value) + table.searchsorted(2 * value, "right"))
    return total


@compiled
def rows_that_hold_names(x):
    rating = collections.defaultdict(float)
    for winner, loser, margin in MATCHES:
        rating[winner] += x[0] * math.tanh(margin + rating[loser]) + x[1] * (loser == "bo")
    return rating["ann"] * rating["bo"]


@compiled
def a_full_deque_that_extends_itself(x):
    recent, total = collections.deque([x[0], x[1], x[2]], maxlen=4), 0.0
    for _ in range(len(x)):
        recent.extend(recent)
        total += recent[0] + 3 * recent[1]
        recent.append(0.1 * total)
    return total


@compiled
def pairs_from_a_generator(x):
    return sum(a * b for a, b in itertools.pairwise(math.sin(value) for value in x))


@compiled
def one_object_under_two_names(x):
    cells = [Cell(np.sin(x * i)) for i in range(len(x))]
    doubled = cells + cells
    for cell in doubled:
        cell.level *= x
    spare = copy.copy(cells[-1])
    spare.level = spare.level + 1
    return sum(np.sum(cell.level) for cell in cells) * spare.level[0]


@compiled
def rows_that_are_one_list(x):
    shared, apart = [[0] * 3] * len(x), [[0.0] * 3 for _ in x]
    for i, value in enumerate(x):
        shared[i][i % 3] += value
        apart[i][i % 3] += shared[0][0] * value
    return np.sum(np.array(shared) ** 2) + np.sum(np.sin(np.array(apart)))


@compiled
def a_state_that_is_a_new_list_each_time(x):
    state, path = [x[0], x[1]], []
    for step in x:
        state = [a + 0.1 * b for a, b in zip(state, [state[1], -step * state[0]], strict=True)]
        path.append(state)
    return np.sum(np.array(path)[::2] ** 2)


@compiled
def a_history_that_reads_its_end(x):
    history = []
    for i, value in enumerate(x):
        last = history[-1].value if history else x
        history.append(Sample(0.5 * i, np.sin(last * value)))
    return sum(one.time * one.value[0] for one in history[1:])


@compiled
def arrays_of_unlike_lengths(x):
    pieces = [x[:i] * x[i] for i in range(1, len(x))]
    for piece in pieces:
        piece[0] *= piece[-1]
    return np.sum(np.cumsum(np.concatenate(pieces)) ** 2)


@compiled
def slots_that_start_empty(x):
    slots = [None] * len(x)
    for i in range(len(x)):
        slots[i] = x[i] if slots[i - 1] is None else slots[i - 1] * math.cos(x[i])
    return np.sum(np.array(slots) ** 2)


@compiled
def a_table_by_pairs(x):
    cost = {(0, 0): x[0]}
    for i in range(len(x)):
        for j in range(1, len(x)):
            cost[i, j] = x[j] * cost.get((i - 1, j), 1.0) + cost.get((i, j - 1), 0)
    return sum(math.sin(value) * (i + 2 * j) for (i, j), value in cost.items())


@compiled
def tables_from_outside(x):
    total = 0.0
    for i, value in enumerate(x):
        if i in OBSERVED:
            total += (value - OBSERVED[i]) ** 2
        total += OBSERVED.get(-i, 0.5) * value
    for (i, j), strength in COUPLINGS.items():
        total += strength * x[i] * x[j]
    return total


@compiled
def groups_with_defaults(x):
    groups, sums = collections.defaultdict(list), collections.defaultdict(float)
    for i, value in enumerate(x):
        groups[i % 3].append(value * sums[i % 2])
        sums[(i + 1) % 2] += value
    return sum(sum(items) ** 2 * key for key, items in groups.items())


@compiled
def dicts_that_are_rebuilt_and_changed(x):
    state, parts = {"q": x[0], "v": x[1]}, [{"mass": one} for one in x]
    for part in parts:
        state = {name: state[name] * 0.9 + part["mass"] for name in state}
        if state["q"] > 0:
            part["extra"] = state["v"]
    return sum(part["mass"] * part.get("extra", 2.0) for part in parts)


@compiled
def a_state_machine(x):
    speed, phase, total = "slow", Phase.RISING, 0.0
    for value in x:
        total += RATES[speed] * value * (total + 1 if phase is Phase.RISING else -1.0)
        speed = "fast" if value > 0 and speed != "fast" else "slow"
        phase = Phase.FALLING if total > 0.1 else Phase.RISING
    return total


@compiled
def windows_and_queues(x):
    window, waiting, total = collections.deque(maxlen=3), collections.deque([0.5]), 0.0
    order = []
    for value in x:
        window.append(value)
        waiting.append(np.mean(window) * waiting.popleft() + window[0])
        order.insert(-2, waiting[-1])
        total += order[0] * order[len(order) // 2] * (len(order) in [2, 5])
    return total


@compiled
def a_list_that_changes_as_it_is_read(x):
    items, total = [x[0], x[1], x[2]], 0.0
    for value in x:
        for i, item in enumerate(items):
            items[(i + 1) % 3] = math.sin(item) * value
            total += item
    return total


@irregular
def a_list_that_grows_as_it_is_read(x):
    items = [x[0]]
    for item in items:
        if len(items) < len(x):
            items.append(item * x[len(items)])
    return sum(items)


@irregular
def keys_of_two_sorts(x):
    table = {}
    for i, value in enumerate(x):
        table[i], table[i, i] = value, value**2
    return table[1] * table[2, 2]


@irregular
def a_chain_of_objects(x):
    head = Cell(x[0])
    for value in x:
        head = Cell(value * head.level, head)
    return head.level * head.neighbour.level


@pytest.mark.parametrize("function", COMPILED)
def test_runs_as_c_and_agrees(function, outcomes):
    assert_agrees(function, normal(7))
    assert set(outcomes) == {None}
    assert "stays in Python" not in str(s2sad.explain(s2sad.grad(function, jit=True), normal(7)))


@pytest.mark.parametrize("function", IRREGULAR)
def test_what_a_kernel_cannot_hold_still_agrees(function):
    assert_agrees(function, normal(7))


def samples(x):
    found, level = [], x
    for i in range(len(x)):
        level = np.sin(level) if i % 2 else level
        found.append(Sample(i, level))
    return found


def test_a_list_of_tuples_outlives_its_loop(outcomes):
    x = normal(5)
    found, pullback = s2sad.vjp(samples, x, jit=True)
    expected, usual_pullback = s2sad.vjp(samples, x)
    assert_close(found, expected)
    cotangent = [Sample(None, normal(5, seed=i)) for i in range(5)]
    assert_close(pullback(cotangent), usual_pullback(cotangent))
    assert outcomes == [None]


def missing(x):
    table = {}
    for i, value in enumerate(x):
        table[2 * i] = value
    return table[3]


def test_a_missing_key_raises_as_in_python():
    with pytest.raises(KeyError, match="3"):
        s2sad.grad(missing, jit=True)(normal(5))


def appended_while_read(x):
    recent = collections.deque([x[0], x[1]], maxlen=2)
    for _ in x:
        for value in recent:
            recent.append(0.5 * value)
    return recent[0]


def test_a_full_deque_that_changes_as_it_is_read_raises_as_in_python():
    with pytest.raises(RuntimeError, match="mutated"):
        s2sad.grad(appended_while_read, jit=True)(normal(5))
