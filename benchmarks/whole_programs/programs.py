"""Six programs as a NumPy user writes them. Each is differentiated in its first argument."""

import numpy as np

DEGREES_OF_FREEDOM = 5.0
GRU_PARTS = ("embed", "gates_in", "gates_state", "draft_in", "draft_state", "readout")
PHASE_STEPS = 30
DISC_STEPS, DISC_BOX = 30, 9.0


def unpack_factor(entries, dim):
    factor = np.zeros((dim, dim))
    factor[np.tril_indices(dim)] = entries
    factor[np.diag_indices(dim)] = np.exp(np.diag(factor))
    return factor


def student_mixture(params, x):
    centres, packed, logits = params
    dim = x.shape[1]
    columns = []
    for centre, entries, logit in zip(centres, packed, logits, strict=True):
        factor = unpack_factor(entries, dim)
        distance = np.sum(((x - centre) @ factor) ** 2, axis=1)
        tail = 0.5 * (DEGREES_OF_FREEDOM + dim) * np.log1p(distance / DEGREES_OF_FREEDOM)
        columns.append(logit + np.log(np.diag(factor)).sum() - tail)
    scores = np.column_stack(columns)
    top = scores.max(axis=1)
    likelihood = top + np.log(np.exp(scores - top[:, None]).sum(axis=1))
    return np.log(np.exp(logits).sum()) - likelihood.mean()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gru_step(net, state, x):
    keep, reset = np.split(sigmoid(x @ net["gates_in"] + state @ net["gates_state"]), 2, axis=1)
    draft = np.tanh(x @ net["draft_in"] + (reset * state) @ net["draft_state"])
    return keep * state + (1 - keep) * draft


def gru_tagger(weights, tokens, tags):
    net = dict(zip(GRU_PARTS, weights, strict=True))
    length, batch = tokens.shape
    state = np.zeros((batch, len(net["readout"])))
    losses = []
    for t in range(length):
        state = gru_step(net, state, net["embed"][tokens[t]])
        scores = state @ net["readout"]
        scores -= scores.max(axis=1, keepdims=True)
        chosen = scores[np.arange(batch), tags[t]]
        losses.append(np.mean(np.log(np.exp(scores).sum(axis=1)) - chosen))
    return sum(losses) / length


def periodic_laplacian(field):
    total = -2 * field.ndim * field
    for axis in range(field.ndim):
        total += np.roll(field, 1, axis) + np.roll(field, -1, axis)
    return total


def phase_field(start, wanted):
    phi = start.copy()
    for _ in range(PHASE_STEPS):
        phi += 0.1 * (0.8 * periodic_laplacian(phi) + phi * (1 - phi**2))
    return np.mean((phi - wanted) ** 2)


def contact_forces(centres, radii):
    offset = centres[:, None] - centres
    offset -= DISC_BOX * np.round(offset / DISC_BOX)
    squared = np.sum(offset**2, axis=-1)
    np.fill_diagonal(squared, np.inf)
    reach = radii[:, None] + radii
    touching = squared < reach**2
    distance = np.sqrt(squared[touching])
    push = np.zeros_like(squared)
    push[touching] = (reach[touching] - distance) ** 2 / distance
    return np.einsum("ij,ijk->ik", push, offset)


def soft_discs(radii, start):
    centres, velocity = start.copy(), np.zeros_like(start)
    for _ in range(DISC_STEPS):
        velocity = 0.9 * velocity + 0.1 * contact_forces(centres, radii)
        centres += 0.5 * velocity
    return np.sum((centres - start) ** 2)


def fibre_pulse(phase, envelope, dispersion, wanted):
    omega = 2 * np.pi * np.fft.fftfreq(len(phase), d=0.05)
    field = envelope * np.exp(1j * phase)
    dz = 0.005
    for beta in dispersion:
        field = np.fft.ifft(np.fft.fft(field) * np.exp(-0.5j * beta * dz * omega**2))
        field *= np.exp(1j * dz * np.abs(field) ** 2)
    return np.sum((np.abs(field) ** 2 - wanted) ** 2)


def sliced_transport(cloud, reference, directions):
    unit = directions / np.linalg.norm(directions, axis=0)
    ours, theirs = np.sort(cloud @ unit, axis=0), np.sort(reference @ unit, axis=0)
    per_slice = np.mean((ours - theirs) ** 2, axis=0)
    drift = np.cov(cloud, rowvar=False) - np.cov(reference, rowvar=False)
    return np.sqrt(per_slice.mean()) + 0.1 * np.linalg.norm(drift)


def makers(scale):
    """For each program, a function that makes its arguments. At a scale of 1 they fill a card."""
    rng = np.random.default_rng(0)
    normal, uniform, integers = rng.standard_normal, rng.uniform, rng.integers

    def sized(length, dimensions=1):
        return max(round(length * scale ** (1 / dimensions)), 10)

    def mixture(count):
        return (normal((20, 16)), 0.1 * normal((20, 136)), normal(20)), normal((count, 16))

    def tagger(batch, hidden, steps=50, words=500, kinds=12):
        shapes = [*[(hidden, 2 * hidden)] * 2, *[(hidden, hidden)] * 2, (hidden, kinds)]
        weights = [normal((words, hidden)), *(normal(shape) / hidden**0.5 for shape in shapes)]
        return weights, integers(0, words, (steps, batch)), integers(0, kinds, (steps, batch))

    def phases(side):
        return 0.5 * normal((side,) * 3), uniform(-1, 1, (side,) * 3)

    def discs(count):
        return uniform(4, 6, count) / count**0.5, uniform(0, DISC_BOX, (count, 2))

    def pulse(count):
        envelope = 2 / np.cosh(np.linspace(-25, 25, count))
        return 0.1 * normal(count), envelope, uniform(0.5, 1.5, 50), envelope**2

    def clouds(count):
        return normal((count, 8)), uniform(-2, 2, (count, 8)), normal((8, 64))

    return {
        "student_mixture": lambda: mixture(sized(1_000_000)),
        "gru_tagger": lambda: tagger(sized(4096, 2), sized(512, 2)),
        "phase_field": lambda: phases(sized(192, 3)),
        "soft_discs": lambda: discs(sized(2048, 2)),
        "fibre_pulse": lambda: pulse(sized(2**21)),
        "sliced_transport": lambda: clouds(sized(500_000)),
    }
