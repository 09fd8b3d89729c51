from scipy import fft

from tests.rules.harness import cplx, real, sample

SAMPLES = [
    sample("scipy.fft.fft", lambda x: fft.fft(x), real(5)),
    sample("scipy.fft.fft", lambda z: fft.fft(z, n=5, axis=0, norm="ortho"), cplx(3, 2)),
    sample("scipy.fft.ifft", lambda z: fft.ifft(z, n=3, norm="forward"), cplx(2, 5)),
    sample("scipy.fft.fft2", lambda z: fft.fft2(z), cplx(2, 3, 2)),
    sample("scipy.fft.ifft2", lambda z: fft.ifft2(z, s=(2, 4)), cplx(3, 3)),
    sample("scipy.fft.fftn", lambda z: fft.fftn(z, s=(3, 4), axes=(2, 0)), cplx(3, 2, 4)),
    sample("scipy.fft.ifftn", lambda z: fft.ifftn(z), cplx(2, 3)),
    sample("scipy.fft.rfft", lambda x: fft.rfft(x), real(6)),
    sample("scipy.fft.rfft", lambda x: fft.rfft(x, n=5, axis=0, norm="forward"), real(7, 2)),
    sample("scipy.fft.irfft", lambda z: fft.irfft(z), cplx(4)),
    sample("scipy.fft.irfft", lambda z: fft.irfft(z, n=5, axis=0, norm="ortho"), cplx(4, 2)),
    sample("scipy.fft.irfft", lambda x: fft.irfft(x, 8), real(3)),
    sample("scipy.fft.rfft2", lambda x: fft.rfft2(x), real(3, 5)),
    sample("scipy.fft.irfft2", lambda z: fft.irfft2(z, s=(4, 5)), cplx(3, 3)),
    sample("scipy.fft.rfftn", lambda x: fft.rfftn(x, s=(2, 6), axes=(1, 0)), real(4, 3)),
    sample("scipy.fft.irfftn", lambda z: fft.irfftn(z), cplx(2, 2, 3)),
    sample("scipy.fft.hfft", lambda z: fft.hfft(z, n=5), cplx(4)),
    sample("scipy.fft.ihfft", lambda x: fft.ihfft(x, norm="ortho"), real(6)),
    sample("scipy.fft.fft", lambda z: fft.fft(z, workers=1), cplx(4), device=False),
]
