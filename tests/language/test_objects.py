"""Classes and the protocols through which Python runs their code unasked."""

import abc
import collections
import contextlib
import contextvars
import copy
import dataclasses
import enum
import functools
import heapq
import logging
import math
import typing
import weakref

import numpy as np

import s2sad
from tests.language.checks import POINT, differentiates, refuses


class Lazy:
    """Whichever special method comes first computes the norm, and the loss then reads it."""

    def __init__(self, values):
        self.values = values

    @functools.cached_property
    def norm(self):
        return np.sqrt(np.sum(self.values**2))

    def __lt__(self, other):
        return self.norm < other.norm

    def __eq__(self, other):
        return self.norm == other.norm

    def __len__(self):
        return math.ceil(self.norm)

    def __contains__(self, radius):
        return radius < self.norm

    def __repr__(self):
        return f"Lazy({self.norm:.2f})"


@differentiates
def test_lazy_ordering(x):
    pairs = [(Lazy(x * k), k) for k in (3, 1, 2)]
    heap = [Lazy(x + 2), Lazy(x + 1)]
    heapq.heappush(heap, Lazy(x + 3))
    largest = max(Lazy(x), Lazy(x * x))
    return sorted(pairs)[0][0].norm * largest.norm * heapq.heappop(heap).norm


@differentiates
def test_lazy_length_and_truth(x):
    counted, tested, negated, looped = (Lazy(x * k) for k in (1, 2, 3, 4))
    total = len(counted) + (not negated)
    if tested:
        total += tested.norm
    while looped:
        break
    return total * counted.norm * negated.norm * looped.norm


@differentiates
def test_lazy_membership_and_chains(x):
    ball, sought, middle = Lazy(x), Lazy(x * 2), Lazy(x * 3)
    count = (1.0 in ball) + (sought not in [Lazy(x)]) + (Lazy(x) < middle < Lazy(x * 4))
    return count * ball.norm * sought.norm * middle.norm


@differentiates
def test_lazy_text(x):
    shown = [Lazy(x * k) for k in (1, 2, 3, 4)]
    print(shown[0], {"inner": [shown[1]]}, f"{shown[2]!s:>12}")
    logging.getLogger(__name__).warning("%s", shown[3])
    return math.prod(item.norm for item in shown)


def test_lazy_membership_under_a_second_derivative():
    def program(x):
        sought = Lazy(x)
        return (sought not in [Lazy(2 * x)]) * sought.norm

    norm = np.linalg.norm(POINT)
    expected = (np.eye(4) - np.outer(POINT, POINT) / norm**2) / norm
    np.testing.assert_allclose(s2sad.hessian(program)(POINT), expected)


class Squared:
    def __set_name__(self, owner, name):
        self.slot = f"_{name}"

    def __get__(self, instance, owner=None):
        return getattr(instance, self.slot) ** 2

    def __set__(self, instance, value):
        setattr(instance, self.slot, 3 * value)

    def __delete__(self, instance):
        instance.left = 5 * getattr(instance, self.slot)


class Ledger:
    rate = Squared()

    def __init__(self, entries):
        self.entries, self._total = list(entries), sum(entries)

    def __delitem__(self, position):
        self._total = self._total - self.entries.pop(position)

    @property
    def total(self):
        return self._total

    @total.deleter
    def total(self):
        self._total = np.sin(self._total)


@differentiates
def test_descriptors_and_deletion(x):
    ledger = Ledger(x)
    ledger.rate = x[0]
    ledger.rate += x[1]
    del ledger[1], ledger.total
    delattr(ledger, "rate")
    return ledger.total * ledger.left


class Vector:
    __slots__ = ("entries",)

    def __init__(self, entries):
        self.entries = entries

    def __rsub__(self, other):
        return Vector(other - self.entries)

    def __iadd__(self, other):
        self.entries = self.entries * other.entries
        return self

    def __pow__(self, exponent):
        return Vector(self.entries**exponent)

    def __float__(self):
        return float(self.entries.sum())

    def __round__(self, digits=None):
        return self.entries[0]

    def __floor__(self):
        return self.entries[1]

    def __rdivmod__(self, other):
        return other * self.entries[2], 0

    def __class_getitem__(cls, item):
        return 2 * item


@differentiates
def test_numeric_protocols(x):
    vector, stored = Vector(x), np.zeros(1)
    vector += 1 - pow(Vector(x), 2)
    stored[0] = vector
    converted = math.sin(vector) + np.float64(vector) * stored[0]
    return converted + round(vector) * math.floor(vector) + divmod(2, vector)[0] + Vector[x[3]]


class Halved:
    def __init__(self, values):
        self.values = values

    def __getstate__(self):
        return {"half": self.values / 2}

    def __setstate__(self, state):
        self.values = 2 * state["half"]


class Doubled(Halved):
    def __deepcopy__(self, memo):
        return Doubled(2 * copy.deepcopy(self.values, memo))


@differentiates
def test_copying_runs_the_objects_own_code(x):
    first, second, vector = copy.deepcopy([Halved(x), Doubled(x), Vector(x)])
    vector.entries[0] = 0
    return copy.copy(first).values @ second.values + vector.entries @ x


class Scaling(abc.ABCMeta):
    def __call__(cls, weight):
        return super().__call__(2 * weight)


class Layer(metaclass=Scaling):
    def __init__(self, weight):
        self.weight = weight

    @functools.singledispatchmethod
    def apply(self, value):
        return self.weight * value

    @apply.register
    def _(self, value: list):
        return self.weight * math.prod(value)

    def mix(self, share, value):
        return share * self.weight * value

    halfway = functools.partialmethod(mix, 0.5)


@differentiates
def test_metaclass_and_method_wrappers(x):
    layer = Layer(x[0])
    return layer.apply(x[1]) * layer.apply([x[2], x[3]]) + layer.halfway(x[1])


@differentiates
def test_classes_defined_in_the_call(x):
    @dataclasses.dataclass(frozen=True)
    class Spring:
        length: float
        stiffness: float = 2 * x[1]

        def energy(self):
            return self.stiffness * (self.length - x[2]) ** 2

    class Pair(typing.NamedTuple):
        first: Spring
        second: Spring

    pair = Pair(Spring(x[0]), dataclasses.replace(Spring(1.0), stiffness=x[3]))
    return pair.first.energy() * pair._asdict()["second"].energy()


class Axis(enum.IntEnum):
    ROWS = 0
    DEPTH = 2


@differentiates
def test_enumerations_as_numbers(x):
    return np.sum(x.reshape(2, 2) * Axis.DEPTH, axis=Axis.ROWS)[0] + x[Axis.DEPTH] ** Axis.DEPTH


@differentiates
def test_containers_written_in_python(x):
    counts = collections.Counter(a=x[0], b=x[2])
    counts.update({"a": x[3]})
    chained = collections.ChainMap({"a": x[0]}, {"b": x[1]})
    listed = collections.UserList(x)
    return (counts + counts).total() * math.prod(chained.values()) * sum(listed + listed)


@differentiates
def test_a_list_plus_an_array_is_an_array(x):
    items = [x[0]]
    items += x
    return items @ x


SETTING = contextvars.ContextVar("setting")


@differentiates
def test_indirect_references(x):
    vector = Halved(x * x)
    held = np.empty(2, object)
    held[0], held[1] = x[:2], weakref.ref(vector)
    token = SETTING.set(2 * x[0])
    result = SETTING.get() * held[0].prod() * held[1]().values.sum()
    SETTING.reset(token)
    return result


@contextlib.contextmanager
def scaled(layer, factor):
    old, layer.weight = layer.weight, layer.weight * factor
    try:
        yield 2 * layer.weight
    finally:
        layer.weight = old + factor


@differentiates
def test_context_managers_that_compute(x):
    layer = Layer(x[0])
    with contextlib.suppress(KeyError), contextlib.ExitStack() as stack:
        inside = stack.enter_context(scaled(layer, x[1]))
        stack.callback(lambda: setattr(layer, "seen", layer.weight * x[2]))
        raise KeyError
    return inside * layer.weight * layer.seen


class Metres(float):
    pass


@refuses
def test_a_subclass_of_float(x):
    return Metres(x[0]) * 2


class Borg:
    shared = {"rate": 1.0}  # noqa: RUF012

    def __init__(self):
        self.__dict__ = self.shared


ONE_BORG, OTHER_BORG = Borg(), Borg()


@differentiates
def test_attributes_that_are_reached_as_a_dict_too(x):
    ONE_BORG.rate = x[0]
    Borg.shared["rate"] = x[1] * OTHER_BORG.rate
    return ONE_BORG.rate * x[2]
