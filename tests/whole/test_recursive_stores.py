"""A function that recurses may fill the containers that it is given, and stay in the kernel."""

import collections

import numpy as np
import pytest

import s2sad
from tests.loops.agreement import assert_agrees, normal

PARENTS = np.array([-1, 0, 1, 0, 3, 3, 1, 6])


def price(step, rises, x, known):
    if (step, rises) not in known:
        if step == 6:
            known[step, rises] = np.log1p(np.exp(x[0] + x[1] * rises))
        else:
            up, down = price(step + 1, rises + 1, x, known), price(step + 1, rises, x, known)
            known[step, rises] = x[2] * up + x[3] * down
    return known[step, rises]


def memoises(x):
    known = {}
    return price(0, 0, x, known) * known[3, 1]


def split(x, leaves):
    if len(x) == 2:
        leaves.append(x)
    else:
        split(x[::2], leaves)
        split(np.tanh(x[1::2]), leaves)


def collects_views_and_writes_through_them(x):
    x, leaves = x * 2, [np.zeros(2)]
    split(x, leaves)
    leaves[1][0] = np.sin(x[3])
    return sum(k * np.sum(leaf**2) for k, leaf in enumerate(leaves)) * x[0]


def descend(level, grids):
    if level + 1 < len(grids):
        grids[level + 1] = np.sin(grids[level][::2])
        descend(level + 1, grids)
        grids[level][::2] += grids[level + 1] ** 2


def replaces_placeholders(x):
    grids = [x.copy(), None, None]
    descend(0, grids)
    return np.sum(grids[0] ** 2) + (0.0 if grids[2] is None else grids[2][1])


class Tracer:
    def __init__(self, x):
        self.x, self.total, self.last = x, 0, None

    def bounce(self, energy, depth):
        self.total += energy * self.x[depth]
        self.last = energy
        if depth:
            self.bounce(np.sin(energy + self.x[0]), depth - 1)
            self.bounce(energy * self.x[1], depth - 1)


def changes_its_attributes(x):
    tracer = Tracer(x)
    tracer.bounce(1.0, 5)
    return tracer.total * (1.0 if tracer.last is None else tracer.last)


def gathers_up_a_tree(x):
    children, currents = collections.defaultdict(list), {}
    for node, parent in enumerate(PARENTS):
        children[parent].append(node)

    def gather(node):
        currents[node] = np.exp(1j * x[node])
        for child in children[node]:
            currents[node] += x[child] * gather(child)
        return currents[node]

    gather(0)
    return sum(node * abs(current) ** 2 for node, current in currents.items())


@pytest.mark.parametrize(
    "function",
    [
        memoises,
        collects_views_and_writes_through_them,
        replaces_placeholders,
        changes_its_attributes,
        gathers_up_a_tree,
    ],
)
def test_it_is_all_compiled_and_agrees(function, outcomes):
    assert_agrees(function, normal(8))
    assert outcomes == [None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, jit=True), normal(8))
