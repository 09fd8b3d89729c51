"""Programs that must run as C and agree with the emitted Python."""

import cmath
import collections
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import fft
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.special import expit, gammaln, logsumexp, softmax

import s2sad
from tests.loops.agreement import assert_agrees, normal

PROGRAMS = {}
DECAY = 0.9
TABLE = np.array([0.5, -1.0, 2.0])
State = collections.namedtuple("State", "position speed")


def program(*args, **options):
    def declare(function):
        PROGRAMS[function.__name__] = (function, args, options)
        return function

    return declare


@program(normal(3))
def tracked_by_scipys_factors(x):
    spread, total = np.eye(3), 0.0
    for step in range(6):
        factor = cho_factor(spread + np.outer(x, x))
        gain = cho_solve(factor, np.sign(x) * step)
        total += gain @ x + np.linalg.slogdet(spread)[1][()]
        spread = spread + 0.1 * np.outer(gain, gain)
    return total


@program(normal(8))
def split_steps_by_scipy(x):
    wave = x + 0j
    for _ in range(5):
        wave = fft.ifft(np.exp(0.3j * x) * fft.fft(wave)) + np.pad(x[1:], (0, 1))
    return np.sum(np.abs(wave) ** 2)


@program(normal(4, 5))
def padded_every_way(x):
    total = 0.0
    for i in range(3):
        total += np.sum(np.sin(np.pad(x, ((i, 1), (2, i)), mode="reflect")).cumsum())
        total += np.sum(np.sin(np.pad(x, (i, 4), mode="symmetric")).cumsum())
        total += np.sum(np.sin(np.pad(x, [(1, i)], mode="wrap")).cumsum())
        total += np.sum(np.sin(np.pad(x, ((0, 2), (i, 0)), mode="edge")).cumsum())
    return total


@program(normal(12))
def grids_and_bins(x):
    total = 0.0
    for i in range(1, 4):
        grid = np.linspace(x[0], i * x[1], len(x)) + np.linspace(0, 1, len(x), endpoint=False)
        counts = np.bincount(np.arange(len(x)) % i, weights=grid * x, minlength=4)
        total += sum(np.sum(part) ** 2 for part in np.array_split(x[i:], 4))
        total += np.sum(counts**2) + np.abs(np.full(3, x[i] + 2j)).sum()
    return total


@program(normal(4))
def a_list_outlasts_a_library_call(x):
    states = [None] * 5
    for i in range(5):
        states[i] = np.sin(i * x)
    total, weights = 0.0, np.vander(x, 5)
    for i in range(5):
        total += states[i] @ weights[:, i]
    return total


@program(normal(20))
def summed_exactly(x):
    terms = [1e9]
    for value in x:
        terms.append(math.sin(value))
    return math.fsum(terms) - 1e9


SHIFTS = np.array([[0, 1], [-1, 1], [2, 0]])


@program(normal(3, 4))
def streamed_along_each_direction(x):
    field = np.zeros(x.shape + (2,) * (x.size % 5 - 1)) + x[..., None]
    for shift in SHIFTS:
        field = np.sin(np.roll(field, shift, axis=(0, 1))) * x[..., None]
    return np.sum(field)


@program(np.array([0.1, 0.1, 0.8]), normal(30), np.arange(30) % 4)
def scalar_likelihood(theta, returns, counts):
    omega, alpha, beta = theta
    variance, total = 1.0, 0
    for t, (r, k) in enumerate(zip(returns, counts, strict=True), start=1):
        total += math.log(variance) + r * r / variance + math.lgamma(k + variance) / t
        total += math.log(t + 1, 2 + variance) * math.hypot(r, variance) + TABLE[t % 3] * DECAY**t
        variance = omega + alpha * abs(r) + beta * max(variance, 0.7) + min(r, 0) ** 2
    return total


def root(value):
    guess = 1.0
    for _ in range(50):
        if abs(guess * guess - value) < 1e-12:
            return guess
        guess = 0.5 * (guess + value / guess)
    raise ArithmeticError("no root")


@program(np.abs(normal(9)) + 0.1)
def exits_and_flags(x):
    total, previous, i = 0.0, None, 0
    while True:
        i += 1
        if i >= len(x):
            break
        if x[i] < 0.3 or i == 4:
            continue
        if previous is not None:
            total += previous * root(x[i])
        previous = last = x[i]
        assert total < 1e6, "too large"
    for j in reversed(range(0, len(x), 2)):
        if x[j] > 100:
            break
    else:
        total *= x[j]
    return total + last + sum(v * v for v in x if v > 0.5) + any(v > 1 for v in x)


@program(normal(5))
def integers(x):
    total = 0.0
    for i in range(7, -8, -3):
        for j in (-3, 2):
            whole, rest = divmod(i, j)
            total += x[rest] * (
                whole + i // j + (-1) ** abs(i) + (abs(i) << 2) + (i >> 1) + (i & 5)
            )
            total += x[int(x[0] * i) % 5] * (i / j + round(i / 2) + math.floor(x[1] * j) + (i > j))
            total += (x[2] * i) % j + (x[3] * i) // j
    return total


@program(normal(6), normal(7))
def table_of_costs(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), 9.0)
    cost[0, 0] = 0.0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
            cost[i, j] = (a[i - 1] - b[j - 1]) ** 2 + best * np.tanh(cost[i - 1, j])
    return cost[-1, -1]


@program(0.1 * normal(5, 150), normal(7, 152), argnums=(0, 1))
def swapped_stencil(speed, start):
    before, now, loss = start.copy(), start.copy(), 0.0
    for _ in range(4):
        inner = now[1:-1, 1:-1]
        spread = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * inner
        before[1:-1, 1:-1] = 2 * inner - before[1:-1, 1:-1] + speed * spread
        before, now = now, before
        loss += np.sum(now[2] ** 2)
    return loss


@program(normal(21))
def overlapping_slices(x):
    for i in range(1, 4):
        late = x[:-i] * 2
        x[i:] += np.sin(x[:-i])
        x[:] = x[::-1] * 0.5
        x[:-i] *= late
        x[3:15:i] = x[0]
        np.multiply(x, np.cos(x[-1]), out=x)
    return np.sum(x[30:]) + np.sum(x[-99:99:2] ** 2)


@program(normal(20))
def two_names_for_one_array(x):
    first = second = x * 1.0
    for i in range(3):
        first[1:] = np.sin(second[:-1])
        if i == 1:
            second = first + 1
    return np.sum(first * second)


@dataclass
class Pendulum:
    gravity: float
    damping: np.ndarray
    method: str = "midpoint"

    @property
    def pull(self):
        return -self.gravity

    def slope(self, y, scale=1.0):
        return scale * np.array([y[1], self.pull * math.sin(y[0]) - self.damping[0] * y[1]])


def trajectory(model, y, steps):
    path = [y]
    for _ in range(steps):
        middle = y + 0.05 * model.slope(y) if model.method == "midpoint" else y
        y = y + model.slope(middle, scale=0.1)
        path.append(y)
    return path


@program(Pendulum(9.8, np.array([0.2])), normal(2), argnums=(0, 1))
def stepper_with_objects(model, y):
    return np.mean(np.array(trajectory(model, y, 40))[:, 0] ** 2)


@program(
    {"layers": [(normal(4, 3), normal(4)), (normal(3, 4), normal(3))], "gains": [0.5, 2.0]},
    State(normal(3), 0.5),
    argnums=(0, 1),
)
def nested_containers(params, start):
    state = (start.position, start.speed)
    for i in range(4):
        h, speed = state
        for weights, bias in params["layers"]:
            h = np.tanh(weights @ h + bias)
        state = (h, speed + params["gains"][i % 2] * expit(h[0]))
    return np.sum(state[0]) * state[1]


@program(0.4 * normal(4, 4), normal(2, 4), normal(5, 2), argnums=(0, 1))
def kalman_filter(a, h, observed):
    mean, spread, total = np.zeros(len(a)), np.eye(len(a)), 0.0
    for y in observed:
        mean, spread = a @ mean, a @ spread @ a.T + np.eye(len(a))
        noise, error = h @ spread @ h.T + np.diag(np.ones(2)), y - h.dot(mean)
        gain = np.linalg.solve(noise, h @ spread).T
        mean += gain @ error
        spread -= gain @ h @ spread
        total += np.linalg.slogdet(noise)[1] + np.trace(spread)
    return total + mean @ mean


@program(normal(3, 3))
def small_factors(a):
    total = 0.0
    for i in range(2):
        lower = np.linalg.cholesky(a @ a.T + np.eye(3) + i * a / 9)
        total += np.sum(lower * np.linalg.inv(a)) + np.linalg.det(a + i)
        total += solve_triangular(lower + np.triu(a, 1), a[i], lower=True) @ np.tril(a)[1]
    return total


@program(0.2 * normal(12, 12), normal(3, 9, 12), argnums=(0, 1))
def products_for_blas(weights, batches):
    h = np.zeros((9, 12))
    for batch in batches:
        h[...] = np.tanh(h @ weights.T + batch @ weights)
        h += (h[::-1, ::2] @ weights[::2]) / 4
    return np.sum(h**2)


@program(normal(11, 3), np.abs(normal(11, 1)), argnums=(0, 1))
def particles(position, mass):
    speed = 0
    for _ in range(3):
        gaps = position[None] - position[:, None]
        distance = np.linalg.norm(gaps, axis=-1)
        pull = np.where(distance > 0, mass.T / (distance + 0.1) ** 3, 0.0)
        speed = speed + np.einsum("ij,ijk->ik", pull, gaps) + np.cross(position, TABLE)
        position = position + 0.01 * speed / mass
    return np.sum(position**2)


@program(normal(4, 10))
def reductions(x):
    total = 0.0
    for _ in range(2):
        x = np.clip(x, -1, 1) * x.mean(axis=0) + x.sum(axis=1, keepdims=True) / 9
        total += np.max(np.minimum(x, 0.1)) + x.min(axis=0).sum() + np.std(x) + np.prod(x[0])
        total += logsumexp(x, axis=0)[np.argmax(x[1])] + softmax(x[2])[3] + np.cumsum(x, 1)[1, 5]
        total += np.logaddexp.reduce(x)[2] + np.maximum.reduce(x, axis=1)[0]
        if np.all(np.isfinite(x)) and not (x > 99).any():
            total += np.sum(gammaln(x**2 + 1)) + np.sum(x > 0)
    return total


@program(normal(4, 10))
def rearrangements(x):
    for i in range(2):
        padded = np.pad(x, 1, mode="wrap")[:-2, 2:] + np.pad(x, 1, mode="edge")[2:, :-2]
        rolled = np.roll(x, (1, -13 * i), axis=(0, 1)) * np.flip(x, 0) + np.pad(x, 1)[:4, :10]
        joined = np.concatenate([np.diff(x), x[:, :1]], axis=1) + np.outer(x[:, 0], np.arange(10))
        x = np.sin(np.stack([padded, rolled, joined], axis=1).sum(1).T.reshape(4, -1))
    return x.ravel() @ np.arange(40.0)


@program(normal(20), normal(4), argnums=(0, 1))
def filters(x, weights):
    for _ in range(2):
        x = np.convolve(np.tanh(x), weights, mode="same") + np.convolve(x, weights[1:], "same")
        x = np.convolve(np.sin(np.convolve(x, weights)), [0.5, 0.2, 0.1, 0.1], "valid")
    return np.sum(x**2)


@program(normal(6, 2), np.array([0, 5, 5, -1, 2]), np.array([1, 0, 0, 1, 1], np.int32))
def gathers_and_scatters(x, rows, columns):
    for _ in range(2):
        gathered = np.sin(x[rows])
        x = x.copy()
        np.add.at(x, rows[::-1], gathered)
        x[rows, columns] = gathered[:, 0] * x[rows, 0]
        x[[0, 1], :] += x[:, [1, 0]][2]
    return np.sum(x**2)


@program(normal(8), has_aux=True)
def lists_of_numbers(x):
    levels, cells = [0.0], [1.0] * 3
    for i, value in enumerate(x):
        levels.append(0.5 * levels[-1] + value * cells[i % 3])
        cells[i % 2] = math.cos(levels[i])
    squares = np.array([level**2 for level in levels])
    return np.sort(squares)[-2] + sum(cells) + np.sort(levels)[1], levels


@program(normal(5), 1.5 + 0.1j * normal(5), argnums=(0, 1))
def transfer_matrices(thickness, index):
    matrix, echo = np.eye(2, dtype=complex), 0
    for d, n in zip(thickness, index, strict=True):
        phase = n * d
        layer = [[np.cos(phase), 1j * np.sin(phase) / n], [1j * n * np.sin(phase), np.cos(phase)]]
        matrix = matrix @ np.array(layer)
        echo += cmath.exp(-1j * d) / (2 + matrix[0, 1] ** 2)
    top, bottom = matrix[:, 0]
    return abs(top / bottom) ** 2 + echo.imag


@program(normal(3, 12), normal(12) + 1j * normal(12, seed=1), 0.1 - 0.2j, argnums=(0, 1, 2))
def wave_function(potentials, start, step):
    psi, history = start.copy(), np.zeros((3, 12), np.complex128)
    for i, potential in enumerate(potentials):
        psi *= np.exp(-1j * potential) * s2sad.cis(potential[0])
        psi[1:] = 1j * psi[:-1] + step * (np.roll(psi, 1) - psi.conj())[1:]
        psi.real[0] = psi.imag[2] * np.vdot(start, psi).real / 20
        history[i] = psi / (1 + np.sum(np.abs(psi) ** 2))
    return np.sum(np.fft.fft(history).real ** 3) + np.sort(psi.imag)[1]


@program(normal(19).astype(np.float32), tolerance=1e-5)
def single_precision(x):
    total, time = 0.0, 0.0
    for _ in range(3):
        time += 0.1
        x = np.exp(-np.abs(x)) * time + np.sqrt(x * x + 1)
        total += np.sum(x) * x[0]
    return total


@program(normal(2).astype(np.float32), tolerance=1e-5)
def single_becomes_double(x):
    value = x[0]
    for _ in range(3):
        value = math.sin(value)
    return value + (value == float(np.float32(value)))


@program(normal(6, 8).T[::2], np.zeros((3, 6), order="F"), argnums=0)
def strided_arguments(x, out):
    for i in range(len(out)):
        out[i] = x[i] * x[i + 1] + out[i - 1] ** 2
    print(end="")
    return np.sum(np.sin(out))


@program(normal(6))
def between_python_steps(x):
    state, scale = x * 1.0, x[0] * 2
    for _ in range(2):
        state = np.partition(state, 2) * scale
        for i in range(1, len(state)):
            state[i] += np.sin(state[i - 1]) * scale
            scale = scale * 0.9
        part = state[1:]
    part *= 2
    return np.sum(np.sort(state) * np.arange(6))


@program(normal(5), False)
def with_progress_reports(x, verbose):
    total = 0.0
    for i, value in enumerate(x):
        total = np.tanh(total + value)
        if verbose and i % 2 == 0:
            print(f"step {i}: {total}")
    return total


@program(np.array([0.0, 1.0, -1.0, 4.0] * 5))
def unchosen_branches(x):
    total = 0.0
    for i in range(2):
        with np.errstate(all="ignore"):
            logarithms = np.log(x)
            total += np.sum(np.where(x > 0, np.sqrt(x) * logarithms, x)) + np.maximum(x[i], 0)
        logarithms[x <= 0] = x[1]
        total += np.sum(np.clip(logarithms, 0, None))
    return total


@program(normal(6, 2), normal(6))
def masks(points, radii):
    total = 0.0
    for _ in range(2):
        offsets = points[:, None] - points
        squares = np.sum((offsets - 3 * np.round(offsets / 3)) ** 2, axis=-1)
        near, push = (squares < 1.5) & (squares > 0), np.zeros_like(squares)
        push[near] = np.sqrt(squares[near]) * (radii[:, None] + radii)[near]
        points = points + 0.1 * np.einsum("ij,ijk->ik", push, offsets)
        points[radii > 0] *= 0.9
        points[radii < -9, 0] += 1.0
        total += np.sum(offsets[:, radii > 0, 1] ** 3) + np.sum(radii[radii > 9])
    return total + np.sum(points**2)


@program(normal(4, 4, 5), [normal(5), normal(5, seed=1)], argnums=(0, 1))
def short_loops_that_choose_axes_and_items(field, weights):
    for _ in range(len(field)):
        for axis in range(field.ndim):
            field = field + 0.1 * np.roll(field, 1 - axis * 3, axis) * weights[axis % 2]
        left, right = np.split(field, 2, axis=1)
        field = np.concatenate([np.tanh(right), *np.split(left, [1], 1)], axis=1)
    return np.sum(field**2)


@program(normal(11) + 1j * normal(11, seed=1), 0.3, argnums=(0, 1))
def functions_of_complex_values(z, rate):
    turn = 1j
    for step in range(2):
        turn = cmath.sqrt(turn + rate) / (2 + turn) ** step
        z = np.sqrt(1 - z**2) * np.tanh(z / 3) + np.log(z + turn) ** rate + np.angle(z)
    return np.sum(np.abs(z) ** 2) + abs(turn)


@program(normal(3, 2))
def lists_that_are_joined(x):
    blocks, columns = [], []
    for step in range(3):
        x = np.sin(x + step)
        blocks.append(x)
        columns.append(x[:, 0] * step)
    joined = [
        np.concatenate(blocks),
        np.hstack(blocks),
        np.column_stack(columns),
        np.dstack(blocks),
    ]
    return sum([np.sum(np.cumsum(np.cumsum(part, axis=0), axis=1) ** 2) for part in joined])


@program(normal(6, 20), normal(6, 20, seed=1) + 1j, argnums=(0, 1))
def transforms(x, z):
    for _ in range(2):
        z = np.fft.ifft(np.fft.fft2(z * x, norm="ortho") * x, axis=0)
        x = np.fft.irfft2(np.fft.rfftn(np.tanh(x)) * z[:, :11], s=x.shape)
        x[:5] += np.fft.irfft(np.fft.rfft(x[1:], axis=0, norm="forward") ** 2, 5, axis=0)
    return np.sum(np.sin(x) * z.real)


@program(normal(7), np.arange(5.0) - 2, normal(5), argnums=(0, 1, 2))
def look_ups_and_composites(x, nodes, values):
    total = 0.0
    for i, point in enumerate(x):
        y = np.interp(2 * x * point, nodes, values) + np.interp(i - 3, nodes, values)
        total += np.trapezoid(np.polyval([point, 0.5, 1.0], y), x) * np.searchsorted(nodes, point)
        table = np.moveaxis(np.add.outer(y, values), 0, -1)
        total += np.tensordot(np.atleast_2d(values), table, 1).std(ddof=1)
        if np.allclose(y, y[0], atol=1.0) or np.isclose(point, x[2]):
            total += np.linalg.norm(y, 1) * s2sad.stop_gradient(np.linalg.norm(x, np.inf))
    return total


BONDS = [(i % 5, 5 + i % 3, 1.0 + i / 9) for i in range(12)]
NEIGHBOURS = [list(range(i % 3)) for i in range(9)]


@program(
    normal(9, 2),
    [{"gain": 0.1 * i, "path": normal(1 + i % 4, 2)} for i in range(10)],
    argnums=(0, 1),
)
def long_lists_of_records(x, records):
    energy = 0.0
    for i, j, stiffness in BONDS:
        energy += stiffness * np.linalg.norm(x[i] - x[j])
    for i in range(len(x)):
        energy += sum([x[i] @ x[j] for j in NEIGHBOURS[i]]) * records[i]["gain"]
    for record in records:
        energy += np.sum(np.sin(record["path"] * energy / 50))
    return energy


@program(normal(4, 3))
def iterators_and_queues(x):
    waiting, seen, turns = [0.0] * 3, [], [x[0] + 1j]
    for i, j in itertools.combinations(range(len(x)), 2):
        waiting.append(np.tanh(x[i] @ x[j] + waiting.pop(0)))
        seen += waiting[-2:]
    for i, j in np.ndindex(x.shape):
        first, *rest = x[i, j], seen.pop(), 0.5
        turns.append(turns[-1] * np.exp(1j * first * rest[0]) / 2)
    block = x[np.ix_(np.arange(2), np.arange(3) // 2)]
    return np.sum(np.array(turns).real ** 2) * np.sum(block)


@pytest.mark.parametrize("name", PROGRAMS)
def test_runs_as_c_and_agrees(name, outcomes):
    function, args, options = PROGRAMS[name]
    assert_agrees(function, *args, **options)
    assert set(outcomes) == {None}
