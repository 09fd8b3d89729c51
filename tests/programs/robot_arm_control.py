"""Pose error, dexterity and regulator cost of a four-joint arm."""

from functools import reduce

import numpy as np
from scipy.linalg import block_diag, solve_continuous_are, svdvals
from scipy.spatial.transform import Rotation

from tests.conformance.cases import case, positive, real

AXES = np.array([[0, 0, 1.0], [0, 1, 0], [0, 1, 0], [1, 0, 0]])
GOAL = Rotation.from_euler("xyz", [20, 35, -10], degrees=True)


def link(axis, angle, length):
    rotation = Rotation.from_rotvec(axis * angle).as_matrix()
    return np.block([[rotation, rotation @ np.c_[[length, 0, 0.1]]], [np.zeros((1, 3)), 1]])


@case(0.6 * real(4), 0.4 * positive(4), positive(4))
def design_cost(angles, lengths, masses):
    links = [link(*joint) for joint in zip(AXES, angles, lengths, strict=True)]
    frames = [reduce(np.matmul, links[:k], np.eye(4)) for k in range(5)]
    inertia = 0.05 * np.identity(4)
    for k, mass in enumerate(masses, start=1):
        jacobian = np.zeros((3, 4))
        for j in range(k):
            lever = frames[k][:3, 3] - frames[j][:3, 3]
            jacobian[:, j] = np.cross(frames[j][:3, :3] @ AXES[j], lever)
        inertia += mass * jacobian.T @ jacobian
    a = np.eye(8, k=4)
    b = np.vstack([np.zeros((4, 4)), np.linalg.inv(inertia)])
    riccati = solve_continuous_are(a, b, block_diag(10 * np.eye(4), inertia), 0.1 * np.eye(4))
    tip = frames[-1]
    turn = (GOAL.inv() * Rotation.from_matrix(tip[:3, :3])).magnitude()
    miss = np.linalg.norm(tip[:3, 3] - [0.8, 0.3, 0.4])
    return miss**2 + turn**2 - 0.1 * np.log(svdvals(jacobian)).sum() + 0.01 * riccati.trace()
