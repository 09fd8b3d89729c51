import numpy as np

from s2sad_rules.families.numpy.ufunc_methods import OUTER_UFUNCS
from tests.rules.harness import cplx, positive, real, sample

MASK = np.array([True, False, True])
HOLES = np.array([[np.nan, 0, 0], [0, np.nan, 0], [0, 0, np.nan]])
PLATEAUS = np.array([1.0, 0.0, 1.0, 2.0, 2.0])
IMPOSSIBLE = np.array([-np.inf, -np.inf, 0.0, 0.0])


def on_host(*args, **options):
    return sample(*args, device=False, **options)


def second_operand(ufunc):
    return np.array([1, -2]) if ufunc is np.ldexp else positive(3)


def outer_of(ufunc):
    return lambda x, y: ufunc.outer(x, y)


SAMPLES = [
    sample("numpy.add.reduce", lambda x: np.add.reduce(x), cplx(2, 3)),
    on_host("numpy.add.reduce", lambda x: np.add.reduce(x, axis=None, where=MASK), real(2, 3)),
    sample("numpy.multiply.reduce", lambda x: np.multiply.reduce(x), cplx(3, 2)),
    on_host("numpy.maximum.reduce", lambda x: np.maximum.reduce(x), real(3, 2)),
    on_host("numpy.minimum.reduce", lambda x, y: np.minimum.reduce([x, y]), real(3), real(3)),
    on_host("numpy.fmax.reduce", lambda x: np.fmax.reduce(x + HOLES), real(3, 3)),
    on_host("numpy.fmin.reduce", lambda x: np.fmin.reduce(x + HOLES, 1), real(3, 3)),
    on_host("numpy.hypot.reduce", lambda x: np.hypot.reduce(x), real(3, 2)),
    on_host("numpy.hypot.reduce", lambda x: np.hypot.reduce(x), -positive(1, 2)),
    on_host("numpy.logaddexp.reduce", lambda x: np.logaddexp.reduce(x, axis=1), real(2, 3)),
    sample("numpy.add.accumulate", lambda x: np.add.accumulate(x), cplx(3, 2)),
    sample("numpy.multiply.accumulate", lambda x: np.multiply.accumulate(x, 1), cplx(2, 3)),
    on_host("numpy.maximum.accumulate", lambda x: np.maximum.accumulate(x, axis=1), real(2, 7)),
    on_host(
        "numpy.maximum.accumulate",
        lambda x: np.maximum.accumulate(x),
        PLATEAUS,
        expect=([2.5, 0, 0.5, 1.5, 0.5],),
    ),
    on_host("numpy.minimum.accumulate", lambda x: np.minimum.accumulate(x), real(5, 2)),
    on_host("numpy.fmax.accumulate", lambda x: np.fmax.accumulate(x + HOLES)[1:], real(3, 3)),
    on_host("numpy.fmin.accumulate", lambda x: np.fmin.accumulate(x + HOLES)[1:], real(3, 3)),
    on_host("numpy.logaddexp.accumulate", lambda x: np.logaddexp.accumulate(x), real(5, 2)),
    on_host(
        "numpy.logaddexp.accumulate",
        lambda x: np.logaddexp.accumulate(x)[2:],
        IMPOSSIBLE,
        expect=([0, 0, 1.5, 0.5],),
    ),
    *[
        sample(f"numpy.{f.__name__}.outer", outer_of(f), positive(2, 2), second_operand(f))
        for f in OUTER_UFUNCS
    ],
    sample("numpy.multiply.outer", lambda x, y: np.multiply.outer(x, y), cplx(2), cplx(2, 3)),
]
