"""Normalised cross-correlation after an affine plus dense warp with bilinear sampling."""

import numpy as np
from scipy.ndimage import gaussian_filter

from tests.conformance.cases import case, real

SHAPE = (14, 16)
fixed = gaussian_filter(real(*SHAPE), 1.5)
moving = np.roll(fixed, 1, axis=1) + 0.02 * real(*SHAPE)


def bilinear(img, rows, cols):
    h, w = img.shape
    rows = np.clip(rows, 0, h - 1.001)
    cols = np.clip(cols, 0, w - 1.001)
    r0 = np.floor(rows).astype(int)
    c0 = np.floor(cols).astype(int)
    fr, fc = rows - r0, cols - c0
    top = img[r0, c0] * (1 - fc) + img[r0, c0 + 1] * fc
    bottom = img[r0 + 1, c0] * (1 - fc) + img[r0 + 1, c0 + 1] * fc
    return top * (1 - fr) + bottom * fr


def ncc(a, b):
    return np.mean((a - a.mean()) * (b - b.mean())) / (a.std() * b.std())


@case(np.eye(2, 3) + 0.04 * real(2, 3), 0.3 * real(2, *SHAPE), moving)
def registration_cost(affine, flow, moving, smoothness=0.05):
    grid = np.indices(SHAPE).reshape(2, -1)
    homogeneous = np.vstack([grid, np.ones(grid.shape[1])])
    coords = (affine @ homogeneous).reshape(2, *SHAPE) + flow
    warped = bilinear(moving, coords[0], coords[1])
    roughness = np.mean(np.diff(flow, axis=1) ** 2) + np.mean(np.diff(flow, axis=2) ** 2)
    return 1 - ncc(warped, fixed) + smoothness * roughness
