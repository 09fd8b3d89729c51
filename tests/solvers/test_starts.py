"""Each adapter where the steps have no derivative: from the answer, and with nothing to do."""

import contextlib

import numpy as np
import pytest
from scipy import integrate, optimize
from scipy.sparse import linalg

import s2sad
from tests.solvers.checks import check, weighted

# The parameters and the start. The answer is always `p[0] / p[1]`.
STARTS = {"cold": ([0.6, 1.2], 0.9), "at the answer": ([0.6, 1.2], 0.5), "no load": ([0, 1.2], 0.0)}
T = np.array([0.3, 0.7, 1.1])


def answer(p):
    return p[0] / p[1]


def excess(x, p):
    return np.sinh(p[1] * x - p[0])


def step(x, p):
    return x - 0.5 * excess(x, p)


def cost(x, p):
    return np.sum(np.cosh(p[1] * x - p[0]))


def misfit(x, p):
    return np.sinh(T * p[1] * x[0]) - np.sinh(T * p[0])


def column(p):
    """With its load, a linear system."""
    return p[1] * T[:, None], p[0] * T


def relaxed(x0, p):
    return integrate.solve_bvp(
        lambda x, y: np.vstack([y[1], p[1] * y[0] - p[0]]),
        lambda left, right: np.array([left[1], right[1]]),
        np.linspace(0, 1, 5),
        np.outer([x0, 0], np.ones(5)),
    ).y[0, 0]


ADAPTERS = {
    "brentq": lambda x0, p: optimize.brentq(excess, x0, x0 - 2, (p,)),
    "newton": lambda x0, p: optimize.newton(excess, x0, args=(p,)),
    "root_scalar": lambda x0, p: optimize.root_scalar(excess, (p,), x0=x0, x1=0.7).root,
    "fsolve": lambda x0, p: optimize.fsolve(excess, x0, (p,))[0],
    "root": lambda x0, p: optimize.root(excess, x0, (p,)).x[0],
    "root of a fit": lambda x0, p: optimize.root(misfit, x0, (p,), "lm").x[0],
    "broyden1": lambda x0, p: optimize.broyden1(lambda x: excess(x, p), [x0], alpha=-1)[0],
    "fixed_point": lambda x0, p: optimize.fixed_point(step, x0, (p,), method="iteration")[()],
    "implicit_root": lambda x0, p: s2sad.implicit_root(excess, answer(p), p),
    "minimize": lambda x0, p: optimize.minimize(cost, x0, (p,)).x[0],
    "basinhopping": lambda x0, p: optimize.basinhopping(lambda x: cost(x, p), x0, 1, seed=1).x[0],
    "differential_evolution": lambda x0, p: optimize.differential_evolution(
        cost, [(-1, 1)], (p,), maxiter=30, seed=1, x0=[x0]
    ).x[0],
    "minimize_scalar": lambda x0, p: optimize.minimize_scalar(cost, (x0, 1), args=(p,)).x,
    "brent": lambda x0, p: optimize.brent(cost, (p,), (-1, x0, 2)),
    "fmin": lambda x0, p: optimize.fmin(cost, x0, (p,), 1e-7, disp=0)[0],
    "fmin_cg": lambda x0, p: optimize.fmin_cg(cost, x0, args=(p,), disp=0)[0],
    "fmin_l_bfgs_b": lambda x0, p: optimize.fmin_l_bfgs_b(
        cost, x0, args=(p,), approx_grad=True, bounds=[(-1, 1)]
    )[0][0],
    "fmin_slsqp": lambda x0, p: optimize.fmin_slsqp(cost, x0, args=(p,), acc=1e-12, disp=0)[0],
    "fmin_cobyla": lambda x0, p: optimize.fmin_cobyla(
        cost, [x0], lambda x, p: 2 - x[0], (p,), rhoend=1e-6
    )[0],
    "least_squares": lambda x0, p: optimize.least_squares(misfit, x0, args=(p,)).x[0],
    "leastsq": lambda x0, p: optimize.leastsq(misfit, x0, (p,))[0][0],
    "curve_fit": lambda x0, p: optimize.curve_fit(
        lambda t, x: np.sinh(t * x), p[1] * T, np.sinh(p[0] * T), x0
    )[0][0],
    "lsq_linear": lambda x0, p: optimize.lsq_linear(*column(p), (-1, 1)).x[0],
    "nnls": lambda x0, p: optimize.nnls(column(p)[0], (p[0] + p[1]) * T)[0][0] - 1,
    "linprog": lambda x0, p: optimize.linprog([-1], [[p[1]]], [p[0]], bounds=(-1, 1)).x[0],
    "lsqr": lambda x0, p: linalg.lsqr(*column(p), x0=np.array([x0]))[0][0],
    "lsmr": lambda x0, p: linalg.lsmr(*column(p), x0=np.array([x0]))[0][0],
    "solve_bvp": relaxed,
    "solve_ivp": lambda x0, p: integrate.solve_ivp(
        lambda t, y: -excess(y, p), (0, 20), [x0], rtol=1e-8, atol=1e-10
    ).y[0, -1],
    "odeint": lambda x0, p: integrate.odeint(lambda y, t: -excess(y, p), x0, [0, 20])[1, 0],
    "expm_multiply": lambda x0, p: linalg.expm_multiply(
        20 * np.array([[-p[1], p[0]], [0, 0]]), np.array([x0, 1])
    )[0],
    "quad_vec": lambda x0, p: integrate.quad_vec(lambda x: p[0] * np.exp(-p[1] * x), 0, np.inf)[0],
}
with contextlib.suppress(ImportError):  # new in SciPy 1.15
    from scipy.integrate import tanhsinh
    from scipy.optimize.elementwise import find_minimum, find_root

    ADAPTERS["find_root"] = lambda x0, p: find_root(lambda x: excess(x, p), (x0 - 2, x0)).x
    ADAPTERS["find_minimum"] = lambda x0, p: (
        find_minimum(lambda x: np.cosh(p[1] * x - p[0]), (-1, x0, 2)).x
    )
    ADAPTERS["tanhsinh"] = lambda x0, p: (
        tanhsinh(lambda x: p[0] * np.exp(-p[1] * x), 0, np.inf, atol=1e-12).integral
    )


@pytest.mark.filterwarnings("ignore::scipy.optimize.OptimizeWarning")
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("name", ADAPTERS)
def test_each_adapter(name, start):
    p, x0 = STARTS[start]
    check(lambda p: ADAPTERS[name](x0, p), p, answer, 1e-4)


def chain(p):
    return np.diag(np.arange(1.0, 7) * p[1]) + p[0] * (np.eye(6, k=1) + np.eye(6, k=-1))


SPECTRA = {
    "eigsh": lambda matrix, v0: linalg.eigsh(matrix, 1, v0=v0),
    "eigs": lambda matrix, v0: linalg.eigs(matrix, 1, v0=v0),
    "svds": lambda matrix, v0: linalg.svds(matrix, 1, v0=v0)[1::-1],
}


@pytest.mark.parametrize("start", ["at the answer", "no load"])
@pytest.mark.parametrize("name", SPECTRA)
def test_each_spectrum(name, start):
    def summary(values, vectors):
        return weighted(values[-1].real, np.real(vectors[:, -1] / vectors[-1, -1]))

    p = STARTS[start][0]
    v0 = np.linalg.eigh(chain(p))[1][:, -1]
    exact = lambda p: summary(*np.linalg.eigh(chain(p)))  # noqa: E731
    check(lambda p: summary(*SPECTRA[name](chain(p), v0)), p, exact)
