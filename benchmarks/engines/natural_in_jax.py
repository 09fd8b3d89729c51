"""The natural programs, rewritten for `jax.jit` with scans, `vmap` and masks."""

import jax
import jax.numpy as jnp
import natural
import numpy as np
from jax.lax import cond, scan
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp

jax.config.update("jax_enable_x64", True)

# Reverse mode needs a bound on each loop. These are at or a little above what the inputs need.
MOST_TRIES, NEWTON_STEPS = 320, 3


def student_mixture(params, x):
    centres, packed, logits = params
    dim, dof = x.shape[1], natural.DEGREES_OF_FREEDOM

    def component(centre, entries):
        raw = jnp.zeros((dim, dim)).at[np.tril_indices(dim)].set(entries)
        factor = jnp.tril(raw, -1) + jnp.diag(jnp.exp(jnp.diag(raw)))
        distance = jnp.sum(((x - centre) @ factor) ** 2, axis=1)
        return jnp.trace(raw) - 0.5 * (dof + dim) * jnp.log1p(distance / dof)

    scores = logits[:, None] + jax.vmap(component)(centres, packed)
    return logsumexp(logits) - logsumexp(scores, axis=0).mean()


def camera_sightings(scene, pairs, pixels):
    poses, landmarks = scene
    lens = natural.LENS

    def sighting(pose, landmark, pixel):
        unit = pose[:4] / jnp.linalg.norm(pose[:4])
        arm = landmark - pose[4:]
        local = arm + 2 * jnp.cross(unit[1:], jnp.cross(unit[1:], arm) + unit[0] * arm)
        is_seen = local[2] >= lens["nearest"]
        flat = local[:2] / jnp.where(is_seen, local[2], 1.0)
        size = jnp.linalg.norm(
            lens["focal"] * (1 + lens["barrel"] * jnp.sum(flat**2)) * flat - pixel
        )
        knee = lens["huber"]
        return is_seen * jnp.where(size < knee, 0.5 * size**2, knee * (size - 0.5 * knee))

    return jax.vmap(sighting)(poses[pairs[:, 0]], landmarks[pairs[:, 1]], pixels).sum()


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


def adaptive_reactors(rates, start, target):
    feed, conversion, mixing = rates
    end = natural.REACTOR_END

    def slope(y):
        u, v = y
        made = u * u * v
        du = feed + made - (conversion + 1) * u + mixing * (u.mean() - u)
        return jnp.stack([du, conversion * u - made])

    def attempt(state):
        t, h, y, first = state
        h = jnp.minimum(h, end - t)
        second = slope(y + 0.5 * h * first)
        third = slope(y + 0.75 * h * second)
        trial = y + h * (2 * first + 3 * second + 4 * third) / 9
        last = slope(trial)
        gap = h * (-5 * first + 6 * second + 8 * third - 9 * last) / 72
        error = jnp.sqrt(jnp.mean(gap**2) + 1e-30) / natural.REACTOR_TOLERANCE
        t, y, first = (
            jnp.where(error <= 1, *pair) for pair in ((t + h, t), (trial, y), (last, first))
        )
        return t, h * jnp.clip(0.85 * error ** (-1 / 3), 0.2, 4.0), y, first

    def step(state, _):
        return cond(state[0] < end - 1e-9, attempt, lambda same: same, state), None

    state = (jnp.float64(0), jnp.float64(0.01), start, slope(start))
    return jnp.sum((scan(step, state, length=MOST_TRIES)[0][2] - target) ** 2)


def fading_memory(material, force, recorded):
    stiffness, hardening, strength, decay = material
    steps, dt = len(force), 0.02
    kernel = strength * (1 + dt * jnp.arange(steps)) ** -decay

    def step(state, pushed):
        position, history = state
        spring = stiffness * position + hardening * position**3
        speed = history[0] + dt * (pushed - spring - dt * kernel @ history)
        position = position + dt * speed
        return (position, jnp.concatenate([speed[None], history[:-1]])), position

    return jnp.mean((scan(step, (0.0, jnp.zeros(steps)), force)[1] - recorded) ** 2)


def phase_field(start, wanted):
    def step(phi, _):
        around = sum(jnp.roll(phi, shift, axis) for axis in range(3) for shift in (1, -1))
        return phi + 0.1 * (0.8 * (around - 6 * phi) + phi * (1 - phi**2)), None

    return jnp.mean((scan(step, start, length=natural.PHASE_STEPS)[0] - wanted) ** 2)


def pivoted_elimination(matrix, load):
    n = len(load)
    index = jnp.arange(n)

    def step(a, k):
        pivot = jnp.argmax(jnp.where(index >= k, jnp.abs(a[:, k]), -1.0))
        row = a[pivot]
        a = a.at[pivot].set(a[k]).at[k].set(row)
        return a - jnp.outer(jnp.where(index > k, a[:, k] / row[k], 0.0), row), None

    a = scan(step, jnp.column_stack([matrix, load]), index[:-1])[0]
    x = solve_triangular(a[:, :n], a[:, n])
    return jnp.sum(jnp.log(jnp.abs(jnp.diag(a)))) + jnp.log(x @ x)


def vehicle_filter(log_noise, turns, fixes):
    noise, dt = jnp.exp(log_noise), 0.1
    process, sensor = jnp.diag(noise[:4]), jnp.diag(noise[4:])

    def step(state, given):
        (mean, spread), (turn, fix) = state, given
        c, s, speed = jnp.cos(mean[2]), jnp.sin(mean[2]), mean[3]
        jacobian = jnp.eye(4).at[:2, 2:].set(dt * jnp.array([[-speed * s, c], [speed * c, s]]))
        mean = mean + dt * jnp.array([speed * c, speed * s, turn, 0.0])
        spread = jacobian @ spread @ jacobian.T + process
        surprise, v = fix - mean[:2], spread[:2, :2] + sensor
        determinant = v[0, 0] * v[1, 1] - v[0, 1] * v[1, 0]
        inverse = jnp.array([[v[1, 1], -v[0, 1]], [-v[1, 0], v[0, 0]]]) / determinant
        gain = spread[:, :2] @ inverse
        cost = 0.5 * (surprise @ inverse @ surprise + jnp.log(determinant))
        return (mean + gain @ surprise, spread - gain @ v @ gain.T), cost

    return scan(step, (jnp.array([0.0, 0.0, 0.0, 1.0]), jnp.eye(4)), (turns, fixes))[1].sum()


def soft_discs(radii, start):
    reach, box = radii[:, None] + radii, natural.DISC_BOX
    others = ~np.eye(len(radii), dtype=bool)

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

    centres = scan(step, (start.T, jnp.zeros_like(start.T)), length=natural.DISC_STEPS)[0][0]
    return jnp.sum((centres - start.T) ** 2)


def power(field):
    return field.real**2 + field.imag**2


def fibre_pulse(phase, envelope, dispersion, wanted):
    omega, dz = 2 * np.pi * np.fft.fftfreq(len(phase), d=0.05), 0.005

    def step(field, beta):
        field = jnp.fft.ifft(jnp.fft.fft(field) * jnp.exp(-0.5j * beta * dz * omega**2))
        return field * jnp.exp(1j * dz * power(field)), None

    return jnp.sum((power(scan(step, envelope * jnp.exp(1j * phase), dispersion)[0]) - wanted) ** 2)


def diode_ladder(values, drive):
    resistance, capacitance, leakage = values.T
    n, thermal = len(values), natural.THERMAL_VOLTAGE
    incidence, inlet = np.eye(n) - np.eye(n, k=-1), np.eye(n)[-1]

    def step(before, injected):
        def newton(volts, _):
            drop = incidence @ volts
            growth = leakage * jnp.exp(drop / thermal)
            residual = (drop / resistance + growth - leakage) @ incidence
            residual += capacitance * (volts - before) - injected * inlet
            jacobian = (incidence.T * (1 / resistance + growth / thermal)) @ incidence
            return volts - jnp.linalg.solve(jacobian + jnp.diag(capacitance), residual), None

        volts = scan(newton, before, length=NEWTON_STEPS)[0]
        return volts, volts[-1]

    return jnp.var(scan(step, jnp.zeros(n), drive)[1])


def sliced_transport(cloud, reference, directions):
    unit = (directions / jnp.linalg.norm(directions, axis=0)).T
    ours, theirs = (
        jnp.sort(unit @ cloud.T, stable=False),
        jnp.sort(unit @ reference.T, stable=False),
    )
    drift = jnp.cov(cloud, rowvar=False) - jnp.cov(reference, rowvar=False)
    return jnp.sqrt(jnp.mean((ours - theirs) ** 2)) + 0.1 * jnp.linalg.norm(drift)
