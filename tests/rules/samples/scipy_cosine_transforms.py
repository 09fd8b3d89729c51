import numpy as np
from scipy import fft

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("scipy.fft.dct", lambda x: fft.dct(x, 1), real(5), device=False),
    sample("scipy.fft.dct", lambda z: fft.dct(z, n=6, axis=0), cplx(4, 2)),
    sample("scipy.fft.dct", lambda x: fft.dct(x, 3, norm="forward"), real(2, 4)),
    sample("scipy.fft.dct", lambda x: fft.dct(x, 4), real(4), device=False),
    sample("scipy.fft.idct", lambda x: fft.idct(x, n=3), real(4)),
    sample("scipy.fft.idct", lambda x: fft.idct(x, 1, norm="ortho"), real(4), device=False),
    sample(
        "scipy.fft.dct",
        lambda x: [
            fft.dct(x, 3, norm="ortho", orthogonalize=False),
            fft.idst(x, orthogonalize=True),
        ],
        np.array([0.3, -1.2, 0.8, 0.1]),
        device=False,
    ),
    sample("scipy.fft.dctn", lambda x: fft.dctn(x, norm="ortho"), real(3, 4)),
    sample("scipy.fft.idctn", lambda x: fft.idctn(x, 3, s=(5,)), real(3, 4)),
    sample("scipy.fft.dst", lambda x: fft.dst(x, 1), real(5), device=False),
    sample("scipy.fft.dst", lambda z: fft.dst(z, n=6, axis=0), cplx(4, 2)),
    sample("scipy.fft.dst", lambda x: fft.dst(x, 3, norm="forward"), real(2, 4)),
    sample("scipy.fft.dst", lambda x: fft.dst(x, 4), real(4), device=False),
    sample("scipy.fft.idst", lambda x: fft.idst(x, n=3), real(4)),
    sample("scipy.fft.idst", lambda x: fft.idst(x, 1, norm="ortho"), real(4), device=False),
    sample("scipy.fft.dstn", lambda x: fft.dstn(x, norm="ortho"), real(3, 4)),
    sample("scipy.fft.idstn", lambda x: fft.idstn(x, 3, s=(5,)), real(3, 4)),
]
