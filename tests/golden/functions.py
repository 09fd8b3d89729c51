"""Short functions whose emitted code is kept in `emitted/`."""

import math

import numpy as np

VECTOR, MATRIX = np.ones(3), np.ones((3, 3))


def logistic_loss(weights, bias, features, labels):
    logits = features @ weights + bias
    errors = np.logaddexp(0, logits) - labels * logits
    penalty = 0.01 * np.sum(weights**2)
    return np.mean(errors) + penalty


def far_field(phase, target):
    aperture = np.exp(1j * phase)
    field = np.fft.fft2(aperture)
    intensity = np.abs(field) ** 2
    return np.sum((intensity - target) ** 2)


def huber(residual, width):
    size = abs(residual)
    if size < width:
        return 0.5 * residual**2
    return width * (size - 0.5 * width)


def volatility(omega, alpha, returns):
    variance = 1.0
    total = 0.0
    for value in returns:
        total += math.log(variance) + value**2 / variance
        variance = omega + alpha * value**2 + 0.8 * variance
    return total


def newton_root(square):
    root = square
    while True:
        step = (root * root - square) / (2 * root)
        root -= step
        if abs(step) < 1e-12:
            break
    return root


def diffusion(start, rate):
    heat = start.copy()
    for _ in range(10):
        flow = rate * (heat[1:] - heat[:-1])
        heat[:-1] += flow
        heat[1:] -= flow
    return np.sum(heat**2)


def dense(inputs, weight):
    return np.tanh(inputs @ weight)


def network(params, inputs):
    hidden = dense(inputs, params["first"])
    output = dense(hidden, params["second"])
    return np.sum(output * output)


# The function, the arguments that vary, and example arguments.
EXAMPLES = [
    (logistic_loss, (0, 1), (VECTOR, 0.0, MATRIX, VECTOR)),
    (far_field, 0, (MATRIX, MATRIX)),
    (huber, 0, (0.5, 1.0)),
    (volatility, (0, 1), (0.1, 0.1, VECTOR)),
    (newton_root, 0, (2.0,)),
    (diffusion, (0, 1), (VECTOR, 0.1)),
    (network, 0, ({"first": MATRIX, "second": MATRIX}, MATRIX)),
]
