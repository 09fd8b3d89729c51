"""The programs, rewritten for `jax.jit`: the same algorithms, with scans, `vmap` and masks."""

import jax
import jax.numpy as jnp
import numpy as np
from inputs import each
from jax.lax import scan
from jax.scipy.special import logsumexp

from whole_programs import programs

jax.config.update("jax_enable_x64", True)


def power(field):
    return field.real**2 + field.imag**2


def student_mixture(params, x):
    centres, packed, logits = params
    dim, dof = x.shape[1], programs.DEGREES_OF_FREEDOM

    def component(centre, entries):
        raw = jnp.zeros((dim, dim)).at[np.tril_indices(dim)].set(entries)
        factor = jnp.tril(raw, -1) + jnp.diag(jnp.exp(jnp.diag(raw)))
        distance = jnp.sum(((x - centre) @ factor) ** 2, axis=1)
        return jnp.trace(raw) - 0.5 * (dof + dim) * jnp.log1p(distance / dof)

    scores = logits[:, None] + jax.vmap(component)(centres, packed)
    return logsumexp(logits) - logsumexp(scores, axis=0).mean()


def gru_tagger(weights, tokens, tags):
    embed, gates_in, gates_state, draft_in, draft_state, readout = weights

    def step(state, given):
        keep, reset = jnp.split(jax.nn.sigmoid(given[0] + state @ gates_state), 2, axis=1)
        state = keep * state + (1 - keep) * jnp.tanh(given[1] + (reset * state) @ draft_state)
        return state, state

    x = embed[tokens]
    states = scan(step, jnp.zeros((tokens.shape[1], len(readout))), (x @ gates_in, x @ draft_in))[1]
    return -jnp.take_along_axis(
        jax.nn.log_softmax(states @ readout), tags[..., None], axis=2
    ).mean()


def phase_field(start, wanted):
    def step(phi, _):
        around = sum(jnp.roll(phi, shift, axis) for axis in range(3) for shift in (1, -1))
        return phi + 0.1 * (0.8 * (around - 6 * phi) + phi * (1 - phi**2)), None

    return jnp.mean((scan(step, start, length=programs.PHASE_STEPS)[0] - wanted) ** 2)


def soft_discs(radii, start):
    reach, box = radii[:, None] + radii, programs.DISC_BOX
    others = ~jnp.eye(len(radii), dtype=bool)

    def step(state, _):
        centres, velocity = state
        offset = centres[:, :, None] - centres[:, None, :]
        offset = offset - box * jnp.round(offset / box)
        squared = offset[0] ** 2 + offset[1] ** 2
        touching = others & (squared < reach**2)
        distance = jnp.sqrt(jnp.where(touching, squared, 1.0))
        push = jnp.where(touching, (reach - distance) ** 2 / distance, 0.0)
        velocity = 0.9 * velocity + 0.1 * jnp.sum(push * offset, axis=2)
        return (centres + 0.5 * velocity, velocity), None

    centres = scan(step, (start.T, jnp.zeros_like(start.T)), length=programs.DISC_STEPS)[0][0]
    return jnp.sum((centres - start.T) ** 2)


def fibre_pulse(phase, envelope, dispersion, wanted):
    omega, dz = 2 * np.pi * jnp.fft.fftfreq(len(phase), d=0.05), 0.005

    def step(field, beta):
        field = jnp.fft.ifft(jnp.fft.fft(field) * jnp.exp(-0.5j * beta * dz * omega**2))
        return field * jnp.exp(1j * dz * power(field)), None

    return jnp.sum((power(scan(step, envelope * jnp.exp(1j * phase), dispersion)[0]) - wanted) ** 2)


def sliced_transport(cloud, reference, directions):
    unit = (directions / jnp.linalg.norm(directions, axis=0)).T
    ours, theirs = (
        jnp.sort(unit @ cloud.T, stable=False),
        jnp.sort(unit @ reference.T, stable=False),
    )
    drift = jnp.cov(cloud, rowvar=False) - jnp.cov(reference, rowvar=False)
    return jnp.sqrt(jnp.mean((ours - theirs) ** 2)) + 0.1 * jnp.linalg.norm(drift)


def prepare(name, args, compiled):
    place = jax.devices("gpu")[0]
    on_device = each(lambda array: jax.device_put(array, place), args)
    value_and_grad = jax.jit(jax.value_and_grad(globals()[name]))
    return lambda: jax.block_until_ready(value_and_grad(*on_device)), np.asarray
