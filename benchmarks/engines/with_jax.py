"""The workloads as a JAX user would write them for speed: scans in place of loops and writes."""

import jax
import jax.numpy as jnp
import numpy as np
from inputs import each
from jax.lax import scan
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp

from engines import GPUS, natural_in_jax
from engines.rewriting import next_interior, with_globals

jax.config.update("jax_enable_x64", True)
SCOPE = with_globals(np=jnp, solve_triangular=solve_triangular, logsumexp=logsumexp)


def scatter(h, source, target, weight):
    messages = h[source] * weight[:, None]
    total = jnp.zeros_like(h).at[target].add(messages)
    return jnp.sum(jnp.tanh(total) * jnp.full_like(h, -10.0).at[target].max(messages))


def garch(theta, returns):
    def step(v, r):
        return theta[0] + theta[1] * r * r + theta[2] * v, jnp.log(v) + r * r / v

    return 0.5 * scan(step, 1.0, returns)[1].sum()


def runge_kutta(p, observed):
    dt, slope = 0.01, SCOPE["lotka_volterra"]

    def step(y, seen):
        k1 = slope(y, p)
        k2 = slope(y + 0.5 * dt * k1, p)
        k3 = slope(y + 0.5 * dt * k2, p)
        y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + dt * k3, p))
        return y, jnp.sum((y - seen) ** 2)

    return scan(step, jnp.ones(2), observed)[1].sum()


def wave(speed, start, observed):
    def step(state, seen):
        before, now = state
        new = before.at[1:-1, 1:-1].set(next_interior(before, now, speed))
        return (now, new), jnp.sum((new[5] - seen) ** 2)

    return scan(step, (start, start), observed)[1].sum()


def soft_dtw(a, b):
    def cell(left, given):
        up, corner, distance = given
        value = distance - jnp.log(jnp.exp(-up) + jnp.exp(-left) + jnp.exp(-corner))
        return value, value

    def row(above, x):
        cells = scan(cell, 50.0, (above[1:], above[:-1], (x - b) ** 2))[1]
        return jnp.concatenate([jnp.full(1, 50.0), cells]), None

    return scan(row, jnp.full(len(b) + 1, 50.0).at[0].set(0.0), a)[0][-1]


SCOPE.update({f.__name__: f for f in (scatter, garch, runge_kutta, wave, soft_dtw)})


def prepare(name, args, device, compiled):
    # Asked for by name, so that a build for the CPU fails and is not timed as a GPU.
    place = jax.devices("gpu" if device in GPUS else "cpu")[0]
    on_device = each(lambda array: jax.device_put(array, place), args)
    value_and_grad = _jitted(name)
    return lambda: jax.block_until_ready(value_and_grad(*on_device)), np.conj


def planned_bytes(name, args):
    """XLA's buffers may stay resident from call to call, and would then seem to take nothing."""
    plan = _jitted(name).lower(*args).compile().memory_analysis()
    return plan.temp_size_in_bytes + plan.output_size_in_bytes


def _jitted(name):
    return jax.jit(jax.value_and_grad(SCOPE.get(name) or getattr(natural_in_jax, name)))
