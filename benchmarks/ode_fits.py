"""The gradient of two ODE fits, beside forward differences and beside Diffrax under `jax.jit`."""

import argparse
import functools
import importlib.util

import numpy as np
from report import print_table
from scipy.integrate import solve_ivp
from timing import median_seconds

import s2sad

TOLERANCE = 1e-8
TIMES = np.linspace(0.5, 10, 20)
NEURONS = 50


def predators(t, y, p, xp=np):
    prey, hunters = y[0], y[1]
    return xp.array([p[0] * prey - p[1] * prey * hunters, p[2] * prey * hunters - p[3] * hunters])


def neurons(t, y, p, xp=np):
    """A ring, in which each has a leak, a drive, and a coupling to either neighbour."""
    leak, drive, left, right = p.reshape(4, -1)
    activity = xp.tanh(y)
    inflow = left * xp.roll(activity, 1) + right * xp.roll(activity, -1)
    return inflow + drive * xp.sin(2 * t) - leak * y


FITS = {
    "4 parameters": (predators, np.ones(2), np.array([1.5, 1.0, 1.0, 3.0])),
    "200 parameters": (
        neurons,
        np.cos(np.arange(NEURONS)),
        np.random.default_rng(0).uniform(0.3, 1, 4 * NEURONS),
    ),
}


def solved(rate, start, p):
    options = {"t_eval": TIMES, "args": (p,), "rtol": TOLERANCE, "atol": TOLERANCE}
    return solve_ivp(rate, (0, TIMES[-1]), start, **options).y


def misfit(p, rate, start, data):
    return np.sum((solved(rate, start, p) - data) ** 2)


def by_differences(p, *rest):
    value = misfit(p, *rest)
    return value, np.array(
        [misfit(p + step, *rest) - value for step in 1e-6 * np.eye(len(p))]
    ) / 1e-6


def by_diffrax(rate, start, data):
    """The same method and tolerances, with Diffrax's default adjoint."""
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", True)

    def loss(p):
        found = diffrax.diffeqsolve(
            diffrax.ODETerm(functools.partial(rate, xp=jax.numpy)),
            diffrax.Dopri5(),
            *(0, TIMES[-1], None, jax.numpy.asarray(start), p),
            saveat=diffrax.SaveAt(ts=TIMES),
            stepsize_controller=diffrax.PIDController(TOLERANCE, TOLERANCE),
        )
        return jax.numpy.sum((found.ys.T - data) ** 2)

    compiled = jax.jit(jax.value_and_grad(loss))
    return lambda p, *_: jax.block_until_ready(compiled(p))


def milliseconds(name, seconds):
    """By engine. Each gradient is checked against the differences."""
    rate, start, truth = FITS[name]
    args = (1.05 * truth, rate, start, solved(rate, start, truth))
    engines = {"differences": by_differences, "s2sad": s2sad.value_and_grad(misfit)}
    engines["s2sad, jit"] = s2sad.value_and_grad(misfit, jit=True)
    if importlib.util.find_spec("diffrax"):
        engines["Diffrax, jit"] = by_diffrax(*args[1:])
    expected = by_differences(*args)[1]
    found = {"plain call": 1e3 * median_seconds(functools.partial(misfit, *args), seconds)}
    for engine, gradient in engines.items():
        np.testing.assert_allclose(gradient(*args)[1], expected, atol=1e-3 * np.abs(expected).max())
        found[engine] = 1e3 * median_seconds(functools.partial(gradient, *args), seconds)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1.0, help="to time each engine for")
    seconds = parser.parse_args().seconds
    columns = {name: milliseconds(name, seconds) for name in FITS}
    print_table("Value and gradient, ms", columns, list(columns["4 parameters"]), ".1f")
    if not importlib.util.find_spec("diffrax"):
        print("For the comparison with Diffrax: pip install diffrax")
