"""`device=False` marks calls that CuPy itself lacks or gets wrong; tests/device covers those."""

import numpy as np

from s2sad_rules import scatter
from s2sad_rules.arrays.buckets import add_gathered
from s2sad_rules.arrays.indexing import combine_flattened
from tests.rules.harness import cplx, positive, real, sample

BUCKET = np.array([2, 0, 2, 4, 0, -3])
GRID = np.array([[0, 3, 3], [1, 0, -1]])
ONE_ZERO = np.array([1.5, -2.0, 0.0, 0.0, 0.7, 3.0])
TWO_ZEROS = np.array([0.0, -2.0, 1.5, 0.4, 0.7, 0.0])


def updated(change, array, *args):
    change(array, *args)
    return array


def scattered(op, *values):
    return [
        sample(
            "s2sad_rules.scatter",
            lambda src, index: scatter(op, src, index, size=6),
            values[0],
            BUCKET,
            standard=True,
        ),
        sample(
            "s2sad_rules.scatter",
            lambda src, into, index: scatter(op, src, index, into=into, axis=1),
            *values[1:],
            BUCKET,
            standard=True,
        ),
    ]


SAMPLES = [
    *scattered("mul", cplx(6, 2), cplx(2, 6, 2), cplx(2, 5, 2)),
    *scattered("add", real(6), real(2, 6), cplx(2, 5)),
    *scattered("sub", cplx(6), real(2, 6), real(2, 5)),
    *scattered("div", positive(6), 3 + cplx(2, 6), real(2, 5)),
    *scattered("max", -positive(6, 2), real(3, 6), real(3, 5)),
    *scattered("min", positive(6), real(3, 6), real(3, 5)),
    *scattered("mean", cplx(6, 2), real(2, 6), real(2, 5)),
    *scattered("mul", TWO_ZEROS, ONE_ZERO[None], real(1, 5)),
    sample("s2sad_rules.scatter", lambda x, i: scatter("mean", x, i), real(2, 3, 2), GRID),
    sample(
        "s2sad_rules.scatter",
        lambda x, i, j: scatter("max", x, (i, j), size=(2, 4), axis=-2),
        real(2, 2, 3),
        np.array([[0], [-2]]),
        GRID,
        standard=True,
    ),
    sample(
        "s2sad_rules.scatter",
        lambda x, into, i: scatter("max", x, i, into=into),
        np.array([1.0, 1.0, 4.0, 0.5]),
        np.array([1.0, 4.0, 7.0]),
        np.array([0, 0, 1, 1]),
        expect=([1 / 3, 1 / 3, 0.5, 0.0], [1 / 3, 0.5, 1.0]),
        standard=True,
    ),
    sample(
        "s2sad_rules.scatter",
        lambda x, i: scatter("max", x, i, size=2),
        np.array([0.0, 0.0, -1.0]),
        np.array([0, 0, 0]),
        expect=([0.5, 0.5, 0.0],),
    ),
    sample("numpy.add.at", lambda a, i, x: updated(np.add.at, a, i, x), real(5), BUCKET, real(6)),
    sample("numpy.add.at", lambda a, i, x: updated(np.add.at, a, i, x), real(4), GRID, real(1, 3)),
    sample("numpy.add.at", lambda a, x: updated(np.add.at, a, [1, 1, 2], x), real(4), real()),
    sample(
        "numpy.add.at",
        lambda a, i, x: updated(np.add.at, a, (slice(None), i), x),
        cplx(2, 5),
        BUCKET,
        real(2, 6),
        device=False,
    ),
    *[
        sample(name, function, array, index, values, device=False)
        for name, function in [
            ("numpy.subtract.at", lambda a, i, x: updated(np.subtract.at, a, i, x)),
            ("numpy.multiply.at", lambda a, i, x: updated(np.multiply.at, a, i, x)),
            ("numpy.divide.at", lambda a, i, x: updated(np.divide.at, a, i, x)),
        ]
        for array, index, values in [
            (cplx(5, 2), BUCKET, 3 + cplx(6, 2)),
            (real(4, 4), (GRID, GRID[0]), positive(3)),
            (real(2, 5), (slice(None), BUCKET), positive()),
            (real(3), 1, positive()),
        ]
    ],
    *[
        sample(
            "numpy.multiply.at",
            lambda a, i, x: updated(np.multiply.at, a, i, x),
            real(5),
            BUCKET,
            values,
            device=False,
        )
        for values in (ONE_ZERO, TWO_ZEROS)
    ],
    *[
        sample(name, function, array, index, values, device=False)
        for name, function in [
            ("numpy.maximum.at", lambda a, i, x: updated(np.maximum.at, a, i, x)),
            ("numpy.minimum.at", lambda a, i, x: updated(np.minimum.at, a, i, x)),
            ("numpy.fmax.at", lambda a, i, x: updated(np.fmax.at, a, i, x)),
            ("numpy.fmin.at", lambda a, i, x: updated(np.fmin.at, a, i, x)),
        ]
        for array, index, values in [
            (real(5, 2), BUCKET, real(6, 2)),
            (real(60), np.array([7, 7, 50]), real(3)),
            (real(3), 1, real()),
        ]
    ],
    sample(
        "numpy.maximum.at",
        lambda a, i, x: updated(np.maximum.at, a, i, x),
        np.array([1.0, 4.0]),
        np.array([0, 0, 1, 1]),
        np.array([1.0, 1.0, 4.0, 0.5]),
        expect=([1 / 3, 0.5], [1 / 3, 1 / 3, 0.5, 0.0]),
        device=False,
    ),
    sample("numpy.bincount", lambda i, x: np.bincount(i, x, minlength=7), BUCKET % 5, real(6)),
    sample(
        "s2sad_rules.arrays.indexing.combine_flattened",
        lambda a, x: updated(combine_flattened, a.copy(), "add", BUCKET, x),
        real(5, 2),
        real(6, 2),
        device=False,
    ),
    sample(
        "s2sad_rules.arrays.buckets.add_gathered",
        lambda a, x: updated(add_gathered, a * 1, x, BUCKET, BUCKET > 0),
        real(6),
        real(5),
        device=False,
    ),
    sample("numpy.add.reduceat", lambda x: np.add.reduceat(x, [0, 3, 3, 5, 1]), cplx(7, 2)),
    sample(
        "numpy.multiply.reduceat",
        lambda x: np.multiply.reduceat(x, [0, 2, 1]),
        ONE_ZERO,
        device=False,
    ),
    sample(
        "numpy.maximum.reduceat",
        lambda x: np.maximum.reduceat(x, [0, 2, 6], axis=1),
        real(2, 7),
        device=False,
    ),
    sample(
        "numpy.minimum.reduceat",
        lambda x: np.minimum.reduceat(x, [4, 1], axis=-1),
        real(2, 7),
        device=False,
    ),
]
