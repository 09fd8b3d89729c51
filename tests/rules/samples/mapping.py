import math

import numpy as np

from tests.rules.harness import positive, real, sample


def on_host(name, function, *args):
    return sample(f"numpy.{name}", function, *args, device=False)


def larger_and_product(x, y):
    return (x if x > y else y), x * y


SAMPLES = [
    on_host(
        "apply_along_axis", lambda a: np.apply_along_axis(np.outer, 1, a, [1, 2]), real(2, 3, 2)
    ),
    on_host("apply_along_axis", lambda a: np.apply_along_axis(lambda r: r @ r, -2, a), real(2, 3)),
    on_host("vectorize", lambda x, y: np.vectorize(larger_and_product)(x, y), real(3), real(2, 1)),
    on_host("vectorize", lambda x: np.vectorize(math.erf, otypes=[float])(x), real(3)),
    on_host("vectorize", lambda a: np.vectorize(np.dot, signature="(n),(n)->()")(a, a), real(2, 3)),
    on_host("ndenumerate", lambda a: [i * v * v for (i, _), v in np.ndenumerate(a)], real(2, 2)),
    on_host("unique", lambda x: np.unique(np.tile(x, 2), True, True, True), positive(3)),
    on_host("unique", lambda a: np.unique(a[[0, 1, 0]], axis=0), real(2, 2)),
]
