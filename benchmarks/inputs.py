"""The arguments of each workload, the same on every run."""

import itertools

import numpy as np


def arguments(name):
    return _makers(np.random.default_rng(0))[name]()


def names():
    return list(_makers(np.random.default_rng(0)))


def each(change, tree):
    """Apply `change` to every array in nested lists and tuples."""
    if isinstance(tree, list | tuple):
        return type(tree)(each(change, branch) for branch in tree)
    return change(tree)


def _makers(rng):
    normal, uniform = rng.standard_normal, rng.uniform

    def single(*shape, scale=1.0):
        return (scale * normal(shape)).astype(np.float32)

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
        weights = [single(m, n, scale=m**-0.5) for m, n in itertools.pairwise(sizes)]
        batch = single(256, sizes[0])
        return weights, batch, np.eye(10, dtype=np.float32)[rng.integers(0, 10, 256)]

    def clusters(count, width):
        params = normal((count, width)), 0.1 * normal((count, width)), normal(count)
        return params, normal((10_000, width))

    return {
        "cispi": lambda: (normal((1024, 1024)),),
        "complex_broadcast": lambda: vectors(768),
        "phase_retrieval": lambda: images(512, 512),
        "scatter": lambda: graph(20_000, 200_000),
        "gaussian_process": lambda: regression(1000),
        "mlp": lambda: network(784, 512, 512, 10),
        "mixture": lambda: clusters(25, 10),
        "rosenbrock": lambda: (normal(10),),
        "garch": lambda: (np.array([0.1, 0.1, 0.8]), normal(5000)),
        "runge_kutta": lambda: (np.array([1.5, 1.0, 1.0, 3.0]), uniform(1, 2, (500, 2))),
        "wave": lambda: (uniform(0.1, 0.2, (198, 198)), normal((200, 200)), normal((200, 200))),
        "soft_dtw": lambda: (normal(60), normal(60)),
    }
