"""The arguments of each workload, the same on every run."""

import itertools

import numpy as np


def arguments(name, scale=1):
    """`scale` multiplies the work of a plain call."""
    return _makers(np.random.default_rng(0), scale)[name]()


def names():
    return list(_makers(np.random.default_rng(0), 1))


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
