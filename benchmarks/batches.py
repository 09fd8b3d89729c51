"""Gradients for each sample, Jacobians and Hessians, beside JAX's where it is installed."""

import functools
import importlib.util
import math

import numpy as np
from report import print_table
from timing import median_seconds

import s2sad

rng = np.random.default_rng(0)
TIMES = np.linspace(0, 4, 40)


def logistic(w, x, y, xp=np):
    z = x @ w
    return xp.logaddexp(0, z) - y * z


def network(p, x, y, xp=np):
    hidden = xp.tanh(x @ p["inner"] + p["bias"])
    return (hidden @ p["outer"] - y) ** 2


def tanks(p):
    """Four tanks that drain into each other: 12 parameters and 40 residuals."""
    level, seen = p[:4].copy(), np.empty(len(TIMES))
    for t in range(len(TIMES)):
        flow = p[4:8] * level
        level = level - 0.05 * flow
        level[1:] += 0.05 * flow[:-1]
        seen[t] = np.sum(p[8:] * level)
    return seen - np.exp(-TIMES)


def tanks_in_jax(p):
    import jax

    def step(level, _):
        flow = p[4:8] * level
        level = (level - 0.05 * flow).at[1:].add(0.05 * flow[:-1])
        return level, p[8:] @ level

    return jax.lax.scan(step, p[:4], length=len(TIMES))[1] - np.exp(-TIMES)


def misfit(p):
    return np.sum(tanks(p) ** 2)


def arguments():
    rows, labels = rng.normal(size=(2000, 200)), rng.integers(0, 2, 2000).astype(float)
    shapes = {"inner": (20, 32), "bias": (32,), "outer": (32,)}
    layers = {name: 0.2 * rng.normal(size=shape) for name, shape in shapes.items()}
    p = np.linspace(0.5, 1.5, 12)
    return {
        "logistic": (0.1 * rng.normal(size=200), rows, labels),
        "network": (layers, rows[:, :20].copy(), labels),
        "jacobian": (p,),
        "hessian": (p,),
    }


def with_s2sad(jit):
    return {
        "logistic": s2sad.vmap(s2sad.grad(logistic), (None, 0, 0), jit=jit),
        "network": s2sad.vmap(s2sad.grad(network), (None, 0, 0), jit=jit),
        "jacobian": s2sad.jacobian(tanks, jit=jit),
        "hessian": s2sad.hessian(misfit, jit=jit),
    }


def with_jax():
    import jax

    def each(f):
        return jax.vmap(jax.grad(functools.partial(f, xp=jax.numpy)), (None, 0, 0))

    def finished(f):
        return lambda *args: jax.block_until_ready(f(*args))

    jax.config.update("jax_enable_x64", True)
    functions = {
        "logistic": each(logistic),
        "network": each(network),
        "jacobian": jax.jacfwd(tanks_in_jax),
        "hessian": jax.hessian(lambda p: (tanks_in_jax(p) ** 2).sum()),
    }
    return {name: finished(jax.jit(f)) for name, f in functions.items()}, jax.device_put


def vector_of(result):
    parts = [result[key] for key in sorted(result)] if isinstance(result, dict) else [result]
    return np.concatenate([np.ravel(part) for part in parts])


def costs():
    """Milliseconds by engine and workload. The engines are checked against each other."""
    engines = {"s2sad": (with_s2sad(False), tuple), "s2sad, jit": (with_s2sad(True), tuple)}
    if importlib.util.find_spec("jax"):
        engines["jax.jit"] = with_jax()
    columns = {name: {} for name in ["plain call", *engines]}
    for name, args in arguments().items():
        expected = vector_of(engines["s2sad"][0][name](*args))
        for engine, (functions, place) in engines.items():
            call = functools.partial(functions[name], *place(args))
            np.testing.assert_allclose(vector_of(call()), expected, atol=1e-9)
            columns[engine][name] = 1e3 * median_seconds(call, 0.3)
        plain = {"jacobian": tanks, "hessian": misfit}.get(name)
        seconds = median_seconds(functools.partial(plain, *args), 0.1) if plain else math.nan
        columns["plain call"][name] = 1e3 * seconds
    return columns


if __name__ == "__main__":
    print_table("Milliseconds", costs(), ["logistic", "network", "jacobian", "hessian"], ".3f")
