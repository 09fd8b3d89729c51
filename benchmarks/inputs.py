"""The arguments of each workload, the same on every run."""

import itertools

import natural
import numpy as np
import workloads


def program(name):
    return getattr(natural if name in natural_names() else workloads, name)


def arguments(name, scale=1):
    """`scale` multiplies the work of a plain call. The natural programs have one size."""
    rng = np.random.default_rng(0)
    return (_makers(rng, scale) | _natural_makers(rng))[name]()


def names():
    return list(_makers(np.random.default_rng(0), 1))


def natural_names():
    return list(_natural_makers(np.random.default_rng(0)))


def each(change, tree):
    """Apply `change` to every array in nested lists and tuples."""
    if isinstance(tree, list | tuple):
        return type(tree)(each(change, branch) for branch in tree)
    return change(tree)


def _makers(rng, scale):
    normal, uniform = rng.standard_normal, rng.uniform

    def side(length, dimensions):
        return round(length * scale ** (1 / dimensions))

    def single(*shape, spread=1.0):
        return (spread * normal(shape)).astype(np.float32)

    def vectors(n):
        return uniform(1, 2, n) + 1j * uniform(0.2, 0.6, n), uniform(0.5, 1, n)

    def images(*shape):
        return normal(shape), uniform(0, 1, shape), uniform(0, 1, shape)

    def graph(nodes, edges):
        return normal((nodes, 16)), *rng.integers(0, nodes, (2, edges)), uniform(0.5, 1, edges)

    def regression(n):
        points = uniform(0, 10, n)
        return np.array([0.1, -0.5, -2.0]), (points[:, None] - points) ** 2, np.sin(points)

    def network(*sizes):
        weights = [single(m, n, spread=m**-0.5) for m, n in itertools.pairwise(sizes)]
        batch = single(256 * scale, sizes[0])
        return weights, batch, np.eye(10, dtype=np.float32)[rng.integers(0, 10, len(batch))]

    def clusters(count, width):
        params = normal((count, width)), 0.1 * normal((count, width)), normal(count)
        return params, normal((10_000 * scale, width))

    def waves(steps):
        return uniform(0.1, 0.2, (198, 198)), normal((200, 200)), normal((steps, 200))

    return {
        "cispi": lambda: (normal((1024 * scale, 1024)),),
        "complex_broadcast": lambda: vectors(side(768, 2)),
        "phase_retrieval": lambda: images(512 * scale, 512),
        "scatter": lambda: graph(20_000 * scale, 200_000 * scale),
        "gaussian_process": lambda: regression(side(1000, 3)),
        "mlp": lambda: network(784, 512, 512, 10),
        "mixture": lambda: clusters(25, 10),
        "rosenbrock": lambda: (normal(10 * scale),),
        "garch": lambda: (np.array([0.1, 0.1, 0.8]), normal(5000 * scale)),
        "runge_kutta": lambda: (np.array([1.5, 1.0, 1.0, 3.0]), uniform(1, 2, (500 * scale, 2))),
        "wave": lambda: waves(200 * scale),
        "soft_dtw": lambda: (normal(side(60, 2)), normal(side(60, 2))),
    }


def _natural_makers(rng):
    normal, uniform, integers = rng.standard_normal, rng.uniform, rng.integers

    def sightings(views, marks, count):
        poses = np.array([1.0, 0, 0, 0, 0, 0, -2.5]) + 0.1 * normal((views, 7))
        pairs = np.column_stack([integers(0, views, count), integers(0, marks, count)])
        return (poses, normal((marks, 3))), pairs, 0.5 * normal((count, 2))

    def tagger(words, width, hidden, kinds):
        shapes = [
            (width, 2 * hidden),
            (hidden, 2 * hidden),
            (width, hidden),
            (hidden, hidden),
            (hidden, kinds),
        ]
        weights = [normal((words, width)), *(normal(shape) / shape[0] ** 0.5 for shape in shapes)]
        return weights, integers(0, words, (100, 16)), integers(0, kinds, (100, 16))

    def drive(steps):
        turns = 0.3 * np.sin(0.02 * np.arange(steps))
        heading = 0.1 * np.cumsum(turns)
        path = 0.1 * np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        return np.array([-5.0, -5, -6, -6, -2, -2]), turns, path + 0.3 * normal((steps, 2))

    def pulse(n):
        envelope = 2 / np.cosh(0.05 * (np.arange(n) - n / 2))
        return 0.1 * normal(n), envelope, uniform(0.5, 1.5, 150), envelope**2

    return {
        "student_mixture": lambda: (
            (normal((20, 16)), 0.1 * normal((20, 136)), normal(20)),
            normal((4000, 16)),
        ),
        "camera_sightings": lambda: sightings(20, 300, 1200),
        "gru_tagger": lambda: tagger(500, 32, 64, 12),
        "adaptive_reactors": lambda: (
            np.array([1.0, 3.0, 0.2]),
            uniform(1, 3, (2, 12)),
            uniform(1, 3, (2, 12)),
        ),
        "fading_memory": lambda: (np.array([2.0, 0.5, 0.8, 0.7]), normal(2500), 0.1 * normal(2500)),
        "phase_field": lambda: (0.5 * normal((32, 32, 32)), uniform(-1, 1, (32, 32, 32))),
        "pivoted_elimination": lambda: (normal((200, 200)), normal(200)),
        "vehicle_filter": lambda: drive(500),
        "soft_discs": lambda: (uniform(0.4, 0.6, 100), uniform(0, natural.DISC_BOX, (100, 2))),
        "fibre_pulse": lambda: pulse(1024),
        "diode_ladder": lambda: (
            uniform(0.5, 1.5, (8, 3)) * [1, 2, 0.05],
            np.sin(0.2 * np.arange(80) + 0.3),
        ),
        "sliced_transport": lambda: (normal((4000, 8)), uniform(-2, 2, (4000, 8)), normal((8, 64))),
    }
