import dataclasses
import itertools
import logging
import pickle
import time
import types

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, sparse

import s2sad
from s2sad import flatten, grad, hessian, hvp, jacobian
from s2sad.api import jacobians
from tests.support import recorded

X = np.array([0.3, -0.7, 1.1])
MODES = ["auto", "forward", "reverse"]


def table(x, y):
    return np.outer(np.sin(x), y)


@pytest.mark.parametrize("mode", MODES)
def test_shape_is_output_then_input(mode):
    y = np.array([2.0, 3.0])
    in_x, in_y = jacobian(table, (0, "y"), mode=mode)(X, y=y)
    np.testing.assert_allclose(in_x, np.einsum("ik,j->ijk", np.diag(np.cos(X)), y))
    np.testing.assert_allclose(in_y, np.einsum("i,jk->ijk", np.sin(X), np.eye(2)))
    assert jacobian(np.sin, mode=mode)(1) == pytest.approx(np.cos(1))
    assert jacobian(lambda x: x * X, mode=mode)(X.astype(np.float32)).dtype == np.float32
    assert jacobian(lambda x: np.ones(2) + x.sum(), mode=mode)(np.ones(0)).shape == (2, 0)
    np.testing.assert_allclose(jacobian(s2sad.cis, mode=mode)(X), np.diag(1j * np.exp(1j * X)))


@pytest.mark.parametrize("mode", MODES)
def test_writes_and_draws_happen_as_in_one_call(mode):
    def f(x, rng):
        x *= rng.normal()
        return np.tile(x**2, 3)

    x, rng, twin = X.copy(), np.random.default_rng(0), np.random.default_rng(0)
    found, factor = jacobian(f, mode=mode)(x, rng), twin.normal()
    np.testing.assert_allclose(found, np.tile(np.diag(2 * factor**2 * X), (3, 1)))
    np.testing.assert_allclose(x, X * factor)
    assert rng.normal() == twin.normal()


def test_a_function_that_cannot_be_repeated_is_not():
    def timed(x):
        return np.tile(x, 3) * time.perf_counter_ns()

    found = jacobian(timed)(X)
    np.testing.assert_allclose(found, np.tile(np.eye(3), (3, 1)) * found[0, 0])
    with pytest.raises(s2sad.UnsupportedError, match="another value each time"):
        jacobian(timed, mode="forward")(X)


def test_an_iterator_is_advanced_once():
    def scaled(x, factors):
        return np.tile(x, 2) * next(factors)

    zeros, factors, tall = np.zeros(2), itertools.count(1), jacobian(scaled)
    for factor in (1, 2):
        np.testing.assert_array_equal(tall(zeros, factors)[:2], factor * np.eye(2))
    found = hessian(lambda x, factors: np.sum(x * x) * next(factors))(zeros, factors)
    np.testing.assert_array_equal(found, 6 * np.eye(2))
    with pytest.raises(s2sad.UnsupportedError, match="advances an iterator"):
        jacobian(scaled, mode="forward")(zeros, factors)


@pytest.mark.parametrize("mode", MODES)
def test_the_global_generator_is_drawn_from_once(mode):
    factor, following = np.random.RandomState(0).rand(2)
    np.random.seed(0)
    found = jacobian(lambda x: np.tile(x, 2) * np.random.rand(), mode=mode)(np.zeros(2))
    np.testing.assert_array_equal(found[:2], factor * np.eye(2))
    assert np.random.rand() == following


def test_a_hessian_prints_once(capsys):
    def f(a, b):
        print("ran")
        return np.sum(a**2) * b

    np.testing.assert_allclose(hessian(f)(X, 3.0), 6 * np.eye(3))
    np.testing.assert_allclose(hessian(f, (0, 1))(X, 3.0)[1][0], 2 * X)
    assert capsys.readouterr().out == "ran\n" * 2


def test_they_decorate_methods():
    class Spring:
        stiffness = 3.0

        @jacobian
        def slope(self, x):
            return self.stiffness * x

        @hessian
        def curvature(self, x):
            return self.stiffness * x**2

    assert (Spring().slope(1.0), Spring().curvature(1.0)) == (3, 6)


@pytest.mark.parametrize("mode", MODES)
def test_stored_zeros_are_part_of_a_pattern_and_gaps_are_noticed(mode):
    at_zero = jacobian(np.square, sparsity=np.eye(3, dtype=bool), mode=mode)(np.zeros(3))
    found = jacobian(np.square, sparsity=at_zero, mode=mode)(X)
    np.testing.assert_allclose(found.toarray(), np.diag(2 * X))
    with pytest.raises(ValueError, match="that the sparsity lacks"):
        jacobian(np.cumsum, sparsity=np.eye(3) + np.eye(3, k=1), mode=mode)(X)


def test_reverse_mode_runs_the_function_once(capsys):
    def f(x):
        print("ran")
        return np.cumsum(x**2)

    np.testing.assert_allclose(jacobian(f, mode="reverse")(X), np.tril(np.ones((3, 1)) * 2 * X))
    assert capsys.readouterr().out == "ran\n"


@pytest.mark.parametrize("mode", MODES)
def test_a_tridiagonal_jacobian_takes_three_passes(mode):
    passes = []

    def counted(x):
        return x

    s2sad.register_vjp(counted)(lambda x: (x, lambda d: (passes.append(1) or d,)))
    s2sad.register_jvp(counted)(lambda x, dx: (x[0], passes.append(1) or dx[0]))

    def f(x):
        r = counted(x) ** 2
        r[1:] -= x[:-1]
        r[:-1] += 3 * x[1:]
        return r

    n = 10_000
    x = np.linspace(1, 2, n)
    wanted = sparse.diags([-np.ones(n - 1), 2 * x, 3 * np.ones(n - 1)], [-1, 0, 1])
    found = jacobian(f, sparsity=wanted, mode=mode)(x)
    assert sparse.issparse(found) and abs(found - wanted).max() < 1e-12
    assert len(passes) == 3


def test_bad_input_names_the_remedy():
    for make in (jacobian, hessian):
        for x in (X + 1j, {"x": X + 1j}):
            with pytest.raises(TypeError, match="flatten"):
                make(lambda x: x)(x)
    with pytest.raises(ValueError, match="sparsity has shape"):
        jacobian(np.sin, sparsity=np.eye(2))(X)
    with pytest.raises(TypeError, match="holds arrays, not a str"):
        jacobian(lambda x: "fit")(X)
    with pytest.raises(TypeError, match="floats in a set"):
        flatten({"model": types.SimpleNamespace(x={1.0})})
    with pytest.raises(ValueError, match="mode must be"):
        jacobian(np.sin, mode="backward")


def rosenbrock(x, steepness=100.0):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_hessians():
    np.testing.assert_allclose(hessian(rosenbrock)(X), optimize.rosen_hess(X))
    np.testing.assert_allclose(hvp(rosenbrock)(X, X, 100.0), optimize.rosen_hess_prod(X, X))
    np.testing.assert_allclose(jacobian(jacobian(rosenbrock))(X), optimize.rosen_hess(X))
    assert hessian(lambda a, b: a**2 * b**3, (0, 1))(2.0, 1.0) == ((2, 12), (12, 24))
    copy = pickle.loads(pickle.dumps(hvp(rosenbrock)))
    np.testing.assert_allclose(copy(X, X), optimize.rosen_hess_prod(X, X))


def test_scipy_takes_them_as_they_are():
    t = np.linspace(0, 1, 20)

    def residuals(p, data):
        return p[0] * np.exp(p[1] * t) - data

    fit = optimize.least_squares(residuals, [1, 0], jacobian(residuals), args=(2 * np.exp(-t),))
    np.testing.assert_allclose(fit.x, [2, -1], atol=1e-7)

    found = optimize.minimize(
        s2sad.value_and_grad(rosenbrock), X, (5.0,), "trust-ncg", jac=True, hessp=hvp(rosenbrock)
    )
    np.testing.assert_allclose(found.x, 1, atol=1e-3)

    def decay(t, y):
        return [-50 * y[0], y[0] - y[1], 1]

    solution = integrate.solve_ivp(decay, (0, 1), [1, 0, 0], "Radau", jac=jacobian(decay, 1))
    assert solution.y[1, -1] == pytest.approx(np.exp(-1) / 49, rel=1e-3)
    for mode in MODES:
        np.testing.assert_array_equal(
            jacobian(decay, 1, mode=mode)(0, X)[1:], [[1, -1, 0], [0] * 3]
        )


@dataclasses.dataclass
class Parameters:
    field: np.ndarray
    others: dict


def test_flatten_round_trips_and_differentiates():
    p = Parameters(X.astype(np.complex64) + 1j, {"rate": 2.0, "n": 3, "z": (1 + 2j, np.float32(4))})
    vector, unflatten = flatten(p)
    assert vector.shape == (10,) and vector.dtype == np.float64
    again = unflatten(vector)
    assert again.others == p.others and again.field.dtype == np.complex64
    assert type(again.others["rate"]) is float and not np.shares_memory(again.field, vector)

    def loss(p):
        return np.sum(np.abs(p.field * p.others["z"][0]) ** 3) * p.others["rate"] ** p.others["n"]

    found = grad(lambda v: loss(unflatten(v)))(vector)
    np.testing.assert_allclose(found, flatten(grad(loss)(p))[0], rtol=1e-5)
    with pytest.raises(ValueError, match="real vector of shape"):
        unflatten(vector[1:])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("form", [lambda f: f, recorded], ids=["explicit", "recorded"])
def test_nested_blocks_and_aux(mode, form):
    def f(p, scale):
        result = {"pair": (p["x"] * p["a"], 1j * scale * p["a"]), "list": [p["a"], 1], "no": None}
        return result, ("done", 2 * p["x"])

    p = {"x": X.astype(np.float32), "n": 3, "a": 2.0}
    both = s2sad.value_and_jacobian(form(f), (0, 1), has_aux=True, mode=mode)
    for _ in range(2):
        (value, (word, doubled)), found = both(p, 5.0)
        assert (value["pair"][1], word, found["no"]) == (10j, "done", None)
        np.testing.assert_array_equal(doubled, 2 * p["x"])
        (in_p, in_scale), (of_second, _) = found["pair"]
        np.testing.assert_array_equal(in_p["x"], 2 * np.eye(3, dtype=np.float32), strict=True)
        np.testing.assert_array_equal(in_p["a"], p["x"].astype(float), strict=True)
        assert (in_p["n"], in_scale.tolist(), of_second["a"]) == (None, [0, 0, 0], 5j)
        assert found["list"][0]["a"].tolist() == [1, 0]
    with pytest.raises(TypeError, match="must return a pair"):
        jacobian(np.sin, has_aux=True, mode=mode)(X)


def test_hessians_of_nests_objects_and_tables():
    def f(p):
        return p.a**2 * np.sum(p.x**2), "aux"

    found, aux = hessian(f, has_aux=True)(types.SimpleNamespace(a=2.0, x=X, name="p"))
    assert (aux, found.name, found.a.name) == ("aux", None, None)
    np.testing.assert_allclose([found.a.x, found.x.a], [8 * X] * 2)
    np.testing.assert_allclose(found.x.x, 8 * np.eye(3))
    assert hessian(lambda p: p[0] ** 2 * p[1])([3.0, 1.0]) == [[2, 6], [6, 0]]
    series = pd.Series({"a": 3.0, "b": 1.0})
    np.testing.assert_array_equal(jacobian(lambda p: p * p["a"])(series), [[6, 0], [1, 3]])
    frame = pd.DataFrame(np.ones((3, 2)))
    found = jacobian(lambda f: f.to_numpy()[2, 0] + 2 * f.to_numpy()[0, 1])(frame)
    np.testing.assert_array_equal(found, [[0, 2], [0, 0], [1, 0]])


@pytest.mark.parametrize("form", [lambda f: f, recorded], ids=["explicit", "recorded"])
def test_a_sparse_hessian(form):
    x = np.linspace(0, 1, 500)
    wanted = optimize.rosen_hess(x)
    pattern = sparse.diags([1.0, 1.0, 1.0], [-1, 0, 1], shape=(500, 500))
    found = hessian(form(rosenbrock), sparsity=pattern)(x)
    np.testing.assert_allclose(found.toarray(), wanted, atol=1e-9)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("repeats", [2, 200])
def test_a_tall_jacobian_prints_and_logs_once(mode, repeats, capsys, caplog):
    log = logging.getLogger("fit")
    for say in (lambda: print("ran"), lambda: log.warning("ran")):
        tall = jacobian(lambda x, say: say() or np.tile(x**2, repeats), mode=mode)
        for _ in range(2):
            np.testing.assert_allclose(tall(X, say), np.tile(np.diag(2 * X), (repeats, 1)))
    assert (capsys.readouterr().out, caplog.messages) == ("ran\n" * 2, ["ran"] * 2)


def tanks(p, steps=7):
    level, outflow = p[:2].copy(), np.empty(steps)
    for t in range(steps):
        flow = p[2:] * np.sqrt(level)
        level = level - 0.1 * flow
        level[1:] += 0.1 * flow[:-1]
        outflow[t] = flow[-1] if level[0] > 0.9 else 2 * flow[-1]
    return outflow


@pytest.mark.parametrize("jit", [False, True])
def test_a_loop_takes_all_directions_in_one_run(jit, monkeypatch):
    def loss(p):
        return np.sum(tanks(p) ** 2)

    p = np.array([1.0, 2.0, 0.3, 0.4])
    wanted = np.stack([s2sad.jvp(tanks, (p,), (v,))[1] for v in np.eye(4)], axis=1)
    bends = [hvp(loss)(p, v) for v in np.eye(4)]
    monkeypatch.delattr(jacobians._Jacobian, "_one_by_one")
    monkeypatch.delattr(jacobians._Hessian, "_one_by_one")
    for mode in ("forward", "reverse"):
        found = jacobian(tanks, mode=mode, jit=jit)
        for steps in (7, 3, 7):
            np.testing.assert_allclose(found(p, steps), wanted[:steps], atol=1e-12)
    np.testing.assert_allclose(hessian(loss, jit=jit)(p), bends, atol=1e-12)
