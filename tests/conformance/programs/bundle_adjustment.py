"""Huber reprojection cost of axis-angle cameras with radial distortion observing a point cloud."""

import numpy as np

from tests.conformance.cases import case, ints, real

N_CAMERAS, N_POINTS, N_OBS = 4, 15, 50

camera_of = ints(N_CAMERAS, N_OBS)
point_of = ints(N_POINTS, N_OBS)
pixels = 0.3 * real(N_OBS, 2)
start = np.hstack(
    [(0.1 * real(N_CAMERAS, 9) + [0, 0, 0, 0, 0, 6, 2, 0, 0]).ravel(), real(3 * N_POINTS)]
)


def axis_angle_to_quaternion(w):
    angle = np.linalg.norm(w, axis=-1, keepdims=True)
    return np.cos(angle / 2), 0.5 * w * np.sinc(angle / (2 * np.pi))


def to_pixels(cams, world):
    qw, qv = axis_angle_to_quaternion(cams[:, 0:3])
    t = 2 * np.cross(qv, world)
    local = world + qw * t + np.cross(qv, t)
    local += cams[:, 3:6]
    xy = local[:, :2] / local[:, [2]]
    focal, k1, k2 = cams[:, 6:].T
    rr = np.einsum("ij,ij->i", xy, xy)
    xy *= (focal * (1 + rr * (k1 + rr * k2)))[:, None]
    return xy


def huber(r, delta):
    return np.where(r <= delta, 0.5 * r**2, delta * (r - 0.5 * delta))


@case(start)
def reprojection_cost(x):
    cams, points = np.split(x, [9 * N_CAMERAS])
    cams = cams.reshape((N_CAMERAS, 9))
    points = points.reshape((N_POINTS, 3))
    err = to_pixels(cams[camera_of], points[point_of]) - pixels
    return huber(np.hypot(err[:, 0], err[:, 1]), delta=0.5).sum()
