"""Forward mode with no memory, on which second derivatives are as explicit as first ones."""

import bisect
import heapq
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.linalg

import s2sad
from s2sad.api.curvature import Curvature
from tests.conformance.test_conformance import CASES
from tests.conformance.trees import clone

PROGRAMS = [name for name in CASES if name.startswith("programs.")]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_has_plain_forward_code(name):
    case = CASES[name]
    call = Curvature(case.function, 0, jit=False).explicit_call(clone(case.args), {})
    assert call is not None


@dataclass
class Spring:
    stiffness: float
    rest: np.ndarray


def shared_rows(model):
    """Views, containers and writes, which the tangents must share just as the values do."""
    spring, grid = model["spring"], np.outer(model["load"], model["spring"].rest)
    rows = {"first": grid[0], "all": [grid[0], grid[1]]}
    for _ in range(model["passes"]):
        rows["first"] *= np.sin(spring.stiffness * rows["all"][1])
        rows["all"].append(grid.sum(axis=0))
    square = grid @ grid.T + np.eye(2)
    return (
        np.linalg.slogdet(square)[1] + scipy.linalg.expm(square / 9)[0, 1] * rows["all"][-1].std()
    )


MODEL = {
    "spring": Spring(0.7, np.array([0.3, -1.1, 0.8])),
    "load": np.array([1.2, 0.4]),
    "passes": 3,
}


def of_vector(v):
    return shared_rows({"spring": Spring(v[0], v[1:4]), "load": v[4:], "passes": 3})


def hessian_by_differences(step=1e-6):
    v, gradient = np.array([0.7, 0.3, -1.1, 0.8, 1.2, 0.4]), s2sad.grad(of_vector)
    return np.array([gradient(v + d) - gradient(v - d) for d in step * np.eye(6)]) / (2 * step)


@pytest.mark.parametrize("jit", [False, True])
def test_a_product_in_a_nested_argument(jit):
    assert Curvature(shared_rows, 0, jit).explicit_call((MODEL,), {})
    v = np.arange(1.0, 7.0)
    direction = {"spring": Spring(v[0], v[1:4]), "load": v[4:], "passes": None}
    found = s2sad.hvp(shared_rows, jit=jit)(MODEL, direction)
    flat = np.hstack([found["spring"].stiffness, found["spring"].rest, found["load"]])
    np.testing.assert_allclose(flat, hessian_by_differences() @ v, rtol=1e-6)


def test_the_blocks_of_a_hessian_in_a_nested_argument():
    blocks, expected = s2sad.hessian(shared_rows)(MODEL), hessian_by_differences()
    np.testing.assert_allclose(blocks["load"]["spring"].rest, expected[4:, 1:4], atol=1e-8)
    np.testing.assert_allclose(blocks["spring"].stiffness["load"], expected[0, 4:], rtol=1e-6)


def test_a_tangent_is_left_as_it_was_given():
    direction = {"spring": Spring(1.0, np.ones(3)), "load": np.ones(2), "passes": None}
    s2sad.jvp(shared_rows, (MODEL,), (direction,))
    assert direction["spring"].rest.tolist() == [1, 1, 1]


def test_a_kink_whose_slope_is_never_used_is_rewritten_once():
    def loss(x):
        _, middle, _ = np.clip(x, -0.45, 0.85)
        return np.sum(x**3) * (middle < 1)

    x = np.array([0.3, -0.2, 0.6])
    np.testing.assert_allclose(s2sad.hvp(loss)(x, np.ones(3)), 6 * x)


def by_sorting(x):
    squares = [a * a for a in x]
    squares.sort()
    return squares[0] * squares[2]


def by_a_heap(x):
    squares = []
    for a in x:
        heapq.heappush(squares, a * a)
    return heapq.heappop(squares) * squares[0]


def by_insertion(x):
    squares = []
    for a in x:
        bisect.insort(squares, a * a)
    return squares[0] * squares[2]


def by_deletion(x):
    squares, table = [a * a for a in x], {i: x[i] ** 3 for i in range(4)}
    del squares[1], table[2]
    return squares[1] * sum(table.values())


def with_keys_for_items(x):
    table, items = {i + 1.5: x[i] for i in range(3)}, [x[3]]
    items.extend(table)
    return items[0] ** 2 * items[1]


def with_keys_added(x):
    table, items = {i + 1.5: x[i] for i in range(3)}, [x[3]]
    items += table
    return items[0] ** 2 * items[1]


def by_extremes(x):
    top, low = x[:3] * x[3], np.full((2, 2), 1.0)
    np.maximum.at(top, [0, 0, 2, 1], x**2)
    np.fmin.at(low, (np.array([0, 1, 1]), 1), x[1:] ** 3)
    np.minimum.at(top, 2, 0.1)
    return np.sum(top**3) * np.sum(low**2)


@pytest.mark.parametrize(
    "f",
    [
        by_extremes,
        by_sorting,
        by_a_heap,
        by_insertion,
        by_deletion,
        with_keys_for_items,
        with_keys_added,
    ],
)
def test_tangents_go_where_their_values_go(f):
    x, v = np.array([0.7, 1.3, 0.4, 1.9]), np.array([0.3, -0.8, 0.5, 0.2])
    assert s2sad.jvp(f, (x,), (v,))[1] == pytest.approx((f(x + 1e-6 * v) - f(x - 1e-6 * v)) / 2e-6)
    ahead, behind = (s2sad.grad(f)(x + step * v) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(s2sad.hvp(f)(x, v), (ahead - behind) / 2e-6, atol=1e-7)
