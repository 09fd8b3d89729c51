# ruff: noqa: B905
"""Reach error and obstacle clearance of a serial arm, with Rotation objects and cdist."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation as R
from scipy.special import logsumexp

from tests.conformance.cases import case

OBSTACLES = np.array([[0.3, 0.3, 0.5], [0.5, -0.1, 0.2], [0.1, 0.4, 0.8]])
GOAL_POSITION = np.array([0.5, 0.3, 0.6])
GOAL_ATTITUDE = R.from_euler("zyx", [30, 45, 0], degrees=True)


@dataclass
class Joint:
    axis: ArrayLike
    length: float

    def rotation(self, angle: float) -> R:
        return R.from_rotvec(angle * np.asarray(self.axis))


def forward_kinematics(joints: list[Joint], q: NDArray) -> tuple[NDArray, R]:
    attitude, points = R.identity(), [np.zeros(3)]
    for joint, angle in zip(joints, q, strict=True):
        attitude = attitude * joint.rotation(angle)
        points.append(points[-1] + attitude.apply([0, 0, joint.length]))
    return np.array(points), attitude


@case(np.array([0.4, 0.5, 0.7, -0.3]), np.array([0.3, 0.35, 0.3, 0.1]))
def pose_cost(q: NDArray, lengths: NDArray) -> float:
    axes = ([0, 0, 1], [0, 1, 0], [0, 1, 0], [1, 0, 0])
    points, attitude = forward_kinematics([Joint(a, d) for a, d in zip(axes, lengths)], q)
    clearance = -logsumexp(-20 * cdist(points, OBSTACLES)) / 20
    twist = (GOAL_ATTITUDE.inv() * attitude).magnitude()
    return np.sum((points[-1] - GOAL_POSITION) ** 2) + 0.1 * twist**2 - 0.2 * clearance
