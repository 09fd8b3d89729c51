import numpy as np

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("numpy.fft.fft", lambda x: np.fft.fft(x), real(5)),
    sample(
        "numpy.fft.fft",
        lambda z: np.fft.fft(z, n=5, axis=0, norm="ortho"),
        cplx(3, 2),
        standard=True,
    ),
    sample(
        "numpy.fft.ifft", lambda z: np.fft.ifft(z, n=3, norm="forward"), cplx(2, 5), standard=True
    ),
    sample("numpy.fft.fft2", lambda z: np.fft.fft2(z), cplx(2, 3, 2)),
    sample("numpy.fft.ifft2", lambda z: np.fft.ifft2(z, s=(2, 4)), cplx(3, 3)),
    sample(
        "numpy.fft.fftn",
        lambda z: np.fft.fftn(z, s=(3, 4), axes=(2, 0)),
        cplx(3, 2, 4),
        standard=True,
    ),
    sample("numpy.fft.ifftn", lambda z: np.fft.ifftn(z), cplx(2, 3), standard=True),
    sample("numpy.fft.rfft", lambda x: np.fft.rfft(x), real(6), standard=True),
    sample(
        "numpy.fft.rfft",
        lambda x: np.fft.rfft(x, n=5, axis=0, norm="forward"),
        real(7, 2),
        standard=True,
    ),
    sample("numpy.fft.irfft", lambda z: np.fft.irfft(z), cplx(4), standard=True),
    sample(
        "numpy.fft.irfft",
        lambda z: np.fft.irfft(z, n=5, axis=0, norm="ortho"),
        cplx(4, 2),
        standard=True,
    ),
    sample("numpy.fft.irfft", lambda x: np.fft.irfft(x, 8), real(3)),
    sample("numpy.fft.rfft2", lambda x: np.fft.rfft2(x), real(3, 5)),
    sample("numpy.fft.irfft2", lambda z: np.fft.irfft2(z, s=(4, 5)), cplx(3, 3)),
    sample(
        "numpy.fft.rfftn",
        lambda x: np.fft.rfftn(x, s=(2, 6), axes=(1, 0)),
        real(4, 3),
        standard=True,
    ),
    sample("numpy.fft.irfftn", lambda z: np.fft.irfftn(z), cplx(2, 2, 3), standard=True),
    sample("numpy.fft.hfft", lambda z: np.fft.hfft(z, n=5), cplx(4), standard=True),
    sample("numpy.fft.ihfft", lambda x: np.fft.ihfft(x, norm="ortho"), real(6), standard=True),
    sample("numpy.fft.fftshift", lambda x: np.fft.fftshift(x), real(3, 5), standard=True),
    sample("numpy.fft.ifftshift", lambda z: np.fft.ifftshift(z, axes=1), cplx(2, 5), standard=True),
]
