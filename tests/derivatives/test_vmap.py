import collections
import dataclasses
import functools
import math
import pickle
import tracemalloc

import numpy as np
import pytest

import s2sad
from s2sad import grad, hessian, jacobian, vmap
from s2sad.api import loops
from s2sad.batching import runs
from s2sad.testing import fake_device

rng = np.random.default_rng(0)
W, ROWS, LABELS = rng.normal(size=3), rng.normal(size=(11, 3)), rng.integers(0, 3, 11)
close = functools.partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-12, strict=True)


def looped(f, *args, axes=None):
    pairs = list(zip(args, axes or [0] * len(args), strict=True))
    return np.stack([f(*[x if axis is None else x[i] for x, axis in pairs]) for i in range(11)])


@pytest.fixture
def no_loop(monkeypatch):
    monkeypatch.delattr(loops.Loop, "listed")
    monkeypatch.delattr(loops.Loop, "stacked")


def relax(w, x):
    """It branches, loops until a condition holds, and writes."""
    u = x.copy()
    while np.sum(u**2) > 0.1:
        u[1:] -= 0.1 * w[1:] ** 2 * u[1:]
        u *= 0.7 if u[0] > 0 else 0.8
    return np.sum(np.sin(u) * w)


def test_axes_and_nesting():
    def f(p, scale, shift=0):
        return {"sum": p["a"] + p["b"] * scale + shift, "pair": (p["a"].sum(), None)}

    p = {"a": ROWS.T, "b": W}
    found = vmap(f, ({"a": -1, "b": None}, 0), {"sum": 1, "pair": 0})(p, LABELS, shift=1)
    close(found["sum"], (ROWS + np.outer(LABELS, W) + 1).T)
    close(found["pair"][0], ROWS.sum(axis=1))
    assert found["pair"][1] is None
    close(vmap(vmap(np.dot, (None, 0)), (0, None))(ROWS, ROWS), ROWS @ ROWS.T)
    close(pickle.loads(pickle.dumps(vmap(relax, (None, 0))))(W, ROWS[:1]), [relax(W, ROWS[0])])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: vmap(np.add)(ROWS, W), ValueError, r"lengths are \[11, 3\]"),
        (lambda: vmap(np.add, (0,))(W, W), ValueError, "1 entries, but the call has 2"),
        (lambda: vmap(np.add)(W, 1.0), TypeError, "None for it in in_axes"),
        (lambda: vmap(np.sin, None)(W), ValueError, "maps no array"),
        (lambda: vmap(np.sin, 1)(W), ValueError, "out of bounds"),
        (lambda: vmap(np.sin, 0.0)(W), TypeError, "needs an integer"),
        (lambda: vmap(np.sin)(W[:0]), ValueError, "above zero"),
        (lambda: vmap(str)(W), TypeError, "not a str"),
        (lambda: vmap(np.arange)(np.array([1, 2, 2])), ValueError, "one shape"),
        (lambda: vmap(lambda x: {x > 0: x})(np.array([1, -1])), ValueError, "nested alike"),
        (lambda: vmap(lambda x: math.log(x))(np.array([1.0, -1.0])), ValueError, "domain|positive"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_side_effects_happen_once_and_in_order(capsys):
    seen, total, count = [], np.zeros(3), 0

    def counts(x):
        nonlocal count
        count += 1
        return x * count

    def doubles(x):
        x *= 2
        return x[0]

    draws, twin = np.random.default_rng(1), np.random.default_rng(1)
    close(vmap(lambda x: x + draws.normal())(W), W + twin.normal(size=3))
    close(vmap(counts)(W), W * [1, 2, 3])
    close(vmap(lambda x: seen.append(x) or len(seen) * x)(W), W * [1, 2, 3])
    close(vmap(lambda i: np.add.at(total, i, 1.0) or total[0])(np.array([0, 1, 0])), [1.0, 1, 2])
    close(vmap(lambda x: np.add(total, x, out=total)[2])(W), np.cumsum(W))
    close(vmap(doubles)(rows := ROWS.copy()), 2 * ROWS[:, 0])
    close(rows, 2 * ROWS)
    vmap(lambda i: print(i) or i)(np.arange(3))
    assert capsys.readouterr().out == "0\n1\n2\n" and len(seen) == count == 3


def guarded(x):
    try:
        return math.sqrt(x)
    except Exception:
        return -1.0


def through_a_view(x):
    table = np.outer(x, x)
    table[np.argmax(x)][0] = 5
    return table


def boxed(x):
    first = second = np.array(x[0])
    first += 1
    return second


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x if isinstance(x, np.ndarray) else -x,
        lambda x: x * (type(x[0]) is np.float64),
        lambda x: guarded(x[0]),
        lambda x: x[x > 0].sum(),
        lambda x: len(f"{x[0]:.1f}"),
        through_a_view,
        boxed,
    ],
)
def test_code_cannot_tell_a_batch_from_an_item(f):
    close(vmap(f)(ROWS), looped(f, ROWS))


@dataclasses.dataclass
class Oscillator:
    start: np.ndarray
    step: float = 0.1

    @property
    def half(self):
        return self.step / 2

    def __call__(self, p):
        state, path = self.start.copy(), np.zeros((5, 2))
        for t in range(5):
            state[1] -= self.half * math.exp(p[0]) * max(state[0], p[1])
            state[0] += self.step * state[1]
            path[t] = state
        return path


Fit = collections.namedtuple("Fit", "slope spread")


@pytest.mark.parametrize(
    "f",
    [
        Oscillator(np.array([1.0, 0.0])),
        lambda x: np.linalg.solve(np.eye(3) + np.outer(x, x), W) @ ROWS.T,
        lambda x: np.array([[x[0], 1], [float(x[1]), x @ x]]).T.ravel(),
        lambda x: Fit(np.interp(0.5, [0, 1, 2], x), x.std()).slope,
        lambda x: ROWS[np.argmax(x), 1] + (x.astype(np.float32) * 2)[::-1],
    ],
)
def test_array_code_runs_once_on_the_batch(f, no_loop):
    close(vmap(f)(ROWS), looped(f, ROWS))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "f",
    [
        lambda x: float(x.sum()) / 3,
        lambda x: float(x[0]) * x,
        lambda x: np.copysign(1.0, float(x[0] * 0)),
    ],
)
def test_float_gives_pythons_number(f, dtype):
    rows = ROWS.astype(dtype)
    close(vmap(f)(rows), looped(f, rows))


def cross_entropy(layers, x, label):
    for weight, bias in layers:
        x = np.tanh(x @ weight + bias)
    return np.log(np.sum(np.exp(x))) - x[label], x.max()


def test_gradients_for_each_sample_run_once_on_the_batch(no_loop):
    layers = [(ROWS[:3].astype(np.float32), W), (ROWS[3:6], 0.5)]
    both = s2sad.value_and_grad(cross_entropy, (0, "x"), has_aux=True)
    for found in (
        vmap(both, (None, 0, 0))(layers, ROWS, LABELS),
        vmap(lambda x, label: both(layers, x, label))(ROWS, LABELS),
    ):
        for i in (0, 10):
            wanted = s2sad.flatten(both(layers, ROWS[i], LABELS[i]))[0]
            (loss, top), (d_layers, d_x) = found
            ours = ((loss[i], top[i]), ([(w[i], b[i]) for w, b in d_layers], d_x[i]))
            np.testing.assert_allclose(s2sad.flatten(ours)[0], wanted, rtol=1e-6)
        assert d_layers[0][0].dtype == np.float32
    close(vmap(lambda x: s2sad.grad(np_square)(x))(ROWS), 2 * ROWS)


def np_square(x):
    return x @ x


def test_blocks_bound_the_memory(monkeypatch):
    monkeypatch.setattr(runs, "_MOST_IN_ONE_ARRAY", 10_000)
    grid, shifts = np.linspace(0, 1, 1000), np.linspace(0, 1, 2000)
    tracemalloc.start()
    found = vmap(lambda shift: np.mean(grid + shift))(shifts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    close(found, shifts + 0.5)
    assert peak < grid.nbytes * 200


@pytest.mark.parametrize("jit", [False, True])
def test_it_composes_with_gradients_either_way_round(jit, monkeypatch):
    each, slopes = vmap(relax, (None, 0), jit=jit), looped(grad(relax), W, ROWS, axes=(None, 0))
    close(grad(lambda w: each(w, ROWS) @ ROWS[:, 0], jit=jit)(W), ROWS[:, 0] @ slopes)
    if jit:
        monkeypatch.delattr(loops.Loop, "stacked")
    close(each(W, ROWS), looped(relax, W, ROWS, axes=(None, 0)))
    close(vmap(grad(relax), (None, 0), jit=jit)(W, ROWS), slopes)


def test_it_composes_with_the_other_derivatives():
    rows, each = ROWS[:2], vmap(relax, (None, 0))
    slopes = np.stack([grad(relax)(W, x) for x in rows])
    bends = np.stack([hessian(relax)(W, x) for x in rows])
    for mode in ("forward", "reverse"):
        close(jacobian(each, mode=mode)(W, rows), slopes)
    close(vmap(lambda x: s2sad.jvp(relax, (W, x), (W, None))[1])(rows), slopes @ W)
    close(vmap(s2sad.vjp(np.sin, W)[1])(np.eye(3))[0], np.diag(np.cos(W)))
    close(vmap(hessian(relax), (None, 0))(W, rows), bends)
    close(s2sad.hvp(lambda w: each(w, rows).sum())(W, W), bends.sum(axis=0) @ W)
    close(jacobian(vmap(grad(relax), (None, 0)))(W, rows), bends)


def test_on_a_device():
    def loss(w, x):
        u = x.copy()
        u[1:] *= w[1:]
        return np.sum(u**2)

    slopes = looped(grad(loss), W, ROWS, axes=(None, 0))
    with fake_device() as cp:
        w, rows = cp.asarray(W), cp.asarray(ROWS.T)
        close(cp.asnumpy(vmap(grad(loss), (None, 1), 1)(w, rows)), slopes.T)
        close(cp.asnumpy(grad(lambda w: vmap(loss, (None, 1))(w, rows).sum())(w)), slopes.sum(0))


def through_a_conjugate(x):
    a = x * 1
    same = a.conj()
    same *= x
    return a @ a


def through_a_copy(x):
    a = np.array(np.outer(x, W[:2]).T)
    flat = a.reshape(-1)
    flat *= x[0]
    return np.sum(a**2)


def through_a_view(x):
    a = np.zeros_like(np.outer(x, W[:2]).T) + x
    flat = a.T.ravel()
    a *= x[0]
    return flat @ flat


def in_memory_order(x):
    return np.array(np.outer(x, W[:2]).T).ravel("K") @ np.arange(6.0)


def with_pythons_booleans(x):
    return ~(float(x[0]) > 0) * x[0]


@pytest.mark.parametrize(
    "f",
    [through_a_conjugate, through_a_copy, through_a_view, in_memory_order, with_pythons_booleans],
)
def test_a_batch_hides_nothing_that_each_item_would_see(f):
    close(vmap(f)(ROWS), looped(f, ROWS))
    close(jacobian(f, mode="forward")(W), grad(f)(W))
