"""Each compiled builtin in the tables is given differentiated values in every way it allows."""

import bisect
import collections
import functools
import heapq
import itertools
import math
import operator

import numpy as np
import pytest

from s2sad_rules.runtime.follow.builtins_ import MOVERS, MOVES
from s2sad_rules.runtime.memory import trees
from tests.language.checks import check
from tests.support import recorded


def square(v):
    return v * v


def is_small(v):
    return v < 1


def rows(x):
    return zip("abcd", x, strict=True)


def heap_step(step, *items):
    def use(x):
        heap = sorted(x, reverse="max" in step.__name__)
        return [step(heap, *(x[0] * item for item in items)), heap]

    return use


# What each returns is flattened and weighted, so a number that lost its derivative would show.
USES = {
    list: lambda x: list(x),
    tuple: lambda x: tuple(x),
    set: lambda x: sorted(set(x)),
    frozenset: lambda x: sorted(frozenset(x)),
    enumerate: lambda x: [*enumerate(x), *enumerate(iterable=x, start=2)],
    any: lambda x: [x[0], any(x)],
    all: lambda x: [x[0], all(x)],
    collections.deque: lambda x: [*collections.deque(x, 3), *collections.deque(iterable=x)],
    dict: lambda x: dict(rows(x)),
    collections.OrderedDict: lambda x: collections.OrderedDict(rows(x)),
    collections.defaultdict: lambda x: collections.defaultdict(lambda: x[0] ** 2, rows(x))["z"],
    zip: lambda x: list(zip(x, x[::-1], strict=True)),
    map: lambda x: list(map(operator.mul, x, x[::-1])),
    filter: lambda x: list(filter(is_small, x)),
    sorted: lambda x: [sorted(x), sorted(x, key=square)],
    functools.reduce: lambda x: functools.reduce(operator.mul, x),
    functools.cmp_to_key: lambda x: sorted(x, key=functools.cmp_to_key(lambda a, b: b - a)),
    itertools.chain: lambda x: list(itertools.chain(x, x * x)),
    itertools.product: lambda x: list(itertools.product(x, x[:2])),
    itertools.zip_longest: lambda x: list(itertools.zip_longest(x, x[:2], fillvalue=x[3])),
    itertools.compress: lambda x: list(itertools.compress(data=x, selectors=x > 0)),
    itertools.combinations: lambda x: list(itertools.combinations(iterable=x, r=2)),
    itertools.combinations_with_replacement: lambda x: list(
        itertools.combinations_with_replacement(x, 2)
    ),
    itertools.permutations: lambda x: list(itertools.permutations(x, 2)),
    itertools.islice: lambda x: list(itertools.islice(x, 1, 3)),
    itertools.cycle: lambda x: list(itertools.islice(itertools.cycle(x), 6)),
    itertools.pairwise: lambda x: list(itertools.pairwise(x)),
    itertools.tee: lambda x: [list(copy) for copy in itertools.tee(x)],
    itertools.takewhile: lambda x: list(itertools.takewhile(is_small, x)),
    itertools.dropwhile: lambda x: list(itertools.dropwhile(is_small, x)),
    itertools.filterfalse: lambda x: list(itertools.filterfalse(is_small, x)),
    itertools.groupby: lambda x: [(k, list(g)) for k, g in itertools.groupby(x, key=square)],
    operator.contains: lambda x: [x[0], operator.contains(list(x), x[1])],
    operator.countOf: lambda x: [x[0], operator.countOf(list(x), x[1])],
    operator.indexOf: lambda x: x[operator.indexOf(list(x), x[1])],
    bisect.bisect_left: lambda x: x[bisect.bisect_left(sorted(x), x[3] * 1.1)],
    bisect.bisect_right: lambda x: x[bisect.bisect_right(sorted(x), 0.3, key=square)],
    tuple.__new__: lambda x: tuple.__new__(tuple, x),
    heapq.heapify: heap_step(heapq.heapify),
    heapq.heappop: heap_step(heapq.heappop),
    heapq.heappush: heap_step(heapq.heappush, 1.1),
    heapq.heapreplace: heap_step(heapq.heapreplace, 1.1),
    heapq.heappushpop: heap_step(heapq.heappushpop, 1.1),
}
if hasattr(itertools, "batched"):
    USES[itertools.batched] = lambda x: list(itertools.batched(x, 3))
for _step in MOVERS:
    if _step.__name__.endswith("_max"):
        _takes_item = "push" in _step.__name__ or "replace" in _step.__name__
        USES[_step] = heap_step(_step, *[1.1] * _takes_item)


def changed(container, method, *args):
    getattr(container, method)(*args)
    return container if isinstance(container, dict) else sorted(container)


OTHER_USES = {
    "list.extend": lambda x: changed([], "extend", x),
    "list.__init__": lambda x: changed([], "__init__", x),
    "list.__iadd__": lambda x: changed([], "__iadd__", x),
    "list.__setitem__": lambda x: changed([0.0], "__setitem__", slice(1), x),
    "deque.extendleft": lambda x: changed(collections.deque(), "extendleft", x),
    "dict.update": lambda x: changed({}, "update", rows(x)),
    "dict.__ior__": lambda x: changed({}, "__ior__", rows(x)),
    "dict.fromkeys": lambda x: dict.fromkeys("ab", x[0]),
    "set.update": lambda x: changed(set(), "update", x),
    "set.symmetric_difference_update": lambda x: changed(set(), "symmetric_difference_update", x),
    "sum": lambda x: sum(x, start=x[0]),
    "prod": lambda x: math.prod(x),
    "fsum": lambda x: math.fsum(x),
    "max": lambda x: [max(x), max(x, key=is_small), max(*x), min([], default=x[0])],
    "divmod": lambda x: divmod(x[2], x[3]),
    "reversed": lambda x: list(reversed(x)),
    "iter": lambda x: next(iter(x)),
    "iter with a sentinel": lambda x: list(iter([None, *x].pop, None)),
    "accumulate": lambda x: list(itertools.accumulate(x, operator.mul, initial=x[0])),
    "starmap": lambda x: list(itertools.starmap(operator.mul, x.reshape(2, 2))),
    "from_iterable": lambda x: list(itertools.chain.from_iterable(x.reshape(2, 2))),
    "count": lambda x: list(itertools.islice(itertools.count(x[0], x[1]), 3)),
    "fromiter": lambda x: list(np.fromiter(map(square, x), float)),
    "insort": lambda x: [bisect.insort(ordered := sorted(x), x[0] * 1.1), ordered],
    "nlargest": lambda x: heapq.nlargest(2, x, key=square),
    "merge": lambda x: list(heapq.merge(sorted(x), sorted(x * x))),
    "operator.call": lambda x: operator.call(square, x[0]),
    "concat": lambda x: operator.concat([x[0]], [x[1]]),
    "iconcat": lambda x: operator.iconcat([x[0]], x),
    "itemgetter": lambda x: operator.itemgetter(0, 2)(x),
    "attrgetter": lambda x: operator.attrgetter("T.real")(x)[1],
    "methodcaller": lambda x: operator.methodcaller("sum", axis=0)(x * x),
    "generic alias": lambda x: list[float](x),
}


def weighted(use):
    def program(x):
        numbers = [leaf for leaf in trees.leaves(use(x)) if leaf is not None]
        return sum(math.sin(position + number) for position, number in enumerate(numbers))

    return program


def test_every_entry_that_needs_care_has_a_use():
    assert {callee for callee, mover in MOVERS.items() if mover is not MOVES} == USES.keys()


@pytest.mark.parametrize("callee", [*USES, *OTHER_USES], ids=lambda c: getattr(c, "__name__", c))
def test_values_keep_their_derivatives(callee):
    check(weighted(recorded({**USES, **OTHER_USES}[callee])))
