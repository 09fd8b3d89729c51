# ruff: noqa: B905, C408
"""A pendulum again, through iterators, histories, tables and decorators."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import itertools
import math

import numpy as np

from tests.conformance.cases import case

STEPS, DT = 40, 0.01
P, START = np.array([9.0, 0.1]), np.linspace(0.1, 1, 6)


def acceleration(q, v, p):
    return -p[0] * np.sin(q) - p[1] * v


def states(p, q):
    v = np.zeros_like(q)
    while True:
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        yield q


@case(P, START, wrt=(0,))
def by_next(p, start):
    g = states(p, start)
    loss = 0.0
    for _ in range(STEPS):
        loss += np.sum(next(g) ** 2)
    return loss


@case(P, START, wrt=(0,))
def two_zipped(p, start):
    pairs = zip(states(p, start), states(p, start * 1.01))
    return sum(np.sum((a - b) ** 2) for a, b in itertools.islice(pairs, STEPS))


@case(P, START, wrt=(0,))
def dict_of_lists(p, start):
    q, v = start, np.zeros_like(start)
    h = {"q": [], "v": []}
    for _ in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        h["q"].append(q)
        h["v"].append(v)
    return np.sum(np.array(h["q"]) ** 2)


@case(P, START, wrt=(0,))
def default_dict(p, start):
    q, v = start, np.zeros_like(start)
    h = collections.defaultdict(list)
    for _ in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        h["q"].append(q)
        h["v"].append(v)
    return np.sum(np.array(h["q"]) ** 2)


@case(P, START, wrt=(0,))
def last_of_tuples(p, start):
    h = [(start, np.zeros_like(start))]
    for _ in range(STEPS):
        q, v = h[-1]
        v = v + DT * acceleration(q, v, p)
        h.append((q + DT * v, v))
    return sum(np.sum(q**2) for q, _ in h)


@case(P, START, wrt=(0,))
def unzipped(p, start):
    q, v = start, np.zeros_like(start)
    h = []
    for i in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        h.append((i * DT, q))
    _, qs = zip(*h)
    return np.sum(np.array(qs) ** 2)


@dataclasses.dataclass
class Snap:
    t: float
    q: object


class Recorder:
    def __init__(self):
        self.rows = []

    def __call__(self, t, q):
        self.rows.append(Snap(t, q))


@case(P, START, wrt=(0,))
def recorder(p, start):
    q, v = start, np.zeros_like(start)
    r = Recorder()
    for i in range(STEPS):
        v = v + DT * acceleration(q, v, p)
        q = q + DT * v
        r(i * DT, q)
    return sum(s.t * np.sum(s.q**2) for s in r.rows[::2])


@case(P, START, wrt=(0,))
def keyed_by_step(p, start):
    q, v = {0: start}, {0: np.zeros_like(start)}
    for i in range(STEPS):
        v[i + 1] = v[i] + DT * acceleration(q[i], v[i], p)
        q[i + 1] = q[i] + DT * v[i + 1]
    return np.sum(q[STEPS] ** 2)


OBS = {i: 0.1 * i for i in range(0, STEPS, 4)}


@case(9.0, 0.1)
def observed(g, c):
    q, v, loss = 1.0, 0.0, 0.0
    for i in range(STEPS):
        v += DT * (-g * math.sin(q) - c * v)
        q += DT * v
        if i in OBS:
            loss += (q - OBS[i]) ** 2
    return loss


class Stepper:
    def __init__(self, g, c):
        self.g, self.c, self.q, self.v, self.n = g, c, 1.0, 0.0, 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.n >= STEPS:
            raise StopIteration
        self.n += 1
        self.v += DT * (-self.g * math.sin(self.q) - self.c * self.v)
        self.q += DT * self.v
        return self.q


@case(9.0, 0.1)
def iterator_class(g, c):
    return sum(q * q for q in Stepper(g, c))


def controller(k):
    total, out = 0.0, 0.0
    while True:
        e = yield out
        total += e * DT
        out = -k * e - total


@case(9.0, 0.1)
def coroutine(g, c):
    pid = controller(c)
    next(pid)
    q, v, loss = 1.0, 0.0, 0.0
    for _ in range(STEPS):
        v += DT * (-g * math.sin(q) + pid.send(v))
        q += DT * v
        loss += q * q
    return loss


class Body:
    drag = 0.1

    def __init__(self, q):
        self.q, self.v, self.t = q, 0.0, 0

    def step(self, g, c):
        self.v += DT * (-g * math.sin(self.q) - c * self.drag * self.v)
        self.q += DT * self.v
        self.t += 1


@case(9.0, 0.1)
def class_constant(g, c):
    b = Body(1.0)
    for _ in range(STEPS):
        b.step(g, c)
    return b.q


@case(9.0, 0.1)
def many_bodies(g, c):
    bodies = [Body(0.1 * i) for i in range(1, 21)]
    for _ in range(30):
        for b in bodies:
            b.step(g, c)
    return sum(b.q**2 for b in bodies)


@case(9.0, 0.1)
def many_dicts(g, c):
    bodies = [{"q": 0.1 * i, "v": 0.0} for i in range(1, 21)]
    for _ in range(30):
        for b in bodies:
            b["v"] += DT * (-g * math.sin(b["q"]) - c * b["v"])
            b["q"] += DT * b["v"]
    return sum(b["q"] ** 2 for b in bodies)


@case(9.0, 0.1)
def nested_lists(g, c):
    u = [[0.1 * i + 0.01 * j for j in range(8)] for i in range(8)]
    for _ in range(10):
        for i in range(1, 7):
            for j in range(1, 7):
                u[i][j] += (
                    c * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] - 4 * u[i][j])
                    + DT * g * u[i][j] ** 2
                )
    return sum(map(sum, u))


@case(9.0, 0.1)
def state_list(g, c):
    def f(y):
        return [y[1], -g * math.sin(y[0]) - c * y[1]]

    y = [1.0, 0.0]
    for _ in range(STEPS):
        k1 = f(y)
        k2 = f([a + DT / 2 * b for a, b in zip(y, k1)])
        y = [a + DT * b for a, b in zip(y, k2)]
    return y[0]


@case(9.0, 0.1)
def window(g, c):
    w = collections.deque([0.0] * 5, maxlen=5)
    q, v = 1.0, 0.0
    for _ in range(STEPS):
        w.append(v)
        v += DT * (-g * math.sin(q) - c * sum(w) / len(w))
        q += DT * v
    return q


class Done(Exception):
    pass


@case(9.0, 0.1)
def leaves_by_exception(g, c):
    q, v = 1.0, 0.0
    try:
        for i in itertools.count():
            v += DT * (-g * math.sin(q) - c * v)
            q += DT * v
            if i == STEPS:
                raise Done
    except Done:
        pass
    return q


@case(9.0, 0.1)
def cached(g, c):
    @functools.cache
    def gain(k):
        return g * math.exp(-c * k)

    q, v = 1.0, 0.0
    for i in range(STEPS):
        v += DT * (-gain(i % 4) * math.sin(q) - c * v)
        q += DT * v
    return q


def clipped(f):
    @functools.wraps(f)
    def wrapper(*a, **k):
        return max(-50.0, min(50.0, f(*a, **k)))

    return wrapper


@case(9.0, 0.1)
def wrapped_inside(g, c):
    @clipped
    def force(q, v):
        return -g * math.sin(q) - c * v

    q, v = 1.0, 0.0
    for _i in range(STEPS):
        v += DT * force(q, v)
        q += DT * v
    return q


@case(9.0, 0.1)
def recursive(g, c):
    def go(q, v, n):
        if n == 0:
            return q
        v = v + DT * (-g * math.sin(q) - c * v)
        return go(q + DT * v, v, n - 1)

    return go(1.0, 0.0, STEPS)


@case(9.0, 0.1)
def list_of_terms(g, c):
    terms = [lambda q, v: -g * math.sin(q)]
    terms.append(lambda q, v: -c * v)
    q, v = 1.0, 0.0
    for _i in range(STEPS):
        v += DT * sum(t(q, v) for t in terms)
        q += DT * v
    return q


@case(9.0, 0.1)
def closures_in_a_comprehension(g, c):
    def mode(k):
        return lambda q: -g / k * math.sin(k * q)

    terms = [mode(k) for k in np.arange(1.0, 4.0)]
    q, v = 1.0, 0.0
    for _i in range(STEPS):
        v += DT * (sum(t(q) for t in terms) - c * v)
        q += DT * v
    return q


CONFIG = {"physics": {"g": 9.8, "c": 0.1}, "run": {"dt": DT, "n": STEPS}}


@case(9.0, 0.1)
def deep_copied(g, c):
    cfg = copy.deepcopy(CONFIG)
    cfg["physics"].update(g=g, c=c)
    q, v = 1.0, 0.0
    for _i in range(cfg["run"]["n"]):
        v += cfg["run"]["dt"] * (-cfg["physics"]["g"] * math.sin(q) - cfg["physics"]["c"] * v)
        q += DT * v
    return q


@contextlib.contextmanager
def phase(name):
    try:
        yield
    finally:
        pass


@case(9.0, 0.1)
def managed(g, c):
    q, v = 1.0, 0.0
    for _i in range(STEPS):
        with phase("kick"):
            v += DT * (-g * math.sin(q) - c * v)
        q += DT * v
    return q


@case(9.0, 0.1)
def by_name(g, c):
    s = dict(q=1.0, v=0.0)
    for _i in range(STEPS):
        d = {"q": s["v"], "v": -g * math.sin(s["q"]) - c * s["v"]}
        s = {k: s[k] + DT * d[k] for k in s}
    return s["q"]


class Mode(enum.Enum):
    UP = 1
    DOWN = 2


@case(9.0, 0.1)
def machine(g, c):
    q, v, mode = 1.0, 0.0, Mode.DOWN
    for _i in range(STEPS):
        match mode:
            case Mode.UP:
                drag = c
            case Mode.DOWN:
                drag = 2 * c
        v += DT * (-g * math.sin(q) - drag * v)
        q += DT * v
        mode = Mode.UP if v > 0 else Mode.DOWN
    return q


@case(9.0, 0.1)
def text_state(g, c):
    q, v, mode = 1.0, 0.0, "down"
    for _i in range(STEPS):
        v += DT * (-g * math.sin(q) - (c if mode == "up" else 2 * c) * v)
        q += DT * v
        mode = "up" if v > 0 else "down"
    return q


@case(9.0, 0.1)
def rows_to_array(g, c):
    q, v, rows = 1.0, 0.0, []
    for i in range(STEPS):
        v += DT * (-g * math.sin(q) - c * v)
        q += DT * v
        rows.append([i * DT, q, v])
    return np.mean(np.array(rows)[:, 1] ** 2)
