import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.pad", lambda x: np.pad(x, ((1, 0), (2, 1))), cplx(2, 3)),
    sample("numpy.pad", lambda x, s: np.pad(x, 1, constant_values=s), real(2, 3), real()),
    sample(
        "numpy.pad",
        lambda x, v: np.pad(x, (1, 2), constant_values=v),
        real(2, 3),
        real(2, 2),
        device=False,
    ),
    sample("numpy.pad", lambda x: np.pad(x, (2, 1), "edge"), cplx(2, 3)),
    sample("numpy.pad", lambda x: np.pad(x, (1, 5), mode="wrap"), real(2, 3)),
    sample("numpy.pad", lambda x: np.pad(x, 4, mode="reflect"), real(2, 3)),
    sample("numpy.pad", lambda x: np.pad(x, (0, 4), mode="symmetric"), real(3)),
    sample("numpy.pad", lambda x: np.pad(x, 3, mode="reflect", reflect_type="odd"), real(2, 3)),
    sample("numpy.pad", lambda x: np.pad(x, 2, mode="linear_ramp", end_values=1.0), real(2, 3)),
    sample("numpy.pad", lambda x: np.pad(x, 1, mode="mean"), real(2, 3)),
]
