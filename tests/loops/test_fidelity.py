"""What leaves a kernel has the plain call's types and memory order, and it raises as that does."""

import math
import warnings

import numpy as np
import pytest
from scipy.linalg import solve_triangular

import s2sad
from tests.loops.agreement import assert_agrees, assert_close, normal


def left_by(function, *args, jit):
    """What the function gives beside its loss."""
    return s2sad.value_and_grad(function, has_aux=True, jit=jit)(*args)[0][1]


def mixed_numbers(x, level):
    total, first, state, best, seen = 0, math.inf, 1, [0, 0.0], []
    for i in range(len(x)):
        state = (state * 69069 + 1) % 65536
        if x[i] > level:
            total += x[i]
            first = min(first, i)
            state = state / 2
            best[0], best[1] = i, x[i]
        seen.append(np.abs(-total * 2))
    return total + x[0], (total, first, state, best, seen, first // 2 if state < 0 else -first)


@pytest.mark.parametrize("level", [-9.0, 0.5, 9.0])
def test_an_integer_stays_one_where_another_path_has_a_float(level, outcomes):
    x = normal(12)
    assert_close(left_by(mixed_numbers, x, level, jit=True), mixed_numbers(x, level)[1])
    assert outcomes == [None]


def complex_sums(x):
    left, right = 1j, 1j
    for value in x:
        left, right = left + value, value + right
    return left.real * right.real, (left, right)


def test_a_python_complex_stays_one_beside_a_float64(outcomes):
    assert list(map(type, left_by(complex_sums, normal(5), jit=True))) == [complex, np.complex128]
    assert outcomes == [None]


def integer_or_halved(x, factor, halves, as_array):
    state, made = 1, np.zeros(2)
    for _ in range(3):
        state = state * factor + 1
        if halves:
            state = state / 2
        if as_array:
            made = np.array([state, 2]) // 3 * x[0]
    return np.sum(made * x[0]), (state, made)


@pytest.mark.parametrize(
    ("args", "reason"),
    [((3, True, True), None), ((2**20 + 1, False, False), "large"), ((3, False, True), "dtype")],
)
def test_an_integer_that_a_float_cannot_stand_for_runs_as_python(args, reason, outcomes):
    x = normal(2)
    assert_close(left_by(integer_or_halved, x, *args, jit=True), integer_or_halved(x, *args)[1])
    assert reason in outcomes[0] if reason else outcomes == [None]


def at_a_tuple(field, place):
    middle, total = tuple(n // 2 for n in field.shape), 0.0
    field = field.copy()
    for rate in field[0] * 2:
        field[middle] -= rate
        total += np.sum(field[place] * rate)
    return total + np.sum(field**2)


@pytest.mark.parametrize("place", [(1, 3), [1, 3]])
def test_a_tuple_from_outside_is_no_integer_array(place, outcomes):
    assert_agrees(at_a_tuple, normal(5, 5), place)
    assert outcomes == [None]


STEPS = {
    "transposed": lambda a: np.sin(a.T),
    "mixed": lambda a: a.T + a,
    "copied": lambda a: a.T.copy(),
    "kept": lambda a: np.array(a.T),
    "product": lambda a: a.T @ a.T,
    "columns": lambda a: a[:, np.arange(4) // 2],
    "rows": lambda a: a[np.arange(4) // 2],
    "einsum": lambda a: np.einsum("ij,jk->ki", a, a),
    "solved": lambda a: solve_triangular(a + 4 * np.eye(4), a),
    "rolled": lambda a: np.roll(a, 1, 0),
}


@pytest.mark.parametrize("name", STEPS)
def test_memory_order(name, outcomes):
    step = STEPS[name]

    def stepped(a):
        for _ in range(len(a) - 3):
            a = step(a)
        return np.sum(a), a

    for a in (normal(4, 4), normal(4, 4).T):
        found, expected = left_by(stepped, a, jit=True), stepped(a)[1]
        assert_close(found, expected)
        assert found.strides == expected.strides
    assert (None in outcomes) == (name in ("mixed", "copied", "product", "rows", "rolled"))


def potentials(currents, matrix):
    total = 0.0
    for row in currents:
        total += np.sum(np.linalg.solve(matrix, row))
    return total


def test_a_matrix_that_is_singular_to_rounding_is_left_to_lapack(outcomes):
    laplacian = np.array([[3.0, -1.0, -2.0], [-1.0, 4.0, -3.0], [-2.0, -3.0, 5.0]])
    with pytest.raises(np.linalg.LinAlgError):
        potentials(normal(2, 3), laplacian)
    with pytest.raises(np.linalg.LinAlgError):
        s2sad.grad(potentials, jit=True)(normal(2, 3), laplacian)
    assert_agrees(potentials, normal(2, 3), np.diag([1e-20, 1.0, 1e20]))
    assert "singular" in outcomes[0] and outcomes[1] is None


def logarithms_at_once(x):
    return np.sum(np.log(x - 3.0))


def logarithms_in_turn(x):
    total = 0.0
    for value in x:
        total += np.log(value - 3.0)
    return total


@pytest.mark.parametrize("function", [logarithms_at_once, logarithms_in_turn])
def test_a_warning_that_is_set_to_raise_does(function):
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="log"):
        s2sad.grad(function, jit=True)(np.ones(3))


def chain(start, levels):
    x, path = start, [start]
    for level in levels:
        if level > 0:
            x = np.sin(x * level)
        path.append(x)
    path.reverse()
    path[1] *= 2  # which may be `x` too, or another item
    return sum(np.sum(np.sort(item) ** 2) for item in [*path, x]), (path, x, start)


@pytest.mark.parametrize("levels", [[1.0, 2.0, 3.0], [-1.0, 2.0, -1.0], [-1.0, -1.0]])
def test_a_list_of_arrays_outlives_its_loop(levels, outcomes):
    def observed(jit):
        function = s2sad.value_and_grad(chain, (0, 1), has_aux=True, jit=jit)
        (value, (path, *others)), gradients = function(normal(3), np.array(levels))
        return value, gradients, path, [a is b for a in path for b in [*path, *others]]

    assert_close(observed(jit=True), observed(jit=False))
    assert outcomes[0] is None


NOTHING_TO_SCALE = set()


def scaled_if_asked(x):
    for _ in range(3):
        x = 2 * x if NOTHING_TO_SCALE else np.sin(x)
    return np.sum(x)


def test_a_global_of_no_known_kind_is_not_taken_for_true():
    assert_agrees(scaled_if_asked, normal(3))


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def force(self, x, v):
        return -self.stiffness * np.sin(x)


class Damper:
    def __init__(self, friction, weights):
        self.friction, self.weights = friction, weights

    def force(self, x, v):
        return -self.friction * v * self.weights.sum()


def unlike_parts(p):
    parts = [Spring(p[0])]
    for value in p:
        parts.append(Damper(value, p[:2] ** 2) if value > 0.5 else Spring(value))
    x, v = 1.0, 0.0
    for _ in range(20):
        for part in parts:
            v += 0.01 * part.force(x, v)
        x += 0.1 * v
    return x


def test_a_list_of_unlike_objects(outcomes):
    assert_agrees(unlike_parts, np.array([0.3, 0.9, 0.2, 1.4]))
    assert outcomes == [None]
    assert_agrees(unlike_parts, np.array([0.3, 0.1, 0.2, 0.4]))  # one class is missing
