import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import s2sad
from tests.bridges import models

close = np.testing.assert_allclose
jax.config.update("jax_enable_x64", True)


@pytest.mark.parametrize("jit", [False, True])
def test_its_own_checker(jit):
    f = jax.jit(s2sad.to_jax(models.diffuse, jit=jit))
    check_grads(f, (0.3, jnp.array(models.START)), order=1 if jit else 2, eps=1e-5)


def test_complex_numbers():
    def native(z, angle):
        return z * jnp.conj(z[::-1]) * jnp.exp(1j * angle)

    z = jnp.array([1 + 2j, 0.5 - 1j])
    ours, theirs = (jax.vjp(f, z, 0.3)[1](z**2) for f in (s2sad.to_jax(models.rotate), native))
    close(ours[0], theirs[0])
    close(ours[1], theirs[1])


@pytest.mark.parametrize("compiled", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_its_transformations(compiled):
    energy, u = compiled(s2sad.to_jax(models.energy)), jnp.array(models.START)
    rows = jnp.stack([2 * u, u], axis=1)
    close(compiled(jax.grad(energy))(u), models.SLOPE)
    close(compiled(jax.vmap(jax.grad(energy), 1))(rows)[1], models.SLOPE)
    close(jax.grad(lambda r: jax.vmap(energy, 1)(r).sum())(rows)[:, 1], models.SLOPE)
    close(jax.grad(lambda r: jax.lax.map(energy, r.T).sum())(rows)[:, 1], models.SLOPE)
    close(compiled(jax.hessian(energy))(u), models.BEND)
    slopes = jax.vmap(lambda v: jax.jvp(energy, (u,), (v,))[1])
    close(jax.linear_transpose(slopes, rows.T)(jnp.ones(2))[0][0], models.SLOPE)


def test_nests_integers_and_single_precision():
    def loss(p):
        found = s2sad.to_jax(models.nested)(p, name="scaled")
        return found["scaled"].sum() + found["peak"][2] * found["peak"][0]

    with jax.enable_x64(False):
        found = jax.jit(jax.grad(loss))({"u": jnp.array(models.START), "rates": [2.0, 3.0]})
    assert (found["u"].tolist(), found["rates"]) == ([2] * 4, [4, 12])


def test_a_gradient_takes_one_run():
    total = jax.value_and_grad(lambda u: s2sad.to_jax(models.noisy)(u).sum())
    for value, slope in (total(jnp.ones(3)), jax.jit(total)(jnp.ones(3))):
        close(value, slope.sum())


def test_a_function_that_fails_on_made_up_numbers():
    def picky(u):
        assert u[0] == 0
        return models.energy(u)

    u = jnp.array(models.START)
    close(jax.grad(s2sad.to_jax(picky))(u), models.SLOPE)
    with pytest.raises(TypeError, match="like="):
        jax.jit(s2sad.to_jax(picky))(u)
    close(jax.jit(jax.grad(s2sad.to_jax(picky, like=0.0)))(u), models.SLOPE)
