from numpy.lib.stride_tricks import as_strided, sliding_window_view

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample(
        "numpy.lib.stride_tricks.sliding_window_view", lambda x: sliding_window_view(x, 2), cplx(5)
    ),
    sample(
        "numpy.lib.stride_tricks.sliding_window_view",
        lambda x: sliding_window_view(x, (2, 4)),
        real(4, 5),
    ),
    sample(
        "numpy.lib.stride_tricks.sliding_window_view",
        lambda x: sliding_window_view(x, (2, 3), (-1, 1)),
        real(2, 6),
        device=False,
    ),
    sample(
        "numpy.lib.stride_tricks.as_strided",
        lambda x: as_strided(x.copy(), (3, 2), (2 * x.itemsize, 2 * x.itemsize)),
        cplx(7),
    ),
]
