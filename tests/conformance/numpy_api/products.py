"""Matrix and tensor products."""

import numpy as np

from tests.conformance.cases import case, cplx, real
from tests.conformance.losses import phased, weighted


@case(real(3), real(3, 4), real(4))
def matmul_with_vectors_on_either_side(u, m, v):
    return weighted(u @ m) * weighted(m @ v) + v @ v


@case(real(2, 1, 3, 4), real(3, 4, 2), real(4))
def matmul_broadcasts_batches(a, b, v):
    return weighted(np.matmul(a, b)) + weighted(v @ b)


@case(real(2, 3, 4), real(2, 4, 3), real())
def dot_of_stacks_and_scalar(a, b, s):
    return weighted(np.dot(s, np.dot(a, b)))


@case(cplx(2, 3), cplx(3))
def complex_inner_and_outer_do_not_conjugate(m, v):
    return phased(np.outer(np.inner(m, v), m))


@case(real(2, 3), real(3, 2))
def kron_of_rectangles(a, b):
    return weighted(np.kron(a, b))


@case(real(4, 3), real(3))
def cross_broadcasts(a, b):
    return weighted(np.cross(a, b))


@case(real(2, 3, 4), real(4, 5, 2))
def tensordot_with_axis_lists(a, b):
    return weighted(np.tensordot(a, b, axes=([2, 0], [0, 2]))) + weighted(np.tensordot(a, b, 1))


@case(real(2, 1, 3, 4), real(5, 4))
def einsum_with_broadcast_ellipsis(a, b):
    return weighted(np.einsum("...ij,...j->...i", a, b))


@case(real(3, 3, 2))
def einsum_with_repeated_index(a):
    return weighted(np.einsum("iij->ji", a)) * weighted(np.einsum("iij->j", a))


@case(real(3, 4), real(4, 2))
def einsum_implicit_output_is_alphabetical(a, b):
    return weighted(np.einsum("kj,ja", a, b))


@case(cplx(3), cplx(3, 4, 2), real(4))
def einsum_of_three_with_index_summed_alone(u, m, v):
    return phased(np.einsum("i,ijk,j->j", u.conj(), m, v, optimize=True))
