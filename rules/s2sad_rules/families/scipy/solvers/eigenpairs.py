"""A few eigenpairs or singular triplets. One Newton step from each pair has its derivative."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from s2sad_rules.arrays.cotangents import conj
from s2sad_rules.arrays.matrices import places_among
from s2sad_rules.arrays.namespaces import Array
from s2sad_rules.families.scipy.solvers.arguments import as_operator, is_stored
from s2sad_rules.runtime.boundary.identity import fresh
from s2sad_rules.solvers.solves import Site, Solve, solver
from s2sad_rules.table.forms import Function, bookkeeping

_LARGEST_OPERATOR = 4000  # to solve with an operator, it is made a dense matrix
_TIED = 1e-9


class _Pairs:
    """Solutions of `A v = value * M v`, with copies of the matrices that count as constants."""

    def __init__(self, site: Site, values: Array, vectors: Array, matrix: Any, mass: Any) -> None:
        self.site, self.values, self.vectors = site, values.copy(), vectors.copy()
        self.matrix = matrix
        self.mass = scipy.sparse.eye_array(len(vectors), format="csc") if mass is None else mass

    def stepped(self, misses: Array, overlaps: Array, borders: Array) -> tuple[Array, Array]:
        """The changes of the values and the vectors that undo `misses`, which is `A v - value M v`.

        `overlaps` are the errors of the vectors' products with `borders`.
        """
        size, changes = len(self.vectors), []
        images = self.mass @ self.vectors
        for number, value in enumerate(self.values):
            tied = _tied(self.site, self.values, number)
            blocks = [self.matrix - value * self.mass, -images[:, tied], conj(borders[:, tied]).T]
            wanted = np.concatenate([misses[:, number], overlaps[tied, number]])
            found = -_bordered_solution(blocks, wanted)
            changes.append(np.append(found[:size], found[size + tied.index(number)]))
        steps = np.array(changes).T
        return steps[size], steps[:size]


def _bordered_solution(blocks: list[Any], wanted: Array) -> Array:
    corner = np.zeros((len(blocks[2]), len(blocks[2])))
    if scipy.sparse.issparse(blocks[0]):
        parts = [scipy.sparse.coo_array(block) for block in blocks]
        matrix = scipy.sparse.block_array([parts[:2], [parts[2], None]], format="csc")
        return scipy.sparse.linalg.spsolve(matrix, wanted)
    return np.linalg.solve(
        np.block([[np.asarray(blocks[0]), blocks[1]], [blocks[2], corner]]), wanted
    )


@bookkeeping
def _tied(site: Site, values: Array, number: int) -> list[int]:
    tied = np.flatnonzero(np.abs(values - values[number]) <= _TIED * np.max(np.abs(values)))
    if len(tied) > 1:
        site.warn(
            "has found a repeated value, whose vectors have no derivative one by one",
            "The derivative is right for a function of the space that they span, and of no value.",
        )
    return [int(position) for position in tied]


def _stored_copy(matrix: Any) -> Any:
    if matrix is None or isinstance(matrix, np.ndarray):
        return fresh(matrix)
    if is_stored(matrix):
        return scipy.sparse.csc_array(matrix, copy=True)
    return matrix @ np.eye(matrix.shape[1])


def _is_solvable(*matrices: Any) -> bool:
    return all(m is None or is_stored(m) or max(m.shape) <= _LARGEST_OPERATOR for m in matrices)


def _operators(solve: Solve, given: Any) -> tuple[Any, Any]:
    mass = None if given.M is None else solve.computed(as_operator, given.M)
    return solve.computed(as_operator, given.A), mass


def _again_with_vectors(solve: Solve, given: Any, option: str) -> Any:
    return solve.callee(**{**_as_passed(given), option: True})


@bookkeeping
def _as_passed(given: Any) -> dict[str, Any]:
    """A generator of the user's must not be drawn from again, which `with site` sees to."""
    return {name: value for name, value in vars(given).items() if value is not None}


@solver("scipy.sparse.linalg.eigsh")
def _eigsh(solve: Solve, given: Any, result: Any) -> Any:
    matrix, mass = _operators(solve, given)
    if not given.return_eigenvectors:
        values, vectors = _again_with_vectors(solve, given, "return_eigenvectors")
        vectors = vectors[:, places_among(values, result)]
        return solve.differentiated_as(result, _quotients, matrix, mass, vectors)
    values = solve.differentiated_as(result[0], _quotients, matrix, mass, result[1])
    if not _is_solvable(matrix, mass) or given.mode == "buckling":
        solve.without_derivative(result[1], "the vectors of so large an operator, or of buckling")
        return values, result[1]
    pairs = _Pairs(solve.site, result[0], result[1], _stored_copy(matrix), _stored_copy(mass))
    return values, solve.differentiated_as(result[1], _hermitian_vectors, matrix, mass, pairs)


def _image(mass: Any, vectors: Array) -> Array:
    return vectors if mass is None else mass @ vectors


def _hermitian_image(matrix: Any, vectors: Array) -> Array:
    """Only a Hermitian change has a meaning, so both triangles share the derivative."""
    if not is_stored(matrix):
        return _image(matrix, vectors)
    return (matrix @ vectors + conj(matrix.T @ conj(vectors))) / 2


def _quotients(matrix: Any, mass: Any, vectors: Array) -> Array:
    above = np.sum(conj(vectors) * (matrix @ vectors), axis=0)
    return np.real(above) / np.real(np.sum(conj(vectors) * _image(mass, vectors), axis=0))


def _hermitian_vectors(matrix: Any, mass: Any, pairs: _Pairs) -> Array:
    vectors, images = pairs.vectors, _hermitian_image(mass, pairs.vectors)
    misses = _hermitian_image(matrix, vectors) - images * pairs.values
    overlaps = (conj(vectors).T @ images - np.eye(len(pairs.values))) / 2
    return vectors + pairs.stepped(misses, overlaps, pairs.mass @ vectors)[1]


@solver("scipy.sparse.linalg.eigs")
def _eigs(solve: Solve, given: Any, result: Any) -> Any:
    matrix, mass = _operators(solve, given)
    found = list(result) if given.return_eigenvectors else [result]
    if not _is_solvable(matrix, mass):
        solve.without_derivative(found, "so large an operator")
        return result
    if not given.return_eigenvectors:
        values, vectors = _again_with_vectors(solve, given, "return_eigenvectors")
        if np.dtype(matrix.dtype).kind != "c":  # it may have split a conjugate pair the other way
            values, vectors = np.append(values, conj(values)), np.hstack([vectors, conj(vectors)])
        found.append(vectors[:, places_among(values, result)])
    pairs = _Pairs(solve.site, found[0], found[1], _stored_copy(matrix), _stored_copy(mass))
    values = solve.differentiated_as(found[0], _general_changes, matrix, mass, pairs, 0)
    if not given.return_eigenvectors:
        return values
    if mass is not None:
        solve.without_derivative([found[1]], "the vectors of a generalised problem")
        return values, found[1]
    return values, solve.differentiated_as(found[1], _general_changes, matrix, mass, pairs, 1)


def _general_changes(matrix: Any, mass: Any, pairs: _Pairs, part: int) -> Array:
    vectors, count = pairs.vectors, len(pairs.values)
    misses = matrix @ vectors - _image(mass, vectors) * pairs.values
    return pairs.stepped(misses, np.zeros((count, count)), vectors)[part]


@solver("scipy.sparse.linalg.svds")
def _svds(solve: Solve, given: Any, result: Any) -> Any:
    """A triplet is an eigenpair of `[[0, A], [adjoint(A), 0]]`."""
    matrix = solve.computed(as_operator, given.A)
    parts = list(result) if isinstance(result, tuple) else [None, result, None]
    left, values, right = parts
    if left is None or right is None:
        left, again, right = _again_with_vectors(solve, given, "return_singular_vectors")
        order = places_among(again, values)
        left, right = _aligned(left[:, order], right[order], parts[0], parts[2])
    parts[1] = solve.differentiated_as(values, _singular_values, matrix, left, right)
    if not isinstance(result, tuple):
        return parts[1]
    if not _is_solvable(matrix):
        solve.without_derivative(parts[::2], "the vectors of so large an operator")
        return tuple(parts)
    stacked = np.concatenate([left, conj(right).T])
    pairs = _Pairs(solve.site, values, stacked, _with_adjoint(_stored_copy(matrix)), None)
    sides: list[tuple[int, Function]] = [(0, _left_vectors), (2, _right_vectors)]
    for position, function in sides:
        if parts[position] is not None:
            parts[position] = solve.differentiated_as(parts[position], function, matrix, pairs)
    return tuple(parts)


def _aligned(left: Array, right: Array, given_left: Any, given_right: Any) -> tuple[Array, Array]:
    """A second call may have chosen other signs than that which gave one side alone."""
    if given_left is not None:
        phases = np.sum(conj(left) * given_left, axis=0)
    elif given_right is not None:
        phases = np.sum(right * conj(given_right), axis=1)
    else:
        return left, right
    return left * phases, conj(phases)[:, None] * right


def _with_adjoint(matrix: Any) -> Any:
    sparse = scipy.sparse.coo_array(matrix)
    return scipy.sparse.block_array([[None, sparse], [sparse.conj().T, None]], format="csc")


def _singular_values(matrix: Any, left: Array, right: Array) -> Array:
    return np.real(np.sum(conj(left) * (matrix @ conj(right).T), axis=0))


def _singular_changes(matrix: Any, pairs: _Pairs) -> Array:
    rows, count = matrix.shape[0], len(pairs.values)
    left, right = pairs.vectors[:rows], pairs.vectors[rows:]
    images = np.concatenate([matrix @ right, conj(matrix.T @ conj(left))])
    misses = images - pairs.vectors * pairs.values
    return pairs.stepped(misses, np.zeros((count, count)), pairs.vectors)[1]


def _left_vectors(matrix: Any, pairs: _Pairs) -> Array:
    return _singular_changes(matrix, pairs)[: matrix.shape[0]]


def _right_vectors(matrix: Any, pairs: _Pairs) -> Array:
    return conj(_singular_changes(matrix, pairs)[matrix.shape[0] :]).T
