"""Random programs, on a batch of items or of directions, against a loop over them."""

import os
import random

import numpy as np
import pytest

import s2sad
from s2sad_rules.runtime.memory import trees
from tests.batches import is_batched
from tests.fuzz.compare import Point, Unfit, load
from tests.fuzz.generate import program

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = range(400 if os.environ.get("S2SAD_TEST_ALL") else 16)


def on_copies(text):
    """The program with a new `f`, which leaves its arrays alone. Otherwise few could be batched."""
    names = list(Point(load(text), 0).arguments())
    copies = [f"{name}.copy()" if name in "uvewyxmn" else name for name in names]
    wrapper = f"def f({', '.join(names)}):\n    return writer({', '.join(copies)})\n"
    return text.replace("def f(", "def writer(") + wrapper


def over_items(derive):
    def call(point):
        items = [point.args(distance) for distance in (0.0, 1e-3, -2e-3)]
        columns = zip(*map(trees.leaves, items), strict=True)
        stacked = trees.mapped(lambda _: np.array(next(columns)), items[0])
        axes = tuple(0 if i in point.positions else None for i in range(len(stacked)))
        args = [
            x if axis is None else y for x, y, axis in zip(items[0], stacked, axes, strict=True)
        ]
        return s2sad.vmap(derive(point.module.f, point.positions), axes)(*args)

    return call


def over_directions(mode):
    def call(point):
        if any(map(np.iscomplexobj, trees.leaves([point.args()[i] for i in point.positions]))):
            raise Unfit
        return s2sad.jacobian(point.module.f, point.positions, mode=mode)(*point.args())

    return call


CALLS = {
    "vmap": over_items(lambda f, _: f),
    "vmap of grad": over_items(s2sad.value_and_grad),
    "columns": over_directions("forward"),
    "rows": over_directions("reverse"),
}


@pytest.mark.parametrize("form", CALLS)
def test_random_programs(form):
    batched = 0
    for seed in SEEDS:
        try:
            point = Point(load(text := on_copies(program(random.Random(seed)))), 0)
            if "state" not in point.module.CHOSEN:
                batched += is_batched(text, lambda: CALLS[form](point))  # noqa: B023
        except (Unfit, s2sad.UnsupportedError):
            continue
    assert batched > len(SEEDS) / 10
