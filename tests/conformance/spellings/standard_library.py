# ruff: noqa: B905
"""Small scalar programs through the standard library's containers and helpers."""

import argparse
import collections
import copy
import dataclasses
import itertools
import math
import operator
import warnings

import numpy as np

from tests.conformance.cases import case, positive

OPT = argparse.Namespace(dt=0.1, n=30)
BASE = {"a": 1.0, "b": 2.0}


@case(positive(3))
def wrapped_angles(p):
    t = 0.0
    for i in range(40):
        turns, rest = divmod(p[0] * i + 0.123, 2.0)
        t += rest * p[1] + turns
    return t


@case(positive(3))
def assembled(p):
    K = np.eye(5)
    for e in range(3):
        dofs = [e, e + 1]
        K[np.ix_(dofs, dofs)] += p[e] * np.array([[1, -1], [-1, 1.0]])
    return np.linalg.solve(K, np.arange(5.0))[[0, 2]].sum()


@case(positive(3))
def best_by_key(p):
    pts = [(math.sin(p[0] * i), p[1] * i) for i in range(30)]
    a = max(pts, key=lambda q: q[0])
    b = min(pts, key=operator.itemgetter(0))
    return a[1] * a[0] + b[0] * b[1] * p[2]


@case(positive(3))
def merged_settings(p):
    t = 0.0
    for i in range(OPT.n):
        c = BASE | {"b": p[0] * i}
        d = dict(c, z=p[1])
        t += d["z"] * d["b"] * d["a"] * OPT.dt
    return t


@case(positive(3))
def tallies(p):
    totals = dict.fromkeys(["x", "y"], 0.0)
    groups = {}
    for i in range(30):
        totals["xy"[i % 2]] += p[0] * i
        groups.setdefault(i % 3, []).append(p[1] * i)
    return totals["x"] * totals["y"] + sum(sum(v) ** 2 for v in groups.values())


@case(positive(3))
def default_tallies(p):
    totals = collections.defaultdict(float)
    lists = collections.defaultdict(list)
    for i in range(30):
        totals[i % 4] += p[0] * math.sin(i * p[2])
        lists["ab"[i % 2]].append(p[1] * i)
    return sum(v * v for v in totals.values()) + sum(lists["a"]) * totals[1]


@case(positive(3))
def delay_line(p):
    line = collections.deque([0.0] * 4, maxlen=4)
    queue = collections.deque()
    y = 1.0
    for i in range(50):
        y = p[0] * 0.3 * y + 0.1 * p[1] * line[0] + math.sin(p[2] * i)
        line.append(y)
        queue.append(y * y)
        if len(queue) > 3:
            y += 0.01 * queue.popleft()
    return sum(line) + y


@case(positive(3))
def three_buffers(p):
    A, B, C = [np.zeros(5) for _ in range(3)]
    for i in range(1, 5):
        A[i] = p[0] * i + B[i - 1]
        B[i] = A[i] * p[1]
        C[i] = B[i] + p[2]
    return A @ C


@dataclasses.dataclass
class Vec:
    x: float
    y: float
    z: float = 0.0

    def __iter__(self):
        return iter((self.x, self.y, self.z))

    def __add__(self, o):
        return Vec(*(a + b for a, b in zip(self, o)))

    def __mul__(self, k):
        return Vec(*[k * a for a in self])

    def norm(self):
        return math.hypot(*self)


@case(positive(3))
def starred_vectors(p):
    r, v = Vec(*p), Vec(0.0, 1.0)
    for _ in range(40):
        v = v + r * (-0.01 / r.norm() ** 3)
        r = r + v * 0.01
    return r.norm()


@case(positive(3))
def copied(p):
    s = {"u": [p[0], p[1]], "k": p[2]}
    for _ in range(20):
        t = copy.deepcopy(s)
        t["u"][0] = s["u"][1] * s["k"] * 0.5
        t["u"][1] = math.sin(s["u"][0])
        s = t
    return s["u"][0] + s["u"][1]


@case(positive(3))
def as_dict(p):
    v = Vec(p[0], p[1], p[2])
    t = 0.0
    for i in range(20):
        t += sum(x * i for x in dataclasses.asdict(v).values()) + v.x * sum(dataclasses.astuple(v))
    return t


@case(positive(3))
def quiet(p):
    t = 0.0
    for i in range(20):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            t += np.log(p[0] + i) * p[1]
    return t


@case(positive(3))
def cycling(p):
    t = 0.0
    for i, w in zip(range(30), itertools.cycle([1.0, 2.0])):
        t += w * p[0] * math.cos(p[1] * i)
    return t


@case(positive(3))
def closures_in_a_list(p):
    def gain(k):
        return lambda x: k * math.tanh(x)

    stages = [gain(k) for k in p]
    y = 0.3
    for _ in range(20):
        for s in stages:
            y = s(y)
    return y


@case(positive(3))
def sorted_by_attribute(p):
    vs = [Vec(p[0] * math.sin(i), p[1] * i) for i in range(20)]
    vs.sort(key=operator.attrgetter("x"))
    return sum(i * v.x * v.y for i, v in enumerate(sorted(vs, key=lambda v: v.y)))


def checked_root(x):
    if x < 0:
        raise ValueError(x)
    return math.sqrt(x)


@case(positive(3))
def an_error_that_carries_a_value_is_dropped(p):
    values = list(p)
    total = 0.0
    for i in range(6):
        try:
            root = checked_root(values[i % 3] * (-1) ** i)
        except ValueError:
            continue
        total += root
    return total


@case(positive(3))
def lists_joined_in_a_loop(p):
    total = 0.0
    for i in range(12):
        for item in list(p) + [p[0] * i] + list(p) * 2:
            total += item * item
    return total


@case(positive(3))
def a_cycle_reads_its_source_as_it_goes(p):
    source, total = [p[0], p[1]], 0.0
    for _, item in zip(range(4), itertools.cycle(source)):
        total += item * item
        source[1] = p[2]
    return total


@case(positive(3))
def collections_set_up_in_other_ways(p):
    table = collections.defaultdict(float)
    table.default_factory = lambda: p[0] * p[1]
    return table["a"] * collections.deque(iterable=[p[1] * p[2]], maxlen=3)[0]


@case(positive(3))
def an_error_is_kept_in_a_tuple(p):
    try:
        checked_root(-p[0] * p[1])
    except ValueError as error:
        last = (error, 0)
    return last[0].args[0] * p[2]


@case(positive(3))
def a_handler_reads_what_its_block_assigned(p):
    try:
        scaled = 2 * p
        raise KeyError
    except KeyError:
        return scaled.reshape(3, 1).sum()
