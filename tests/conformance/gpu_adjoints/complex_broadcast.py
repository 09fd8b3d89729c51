"""Elementwise complex arithmetic under broadcasting. A gradient is dL/dRe + i dL/dIm."""

import numpy as np

from tests.conformance.cases import case, cplx, positive, real
from tests.conformance.losses import phased, weighted

R3 = (1 / np.arange(2, 5)).astype(np.float32)
C3 = (1 / np.arange(5, 8) + 1j / np.arange(8, 11)).astype(np.complex64)


@case(real(2, 3))
def real_to_complex_phase_factor(x):
    return phased(np.exp(1j * np.pi * x))


@case(real(3, 1), real(4))
def real_parts_broadcast_into_complex(re, im):
    return phased((re + 1j * im) ** 2)


@case(cplx(2, 3))
def complex_to_real_abs(z):
    return weighted(np.abs(z))


@case(cplx(2, 3))
def complex_to_real_angle(z):
    return weighted(np.angle(z))


@case(cplx(3, 1), cplx(4))
def complex_to_real_parts(a, b):
    return weighted(a.real * np.imag(b) + np.real(a * b) * a.imag)


@case(cplx(5))
def complex_sqrt_and_log(z):
    return phased(np.sqrt(z) * np.log(z))


@case(cplx(2, 1, 3), cplx(4, 1))
def conjugate_times_complex(a, b):
    return phased(np.conj(a) * b + a * b.conj() ** 2)


@case(cplx(3, 1), cplx(1, 4), real(4))
def division_with_mixed_shapes(a, b, r):
    return phased(a / b + r / a - b / (2 + r**2))


@case(cplx(3, 1), cplx(2))
def complex_power_in_base_and_exponent(z, p):
    return phased(z**p)


@case(positive(3), cplx(2, 1), real())
def power_mixing_real_and_complex(r, z, p):
    return phased(r**z + np.power(z, p))


@case(cplx(3), real(2, 3), real(2, 1))
def multiply_add_with_complex_factor(a, b, c):
    return phased(np.sin(a * b + c))


@case(real(3), real(2, 3), cplx(2, 1))
def multiply_add_with_complex_addend(a, b, c):
    return weighted(np.abs(a * b + c) ** 2)


@case(real(3), cplx(3, 4), real(4))
def real_diagonals_around_complex_matrix(left, m, right):
    return phased(np.diag(left) @ m @ np.diag(right))


@case(0.7 - 0.4j, 1.3, real(3))
def python_scalars_broadcast_over_array(z, s, x):
    return phased(np.tanh(z * x) * s + z.conjugate())


@case(cplx(2, 3).astype(np.complex64), real(3).astype(np.float32), real(2, 1))
def single_and_double_precision_mixed(z, x, y):
    return weighted(np.abs(z * x + y)) + 20.0


@case(np.array([0j, 1 - 2j, 0j]), expect=(np.array([0j, 4 - 8j, 0j]),))
def squared_modulus_at_zero(z):
    return np.sum(np.array([1.0, 2.0, 3.0]) * np.abs(z) ** 2)


@case(R3, expect=(np.array([0.2077734, 0.15268978, 0.11885023]),))
def known_gradient_of_log_from_real(r):
    return np.sum(np.abs(np.log(1 + 1j * r) / 2) ** 2)


@case(C3, expect=([-0.4124833 + 0.49228126j, -0.4258298 + 0.49446818j, -0.43560573 + 0.49583605j],))
def known_gradient_of_imaginary_sqrt(c):
    return np.sum(np.imag(np.sqrt(c + 1j)) ** 2)


@case(
    R3,
    C3,
    wrt=(1,),
    expect=([2.9423256 + 63.7845j, -2.7483354 + 55.08628j, -9.976982 + 48.902283j],),
)
def known_gradient_of_column_against_row(r, c):
    first = np.sin(np.conj(c)[:, None] / r[None, :] - 1j)
    second = np.imag(c[:, None] + np.tanh(r[:, None] / np.conj(c)[None, :]))
    return np.sum(np.abs(first - second) ** 2)
