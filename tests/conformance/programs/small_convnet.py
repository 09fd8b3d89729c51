"""Classification loss of a convolution, batch-norm, ReLU, max-pool and dense network."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_softmax

from tests.conformance.cases import case, ints, real


class Conv2D:
    def __init__(self, weight, padding=1):
        self.weight = weight
        self.padding = padding

    def __call__(self, x):
        p = self.padding
        x = np.pad(x, ((0, 0), (0, 0), (p, p), (p, p)))
        windows = sliding_window_view(x, self.weight.shape[2:], axis=(2, 3))
        out = np.tensordot(windows, self.weight, axes=([1, 4, 5], [1, 2, 3]))
        return out.transpose(0, 3, 1, 2)


class BatchNorm:
    def __init__(self, gain, shift):
        self.gain = gain.reshape(1, -1, 1, 1)
        self.shift = shift.reshape(1, -1, 1, 1)

    def __call__(self, x):
        mean = x.mean(axis=(0, 2, 3), keepdims=True)
        var = x.var(axis=(0, 2, 3), keepdims=True)
        return self.gain * (x - mean) / np.sqrt(var + 1e-5) + self.shift


def max_pool(x, size=2):
    n, c, h, w = x.shape
    return x.reshape(n, c, h // size, size, w // size, size).max(axis=(3, 5))


weights = (0.3 * real(3, 2, 3, 3), 1 + 0.1 * real(3), 0.1 * real(3), 0.2 * real(27, 5), real(5))


@case(weights, real(4, 2, 6, 6), ints(5, 4), wrt=(0,))
def classification_loss(weights, images, labels):
    kernel, gain, shift, dense, bias = weights
    network = [
        Conv2D(kernel),
        BatchNorm(gain, shift),
        lambda x: np.maximum(0, x),
        max_pool,
        lambda x: x.reshape(len(x), -1) @ dense + bias,
    ]
    out = images
    for layer in network:
        out = layer(out)
    return -log_softmax(out, axis=1)[np.arange(len(labels)), labels].mean()
