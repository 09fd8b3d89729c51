"""The globals of every random program. Programs may write to `G`, `H`, `SHARED` and `remember`."""

import contextlib
import dataclasses
import functools
import typing

import numpy as np

K = np.array([0.7, -1.1, 0.4])
K.flags.writeable = False
G = np.empty(3)
H = np.empty((3, 3))


class Refused(ValueError):
    pass


class Body:
    """What every object with an `.s` and a `.v` can do."""

    __slots__ = ()
    gain = 0.9

    def advance(self, rate):
        self.v *= np.cos(rate)
        self.s = self.s + self.v[0]
        return self.s

    def trade(self, other):
        self.s = self.s * self.gain
        other.s += 0.3
        self.v, other.v = other.v, self.v * other.s
        return self

    def spend(self, amount):
        self.s -= amount
        if self.s < 0.1:
            raise Refused(self.s)
        self.s *= amount
        return self.s

    def steps(self, count):
        for _ in range(count):
            self.s = np.sin(self.s) + self.v[1]
            yield self.s

    @property
    def energy(self):
        return self.s * self.v[1]

    @classmethod
    def level(cls, s):
        return cls(s, np.full(3, s))

    def __call__(self, t):
        return self.s * t + self.gain

    def __getitem__(self, i):
        return self.v[i] * self.s

    def __setitem__(self, i, value):
        self.v[i] = value

    def __iter__(self):
        yield self.s
        yield from self.v[:2]

    def __iadd__(self, amount):
        self.s += amount
        return self

    def __enter__(self):
        self.s = self.s * 2
        return self

    def __exit__(self, kind, error, trace):
        self.s = np.sin(self.s)
        return kind is Refused


@dataclasses.dataclass
class State(Body):
    s: float
    v: np.ndarray = dataclasses.field(default_factory=lambda: np.ones(3))


@dataclasses.dataclass
class Damped(State):
    gain = 0.5

    def __post_init__(self):
        self.v = self.v * self.gain

    def advance(self, rate):
        return super().advance(rate * self.gain) * rate

    @property
    def energy(self):
        return super().energy + self.s


class Tank(Body):
    __slots__ = ("_half", "v")

    def __init__(self, s, v):
        self.s, self.v = s, v

    @property
    def s(self):
        return 2 * self._half

    @s.setter
    def s(self, value):
        self._half = value / 2


@dataclasses.dataclass(frozen=True)
class Pair:
    p: float
    q: float = 0.4

    def __add__(self, other):
        if not isinstance(other, Pair):
            return NotImplemented
        return Pair(self.p + other.p, self.q + other.q)

    def __radd__(self, number):
        return Pair(self.p + number, self.q)

    def __mul__(self, factor):
        return Pair(self.p * factor, self.q * factor)

    __rmul__ = __mul__

    def __neg__(self):
        return type(self)(-self.q, self.p)

    def __matmul__(self, other):
        return self.p * other.p + self.q * other.q

    def __abs__(self):
        return (1 + self @ self) ** 0.5

    def __lt__(self, other):
        return self.p < other.p

    def __bool__(self):
        return bool(self.p > 0.1)


class Record(typing.NamedTuple):
    s: float
    v: np.ndarray
    weight: float = 0.5


def blend(x, y=0.3, *others, weight=0.8):
    return weight * x + sum(others) * y + y


def first(x, y):
    return x


def power(x, n):
    return x if n <= 0 else np.sin(x) * power(x, n - 1)


def scaled(array, factor):
    array *= factor
    return array


def checked(x):
    if x < 0.1:
        raise Refused(x)
    return x * x


def terms(array, factor):
    for item in array:
        factor = factor * item
        yield factor


def guarded(source, body):
    try:
        yield from source
    finally:
        body.s = body.s * 0.7


def averaging(mean):
    while True:
        mean = 0.5 * mean + (yield mean)


def echoes(source, level):
    yield level
    for count, item in enumerate(source):
        if item < -0.6:
            continue
        level = level * 0.5 + item
        if level > 1.5:
            return
        for _ in range(count):
            yield item
            item = item * level
        yield level
    yield 0.25


class Ticks:
    def __init__(self, level):
        self.level, self.left = level, 2

    def __iter__(self):
        return self

    def __next__(self):
        if self.left == 0:
            raise StopIteration
        self.left -= 1
        self.level = np.cos(self.level)
        return self.level


def accumulator(total):
    def add(t):
        nonlocal total
        total = 0.5 * total + t
        return total

    return add


def compose(outer, inner):
    return lambda t: outer(inner(t))


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@contextlib.contextmanager
def shifted(body, amount):
    before = body.s
    body.s = before + amount
    try:
        yield body.s
    finally:
        body.s = before * amount


SHARED = State(0.0)
remember = accumulator(0.0)


def reset():
    G[:] = 0.3, 0.9, -0.6
    H.flat = np.cos(np.arange(9.0))
    vars(SHARED).clear()
    SHARED.s, SHARED.v = 0.8, np.array([0.5, -0.2, 1.1])
    remember.__closure__[0].cell_contents = 0.2


def written():
    """What a program may have changed."""
    return [G, H, SHARED, remember.__closure__[0].cell_contents]


reset()
