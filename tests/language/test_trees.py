"""A function that walks a tree is transformed a few times, however many shapes the tree has."""

import random

import numpy as np

import s2sad
from s2sad.driver import versions


def grown(draws, depth):
    if depth == 0 or draws.random() < 0.1:
        return ("leaf", draws.randrange(4))
    name = draws.choice(["sum", "product", "sine"])
    return (name, *(grown(draws, depth - 1) for _ in range(1 if name == "sine" else 2)))


def evaluated(tree, x):
    name, *branches = tree
    if name == "leaf":
        return x[branches[0]]
    values = [evaluated(branch, x) for branch in branches]
    if name == "sine":
        return np.sin(values[0])
    left, right = values
    return left + right if name == "sum" else left * right / (1 + right**2)


def total(x, trees):
    return sum(evaluated(tree, x) for tree in trees)


def test_trees_of_tuples(monkeypatch):
    transformed = []
    monkeypatch.setattr(versions, "note_transformation", transformed.append)
    x, trees = np.linspace(0.3, 0.9, 4), [grown(random.Random(seed), 6) for seed in range(12)]
    changes = [total(x + h, trees) - total(x - h, trees) for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(s2sad.grad(total)(x, trees), np.divide(changes, 2e-6), rtol=1e-6)
    assert len(transformed) < 100
