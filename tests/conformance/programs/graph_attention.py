# ruff: noqa: C408, RUF005
"""Graph-level regression loss of a message-passing network with edge softmax and mean pooling."""

import numpy as np

from tests.conformance.cases import case, ints, real

N_NODES, N_EDGES, WIDTH = 18, 60, 6

graph_id = np.repeat(np.arange(3), 6)
senders = ints(N_NODES, N_EDGES)
receivers = 6 * graph_id[senders] + ints(6, N_EDGES)
batch = dict(x=real(N_NODES, WIDTH), edges=(senders, receivers), graph_id=graph_id, y=real(3))


def segment_sum(values, ids, n):
    out = np.zeros((n,) + values.shape[1:], dtype=values.dtype)
    np.add.at(out, ids, values)
    return out


def segment_softmax(scores, ids, n):
    top = np.full(n, -np.inf)
    np.maximum.at(top, ids, scores)
    e = np.exp(scores - top[ids])
    return e / segment_sum(e, ids, n)[ids]


def attention_layer(h, edges, W, a, b):
    src, dst = edges
    z = h @ W
    scores = np.concatenate([z[src], z[dst]], axis=-1) @ a
    scores = np.maximum(scores, 0.2 * scores)
    weights = segment_softmax(scores, dst, len(h))
    return h + np.tanh(segment_sum(weights[:, None] * z[src], dst, len(h)) + b)


def init_layer():
    return {"W": 0.4 * real(WIDTH, WIDTH), "a": real(2 * WIDTH), "b": 0.1 * real(WIDTH)}


@case([init_layer(), init_layer()], real(WIDTH), batch, wrt=(0, 1))
def loss(layers, readout, batch):
    h = batch["x"]
    for layer in layers:
        h = attention_layer(h, batch["edges"], **layer)
    ids = batch["graph_id"]
    prediction = np.bincount(ids, weights=h @ readout) / np.bincount(ids)
    return ((prediction - batch["y"]) ** 2).mean()
