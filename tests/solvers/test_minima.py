import numpy as np
import pytest
from scipy import optimize, sparse

import s2sad
from tests.solvers.checks import check, warns, weighted

P = [1.3, 0.4]
ANSWER = [1.3, 0.52]


def bowl(x, p):
    return np.cosh(x[0] - p[0]) + (x[1] - p[1] * x[0]) ** 2 + p[0] * p[1]


def bowl_gradient(x, p):
    across = 2 * (x[1] - p[1] * x[0])
    return np.array([np.sinh(x[0] - p[0]) - p[1] * across, across])


def bowl_and_gradient(x, p):
    return bowl(x, p), bowl_gradient(x, p)


def bottom(p):
    return weighted([p[0], p[0] * p[1]], 1 + p[0] * p[1])


def both(result):
    return weighted(result.x, result.fun)


@pytest.mark.parametrize("start", [[0.2, 0.1], ANSWER], ids=["cold", "at the answer"])
@pytest.mark.parametrize("method", ["Nelder-Mead", "Powell", "CG", "BFGS", "L-BFGS-B", "SLSQP"])
def test_minimize(method, start):
    check(lambda p: both(optimize.minimize(bowl, start, (p,), method, tol=1e-9)), P, bottom, 1e-4)


OTHERS = {
    "a gradient": lambda p: both(optimize.minimize(bowl, [0, 0], p, "Newton-CG", bowl_gradient)),
    "jac=True": lambda p: both(optimize.minimize(bowl_and_gradient, [0, 0], p, "TNC", True)),
    "fmin": lambda p: weighted(*optimize.fmin(bowl, [1, 1], (p,), 1e-7, full_output=1, disp=0)[:2]),
    "fmin_bfgs": lambda p: weighted(
        *optimize.fmin_bfgs(bowl, ANSWER, args=(p,), full_output=1, disp=0)[:2]
    ),
    "fmin_l_bfgs_b": lambda p: weighted(
        *optimize.fmin_l_bfgs_b(bowl_and_gradient, [0, 0], args=(p,), bounds=[(0, None)] * 2)[:2]
    ),
    "dual_annealing": lambda p: both(
        optimize.dual_annealing(bowl, [(0, 2)] * 2, (p,), maxiter=2, seed=1)
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_spellings(name):
    check(OTHERS[name], P, bottom, 1e-3, second=name == "a gradient")


def test_scalar_minima_inside_and_at_a_moving_bound():
    def inside(p):
        return both(optimize.minimize_scalar(lambda x: p[1] * np.cosh(x - p[0]), bounds=(0, 3)))

    def at_bound(p):
        return weighted(*optimize.fminbound(lambda x: (x - p[0]) ** 2, -1, p[1], full_output=1)[:2])

    check(inside, P, lambda p: weighted(p), 1e-4)
    check(at_bound, P, lambda p: weighted(p[1], (p[1] - p[0]) ** 2), 1e-4)


def test_many_scalar_minima():
    elementwise = pytest.importorskip("scipy.optimize.elementwise")

    def lowest(p):
        centres = p[0] * np.array([0.5, 1])
        found = elementwise.find_minimum(
            lambda x, c: p[1] * np.cosh(x - c), (-2, 1, 4), args=(centres,)
        )
        return weighted(found.x, found.f_x)

    check(lowest, P, lambda p: weighted(p[0] / 2, p[0], p[1], p[1]))


def test_what_the_user_has_passed_in_keeps_its_derivative():
    def fitted(p):
        curvature = np.diag(p)
        cost, slope = lambda x: x @ curvature @ x / 2 - x[0], lambda x: curvature @ x - [1, 0]
        found = optimize.minimize(cost, [0, 0], (), "trust-exact", slope, lambda x: curvature)
        return found.x[0] + np.sum(found.hess)

    check(fitted, P, lambda p: 1 / p[0] + np.sum(p))


def test_a_small_unknown_is_not_taken_for_one_at_its_bound():
    def diffusivity(p):
        found = optimize.least_squares(lambda d: d * 1e9 - p * [1, 2], [1e-9], bounds=(0, 1))
        return 1e9 * found.x[0]

    check(diffusivity, P, lambda p: (p[0] + 2 * p[1]) / 2, 1e-5)


@pytest.mark.parametrize("method", ["L-BFGS-B", "trust-constr"])
def test_a_bound_that_binds_and_moves(method):
    def held(p):
        bounds = [(None, 2 * p[1]), (-5, None)]
        return both(optimize.minimize(bowl, [0, 0], (p,), method, bounds=bounds, tol=1e-9))

    def formula(p):
        x = np.array([2 * p[1], 2 * p[1] ** 2])
        return weighted(x, bowl(x, p))

    check(held, P, formula, 1e-3)


def nearest_on_circle(p):
    target = np.array([p[0], 1.0])
    x = p[1] * target / np.linalg.norm(target)
    return weighted(x, np.sum((x - target) ** 2))


@pytest.mark.parametrize("method", ["SLSQP", "COBYLA", "trust-constr"])
def test_constraints(method):
    def nearest(p):
        constraints = [
            optimize.NonlinearConstraint(lambda x: x @ x, -np.inf, p[1] ** 2),
            optimize.LinearConstraint([1, 1], -4, 4 * p[0]),
        ]
        if method != "trust-constr":
            constraints = [{"type": "ineq", "fun": lambda x: p[1] ** 2 - x @ x}, constraints[1]]
        return both(
            optimize.minimize(
                lambda x: (x[0] - p[0]) ** 2 + (x[1] - 1) ** 2,
                [0.1, 0.1],
                method=method,
                constraints=constraints,
                tol=1e-6 if method == "COBYLA" else 1e-10,
            )
        )

    check(nearest, P, nearest_on_circle, 1e-3, second=method == "SLSQP")


def test_a_portfolio_with_an_equality_and_a_weight_at_zero():
    def weights(p):
        gains = np.array([p[0], p[1], -2.0])
        budget = {"type": "eq", "fun": lambda w: w.sum() - 1}
        found = optimize.minimize(
            lambda w: w @ w - gains @ w, np.ones(3) / 3, bounds=[(0, 1)] * 3, constraints=budget
        )
        return weighted(found.x)

    check(weights, P, lambda p: weighted(0.5 + np.array([1, -1, 0]) * (p[0] - p[1]) / 4), 1e-5)


def test_a_kink_and_an_early_stop_warn():
    def lasso(p):
        cost = lambda x: np.abs(x[0] - p[0]) + 0.01 * x[0] ** 2  # noqa: E731
        return optimize.minimize(cost, [0.2], method="Nelder-Mead").fun

    def early(p):
        return optimize.minimize(bowl, [-3, 3], (p,), options={"maxiter": 1}).x[0]

    for f in (lasso, early):
        with warns("has not converged"):
            s2sad.grad(f)(np.array(P))


def test_a_by_product_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="no derivative for its `hess_inv`"):
        s2sad.grad(lambda p: optimize.minimize(bowl, [0, 0], (p,)).hess_inv[0, 0])(np.array(P))


T = np.linspace(0, 2, 7)
NOISE = 0.05 * np.cos(5 * T * T)
TIGHT = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15}


def decay(t, a, k):
    return a * np.exp(-k * t)


def decay_slopes(t, a, k):
    return np.column_stack([np.exp(-k * t), -a * t * np.exp(-k * t)])


def misfit(x, data):
    return decay(T, *x) - data


@pytest.mark.parametrize(
    ("loss", "upper"), [("linear", np.inf), ("huber", np.inf), ("soft_l1", 1.2), ("cauchy", 9)]
)
def test_least_squares(loss, upper):
    def fit(p, jac="2-point"):
        data = decay(T, *p) + NOISE
        options = {"bounds": (0, upper), "loss": loss, "f_scale": 0.1 * p[1], **TIGHT}
        found = optimize.least_squares(misfit, [1, 1], jac, kwargs={"data": data}, **options)
        return weighted(found.x, found.fun, found.cost, found.jac * 1 if loss == "linear" else 0)

    check(fit, P, lambda p: fit(p, lambda x, data: decay_slopes(T, *x)), 1e-4)


def test_leastsq_from_an_exact_fit():
    def fit(p):
        return weighted(optimize.leastsq(misfit, P, args=decay(T, *p))[0]) ** 2

    check(fit, P, lambda p: weighted(p) ** 2, second=True)


@pytest.mark.parametrize("sigma", [None, 1 + T, np.eye(7) + 0.2], ids=["none", "each", "matrix"])
def test_curve_fit_and_its_covariance(sigma):
    def fit(p, jac=None):
        data, errors = decay(T, *p) + NOISE, None if sigma is None else sigma ** p[0]
        found, covariance = optimize.curve_fit(decay, p[0] * T, data, P, errors, jac=jac, **TIGHT)
        return weighted(found, 1000 * covariance)

    check(fit, P, lambda p: fit(p, decay_slopes), 1e-4)


A = np.cos(np.arange(15.0).reshape(5, 3) ** 2)
B = np.array([0.3, -1.1, 0.6, 1.9, 0.2])


def test_linear_least_squares_with_bounds():
    def non_negative(p):
        return weighted(*optimize.nnls(A + p[0] * np.eye(5, 3), B - p[1]))

    def boxed(p):
        found = optimize.lsq_linear(A * p[0], B, (-0.2 * p[1], 1), "bvls")
        return weighted(found.x, found.cost, found.fun)

    assert 0 in optimize.nnls(A + P[0] * np.eye(5, 3), B - P[1])[0]
    check(non_negative, P, second=True)
    check(boxed, P)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_linprog(form):
    def plan(p):
        uses = form(np.array([[1, 2 * p[0], 1], [3, 1, 1], [1, 1, 1]]))
        bounds = [(0, None), (0, None), (0, p[1])]
        found = optimize.linprog([-2, -3 * p[0], -4], uses, [4, 5 + p[1], 9], bounds=bounds)
        return weighted(found.x, found.fun, found.slack)

    check(plan, P)


def test_a_closure_with_a_helper_is_transformed_only_once(monkeypatch):
    def rate(data):
        return optimize.least_squares(lambda p: decayed(p) - data, [1, 1]).x[1]

    gradient, transformed = s2sad.grad(rate), []
    gradient(decayed(P))
    monkeypatch.setattr("s2sad.driver.versions.note_transformation", transformed.append)
    gradient(decayed(ANSWER))
    assert not transformed


def decayed(p):
    return p[0] * np.exp(-p[1] * np.arange(4))
