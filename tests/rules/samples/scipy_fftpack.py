from scipy import fftpack

from tests.rules.harness import cplx, real, through_source


def of(name, x, *options):
    function = getattr(fftpack, name)
    return through_source(f"scipy.fftpack.{name}", lambda x: function(x, *options), x)


SAMPLES = [
    *[of(name, cplx(3, 2), 4, 0) for name in ("fft", "ifft")],
    *[of(name, real(3, 2), (2, 3)) for name in ("fftn", "ifftn")],
    *[of(name, real(4, 2), n, 0) for name in ("rfft", "irfft") for n in (None, 5)],
    *[of(name, real(4), 2, 5) for name in ("dct", "idct", "dst", "idst")],
    *[of(name, real(2, 3), 3) for name in ("dctn", "idctn", "dstn", "idstn")],
    of("diff", real(6), 2),
    of("hilbert", real(5)),
    of("shift", real(6), 0.3),
]
