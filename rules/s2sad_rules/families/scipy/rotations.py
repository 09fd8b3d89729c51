"""`scipy.spatial.transform`, since SciPy 1.17. A rotation's derivative is that of its quaternion.

The common methods run as they are, beside a short formula. For the others, each compiled function
has a version in Python.
"""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from s2sad_rules.arrays.functions import with_slope
from s2sad_rules.arrays.namespaces import Array, namespace
from s2sad_rules.families.scipy.plain_calls import linked_by
from s2sad_rules.runtime.follow.stand_ins import detached, own_source, stand_in
from s2sad_rules.solvers.nesting import varies
from s2sad_rules.table.forms import Function, bookkeeping, pullback

if TYPE_CHECKING:
    from s2sad_rules.runtime.memory.memory import Memory

_HOME = "scipy.spatial.transform"
_IN_PYTHON = {
    "_rotation": """
        from_quat from_matrix from_rotvec from_mrp from_euler from_davenport as_quat as_matrix
        as_rotvec as_mrp as_euler as_davenport inv magnitude approx_equal mean apply compose_quat
        align_vectors pow reduce setitem
    """,
    "_rigid_transform": """
        from_matrix from_rotation from_translation from_exp_coords from_dual_quat as_exp_coords
        as_dual_quat compose_transforms inv apply pow mean setitem
    """,
}
_DEGREE = math.pi / 180


def _structure_constants() -> Array:
    """Entry `i` of a product is `sum(T[i, j, k] * p[j] * q[k])`, with the real part last."""
    table, axes = np.zeros((4, 4, 4)), np.eye(3)
    table[:3, :3, :3] = np.cross(axes[:, None], axes)
    table[:, 3, :] = table[:, :, 3] = np.eye(4)
    table[3, :3, :3] = -axes
    return table


_PRODUCT = _structure_constants()
_CONJUGATE = np.array([-1.0, -1.0, -1.0, 1.0])
# A vector turns when it is multiplied by the quaternion on the left and its conjugate on the right.
_TURN = np.einsum("imb,maj,b->abij", _PRODUCT, _PRODUCT, _CONJUGATE)[:, :, :3, :3].reshape(16, 9)
_PRODUCT_OF_PAIRS = _PRODUCT.reshape(4, 16).T


def _bilinear(p: Array, q: Array, table: Array) -> Array:
    pairs = p[..., :, None] * q[..., None, :]
    return pairs.reshape((*pairs.shape[:-2], 16)) @ table


def _unit(quat: Array) -> Array:
    return quat / np.sqrt((quat * quat).sum(axis=-1, keepdims=True))


def _matrix(quat: Array) -> Array:
    return _bilinear(quat, quat, _TURN).reshape((*quat.shape[:-1], 3, 3))


def _product(value: Array, p: Array, q: Array) -> Array:
    return with_slope(value, _unit(_bilinear(p, q, _PRODUCT_OF_PAIRS)))


def _inverse(value: Array, quat: Array) -> Array:
    return with_slope(value, quat * _CONJUGATE)


def _as_matrix(value: Array, quat: Array) -> Array:
    return with_slope(value, _matrix(quat).reshape(value.shape))


def _applied(value: Array, quat: Array, vectors: Array) -> Array:
    return with_slope(value, (_matrix(quat) @ vectors[..., None]).reshape(value.shape))


def _from_rotvec(value: Array, rotvec: Array, unit: float) -> Array:
    """In the square of the angle, so that all derivatives are right at the identity."""
    half = rotvec * (unit / 2)
    square = (half * half).sum(axis=-1, keepdims=True)
    is_small = square < 1e-4
    angle = np.sqrt(np.where(is_small, 1.0, square))
    sinc = np.where(
        is_small, 1 - square / 6 * (1 - square / 20 * (1 - square / 42)), np.sin(angle) / angle
    )
    cosine = np.where(
        is_small, 1 - square / 2 * (1 - square / 12 * (1 - square / 30)), np.cos(angle)
    )
    return with_slope(value, np.concatenate([half * sinc, cosine], axis=-1))


def _as_rotvec(value: Array, quat: Array, unit: float) -> Array:
    """In the squared tangent of half the angle, for the same reason."""
    quat = quat * np.where(
        (value.reshape(quat[..., :3].shape) * quat[..., :3]).sum(-1, keepdims=True) < 0, -1.0, 1.0
    )
    axis, real = quat[..., :3], quat[..., 3:]
    square = (axis * axis).sum(axis=-1, keepdims=True)
    is_small = square < 1e-4
    sine, near = np.sqrt(np.where(is_small, 1.0, square)), np.where(is_small, real, 1.0)
    tangent = square / (near * near)
    series = (1 - tangent * (1 / 3 - tangent * (1 / 5 - tangent / 7))) / near
    scale = np.where(is_small, series, np.arctan2(sine, real) / sine)
    return with_slope(value, (2 / unit * scale * axis).reshape(value.shape))


def _magnitude(value: Array, quat: Array) -> Array:
    angle = 2 * np.arctan2(np.linalg.norm(quat[..., :3], axis=-1), np.abs(quat[..., 3]))
    return with_slope(value, angle.reshape(np.shape(value)))


def _from_euler(value: Array, angles: Array, axes: Array, unit: float) -> Array:
    """`axes` has a row for each angle, in the order in which their quaternions are multiplied."""
    half = angles.reshape((*value.shape[:-1], len(axes), 1)) * (unit / 2)
    turns = np.sin(half) * axes + np.cos(half) * (_CONJUGATE > 0)
    quat = turns[..., 0, :]
    for position in range(1, len(axes)):
        quat = _bilinear(quat, turns[..., position, :], _PRODUCT_OF_PAIRS)
    return with_slope(value, quat)


def nearest(value: Array, matrix: Array) -> Array:
    """A copy of `value`, the quaternion of the rotation that is nearest to the matrix.

    SciPy skips the search for it if the matrix is orthogonal, which would hide its slope.
    """
    return value.copy()


@pullback(f"{__name__}.nearest", wrt="matrix", varying=True)
def nearest_pullback(cotangent: Array, result: Array, value: Array, matrix: Array) -> Array:
    """The quaternion is the leading eigenvector of a form that is linear in the matrix."""
    form = (matrix.reshape((*result.shape[:-1], 9)) @ _TURN.T).reshape((*result.shape, 4))
    form = form + np.swapaxes(form, -1, -2)
    along = result[..., :, None] * result[..., None, :]
    height = (form * along).sum(axis=(-2, -1), keepdims=True)
    free = cotangent - result * (result * cotangent).sum(axis=-1, keepdims=True)
    turn = np.linalg.solve(height * (np.eye(4) + along) - form, free[..., None])[..., 0]
    return (_bilinear(turn, result, _TURN) + _bilinear(result, turn, _TURN)).reshape(matrix.shape)


def _of(memory: Memory, value: Array, formula: Function, *operands: Any) -> Array:
    return memory.call(formula, value, *operands) if memory.call(varies, *operands) else value


def _made(memory: Memory, rotation: Any, formula: Function, *operands: Any) -> Any:
    rotation._quat = _of(memory, rotation._quat, formula, *operands)
    return rotation


def _as_array(memory: Memory, value: Any) -> Array:
    return value if type(value) is np.ndarray else memory.call(np.asarray, value)


def _unit_of(degrees: bool) -> float:
    return _DEGREE if degrees else 1.0


def _is_on_host(*args: Any, **kwargs: Any) -> bool:
    values = [getattr(value, "_quat", value) for value in [*args, *kwargs.values()]]
    return namespace(values) is np


def _is_product(self: Any, other: Any) -> bool:
    return hasattr(other, "_quat") and _is_on_host(self, other)


def _declare_methods(home: str) -> None:
    @linked_by(f"{home}.from_rotvec", when=_is_on_host)
    def from_rotvec(memory: Memory, made: Any, rotvec: Any, degrees: bool = False) -> Any:
        return _made(memory, made, _from_rotvec, _as_array(memory, rotvec), _unit_of(degrees))

    @linked_by(f"{home}.from_euler", when=_is_on_host)
    def from_euler(memory: Memory, made: Any, seq: str, angles: Any, degrees: bool = False) -> Any:
        angles, axes = _as_array(memory, angles), _axes(seq)
        if seq.islower() and angles.ndim:
            angles = memory.call(np.flip, angles, -1)
        return _made(memory, made, _from_euler, angles, axes, _unit_of(degrees))

    @stand_in(f"{_HOME}._rotation_xp.from_matrix")  # `RigidTransform` shares it
    def from_matrix(matrix: Array, assume_valid: bool = False) -> Array:
        """It gets a copy, since it writes the nearest rotation into its argument."""
        function = _python_version("_rotation", "from_matrix")
        if assume_valid:
            return own_source(function)(matrix, True)  # type: ignore[misc]
        return nearest(function(detached(matrix)), matrix)

    @linked_by(f"{home}.__mul__", when=_is_product)
    def product(memory: Memory, made: Any, self: Any, other: Any) -> Any:
        return _made(memory, made, _product, self._quat, other._quat)

    @linked_by(f"{home}.inv", when=_is_on_host)
    def inverse(memory: Memory, made: Any, self: Any) -> Any:
        return _made(memory, made, _inverse, self._quat)

    @linked_by(f"{home}.apply", when=_is_on_host)
    def apply(memory: Memory, value: Array, self: Any, vectors: Any, inverse: bool = False) -> Any:
        quat = memory.call(np.multiply, self._quat, _CONJUGATE) if inverse else self._quat
        return _of(memory, value, _applied, quat, _as_array(memory, vectors))

    @linked_by(f"{home}.as_matrix", when=_is_on_host)
    def as_matrix(memory: Memory, value: Array, self: Any) -> Array:
        return _of(memory, value, _as_matrix, self._quat)

    @linked_by(f"{home}.as_rotvec", when=_is_on_host)
    def as_rotvec(memory: Memory, value: Array, self: Any, degrees: bool = False) -> Array:
        return _of(memory, value, _as_rotvec, self._quat, _unit_of(degrees))

    @linked_by(f"{home}.magnitude", when=_is_on_host)
    def magnitude(memory: Memory, value: Array, self: Any) -> Array:
        return _of(memory, value, _magnitude, self._quat)


@bookkeeping
def _axes(seq: str) -> Array:
    """Turns about fixed axes, which have small letters, multiply from the right."""
    letters = seq[::-1] if seq.islower() else seq.lower()
    return np.eye(4)[["xyz".index(letter) for letter in letters]]


def _declare_in_python(module: str, name: str) -> None:
    @stand_in(f"{_HOME}.{module}_cy.{name}")
    def in_python(*args: Any, **kwargs: Any) -> Any:
        return _python_version(module, name)(*args, **kwargs)


@bookkeeping
def _python_version(module: str, name: str) -> Any:
    return getattr(sys.modules[f"{_HOME}.{module}_xp"], name)


if np.lib.NumpyVersion(scipy.__version__) >= "1.17.0":
    _declare_methods(f"{_HOME}.Rotation")
    for _module, _names in _IN_PYTHON.items():
        for _name in _names.split():
            _declare_in_python(_module, _name)
