"""Next-token cross-entropy of a single-layer LSTM over a padded batch of sequences."""

import numpy as np

from tests.conformance.cases import case, ints, real

VOCAB, EMBED, HIDDEN = 11, 5, 8


def sigmoid(x):
    return 1.0 / (1.0 + np.exp(-x))


def lstm_step(x, h, c, W, b):
    gates = np.dot(np.hstack((x, h)), W) + b
    i, f, o, g = np.split(gates, 4, axis=1)
    c = sigmoid(f + 1.0) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


model = {
    "embed": real(VOCAB, EMBED),
    "W": 0.3 * real(EMBED + HIDDEN, 4 * HIDDEN),
    "b": 0.1 * real(4 * HIDDEN),
    "W_out": 0.3 * real(HIDDEN, VOCAB),
    "b_out": np.zeros(VOCAB),
}


@case(model, ints(VOCAB, 4, 10), np.array([9, 6, 8, 3]))
def sequence_loss(model, tokens, lengths, weight_decay=1e-3):
    batch, steps = tokens.shape
    hs, cs = {}, {}
    hs[-1] = np.zeros((batch, HIDDEN))
    cs[-1] = np.zeros_like(hs[-1])
    loss = 0
    for t in range(steps - 1):
        x = model["embed"][tokens[:, t]]
        hs[t], cs[t] = lstm_step(x, hs[t - 1], cs[t - 1], model["W"], model["b"])
        logits = hs[t].dot(model["W_out"]) + model["b_out"]
        probs = np.exp(logits - np.max(logits, axis=1, keepdims=True))
        probs /= np.sum(probs, axis=1, keepdims=True)
        loss += -np.sum(np.log(probs[range(batch), tokens[:, t + 1]]) * (t < lengths))
    penalty = sum(np.sum(w * w) for name, w in model.items() if name.startswith("W"))
    return loss / lengths.sum() + weight_decay * penalty
