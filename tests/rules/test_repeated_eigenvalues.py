"""A function that is smooth at repeated eigenvalues has a derivative there, in any spelling."""

import logging

import numpy as np
import pytest
from scipy import linalg

import s2sad

RANDOM = np.random.default_rng(0)
WEIGHTS, MOVE = RANDOM.standard_normal((2, 3, 3))
TURN = np.linalg.qr(WEIGHTS)[0]
RING = np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0)


def logarithm(a):
    values, vectors = np.linalg.eigh((a + a.T) / 2)
    return np.sum(WEIGHTS * (vectors @ np.diag(np.log(values)) @ vectors.T))


def sum_of_projectors(a):
    values, vectors = linalg.eigh(a @ a.T)
    total = 0.0
    for value, vector in zip(values, vectors.T, strict=True):
        total += np.sqrt(value) * (vector @ WEIGHTS @ vector)
    return total


def through_eig(a):
    values, vectors = np.linalg.eig(a)
    return np.sum(WEIGHTS * (vectors * np.exp(values) @ np.linalg.inv(vectors)).real)


def nearest_rotation(a):
    u, _, vh = np.linalg.svd(a)
    return np.sum(WEIGHTS * (u @ vh))


def evolved(a):
    values, vectors = np.linalg.eigh(a + a.T + 1j * (a - a.T))
    return (vectors @ (np.exp(-1j * values) * (vectors.conj().T @ WEIGHTS[0])))[1].real


def symmetric_ring(a):
    """Its two middle levels are the same for any argument."""
    values, vectors = np.linalg.eigh(a[0, 0] * RING + a[1, 1] * RING @ RING)
    return (vectors * np.exp(values / 9) @ vectors.T)[0, 1]


def strain_energy(a):
    return np.sum(np.linalg.eigvalsh(a.T @ a) ** 1.3)


def slope(function, point, step=1e-3):
    near, far = [function(point + k * MOVE) - function(point - k * MOVE) for k in (step, 2 * step)]
    return (8 * near - far) / (12 * step)


SMOOTH = [
    (logarithm, np.eye(3)),
    (logarithm, TURN @ np.diag([2.0, 2.0, 5.0]) @ TURN.T),
    (sum_of_projectors, TURN),
    (through_eig, np.zeros((3, 3))),
    (nearest_rotation, TURN),
    (evolved, np.zeros((3, 3))),
    (symmetric_ring, np.eye(3)),
    (lambda a: np.sum(WEIGHTS * linalg.pinvh(a)), np.eye(3)),
]


@pytest.mark.parametrize(("function", "point"), SMOOTH)
def test_first_derivatives(function, point):
    expected = pytest.approx(slope(function, point), rel=1e-7)
    value, gradient = s2sad.value_and_grad(function)(point)
    assert value == function(point)
    assert np.sum(gradient * MOVE) == expected
    assert s2sad.jvp(function, [point], [MOVE])[1] == expected
    assert np.sum(s2sad.vjp(function, point)[1](1.0)[0] * MOVE) == expected


@pytest.mark.parametrize("function", [strain_energy, logarithm])
def test_second_derivatives(function):
    expected = slope(s2sad.grad(function), np.eye(3))
    np.testing.assert_allclose(s2sad.hvp(function)(np.eye(3), MOVE), expected, atol=1e-6)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_jacobians(mode):
    found = s2sad.jacobian(lambda a: linalg.polar(a)[0], mode=mode)(np.eye(3))
    np.testing.assert_allclose(np.tensordot(found, MOVE), (MOVE - MOVE.T) / 2, atol=1e-9)


def test_a_whole_hessian():
    found = s2sad.hessian(lambda a: np.sum(np.linalg.eigvalsh(a + a.T) ** 2))(np.eye(2))
    move = MOVE[:2, :2]
    np.testing.assert_allclose(np.tensordot(found, move), 4 * (move + move.T), atol=1e-7)


def test_single_precision():
    found = s2sad.grad(logarithm)(np.eye(3, dtype=np.float32))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, (WEIGHTS + WEIGHTS.T) / 2, atol=2e-3)


def test_effects_happen_once(capsys):
    history, counts = [], np.zeros(1)

    def noisy(a):
        print("called")
        history.append(1)
        counts[0] += 1
        return logarithm(a)

    np.testing.assert_allclose(s2sad.grad(noisy)(np.eye(3)), (WEIGHTS + WEIGHTS.T) / 2, atol=1e-8)
    assert (capsys.readouterr().out, history, counts[0]) == ("called\n", [1], 1)


def logged(a):
    logging.info("called")
    return logarithm(a)


def one_level_of_the_ring(a):
    vector = np.linalg.eigh(a[0, 0] * RING + a[1, 1] * RING @ RING / 9)[1][:, 1]
    return vector[0] ** 2 + a[2, 2]


REFUSED = [
    (lambda a: np.linalg.eigh(a)[0][-1], "not smooth"),
    (lambda a: np.linalg.eigh(a[:2, :2])[0][-1], "not smooth"),
    (one_level_of_the_ring, "not smooth"),
    (lambda a: RANDOM.random() * logarithm(a), "another result"),
    (logged, "write to a file"),
]


@pytest.mark.parametrize(("function", "text"), REFUSED)
def test_refusals(function, text):
    with pytest.raises(s2sad.UnsupportedError, match=text):
        s2sad.grad(function)(np.eye(3))
    with pytest.raises(s2sad.UnsupportedError, match=text):
        s2sad.jvp(function, [np.eye(3)], [MOVE])


def test_batched_derivatives_take_the_limit_too():
    def entry(x):
        values, vectors = np.linalg.eigh(np.eye(3) * x[0] + np.outer(x, x))
        return ((vectors * np.exp(0.1 * values)) @ vectors.T)[0, 1]

    x = np.array([0.7, 1.3, 2.1])
    s2sad.check_grad(entry, x)
    expected = s2sad.grad(entry)(x)
    np.testing.assert_allclose(s2sad.jacobian(entry, mode="reverse")(x), expected)
    np.testing.assert_allclose(s2sad.vmap(s2sad.grad(entry))(np.stack([x, x]))[1], expected)
