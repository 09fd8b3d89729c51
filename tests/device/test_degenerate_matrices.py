"""Where linear algebra has no derivative, both the host and a device refuse."""

import numpy as np
import pytest
import scipy.linalg

import s2sad
from s2sad.testing import watch_device

TURN = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
NEAR_TIE = TURN @ np.diag([1.0, 2.0, 2.0 + 1e-13]) @ TURN.T
HERMITIAN = np.array([[2, 1j], [-1j, 5]])


def gradient(function, a):
    result, pullback = s2sad.vjp(function, a, argnums=(0,))
    return pullback(result * 0 + 1)[0]


def logarithm(a):
    values, vectors = np.linalg.eigh(a)
    return (vectors * np.log(values)) @ np.transpose(vectors)


def polar_factor(a):
    u, _, vh = np.linalg.svd(a, full_matrices=False)
    return u @ vh


TIED = [(logarithm, np.eye(3)), (logarithm, NEAR_TIE), (polar_factor, TURN)]
UNDEFINED = {
    "vectors of a tie": (lambda a: np.linalg.eigh(a)[1], np.eye(3), "repeat"),
    "zero singular value": (polar_factor, np.diag([1.0, 0, 0])[:, :2], "is zero"),
    "phase": (lambda a: np.linalg.eigh(a)[1], HERMITIAN, "phase"),
    "completed basis": (lambda a: np.linalg.svd(a)[0], NEAR_TIE[:, :2], "extra vectors"),
    "dependent columns": (lambda a: np.linalg.qr(a)[0], np.ones((3, 2)), "dependent"),
}
each_undefined = pytest.mark.parametrize(
    ("function", "a", "text"), UNDEFINED.values(), ids=UNDEFINED
)


@each_undefined
def test_the_host_refuses(function, a, text):
    with pytest.raises(s2sad.UnsupportedError, match=text):
        gradient(function, a)


@each_undefined
def test_a_device_refuses(device, function, a, text):
    with pytest.raises(s2sad.UnsupportedError, match=text):
        gradient(function, device.upload(a))


@pytest.mark.parametrize(("function", "a"), TIED)
def test_a_device_takes_the_limit_at_a_tie(device, function, a):
    found = device.download(gradient(function, device.upload(a)))
    np.testing.assert_allclose(found, gradient(function, a), atol=1e-7)


def test_a_device_is_asked_once_for_a_whole_loop(device):
    def loss(a):
        for _ in range(5):
            a = logarithm(a @ a.T + 2 * np.eye(3))
        return np.sum(a)

    a = device.upload(TURN * [1, 2, 3])
    with watch_device() as activity:
        s2sad.grad(loss)(a)
    assert activity.syncs == 1


def test_a_defective_matrix_is_refused():
    with pytest.raises(s2sad.UnsupportedError, match="defective"):
        gradient(lambda a: np.linalg.eigvals(a) ** 2, np.array([[1.0, 1], [0, 1]]))


def test_a_near_tie_among_unused_vectors_does_no_harm():
    def ground_projector(a):
        ground = np.linalg.eigh(a)[1][:, :1]
        return ground * np.transpose(ground)

    apart = TURN @ np.diag([1.0, 2.0, 2.0 + 1e-7]) @ TURN.T
    expected = gradient(ground_projector, apart)
    np.testing.assert_allclose(gradient(ground_projector, NEAR_TIE), expected, atol=1e-6)


def test_a_singular_matrix_that_goes_unused_gets_zero_from_slogdet():
    found = gradient(lambda a: np.linalg.slogdet(a)[1][:1], np.stack([np.eye(2), np.ones((2, 2))]))
    np.testing.assert_array_equal(found, [np.eye(2), np.zeros((2, 2))])


@pytest.mark.parametrize(
    "factorise", [lambda a: np.linalg.cholesky(a), lambda a: scipy.linalg.cho_factor(a)[0]]
)
def test_a_matrix_that_is_not_positive_definite_raises_on_the_host(factorise):
    with pytest.raises(np.linalg.LinAlgError):
        gradient(factorise, -np.eye(2))
