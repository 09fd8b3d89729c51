"""Twelve programs as a NumPy user writes them. Each is differentiated in its first argument."""

import math

import numpy as np

DEGREES_OF_FREEDOM = 5.0
LENS = {"focal": 1.8, "barrel": -0.05, "nearest": 0.5, "huber": 0.3}
GRU_PARTS = ("embed", "gates_in", "gates_state", "draft_in", "draft_state", "readout")
REACTOR_END, REACTOR_TOLERANCE = 10.0, 1e-5
PHASE_STEPS = 30
DISC_STEPS, DISC_BOX = 30, 9.0
THERMAL_VOLTAGE = 0.25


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


def rotation_of(quaternion):
    w, x, y, z = quaternion / np.linalg.norm(quaternion)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def huber(size, knee):
    if size < knee:
        return 0.5 * size**2
    return knee * (size - 0.5 * knee)


def camera_sightings(scene, pairs, pixels):
    poses, landmarks = scene
    cost = 0.0
    for (view, mark), pixel in zip(pairs, pixels, strict=True):
        local = rotation_of(poses[view, :4]) @ (landmarks[mark] - poses[view, 4:])
        if local[2] < LENS["nearest"]:
            continue
        flat = local[:2] / local[2]
        predicted = LENS["focal"] * (1 + LENS["barrel"] * flat.dot(flat)) * flat
        cost += huber(np.linalg.norm(predicted - pixel), LENS["huber"])
    return cost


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


def integrate(slope, y, end, tolerance):
    t, h = 0.0, 0.01
    first = slope(y)
    while t < end - 1e-9:
        h = min(h, end - t)
        second = slope(y + 0.5 * h * first)
        third = slope(y + 0.75 * h * second)
        trial = y + h * (2 * first + 3 * second + 4 * third) / 9
        last = slope(trial)
        gap = h * (-5 * first + 6 * second + 8 * third - 9 * last) / 72
        error = np.sqrt(np.mean(gap**2) + 1e-30) / tolerance
        if error <= 1:
            t, y, first = t + h, trial, last
        h *= min(4.0, max(0.2, 0.85 * error ** (-1 / 3)))
    return y


def adaptive_reactors(rates, start, target):
    feed, conversion, mixing = rates

    def slope(y):
        u, v = y
        made = u * u * v
        du = feed + made - (conversion + 1) * u + mixing * (u.mean() - u)
        return np.stack([du, conversion * u - made])

    return np.sum((integrate(slope, start, REACTOR_END, REACTOR_TOLERANCE) - target) ** 2)


def fading_memory(material, force, recorded):
    stiffness, hardening, strength, decay = material
    steps, dt = len(force), 0.02
    kernel = strength * (1 + dt * np.arange(steps)) ** -decay
    position, speed = np.zeros(steps + 1), np.zeros(steps + 1)
    for n in range(steps):
        drag = dt * np.dot(kernel[: n + 1], speed[n::-1])
        spring = stiffness * position[n] + hardening * position[n] ** 3
        speed[n + 1] = speed[n] + dt * (force[n] - spring - drag)
        position[n + 1] = position[n] + dt * speed[n + 1]
    return np.mean((position[1:] - recorded) ** 2)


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


def pivoted_elimination(matrix, load):
    a, b = matrix.copy(), load.copy()
    n = len(a)
    for k in range(n - 1):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        if pivot != k:
            a[[k, pivot]] = a[[pivot, k]]
            b[k], b[pivot] = b[pivot], b[k]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
        b[k + 1 :] -= a[k + 1 :, k] * b[k]
    for k in reversed(range(n)):
        b[k] = (b[k] - a[k, k + 1 :] @ b[k + 1 :]) / a[k, k]
    return np.sum(np.log(np.abs(np.diag(a)))) + np.log(b @ b)


class VehicleFilter:
    def __init__(self, process, sensor, dt):
        self.process, self.sensor, self.dt = np.diag(process), np.diag(sensor), dt
        self.mean = np.array([0.0, 0.0, 0.0, 1.0])
        self.spread = np.eye(4)

    def predict(self, turn):
        heading, speed = self.mean[2:]
        c, s = math.cos(heading), math.sin(heading)
        jacobian = np.eye(4)
        jacobian[:2, 2:] = self.dt * np.array([[-speed * s, c], [speed * c, s]])
        self.mean = self.mean + self.dt * np.array([speed * c, speed * s, turn, 0.0])
        self.spread = jacobian @ self.spread @ jacobian.T + self.process

    def update(self, fix):
        surprise = fix - self.mean[:2]
        variance = self.spread[:2, :2] + self.sensor
        inverse = np.linalg.inv(variance)
        gain = self.spread[:, :2] @ inverse
        self.mean = self.mean + gain @ surprise
        self.spread = self.spread - gain @ variance @ gain.T
        return 0.5 * (surprise @ inverse @ surprise + np.log(np.linalg.det(variance)))


def vehicle_filter(log_noise, turns, fixes):
    noise = np.exp(log_noise)
    tracker = VehicleFilter(noise[:4], noise[4:], dt=0.1)
    cost = 0.0
    for turn, fix in zip(turns, fixes, strict=True):
        tracker.predict(turn)
        cost += tracker.update(fix)
    return cost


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


class Part:
    def __init__(self, a, b, value):
        self.a, self.b, self.value = a, b, value

    def stamp(self, jacobian, residual, now, before):
        a, b = self.a, self.b
        current, slope = self.current(now[a] - now[b], before[a] - before[b])
        residual[a] += current
        residual[b] -= current
        jacobian[a, a] += slope
        jacobian[b, b] += slope
        jacobian[a, b] -= slope
        jacobian[b, a] -= slope


class Resistor(Part):
    def current(self, drop, earlier):
        return drop / self.value, 1 / self.value


class Capacitor(Part):
    def current(self, drop, earlier):
        return self.value * (drop - earlier), self.value


class Diode(Part):
    def current(self, drop, earlier):
        growth = self.value * np.exp(drop / THERMAL_VOLTAGE)
        return growth - self.value, growth / THERMAL_VOLTAGE


def diode_ladder(values, drive):
    parts = []
    for node, (resistance, capacitance, leakage) in enumerate(values, start=1):
        parts.append(Resistor(node, node - 1, resistance))
        parts.append(Capacitor(node, 0, capacitance))
        parts.append(Diode(node, node - 1, leakage))
    size = len(values) + 1
    volts, trace = np.zeros(size), []
    for injected in drive:
        before = volts.copy()
        for _ in range(20):
            jacobian, residual = np.zeros((size, size)), np.zeros(size)
            residual[-1] = -injected
            for part in parts:
                part.stamp(jacobian, residual, volts, before)
            change = np.linalg.solve(jacobian[1:, 1:], residual[1:])
            volts[1:] -= change
            if np.abs(change).max() < 1e-7:
                break
        trace.append(volts[-1])
    return np.var(trace)


def sliced_transport(cloud, reference, directions):
    unit = directions / np.linalg.norm(directions, axis=0)
    ours, theirs = np.sort(cloud @ unit, axis=0), np.sort(reference @ unit, axis=0)
    per_slice = np.mean((ours - theirs) ** 2, axis=0)
    drift = np.cov(cloud, rowvar=False) - np.cov(reference, rowvar=False)
    return np.sqrt(per_slice.mean()) + 0.1 * np.linalg.norm(drift)
