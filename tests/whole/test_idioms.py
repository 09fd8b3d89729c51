"""Everyday ways to write a loop, none of which may cost it its kernel."""

import cmath
import collections
import copy
import itertools
import math

import numpy as np
import pytest
from scipy import linalg, sparse, special

import s2sad
from s2sad.native.scalar import code
from tests.loops.agreement import assert_agrees, assert_close, normal

PARENTS = [-1, 0, 1, 0, 3, 3, 1, 6, 7, 2]
PLACES = np.array([0, 2, 2])
LAYERS = 2
FITS = {"crown": [0.3, -1.0, 0.5], "flint": [2.0, -0.7], "unused": [1.0]}
WEIGHTS = {"w0": normal(5, 4), "w1": normal(3, 5)}
OPERATORS = [normal(4, 4, seed=k) + 1j * normal(4, 4, seed=k + 20) for k in range(10)]
HOPPING = sparse.csr_matrix(np.triu(normal(4, 4)))
BANDS = sparse.diags([1.0, -2.0], [0, 1], shape=(4, 4))


def reads_a_list_before_it_fills_it(x):
    chain, basis = [], []
    for bone, parent in enumerate(PARENTS):
        local = np.sin(x + bone)
        chain.append(local if parent < 0 else chain[parent] * local)
        for earlier in basis:
            local = local - 0.1 * (local @ earlier) * earlier
        basis.append(local)
    return np.sum(chain) + np.sum(basis)


def scatters(x):
    y, z = x.copy(), x + 0j
    for _ in range(3):
        np.subtract.at(y, PLACES, y[:3] ** 2)
        np.subtract.at(y, PLACES, PLACES.astype(np.uint8))
        np.add.at(z, PLACES, 1j * y[1:])
    return np.sum(y * np.append(*np.split(z, [1])[::-1]).imag)


def writes_results_in_place(x):
    y, matrix = x.copy(), np.outer(x, np.cos(x))
    for _ in range(3):
        np.dot(matrix, y, out=y)
        np.fill_diagonal(matrix, np.sin(y))
        np.copyto(y, matrix[0], where=x > 0)
        matrix.flat[::3] += matrix.flat[1] * copy.deepcopy(y)[0]
        kept = np.cumsum(np.tanh(matrix), axis=0, out=matrix)
        kept[np.s_[:, 1]] *= 0.5
    return np.sum(matrix * y) * math.prod(x)


def makes_its_keys(x):
    for layer in range(LAYERS):
        x = np.tanh(WEIGHTS[f"w{layer}"] @ x)
    return sum(x["xyz".index(name)] ** 2 for name in "xz")


def searches(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i] ** 2 if i in {0, 3} or i not in PLACES else x[x.tolist().index(max(x))]
    return total


def has_a_list_of_complex_matrices(x):
    state = x + 0j
    for k, matrix in enumerate(OPERATORS):
        state = state + 0.1 * matrix @ OPERATORS[k // 2] @ state
    return np.vdot(state, state).real


def combines_sparse_matrices(x):
    z = x + 0j
    for step in range(3):
        z = z - 0.1j * (HOPPING + x[step] * HOPPING.T / 2) @ z
        x = -HOPPING * np.sin(x) + HOPPING.data[HOPPING.indptr[step]]
    return np.sum(z.imag * x)


def runs_through_indices(x):
    matrix = np.outer(x, x[1:])
    return sum(matrix[i, j] * math.sin(i + 2 * j) for i, j in np.ndindex(matrix.shape))


def applied(gate, state, *wires):
    count = len(wires)
    moved = np.tensordot(gate, state, axes=(list(range(count, 2 * count)), wires))
    return np.moveaxis(moved, range(count), wires)


def turns_qubits(x):
    state = np.exp(1j * np.arange(2**9)).reshape([2] * 9)
    for wire in range(9):
        state = applied(np.exp(1j * wire * x).reshape(2, 2), state, wire) / 2
        state = applied(OPERATORS[0].reshape(2, 2, 2, 2) / 3, state, wire, (wire + 4) % 9)
    return np.vdot(state, np.flip(state, 3)).real


def picks_axes_by_data(x):
    block = np.sin(np.arange(48.0).reshape(2, 3, 1, 4, 2) * x[:, None])
    for parent in PARENTS:
        axis = parent % 5
        block = np.flip(np.swapaxes(block, axis, -2), axis - 5) * x[0] + np.sin(block).flat[3]
        block = block.transpose([(k + axis) % 5 for k in range(5)]).copy()
    return np.sum(np.ravel(block) ** 2 * np.arange(48))


def picks_a_list_by_name(x):
    for step in range(20):
        x = np.sin(np.polyval(FITS["flint" if x[step % 4] > 0 else "crown"], x))
    return np.sum(x)


def fills_a_list_backward(x):
    costs = [None] * 21
    costs[20] = np.outer(x, x)
    for step in range(19, -1, -1):
        costs[step] = np.sin(costs[step + 1]) + x
    return np.trace(costs[0])


def traced(x, start):
    for value in x:
        start = start + np.sin(value * start)
        if start[0] > 2:
            return None
    return start


def skips_what_returns_none(x):
    found = [traced(x, x[:2] + k / 3) for k in range(12)]
    return np.sum(np.array([one for one in found if one is not None]) ** 2)


def avoids_what_it_has_chosen(x):
    table, chosen, total = np.outer(x, np.cos(x)), [], 0.0
    for skipped in (None, 1, None):
        scores = np.abs(table[0])
        scores[chosen] = 0
        chosen.append(int(np.argmax(scores)))
        total += np.sum(table[np.ix_(x > 0, chosen)]) * (chosen[-1] != skipped)
    return total


class Run:
    def __init__(self, total):
        self.total, self.count = total, 1


def merges_runs(x):
    runs = []
    for value in np.outer(x, x).ravel():
        runs.append(Run(value))
        if len(runs) > 2 and runs[-2].total > value:
            runs[-3].total += runs[-2].total * value
            runs[-3].count += 2
            del runs[-2:]
    del runs[0]
    return sum(run.total**2 / run.count for run in runs)


def spreads_its_axes(x):
    table = np.outer(x, x[1:])
    down, across = np.meshgrid(*(np.arange(n) * x[0] for n in table.shape), indexing="ij")
    return total_of(np.sin(down + 2 * across) * table)


def total_of(table):
    return np.sum(table**2)


def weighs_exponentials(x):
    total = special.logsumexp(x, b=x**2)
    for step in range(3):
        table = np.outer(x + step, 30 * x)
        total += x @ special.logsumexp(table, axis=1, b=np.exp(x) * (np.arange(4) != step))
        total += special.logsumexp(table, 0, np.cos(x[0]), keepdims=True)[0, step]
    return total


@pytest.mark.parametrize(
    "function",
    [
        turns_qubits,
        picks_axes_by_data,
        picks_a_list_by_name,
        weighs_exponentials,
        avoids_what_it_has_chosen,
        merges_runs,
        spreads_its_axes,
        skips_what_returns_none,
        fills_a_list_backward,
        reads_a_list_before_it_fills_it,
        scatters,
        writes_results_in_place,
        makes_its_keys,
        searches,
        has_a_list_of_complex_matrices,
        combines_sparse_matrices,
        runs_through_indices,
    ],
)
def test_it_is_all_compiled_and_agrees(function, outcomes):
    assert_agrees(function, normal(4))
    assert outcomes == [None]
    assert "is one kernel." in s2sad.explain(s2sad.grad(function, jit=True), normal(4))


def test_scipy_multiplies_by_the_other_formats_in_a_combination(outcomes):
    def f(x):
        return np.sum(np.sin((x[0] * BANDS - HOPPING) @ x))

    assert_agrees(f, normal(4))
    assert outcomes == [None]


@pytest.mark.parametrize("least_size", ["16384", "0"], ids=["whole", "region"])
def test_a_list_of_complex_arrays_that_varies(least_size, monkeypatch):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", least_size)

    def f(matrices, x):
        for matrix in matrices:
            x = x + 0.1 * matrix @ x
        return np.sum(x.real * x.imag)

    assert_agrees(f, OPERATORS, normal(4) + 1j)


def test_a_list_that_is_never_filled_raises():
    def f(x):
        seen = []
        for item in x:
            x = x * (seen[0] if item > 0 else 2)
        return np.sum(x)

    with pytest.raises(IndexError):
        s2sad.grad(f, jit=True)(np.array([-1.0, 1.0]))


def test_an_integer_that_decides_the_code_may_change_between_calls(outcomes):
    def f(x, axis, depth):
        layers = (np.sin(x), np.cos(x[0]), x[:, :1])
        return sum(np.sum(np.sum(layers[k], axis=axis) ** 2) for k in range(depth))

    gradient, x = s2sad.value_and_grad(f, jit=True), normal(3, 4)
    for axis, depth in [(0, 3), (0, 3), (-1, 3), (-1, 2), (0, 3)]:
        assert_close(gradient(x, axis, depth), s2sad.value_and_grad(f)(x, axis, depth))
    assert set(outcomes) <= {None, "again"}
    with pytest.raises(np.exceptions.AxisError):
        gradient(x, 20, 3)


def test_ndindex_of_a_negative_size_raises():
    def f(x, n):
        return sum(x * i * j for i, j in np.ndindex(2, n))

    assert s2sad.grad(f)(1.0, 3) == 3 and "memory" not in s2sad.source(f, 1.0, 3)
    with pytest.raises(ValueError, match="negative"):
        s2sad.grad(f)(1.0, -1)


def logged(x, history, earlier):
    for step in range(3):
        x = np.sin(x) + len(earlier)
        history.append((step, float(x[0]), 2 * x))
    return np.sum(x)


def test_a_history_from_outside_gets_each_item_once(outcomes):
    gradient, found, expected = s2sad.grad(logged, jit=True), [], []
    for _ in range(3):
        assert_close(gradient(normal(4), found, [1]), s2sad.grad(logged)(normal(4), expected, [1]))
    assert_close(found, expected)
    assert len(found) == 9 and set(outcomes) <= {None, "again"}


def test_a_history_that_is_read_under_another_name():
    found, expected = [], []
    value = s2sad.value_and_grad(logged, jit=True)(normal(4), found, found)[0]
    assert_close((value, found), (logged(normal(4), expected, expected), expected))


def test_a_history_holds_the_array_itself():
    def f(x, given, history):
        y = x * 2
        for _ in range(2):
            history.append(y if given is None else given)
            y *= 2
        return np.sum(y)

    for given in (None, normal(3)):
        history = []
        s2sad.grad(f, jit=True)(normal(3), given, history)
        assert history[0] is history[1] and (given is None or history[0] is given)


def test_what_only_steers_has_no_reverse_code(kernels):
    def f(x, centres):
        return np.sum(x[np.argmax(x @ centres, axis=0)] ** 2)

    assert_agrees(f, normal(30, 6), normal(6, 7), argnums=(0, 1))
    assert code.Product not in map(type, code.walk(kernels[-1].program.reverse))


@pytest.mark.parametrize("row", [[-np.inf] * 3, [np.inf, 1, np.inf], [2, 0, 0], [0, 2, 2]])
def test_the_first_of_equal_extremes_is_found(row):
    def f(x, keys):
        found = [x[np.argmax(y)] * x[np.argmin(y)] ** 2 for y in (keys, keys > 1)]
        return sum(found) + x[np.argmin(np.uint8(255) * (keys == keys))]

    assert_agrees(f, normal(3), np.array(row))


def test_a_deep_list_of_weights_and_biases_and_a_default_argument(outcomes):
    def layer(x, weights, bias, squash=np.tanh, gain=PLACES):
        return gain[1] * squash(x @ weights + bias)

    def applied(function, *args):
        return function(*args)

    def f(params, x):
        for i in range(0, len(params), 2):
            x = applied(layer, x, params[i], params[i + 1])
        return np.sum(x**2)

    params = [normal(*shape, seed=k) for k in range(6) for shape in [(3, 3), (3,)]]
    assert_agrees(f, params, normal(5, 3))
    assert outcomes == [None]


def test_what_follows_a_large_factorisation_is_compiled_once(kernels):
    def f(a, y):
        factor = linalg.cho_factor(a @ a.T + np.eye(len(a)), lower=True)
        return y[:, 0] @ linalg.cho_solve(factor, y[:, 1]) + np.sum(linalg.cho_solve(factor, y))

    assert_agrees(f, normal(60, 60), normal(60, 5))
    assert len(kernels) == 1


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_sparse_matrices_add_in_their_own_dtype(dtype):
    def f(x, links):
        return np.sum(np.sin((links + links.T) @ x - (links - links.T * 0.1) @ x))

    assert_agrees(f, normal(4), sparse.csr_array((200 * (normal(4, 4) > 0)).astype(dtype)))


def test_a_history_that_is_read_through_a_list_of_lists():
    def f(x, histories):
        for i in range(4):
            x = x * histories[i % 2][-1]
            histories[0].append(0.5 * i + 1)
        return np.sum(x)

    assert_agrees(f, normal(3), [[2.0], [3.0]])


def test_a_list_in_a_tuple_stays_a_list():
    def f(x, history):
        for i in range(2):
            history.append((i, row := [1.0]))
            row.append(2.0)
        return np.sum(x) * len("%s" % ([1],)) * (1 + (np.float32(0.1) in {0.1, 5.0}))  # noqa: UP031

    assert_agrees(f, normal(3), [])


def test_eigenvectors_whose_first_entry_is_tiny():
    def f(h, state):
        values, vectors = np.linalg.eigh(h)
        state = vectors @ (np.exp(-0.3j * values) * (vectors.conj().T @ state))
        return np.abs(state) ** 2 @ np.arange(len(state))

    h = np.diag(np.arange(16.0)) + 0.1j * (np.eye(16, k=1) - np.eye(16, k=-1))
    state, step = normal(16) + 1j * normal(16, seed=1), normal(16, 16) + 0j
    assert_agrees(f, h, state)
    with pytest.raises(s2sad.UnsupportedError, match="tiny entry"):
        s2sad.jvp(lambda a: f(a, state), (h,), (step,))


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("coupling", [1e-3, 1e-5, 1e-7, 1e-9, 1e-13])
def test_curvature_of_eigenvectors_whose_first_entry_is_tiny(coupling, jit):
    def f(x, h, change):
        values, vectors = np.linalg.eigh(h + x[0] * change)
        return np.sum(values * np.abs(vectors[1]) ** 2 * np.arange(4))

    h, change = (normal(4, 4, seed=k) + 1j * normal(4, 4, seed=k + 1) for k in (0, 2))
    h[1:, 0] *= coupling
    slopes = [s2sad.grad(f)(np.array([step]), h, change) for step in (1e-5, -1e-5)]
    found = s2sad.hvp(f, jit=jit)(np.zeros(1), np.ones(1), h, change)
    np.testing.assert_allclose(found, (slopes[0] - slopes[1]) / 2e-5, rtol=1e-6)


def test_a_fast_turn_of_phase_in_a_tangent_inside_a_gradient_is_refused():
    def entry(t):
        h = np.array([[3, 0, 0], [1e-4 - 1j * t, 1, 0], [0, 0.5, 0]])
        return np.linalg.eigh(h)[1][1, 0].imag

    with pytest.raises(s2sad.UnsupportedError, match="tiny entry"):
        s2sad.grad(lambda w: w * s2sad.jvp(entry, (1e-4,), (1.0,))[1])(2.0)


def test_flat_reads_a_view_of_its_own_array_as_it_writes():
    def f(x):
        y = 2 * x
        y.flat[1:3] = y[:2]
        y.flat[[2, 3]] = y[1:3]
        return np.sum(y)

    assert_agrees(f, normal(4))
    assert_close(s2sad.grad(f)(normal(4)), np.array([f(unit) for unit in np.eye(4)]))


Dose = collections.namedtuple("Dose", "time amount")
BASES = {"A": 0, "C": 1, "G": 2, "T": 3}


def mixes_complex_arrays_with_lists(x):
    matrix = np.array([[cmath.cos(x[0]), 1j * cmath.sqrt(x[1])], [x[2], 1]])
    return np.sum(np.angle((matrix @ [1, 1.5]) * (x[:2] * [1j, 2]), deg=True))


def sums_the_terms_that_it_has_met(x):
    terms = collections.defaultdict(float)
    for a, b in itertools.product(x, x[1:]):
        terms["pairs"] += a * b
    terms["ends"] = math.hypot(*x[:2])
    return sum(terms.values()) * dict(zip(["a", "b", "c", "d"], x, strict=False))["c"]


def walks_a_tree(x):
    scale = np.cos(x)

    def weight(node, power=1):
        return scale[node % 4] ** power

    def depth(node):
        return 0.0 if node < 0 else np.sin(weight(node) + depth(PARENTS[node]))

    total = depth(8)
    scale = scale * x
    return total * depth(5)


@pytest.mark.parametrize(
    "function", [mixes_complex_arrays_with_lists, sums_the_terms_that_it_has_met, walks_a_tree]
)
def test_these_are_compiled_too(function, outcomes):
    test_it_is_all_compiled_and_agrees(function, outcomes)


def test_a_long_string_is_data(outcomes, kernels):
    def f(x, gene):
        return sum(x[BASES[a]] * i * (1 + (gene[i - 1] == "G")) for i, a in enumerate(gene))

    for gene in ("ACGT" * 9, "TTGCAGA" * 5):
        assert_agrees(f, normal(4), gene)
    assert len(kernels) == 1 and set(outcomes) <= {None, "again"}


@pytest.mark.parametrize("least_size", ["16384", "0"], ids=["whole", "region"])
def test_lists_of_lists_of_records(least_size, monkeypatch, kernels):
    monkeypatch.setenv("S2SAD_JIT_MIN_SIZE", least_size)

    def f(regimens, rate):
        total = 0.0
        for i, doses in enumerate(regimens):
            for dose in doses:
                total += i * dose.amount * math.exp(-rate * dose.time)
        return total

    regimens = [[Dose(0.5 * k, 1.0 + i * k) for k in range(1 + i % 5)] for i in range(12)]
    assert_agrees(f, regimens, 0.3, argnums=(0, 1))
    assert kernels


def test_a_quadrature_rule_is_made_in_python(outcomes):
    def f(x):
        nodes, weights = np.polynomial.legendre.leggauss(5)
        return sum(w * np.sum(np.sin(x * t)) ** 2 for t, w in zip(nodes, weights, strict=True))

    assert_agrees(f, normal(3))
    assert outcomes == [None]


ON_THE_CUT = [
    lambda x: x * (1 + 0j),
    lambda x: (x + 0j) * -1.0,
    lambda x: -(x + 0j) * 2.0,
    lambda x: (x + 0j) / -2.0,
    lambda x: np.conj(x + 0j) / x[::-1],
    lambda x: -np.eye(3) @ (x + 0j),
    lambda x: np.outer(x, x + 0j),
    lambda x: np.cross(np.conj(x + 0j), x**2),
    lambda x: np.cumsum(np.conj(x + 0j)),
    lambda x: float(x[0]) * (1 + 0j),
]


@pytest.mark.parametrize("made", ON_THE_CUT)
def test_a_real_factor_leaves_a_root_on_numpys_side_of_the_cut(made, outcomes):
    assert_agrees(lambda x: np.sum(np.sqrt(made(x)).imag), np.array([-1.0, 2.0, -3.0]))
    assert outcomes == [None]
