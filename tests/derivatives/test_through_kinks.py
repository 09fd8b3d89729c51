"""Second derivatives of smooth functions that are written through a kink, at that kink."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import s2sad
from tests.support import recorded

ORIGIN = np.zeros(3)
DESIGN = np.array([[1.0, 0.5, -0.3], [0.2, -1.0, 0.8], [-0.7, 0.4, 1.2], [0.0, 0.0, 0.0]])
GRAM = DESIGN.T @ DESIGN
EYE = np.eye(3)


def length(w):
    return np.linalg.norm(w, 2)


def huber(w):
    size = np.abs(DESIGN @ w)
    inner = np.minimum(size, 1.0)
    return np.sum(0.5 * inner**2 + size - inner)


def softplus(w):
    logits = DESIGN @ w
    return np.sum(np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))))


def scalar_softplus(w):
    total = 0.0
    for logit in DESIGN @ w:
        total += max(0, logit) + math.log1p(math.exp(-abs(logit)))
    return total


def log_sum_exp(w):
    scores = np.stack([w, -w], axis=1) + 2
    top = scores.max(axis=1)
    return np.sum(top + np.log(np.sum(np.exp(scores - top[:, None]), axis=1)))


def both_sides_of_a_clip(w):
    return np.sum(np.clip(w, 0, None) ** 2 + np.clip(w, -1, 0) ** 2)


def matern(distances):
    return np.sum((1 + distances) * np.exp(-distances))


def matern_by_hand(w):
    return matern(np.sqrt(np.sum((w * DESIGN) ** 2, axis=1)))


SMOOTH = {
    "ridge": (lambda w: length(w) ** 2, 2 * EYE),
    "huber": (huber, GRAM),
    "softplus": (softplus, GRAM / 4),
    "scalar softplus": (scalar_softplus, GRAM / 4),
    "log-sum-exp": (log_sum_exp, EYE),
    "clip": (both_sides_of_a_clip, 2 * EYE),
    "hypot": (lambda w: np.cos(math.hypot(w[0], w[1], w[2])), -EYE),
    "std": (lambda w: np.cosh(np.std(w + 1)), (EYE - 1 / 3) / 3),
    "complex": (lambda w: np.sum(np.cos(abs(w * (3 + 4j)))), -25 * EYE),
}
ROOTS = {
    "by hand": (matern_by_hand, -np.diag(np.diag(GRAM))),
    "inner product": (lambda w: np.cos((w @ w) ** 0.5), -EYE),
    "cdist": (lambda w: matern(cdist(w[None], np.zeros((1, 3)))), -EYE),
}


@pytest.mark.parametrize("name", SMOOTH | ROOTS)
def test_hessian(name):
    f, expected = (SMOOTH | ROOTS)[name]
    np.testing.assert_allclose(s2sad.hessian(f)(ORIGIN), expected, atol=1e-12)


@pytest.mark.parametrize("name", SMOOTH)
def test_hvp_in_the_recorded_form(name):
    f, expected = SMOOTH[name]
    v = np.array([0.5, -2.0, 0.0])
    np.testing.assert_allclose(s2sad.hvp(recorded(f))(ORIGIN, v), expected @ v, atol=1e-12)


def test_hessians_of_a_function_that_needs_memory():
    loss = recorded(lambda a, b: softplus(a + b))
    blocks = s2sad.hessian(loss, (0, 1))(ORIGIN, ORIGIN)
    np.testing.assert_allclose(blocks, np.tile(GRAM / 4, (2, 2, 1, 1)), atol=1e-12)
    np.testing.assert_allclose(s2sad.hessian(loss, 1)(ORIGIN, ORIGIN), GRAM / 4, atol=1e-12)


def test_kernels_agree():
    np.testing.assert_allclose(s2sad.hessian(softplus, jit=True)(ORIGIN), GRAM / 4, atol=1e-12)


def test_a_real_kink_adds_no_curvature():
    def penalised(w):
        return w @ w + np.sum(np.abs(w)) + np.linalg.norm(w) + np.sqrt(np.sum(w**2))

    np.testing.assert_allclose(s2sad.hessian(penalised)(ORIGIN), 2 * EYE, atol=1e-12)
