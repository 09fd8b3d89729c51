import numpy as np

from tests.rules.harness import cplx, real, sample

MASK = np.array([[True, False, True], [False, False, True]])

SAMPLES = [
    sample("numpy.copyto", lambda a, v: (np.copyto(a, v), a)[1], cplx(2, 3), real(3)),
    sample(
        "numpy.copyto",
        lambda a, v, mask: (np.copyto(a, v, where=mask), a)[1],
        real(2, 3),
        real(3),
        MASK,
    ),
    sample("numpy.copyto", lambda a: (np.copyto(a[1:], a[:-1]), a)[1], real(4), device=False),
    sample("ndarray.fill", lambda a, s: (a[1:].fill(s), a)[1], real(3), real()),
    sample(
        "numpy.put",
        lambda a, v: (np.put(a, [1, -1, 4, 1], v), a)[1],
        cplx(2, 3),
        cplx(3),
        device=False,
    ),
    sample(
        "numpy.put",
        lambda a, v, i: (np.put(a, i, v, mode="wrap"), a)[1],
        real(2, 3),
        real(3),
        np.array([7, 2]),
    ),
    sample("ndarray.put", lambda a, s: (a.put([9, -2], s, "clip"), a)[1], real(4), real()),
    sample(
        "numpy.putmask",
        lambda a, v, mask: (np.putmask(a, mask, v), a)[1],
        real(2, 3),
        real(4),
        MASK,
    ),
    sample(
        "numpy.place", lambda a, v, mask: (np.place(a, mask, v), a)[1], real(2, 3), real(2), MASK
    ),
    sample(
        "numpy.put_along_axis",
        lambda a, v, i: (np.put_along_axis(a, i, v, 1), a)[1],
        real(2, 3),
        real(2, 1),
        np.array([[2], [0]]),
    ),
    sample("numpy.fill_diagonal", lambda a, v: (np.fill_diagonal(a, v), a)[1], cplx(4, 3), cplx(2)),
    sample(
        "numpy.fill_diagonal",
        lambda a, s: (np.fill_diagonal(a, s, wrap=True), a)[1],
        real(5, 2),
        real(),
    ),
    sample("numpy.fill_diagonal", lambda a: (np.fill_diagonal(a, 0.0), a)[1], real(2, 2, 2)),
]
