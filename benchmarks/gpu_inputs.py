"""Arguments for the six natural programs that can fill a card."""

import numpy as np
from natural import DISC_BOX


def makers(scale):
    """For each program, a function that makes its arguments. At a scale of 1 they fill a card."""
    rng = np.random.default_rng(0)
    normal, uniform, integers = rng.standard_normal, rng.uniform, rng.integers

    def sized(length, dimensions=1):
        return max(round(length * scale ** (1 / dimensions)), 10)

    def mixture(count):
        return (normal((20, 16)), 0.1 * normal((20, 136)), normal(20)), normal((count, 16))

    def tagger(batch, hidden, steps=50, words=500, kinds=12):
        shapes = [*[(hidden, 2 * hidden)] * 2, *[(hidden, hidden)] * 2, (hidden, kinds)]
        weights = [normal((words, hidden)), *(normal(shape) / hidden**0.5 for shape in shapes)]
        return weights, integers(0, words, (steps, batch)), integers(0, kinds, (steps, batch))

    def phases(side):
        return 0.5 * normal((side,) * 3), uniform(-1, 1, (side,) * 3)

    def discs(count):
        return uniform(4, 6, count) / count**0.5, uniform(0, DISC_BOX, (count, 2))

    def pulse(count):
        envelope = 2 / np.cosh(np.linspace(-25, 25, count))
        return 0.1 * normal(count), envelope, uniform(0.5, 1.5, 50), envelope**2

    def clouds(count):
        return normal((count, 8)), uniform(-2, 2, (count, 8)), normal((8, 64))

    return {
        "student_mixture": lambda: mixture(sized(1_000_000)),
        "gru_tagger": lambda: tagger(sized(4096, 2), sized(512, 2)),
        "phase_field": lambda: phases(sized(192, 3)),
        "soft_discs": lambda: discs(sized(2048, 2)),
        "fibre_pulse": lambda: pulse(sized(2**21)),
        "sliced_transport": lambda: clouds(sized(500_000)),
    }
