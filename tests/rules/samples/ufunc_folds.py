import numpy as np

from tests.rules.harness import positive, real, sample


def of(name, function, *args):
    return sample(f"numpy.{name}", function, *args, device=False)


SAMPLES = [
    of("subtract.reduce", lambda a: np.subtract.reduce(a, axis=1, keepdims=True), real(2, 3)),
    of("logaddexp2.reduce", lambda x: np.logaddexp2.reduce(x), real(3)),
    of("hypot.accumulate", lambda a: np.hypot.accumulate(a, -1), positive(2, 3)),
    of("logaddexp.reduceat", lambda a: np.logaddexp.reduceat(a, [0, 2, 1], 1), real(2, 4)),
    of("power.at", lambda x, y: (np.power.at(x, [0, 2, 0], y), x)[1], positive(3), positive(3)),
    of("sin.at", lambda a: (np.sin.at(a, ([0, 0], [1, 1])), a)[1], real(2, 2)),
]
