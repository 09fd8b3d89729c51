import numpy as np
import scipy
from scipy.spatial.transform import Rotation

from tests.rules.harness import is_at_least, real, through_source

VECTORS, ANGLES = real(2, 3), real(3)


def of(function, *args, **options):
    return through_source("scipy.spatial.transform.Rotation", function, *args, **options)


def composed(rotvecs, angles, vectors):
    turn = Rotation.from_rotvec(rotvecs) * Rotation.from_euler("xyz", angles).inv()
    return turn.apply(vectors), turn.apply(vectors[0], inverse=True), turn.magnitude()


def in_degrees(angles):
    turn = Rotation.from_euler("ZX", angles[:2], degrees=True) * Rotation.from_euler("y", angles[2])
    return turn.as_rotvec(degrees=True), turn.as_matrix(), turn.as_euler("ZYX")


def at_the_identity(rotvec, matrix):
    return (Rotation.from_rotvec(rotvec) * Rotation.from_matrix(matrix)).as_rotvec()


def moved(rows, rotvec):
    rigid = scipy.spatial.transform.RigidTransform
    frame = rigid.from_matrix(np.vstack([rows, [0, 0, 0, 1]]))
    return (
        (frame * rigid.from_components(rotvec, Rotation.from_rotvec(rotvec))).inv().apply(VECTORS)
    )


SAMPLES = [
    of(composed, 2 * VECTORS, ANGLES, real(2, 3)),
    of(in_degrees, 60 * ANGLES),
    of(at_the_identity, np.zeros(3), np.eye(3), nested=True),
    of(lambda a: Rotation.from_matrix(a).as_quat(), real(2, 3, 3) / 3 + np.eye(3)),
    of(lambda q: Rotation.from_quat(q).as_rotvec(), np.array([0.3, 0.1, -0.5, -0.8])),
    of(lambda v: (Rotation.from_rotvec(v) ** 0.3).as_quat(), ANGLES),
    through_source(
        "scipy.spatial.transform.RigidTransform",
        moved,
        np.eye(3, 4)[[1, 2, 0]] + 0.01 * real(3, 4),
        ANGLES,
    ),
]
for record in SAMPLES:
    record.works = is_at_least(scipy, "1.17")  # before that it is all compiled
