"""numpy.fft: padding, truncation, axes, scaling, and odd and even real transforms."""

import numpy as np

from tests.conformance.cases import case, cplx, real
from tests.conformance.losses import phased, weighted


@case(real(6))
def fft_of_real_input(x):
    return phased(np.fft.fft(x))


@case(cplx(5, 3))
def fft_padded_and_ifft_truncated(z):
    return phased(np.fft.fft(z, n=8, axis=0)) + phased(np.fft.ifft(z, n=3, axis=0))


@case(cplx(5))
def fft_scalings(z):
    return phased(np.fft.fft(z, norm="ortho") * np.fft.ifft(z, norm="forward"))


@case(cplx(3, 2, 4))
def fftn_with_shape_and_axes(z):
    return phased(np.fft.fftn(z, s=(3, 5), axes=(2, 0)))


@case(real(6), real(7))
def rfft_even_and_odd_lengths(even, odd):
    return phased(np.fft.rfft(even)) + phased(np.fft.rfft(odd))


@case(cplx(4))
def irfft_even_and_odd_lengths(z):
    return weighted(np.fft.irfft(z)) + weighted(np.fft.irfft(z, n=7) ** 2)


@case(real(4, 5), cplx(4, 3))
def rfft2_filter_round_trip(x, kernel):
    return weighted(np.fft.irfft2(np.fft.rfft2(x) * kernel, s=x.shape))


@case(cplx(3, 5))
def shifted_fft2_of_odd_size(z):
    return phased(np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(z, axes=1))))
