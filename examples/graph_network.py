"""Train a graph network to map terrain from unreliable sensors.

Each sensor reports which of three terrains it stands on, and is wrong about half of the time.
By passing messages between neighbours, the network learns to correct them, on new maps too.
"""

from typing import NamedTuple

import numpy as np
import plumbing
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from scipy.spatial import KDTree

import s2sad

TERRAINS, NEIGHBOURS, WIDTH, LAYERS = 3, 8, 12, 3


class Graph(NamedTuple):
    readings: np.ndarray  # one row for each sensor
    sender: np.ndarray  # one entry for each edge
    receiver: np.ndarray


def predict(weights, graph):
    first, *layers, last = weights
    state = graph.readings @ first
    for layer in layers:
        messages = s2sad.gather(state, graph.sender)
        typical = s2sad.scatter("mean", messages, graph.receiver, size=len(state))
        strongest = s2sad.scatter("max", messages, graph.receiver, size=len(state))
        state = np.tanh(np.concatenate([state, typical, strongest], axis=1) @ layer)
    return state @ last


def cross_entropy(weights, graph, labels):
    scores = predict(weights, graph)
    log_probability = scores - np.log(np.sum(np.exp(scores), axis=1, keepdims=True))
    return -np.mean(np.sum(labels * log_probability, axis=1))


def train(value_and_grad, weights, *data, steps, rate=0.01):
    """Adam, which updates the weights in place, on their device."""
    progress = plumbing.Progress(steps)
    moments = [(np.zeros_like(w), np.zeros_like(w)) for w in weights]
    for step in range(1, steps + 1):
        loss, gradients = value_and_grad(weights, *data)
        progress.record(loss)
        for weight, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            spread = np.sqrt(square / (1 - 0.99**step)) + 1e-8
            weight -= rate * mean / (1 - 0.9**step) / spread
    return progress.losses


def random_weights(rng, xp):
    shapes = [(TERRAINS, WIDTH), *[(3 * WIDTH, WIDTH)] * LAYERS, (WIDTH, TERRAINS)]
    return [xp.asarray(rng.normal(0, 0.5 * shape[0] ** -0.5, shape)) for shape in shapes]


def random_map(rng, sensors, xp):
    """The sensors' positions, the true terrain under each, and their graph."""
    positions = rng.uniform(0, 1, (sensors, 2))
    centres = rng.uniform(0, 1, (3 * TERRAINS, 2))
    terrain = KDTree(centres).query(positions + 0.05 * np.sin(9 * positions[:, ::-1]))[1] % TERRAINS
    readings = np.eye(TERRAINS)[terrain] + rng.normal(0, 1.3, (sensors, TERRAINS))
    sender = KDTree(positions).query(positions, 1 + NEIGHBOURS)[1][:, 1:].ravel()
    receiver = np.repeat(np.arange(sensors), NEIGHBOURS)
    return positions, terrain, Graph(*map(xp.asarray, (readings, sender, receiver)))


def plot(positions, edges, maps, losses):
    names = list(maps)
    figure, axes = plumbing.panels(
        [names[:2], [names[2], "loss"]], "A graph network, on a map it has never seen", (10, 10)
    )
    colours = ListedColormap(["#0072b2", "#e69f00", "#009e73"])
    for title, terrain in maps.items():
        axes[title].add_collection(
            LineCollection(positions[edges], colors="0.85", lw=0.5, zorder=0)
        )
        axes[title].scatter(*positions.T, c=terrain, s=14, cmap=colours, vmin=0, vmax=TERRAINS - 1)
        axes[title].set(title=title, xticks=[], yticks=[], xlim=(0, 1), ylim=(0, 1))
    plumbing.show_losses(axes["loss"], losses, "linear")
    return figure


def main():
    options = plumbing.parse_options(
        __doc__, picture="graph_network.png", steps=60, size=2500, size_means="sensors on a map"
    )
    rng = np.random.default_rng(0)
    with plumbing.array_library(options.device) as xp:
        weights = random_weights(rng, xp)
        _, terrain, graph = random_map(rng, options.size, xp)
        labels = xp.asarray(np.eye(TERRAINS)[terrain])
        value_and_grad = s2sad.value_and_grad(cross_entropy, jit=options.jit)
        losses = train(value_and_grad, weights, graph, labels, steps=options.steps)

        positions, terrain, graph = random_map(rng, options.size, xp)
        predicted = plumbing.to_host(predict(weights, graph)).argmax(axis=1)
        readings, sender, receiver = map(plumbing.to_host, graph)

    reported = readings.argmax(axis=1)
    sensors = f"The sensors alone: {np.mean(reported == terrain):.0%} right"
    network = f"The network: {np.mean(predicted == terrain):.0%} right"
    print(f"On a new map:\n  {sensors}\n  {network}")
    maps = {sensors: reported, network: predicted, "The true terrain": terrain}
    edges = np.column_stack([sender, receiver])
    plumbing.save(plot(positions, edges, maps, losses), options.output)


if __name__ == "__main__":
    main()
