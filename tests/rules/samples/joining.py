import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample(
        "numpy.concatenate", lambda x, y: np.concatenate([x, y, x], axis=-1), real(2, 3), cplx(2, 1)
    ),
    sample("numpy.concat", lambda x, y: np.concat((x, y)), real(2, 3), real(0, 3), standard=True),
    sample(
        "numpy.concatenate", lambda x, y: np.concatenate([x, y], axis=None), real(2, 3), real(2)
    ),
    sample(
        "numpy.concatenate",
        lambda x, s: np.concatenate([[s, 1.0], x]),
        real(2),
        real(),
        device=False,
    ),
    sample("numpy.concatenate", lambda x: np.concatenate(x), real(2, 3, 2), device=False),
    sample(
        "numpy.stack",
        lambda x, y: np.stack([x, y, x], axis=-2),
        real(2, 3),
        cplx(2, 3),
        standard=True,
    ),
    sample(
        "numpy.stack",
        lambda x, y: np.stack([np.sum(x), np.sum(y)]),
        real(2),
        real(3),
        standard=True,
    ),
    sample("numpy.stack", lambda s, t: np.stack([s, t]), real(), real()),
    sample("numpy.hstack", lambda x, s: np.hstack([x, 1.0, s]), cplx(3), real(), device=False),
    sample("numpy.hstack", lambda x, y: np.hstack([x, y]), real(2, 3), real(2, 1)),
    sample("numpy.vstack", lambda x, y: np.vstack([x, y]), real(3), real(2, 3)),
    sample("numpy.column_stack", lambda x, y: np.column_stack([x, y]), real(3), real(3, 2)),
    sample("numpy.dstack", lambda x, y: np.dstack([x, y]), real(2, 3), real(2, 3, 2)),
    sample("numpy.append", lambda x, s: np.append(x, s), real(2, 2), cplx()),
    sample("numpy.append", lambda x, y: np.append(x, y, axis=1), real(2, 2), real(2, 1)),
    sample("numpy.split", lambda x: np.split(x, [1, 3], axis=1), cplx(2, 4)),
    sample("numpy.split", lambda x: np.split(x, [4, -4]), real(6)),
    sample("numpy.array_split", lambda x: np.array_split(x, 3)[1], real(7)),
    sample("numpy.hsplit", lambda x: np.hsplit(x, 2), real(2, 4)),
    sample("numpy.vsplit", lambda x: np.vsplit(x, 2), real(4, 2)),
    sample("numpy.dsplit", lambda x: np.dsplit(x, [1]), real(2, 1, 3)),
    sample(
        "numpy.unstack", lambda x: np.unstack(x, axis=1), real(2, 3), device=False, standard=True
    ),
    sample("numpy.unstack", lambda x: np.unstack(x), real(3), device=False),
]
