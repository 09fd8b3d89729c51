"""Reshaping, indexing, joining and building arrays."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.conformance.cases import case, real
from tests.conformance.losses import weighted


@case(real(2, 3, 4))
def reshape_and_ravel_in_fortran_order(x):
    return weighted(np.reshape(x, (4, -1), order="F")) + weighted(np.ravel(x, order="F") ** 2)


@case(real(2, 3, 4))
def transpose_and_moveaxis_with_negative_axes(x):
    return weighted(np.transpose(x, (-1, 0, 1))) + weighted(np.moveaxis(x, 0, -1) ** 2)


@case(real(3, 1), real())
def squeeze_expand_dims_and_atleast(x, s):
    return weighted(np.expand_dims(np.squeeze(x, axis=1), (0, 2)) * np.atleast_2d(s))


@case(real(3, 1))
def broadcast_to_adds_and_stretches_axes(x):
    return weighted(np.broadcast_to(x, (2, 3, 4)))


@case(real(4, 5, 3))
def slices_with_steps_ellipsis_and_newaxis(x):
    return weighted(x[::-2, None, 1:4, -1]) + weighted(x[..., 1] ** 2) + np.sum(x[3:1])


@case(real(4, 3))
def boolean_masks_and_argsort_as_indices(x):
    return weighted(x[x > 0] ** 2) + weighted(
        x[np.argsort(x[:, 0])][:, np.array([True, False, True])]
    )


@case(real(2, 3), real(2, 1), real(2, 0))
def concatenate_with_constant_and_empty_parts(a, b, empty):
    return weighted(np.concatenate([a, np.ones((2, 2)), empty, b, a**2], axis=-1))


@case(real(3), real(3))
def stack_family(a, b):
    rows = np.vstack([a, np.stack([a * b, b], axis=-1).T])
    return weighted(np.column_stack([rows, b])) + weighted(np.hstack([a, 1.0, b[0]]) ** 2)


@case(real(2, 7))
def split_with_unused_parts(x):
    first, _, last = np.split(x, [2, 5], axis=1)
    return weighted(first * last) + weighted(np.array_split(x, 3, axis=1)[1])


@case(real(), real(3))
def array_of_nested_lists_of_scalars(t, v):
    rotation = np.array([[np.cos(t), -np.sin(t), 0], [np.sin(t), np.cos(t), 0], [v[0], 0, 1]])
    return weighted(rotation @ v)


@case(real(3), real(3), real())
def r_and_c_index_tricks(a, b, s):
    return weighted(np.r_[s, a, 0.0, b[::-1]]) + weighted(np.c_[a, b * s] ** 2)


@case(real(2, 2), real(2, 3), real(3, 3))
def block_matrix(a, b, d):
    return weighted(np.block([[a, b], [-b.T, d]]))


@case(real(2, 3))
def pad_with_constant(x):
    return weighted(np.pad(x, ((1, 0), (2, 1)), constant_values=0.5) ** 2)


@case(real(3, 4))
def pad_edge_reflect_and_wrap(x):
    edge, reflect = np.pad(x, 2, mode="edge"), np.pad(x, 2, mode="reflect")
    return weighted(edge * reflect) + weighted(np.pad(x, (1, 5), mode="wrap"))


@case(real(3, 4))
def roll_flip_and_rot90(x):
    return weighted(np.roll(x, (1, -2), axis=(0, 1)) * np.flip(x, 1)) + weighted(
        np.rot90(np.roll(x, 5))
    )


@case(real(2, 3))
def tile_with_more_and_fewer_repeats_than_axes(x):
    return weighted(np.tile(x, (2, 1, 2))) + weighted(np.tile(x, 2) ** 2)


@case(real(2, 3))
def repeat_with_count_per_entry(x):
    return weighted(np.repeat(x, [2, 0, 3], axis=-1)) + weighted(np.repeat(x, 2) ** 2)


@case(real(3, 4), real(2))
def diagonals_and_triangles_with_offsets(m, v):
    return weighted(np.diag(m, 1)) * np.trace(m, -1) + weighted(
        np.diag(v, -1) @ (np.triu(m, 1) + 2 * np.tril(m, -1))
    )


@case(real(3), real(4))
def meshgrid_in_both_indexings(x, y):
    gx, gy = np.meshgrid(x, y)
    hx, hy = np.meshgrid(x, y, indexing="ij", sparse=True)
    return weighted(gx * np.sin(gy)) + weighted(hx**2 * hy)


@case(real(), real())
def linspace_and_full_from_scalars(a, b):
    return weighted(
        np.sin(np.linspace(a, b, 5)) * np.linspace(b, 2.0, 5, endpoint=False) + np.full(5, a)
    )


@case(real(2, 6))
def overlapping_sliding_windows(x):
    return weighted(sliding_window_view(x, 3, axis=1) ** 2)


@case(real(2, 3, 4))
def shape_methods_and_attributes(x):
    y = x.transpose(2, 0, 1).reshape(x.shape[2], -1).T.copy()
    return weighted(y.flatten()) / x.size + weighted(x.swapaxes(0, x.ndim - 1).ravel() ** 2) / len(
        x
    )


@case(real(3, 4))
def arithmetic_methods(x):
    centred = x - x.mean(0)
    return weighted(centred.dot(x.std(axis=0)) * x.max(1) + x.clip(-0.5, 0.5).cumsum(1).sum(-1))
