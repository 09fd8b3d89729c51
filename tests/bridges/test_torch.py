import numpy as np
import pytest
import torch

import s2sad
from tests.bridges import models

close = np.testing.assert_allclose


def variable(value, dtype=torch.float64):
    return torch.tensor(value, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("jit", [False, True])
def test_its_own_checker(jit):
    f, args = s2sad.to_torch(models.diffuse, jit=jit), (variable(0.3), variable(models.START))
    assert torch.autograd.gradcheck(f, args, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(f, args, check_fwd_over_rev=True, fast_mode=True)
    close(args[1].detach(), models.START)


def test_complex_numbers():
    args = variable([1 + 2j, 0.5 - 1j], torch.complex128), variable(0.3)
    assert torch.autograd.gradcheck(s2sad.to_torch(models.rotate), args, check_forward_ad=True)


def test_torch_func():
    energy, u = s2sad.to_torch(models.energy), torch.tensor(models.START)
    rows = torch.stack([2 * u, u], dim=1)
    close(torch.func.grad(energy)(u), models.SLOPE)
    close(torch.func.jacfwd(energy)(u), models.SLOPE)
    close(torch.func.vmap(torch.func.grad(energy), 1)(rows)[1], models.SLOPE)
    close(torch.func.grad(lambda r: torch.func.vmap(energy, 1)(r).sum())(rows)[:, 1], models.SLOPE)
    close(torch.func.hessian(energy)(u), models.BEND)


def test_nests_integers_and_single_precision():
    p = {"u": variable(models.START, torch.float32), "rates": [2.0, variable(3.0)]}
    found = s2sad.to_torch(models.nested)(p, name="scaled")
    place, nothing, square = found["peak"]
    assert (place.item(), nothing, found["scaled"].dtype) == (2, None, torch.float32)
    (found["scaled"].mul_(2).sum() + square).backward()
    assert (p["u"].grad.tolist(), p["rates"][1].grad.item()) == ([4] * 4, 6)


def test_a_gradient_takes_one_run_and_a_second_run_is_checked():
    u = variable(np.ones(3))
    value = s2sad.to_torch(models.noisy)(u)
    (slope,) = torch.autograd.grad(value.sum(), u, create_graph=True)
    close(slope.detach(), value.detach())
    with pytest.raises(s2sad.UnsupportedError, match="another value"):
        slope.sum().backward()


def test_under_the_compiler():
    energy, u = s2sad.to_torch(models.energy), variable(models.START)
    torch.compile(lambda u: 2 * energy(u + 0), backend="aot_eager")(u).backward()
    close(u.grad, 2 * models.SLOPE)
